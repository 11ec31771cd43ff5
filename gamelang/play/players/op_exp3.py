"""Optimistic policy EXP3 (Liu, Wang and Jin, 2022): Hedge over policies, on their optimistic values.

It draws a policy for each episode. Afterwards it is shown the opponent's, and scores every policy against that, from
the episode's first state, on transitions that it has estimated from play. It knows the rewards.
"""

from collections.abc import Mapping
from math import inf
from numbers import Real

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.intrinsics import uniform
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.episodic import hedge
from gamelang.play.episodic.classes import (
    Enumerated,
    Factorised,
    Listed,
    Markov,
    PolicyClass,
    factorises,
    too_many_markov,
)
from gamelang.play.episodic.evaluation import first_policies
from gamelang.play.episodic.model import Estimator, horizon_of, layer_start
from gamelang.play.episodic.native import at_episode_end
from gamelang.play.episodic.plans import Policies
from gamelang.play.episodic.revealing import Unfolder, traits_of
from gamelang.play.episodic.traits import Traits
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.scale import reward_scale
from gamelang.solvers.structure import structure
from gamelang.support import limits
from gamelang.support.errors import Span, UsageError
from gamelang.support.jit import F2, I1, I2, U1, routine

DEFAULT_BONUS = 0.05
_TRACE_OF_NOISE = 1e-300  # gives an expert's plan the edges that only a tremble takes


class Optimist(PlayerFactory):
    """`bonus` scales the theory's bonus. `rate` fixes Hedge's, for rewards of unit range; by default it adapts."""

    sees: Mapping[str, Span | None] = dict.fromkeys(("policy", "other", "state"))
    tuned_to_length = True  # through the confidence of its bonus

    def __init__(
        self, name: str, game: Game, seat: int, setup: PlayerOptions, bonus: float, rate: float | None
    ) -> None:
        self.name, self.game, self.seat = name, game, seat
        self.episodes = setup.stages // horizon_of(game, f"`{name}`")
        for what, value in (("bonus", bonus), ("rate", 0 if rate is None else rate)):
            if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < inf:
                raise UsageError(f"cannot make `{name}`: `{what}` must be a number, at least 0")
        least, greatest, _ = reward_scale(game, seat)
        self.span = greatest - least
        self.bonus = bonus
        self.rate = -1.0 if rate is None else rate / (self.span or 1)
        # An episode can fall this far short of the best only by a penalty.
        penalised = game.reward_of(seat).bounds[0] < least
        self.penalty = 2 * self.span * (game.horizon or 1) if penalised else inf
        self.bytes_per_run = 16 * (game.cells + len(game.dynamics.successor))


class OpExp3(Optimist):
    def __init__(
        self,
        name: str,
        game: Game,
        seat: int,
        setup: PlayerOptions,
        bonus: float = DEFAULT_BONUS,
        rate: float | None = None,
    ) -> None:
        super().__init__(name, game, seat, setup, bonus, rate)
        given = seat in setup.advised_seats and list(setup.experts) != ["markov"]
        experts = build.experts(game, seat, setup) if given else None
        if experts and experts.countable:
            raise UsageError(f"`{name}` needs finitely many experts; take the first few, as in --experts 'NAME[:8]'")
        self.experts, self._listed = experts.entrants() if experts else [], dict[bool, Listed]()
        self.traits = Traits(markov=not experts, reacts=bool(experts), anchored=False)
        if experts or structure(game).steers(seat) or not too_many_markov(game, seat):
            self.bytes_per_run += 16 * (len(self.experts) or self.enumerated().size)

    def enumerated(self) -> Enumerated:
        if reason := too_many_markov(self.game, self.seat):
            raise limits.LimitError(
                f"`{self.name}` keeps a weight for each policy, and {reason}; or give it a few with --experts; or, if "
                "the opponent has few policies, use adaptive-op-exp3"
            )
        return Enumerated(self.game, self.seat)

    def listed(self, noisy: bool) -> Listed:
        if noisy not in self._listed:
            policies = first_policies(self.game, self.experts, self.seat, noisy * _TRACE_OF_NOISE)
            self._listed[noisy] = Listed(self.game, policies)
        return self._listed[noisy]

    def bind(self, stage: Stage) -> Player:
        return _OverExperts(stage, self) if self.experts else _OverMarkov(stage, self)


