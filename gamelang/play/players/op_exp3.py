"""The learner `op-exp3`: optimistic policy EXP3 (Liu, Wang and Jin, 2022), or Hedge over policies' optimistic values.

It draws a policy for each episode. Afterwards it is shown the opponent's policy, and scores each of its own against
that one, from the episode's first state. It knows the rewards. It estimates the transitions from play, and adds a bonus
for the cells that it has seldom tried.

Its policies are the experts that it is given, or else all deterministic Markov policies.
"""

from collections.abc import Mapping
from math import inf
from typing import ClassVar

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.intrinsics import uniform
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.engine.state import State, require_within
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
from gamelang.play.episodic.hedge import Hedges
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
from gamelang.support.checks import nonnegative_argument
from gamelang.support.errors import Span, UsageError
from gamelang.support.jit import F2, I1, I2, U1, routine

DEFAULT_BONUS = 0.05

_ADAPTIVE_RATE = -1.0  # tells `Hedges` to use AdaHedge's rate
_TRACE_OF_NOISE = 1e-300  # gives an expert's plan the edges that only noise takes


class OptimisticLearner(PlayerFactory):
    """The settings that `op-exp3` and `adaptive-op-exp3` share.

    Args:
        name: The learner's name.
        game: A game with a horizon.
        seat: 0 for P1, 1 for P2.
        options: The length of a run sets the confidence of the bonus.
        bonus: A factor on the theory's exploration bonus.
        rate: Hedge's rate, for rewards whose range is 1. With None, the rate adapts.

    Attributes:
        episodes: The number of episodes in a run.
        reward_range: The range of a stage's rewards, without penalties.
        rate: Hedge's rate in the game's units, as `Hedges` takes it.
        penalty: How far short of the best an episode can fall only by a penalty. It is infinite if there is none.
    """

    sees: Mapping[str, Span | None] = dict.fromkeys(("policy", "other", "state"))
    tuned_to_length = True

    def __init__(
        self, name: str, game: Game, seat: int, options: PlayerOptions, bonus: float, rate: float | None
    ) -> None:
        self.name = name
        self.game = game
        self.seat = seat
        horizon = horizon_of(game, f"`{name}`")
        self.episodes = options.stages // horizon
        self.bonus = nonnegative_argument("bonus", bonus, name)
        if rate is not None:
            rate = nonnegative_argument("rate", rate, name)

        scale = reward_scale(game, seat)
        self.reward_range = scale.high - scale.low
        self.rate = _ADAPTIVE_RATE if rate is None else rate / (self.reward_range or 1)
        has_penalties = game.reward_of(seat).bounds[0] < scale.low
        self.penalty = 2 * self.reward_range * horizon if has_penalties else inf
        self.bytes_per_run = 16 * (game.cells + len(game.dynamics.successor))

    def new_estimator(self, stage: Stage, lazy: bool, pooled: bool = False) -> Estimator:
        """Returns an estimator of the transitions for a block of runs. `Estimator` explains `lazy` and `pooled`."""
        return Estimator(stage, self.seat, self.episodes, self.bonus, self.reward_range, lazy=lazy, pooled=pooled)


class OpExp3(OptimisticLearner):
    """The factory of `op-exp3`.

    Attributes:
        experts: The experts that it chooses among. If there are none, it chooses among the Markov policies.
        traits: What its own policy depends on, for an opponent that is shown it.
    """

    def __init__(
        self,
        name: str,
        game: Game,
        seat: int,
        options: PlayerOptions,
        bonus: float = DEFAULT_BONUS,
        rate: float | None = None,
    ) -> None:
        super().__init__(name, game, seat, options, bonus, rate)
        experts = None
        if seat in options.advised_seats and list(options.experts) != ["markov"]:
            experts = build.experts(game, seat, options)
        if experts and experts.countable:
            raise UsageError(f"`{name}` needs finitely many experts; take the first few, as in --experts 'NAME[:8]'")
        self.experts = experts.factories() if experts else []
        self.traits = Traits(markov=not experts, reacts=bool(experts), anchored=False)
        self._expert_policies: dict[bool, Listed] = {}

        # If the learner does not steer, its weights may factorise by state, so there may not be too many after all.
        if experts:
            self.bytes_per_run += 16 * len(self.experts)
        elif structure(game).steers(seat) or not too_many_markov(game, seat):
            self.bytes_per_run += 16 * self.markov_policies().size

    def markov_policies(self) -> Enumerated:
        """Returns the class of all deterministic Markov policies, or raises a `LimitError` if it is too large."""
        reason = too_many_markov(self.game, self.seat)
        if reason:
            raise limits.LimitError(
                f"`{self.name}` keeps a weight for each policy, and {reason}; or give it a few with --experts; or, if "
                "the opponent has few policies, use adaptive-op-exp3"
            )
        return Enumerated(self.game, self.seat)

    def expert_policies(self, noisy: bool) -> Listed:
        """Returns the class of the experts' policies. With `noisy`, they also cover histories that noise leads to."""
        if noisy not in self._expert_policies:
            policies = first_policies(self.game, self.experts, self.seat, _TRACE_OF_NOISE if noisy else 0.0)
            self._expert_policies[noisy] = Listed(self.game, policies)
        return self._expert_policies[noisy]

    def bind(self, stage: Stage) -> Player:
        return _ExpertPlayer(stage, self) if self.experts else _MarkovPlayer(stage, self)