class _Hedging(Player):
    """Until it meets an opponent it only follows the policy in its memory, which is all that a twin of it needs."""

    def __init__(self, stage: Stage, entrant: OpExp3, groups: int) -> None:
        super().__init__(stage, entrant.seat)
        self.entrant, self.picks = entrant, np.zeros((len(stage), groups), np.int64)
        self.kept: list[np.ndarray] = [self.picks]
        stage.hides_chance = True

    def learn(self, members: PolicyClass, opponent: Player, rival: PlayerFactory) -> None:
        stage, entrant, runs = self.stage, self.entrant, len(self.stage)
        unfolder = Unfolder(stage, rival, opponent.seat, stage.noise, anchored=True)
        snapshots, take = unfolder.watch(opponent)
        pooled = isinstance(members, Factorised)
        known = self.known = Estimator(
            stage, self.seat, entrant.episodes, entrant.bonus, entrant.span, lazy=False, pooled=pooled
        )
        evaluator, ones = members.against(unfolder.plan, stage.status), np.ones(layer_start(stage.game)[1])
        weights = self.hedges = hedge.Hedges(
            stage.keys(f"policy {self.seat}"), members.groups, entrant.rate, self.picks, entrant.penalty
        )
        calls = [
            (
                unfolder.unfold(snapshots[run], run),
                evaluator(known.models[run], ones, weights.scores),
                weights.step(run),
            )
            for run in range(runs)
        ]
        for *_, draw in calls:
            draw()
        self.before = [take, *self.before]
        self.after = [*self.after, known.count, at_episode_end(stage, calls, unfolder)]
        self.kept += [*weights.memory, *known.memory]

    def memory(self) -> list[np.ndarray]:
        return self.kept


class _OverMarkov(_Hedging):
    def __init__(self, stage: Stage, entrant: OpExp3) -> None:
        super().__init__(stage, entrant, stage.game.states)
        self.actions = np.zeros_like(self.picks)
        self.kept.insert(0, self.actions)
        self.before = [_play_table(stage.state, self.actions, self.probabilities)]

    def meet(self, opponent: Player, entrant: PlayerFactory) -> None:
        stage, game = self.stage, self.stage.game
        apart = factorises(game, self.seat, traits_of(entrant))
        members: Markov = Factorised(game, self.seat) if apart else self.entrant.enumerated()
        self.learn(members, opponent, entrant)
        digits = members.group, members.place, np.diff(game.state_action_start(self.seat))
        _tabulate(stage.clock, 1, self.picks, *digits, self.actions)()
        self.after = [*self.after, _tabulate(stage.clock, game.horizon, self.picks, *digits, self.actions)]


@routine
def _tabulate(clock: I1, horizon: int, picks: I2, group: I1, place: I1, counts: I1, actions: I2) -> None:
    for run in range(len(picks) if (clock[TIME] + 1) % horizon == 0 else 0):
        for state in range(len(group)):
            actions[run, state] = picks[run, group[state]] // place[state] % counts[state]


@routine
def _play_table(state: U1, actions: I2, probabilities: F2) -> None:
    for run in range(len(state)):
        for action in range(probabilities.shape[1]):
            probabilities[run, action] = action == actions[run, state[run]]


class _OverExperts(_Hedging):
    def __init__(self, stage: Stage, entrant: OpExp3) -> None:
        super().__init__(stage, entrant, 1)
        self.members, position = entrant.listed(stage.noise > 0), np.zeros(len(stage), np.int64)
        self.kept.append(position)
        policies, keys, horizon = self.members.policies, stage.keys(f"expert {self.seat}"), stage.game.horizon
        here = np.zeros_like(position)
        self.before = [
            _play_plan(
                stage.clock, horizon, keys, stage.state, policies, self.picks, position, here, self.probabilities
            )
        ]
        self.after = [_move_on(stage.clock, horizon, keys, stage.outcome, policies, here, position)]

    def meet(self, opponent: Player, entrant: PlayerFactory) -> None:
        self.learn(self.members, opponent, entrant)

    def remembered(self, run: int) -> Mapping[str, object]:
        return {"expert": self.entrant.experts[self.picks[run, 0]].name}


@routine
def _play_plan(
    clock: I1, horizon: int, keys: U1, state: U1, policies: Policies, picks: I2, position: I1, here: I1, rows: F2
) -> None:
    plan = policies.plan
    for run in range(len(state)):
        here[run] = position[run]
        if clock[TIME] % horizon == 0:
            left, expert = uniform(keys[run], 2 * clock[TIME]), picks[run, 0]
            for piece in range(policies.piece_start[expert], policies.piece_start[expert + 1]):
                if left >= 0 and plan.root[piece, state[run]] >= 0:
                    here[run], left = plan.root[piece, state[run]], left - policies.odds[piece]
        for action in range(plan.chance.shape[1]):
            rows[run, action] = plan.chance[here[run], action]


@routine
def _move_on(clock: I1, horizon: int, keys: U1, outcome: U1, policies: Policies, here: I1, position: I1) -> None:
    plan = policies.plan
    for run in range(len(here) if (clock[TIME] + 1) % horizon else 0):
        left, at = uniform(keys[run], 2 * clock[TIME] + 1), plan.link[here[run]] + np.int64(outcome[run])
        for edge in range(plan.edge_start[at], plan.edge_start[at + 1]):
            if left >= 0:
                position[run], left = plan.target[edge], left - plan.share[edge]