class _OpExp3Player(Player):
    """Follows the policy that it has drawn, and learns only once it has met an opponent.

    A player that never meets one serves to work out this learner's policy from a copy of its `memory`.

    Attributes:
        picks: int64 [run, group], the member that was drawn in each group of the policy class.
        hedges: The weights of the policies.
        estimator: The estimates of the transitions.
        snapshots: int64 [run, word], the opponent's memory at the start of this episode.
    """

    state_fields: ClassVar[tuple[str, ...]] = ("picks", "hedges", "estimator", "snapshots")

    def __init__(self, stage: Stage, factory: OpExp3, groups: int) -> None:
        super().__init__(stage, factory.seat)
        stage.hides_chance = True
        self.factory = factory
        self.picks = np.zeros((len(stage), groups), np.int64)
        self.hedges: Hedges | None = None
        self.estimator: Estimator | None = None
        self.snapshots: np.ndarray | None = None
        self._memory: list[np.ndarray] = [self.picks]

    def start_learning(self, policies: PolicyClass, opponent: Player, opponent_factory: PlayerFactory) -> None:
        """Adds the calls that learn after each episode, and draws the first policy."""
        stage = self.stage
        factory = self.factory
        unfolder = Unfolder(stage, opponent_factory, opponent.seat, stage.noise, anchored=True)
        snapshots, take_snapshots = unfolder.watch(opponent)
        estimator = factory.new_estimator(stage, lazy=False, pooled=isinstance(policies, Factorised))
        evaluate = policies.against(unfolder.plan, stage.status)
        start_weights = np.ones(layer_start(stage.game)[1])
        hedges = Hedges(stage.keys(f"policy {self.seat}"), policies.groups, factory.rate, self.picks, factory.penalty)

        calls_by_run = []
        for run in range(len(stage)):
            find_opponent_policy = unfolder.unfold(snapshots[run], run)
            score_policies = evaluate(estimator.models[run], start_weights, hedges.scores)
            update_and_draw = hedges.step(run)
            update_and_draw()  # no policy has a score yet, so this only draws
            calls_by_run.append((find_opponent_policy, score_policies, update_and_draw))

        self.before = [take_snapshots, *self.before]
        self.after = [*self.after, estimator.count, at_episode_end(stage, calls_by_run, unfolder)]
        self.hedges = hedges
        self.estimator = estimator
        self.snapshots = snapshots
        self._memory += [*hedges.memory, *estimator.memory]

    def memory(self) -> list[np.ndarray]:
        return self._memory


class _MarkovPlayer(_OpExp3Player):
    """Chooses among the Markov policies. `actions`, int64 [run, state], is the one that it follows."""

    state_fields = ("actions",)

    def __init__(self, stage: Stage, factory: OpExp3) -> None:
        super().__init__(stage, factory, groups=stage.game.states)
        self.actions = np.zeros_like(self.picks)
        self._memory.insert(0, self.actions)
        self.before = [_play_table(stage.state, self.actions, self.probabilities)]

    def meet(self, opponent: Player, factory: PlayerFactory) -> None:
        game = self.stage.game
        policies: Markov
        if factorises(game, self.seat, traits_of(factory)):
            policies = Factorised(game, self.seat)
        else:
            policies = self.factory.markov_policies()
        self.start_learning(policies, opponent, factory)

        clock = self.stage.clock
        digits = (policies.group, policies.place, np.diff(game.state_action_start(self.seat)))
        decode_now = _decode_picks(clock, 1, self.picks, *digits, self.actions)
        decode_now()
        self.after = [*self.after, _decode_picks(clock, game.horizon, self.picks, *digits, self.actions)]


@routine
def _decode_picks(clock: I1, period: int, picks: I2, group: I1, place: I1, counts: I1, actions: I2) -> None:
    """At the end of each period, writes the policy that was drawn. A state's action is a digit of its group's pick."""
    if (clock[TIME] + 1) % period != 0:
        return
    for run in range(len(picks)):
        for state in range(len(group)):
            actions[run, state] = picks[run, group[state]] // place[state] % counts[state]


@routine
def _play_table(state: U1, actions: I2, probabilities: F2) -> None:
    for run in range(len(state)):
        for action in range(probabilities.shape[1]):
            probabilities[run, action] = action == actions[run, state[run]]


class _ExpertPlayer(_OpExp3Player):
    """Chooses among experts, and walks through the plan of the one that it drew.

    Attributes:
        node: int64 [run], the node of the plan at this stage.
        next_node: int64 [run], the node that the last stage led to, unless it ended an episode.
    """

    state_fields = ("node", "next_node")

    def __init__(self, stage: Stage, factory: OpExp3) -> None:
        super().__init__(stage, factory, groups=1)
        self.policies = factory.expert_policies(noisy=stage.noise > 0)
        self.node = np.zeros(len(stage), np.int64)
        self.next_node = np.zeros(len(stage), np.int64)
        self._memory.append(self.next_node)

        shared = (stage.clock, stage.game.horizon, stage.keys(f"expert {self.seat}"), self.policies.policies)
        counts = np.diff(stage.game.state_action_start(self.seat))
        position = (stage.state, self.picks, self.next_node, self.node)
        self.before = [_play_plan(*shared, counts, *position, self.probabilities)]
        self.after = [_follow_edge(*shared, stage.outcome, self.node, self.next_node)]

    def meet(self, opponent: Player, factory: PlayerFactory) -> None:
        self.start_learning(self.policies, opponent, factory)

    def set_state(self, state: State) -> None:
        super().set_state(state)
        require_within("picks", self.picks, 0, len(self.factory.experts))
        require_within("node", np.array([self.node, self.next_node]), -1, len(self.policies.policies.plan.state))

    def remembered(self, run: int) -> Mapping[str, object]:
        return {"expert": self.factory.experts[self.picks[run, 0]].name}


@routine
def _play_plan(
    clock: I1,
    horizon: int,
    keys: U1,
    policies: Policies,
    counts: I1,
    state: U1,
    picks: I2,
    next_node: I1,
    node: I1,
    rows: F2,
) -> None:
    """Writes each run's node and its mixed action. An episode starts at the root of a random piece of the expert.

    A real system can move as the model cannot, and so leave the plan. The node is then -1, and play is uniform.
    """
    plan = policies.plan
    for run in range(len(state)):
        node[run] = next_node[run]
        if clock[TIME] % horizon == 0:
            remaining = uniform(keys[run], 2 * clock[TIME])
            expert = picks[run, 0]
            for piece in range(policies.piece_start[expert], policies.piece_start[expert + 1]):
                if remaining >= 0 and plan.root[piece, state[run]] >= 0:
                    node[run] = plan.root[piece, state[run]]
                    remaining -= policies.odds[piece]
        if node[run] >= 0 and plan.state[node[run]] != np.int64(state[run]):
            node[run] = -1

        count = counts[state[run]]
        for action in range(plan.chance.shape[1]):
            rows[run, action] = plan.chance[node[run], action] if node[run] >= 0 else (action < count) / count


@routine
def _follow_edge(clock: I1, horizon: int, keys: U1, policies: Policies, outcome: U1, node: I1, next_node: I1) -> None:
    """Within an episode, draws the next node among the edges that the stage's outcome has."""
    if (clock[TIME] + 1) % horizon == 0:
        return
    plan = policies.plan
    for run in range(len(node)):
        if node[run] < 0:
            next_node[run] = -1
            continue
        remaining = uniform(keys[run], 2 * clock[TIME] + 1)
        link = plan.link[node[run]] + np.int64(outcome[run])
        for edge in range(plan.edge_start[link], plan.edge_start[link + 1]):
            if remaining >= 0:
                next_node[run] = plan.target[edge]
                remaining -= plan.share[edge]
