"""Adaptive optimistic policy EXP3 (Liu, Wang and Jin, 2022), which competes with general policies.

Its candidates are the optimistic best replies to mixtures of the policies that it has been shown. It works them out
again, and restarts Hedge, whenever a new policy appears or the visits to a cell double. Only a new policy needs Python.

The paper's grid of mixtures is exponentially large, and an adaptive opponent can exploit a coarse one. So ours has one
more candidate, which ranges over all mixtures: the *perturbed leader*, the best reply to the counts of the policies so
far plus fresh exponential noise. Several episodes' leaders are worked out together.
"""

from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native, uniform
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.episodic import hedge
from gamelang.play.episodic.beliefs import Beliefs, MixtureResponses, Observations, best_responses_to_mixtures
from gamelang.play.episodic.model import Estimator
from gamelang.play.episodic.native import at_episode_end
from gamelang.play.episodic.policy_store import PolicyStore
from gamelang.play.episodic.unfolding import WHEN, WHERE
from gamelang.play.players.op_exp3 import DEFAULT_BONUS, Optimist
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.stationary import following
from gamelang.solvers import problem
from gamelang.support import limits
from gamelang.support.errors import UsageError
from gamelang.support.jit import F1, I1, I2, U1, Call, routine

_TRACE = 1e-9  # of every policy in each mixture, so that a candidate has a sensible reply to all of them
_LEADERS = 16
_SPREAD = 2.0  # the mean noise on each count, over √(episodes / policies)
_INSTEAD = "or use op-exp3, whose regret does not depend on how many policies the opponent has"


class AdaptiveOpExp3(Optimist):
    def __init__(
        self,
        name: str,
        game: Game,
        seat: int,
        setup: PlayerOptions,
        bonus: float = DEFAULT_BONUS,
        rate: float | None = None,
        mixtures: int = 32,
    ) -> None:
        """The grid is the finest with at most `mixtures` points, but always has each policy by itself."""
        super().__init__(name, game, seat, setup, bonus, rate)
        if type(mixtures) is not int or mixtures < 1:
            raise UsageError(f"cannot make `{name}`: `mixtures` must be a whole number, at least 1")
        limits.require("policies", mixtures, f"`{name}` asks for {{}} candidates")
        self.mixtures = mixtures

    def bind(self, stage: Stage) -> Player:
        return _Adaptive(stage, self)


@cache
def grid(policies: int, most: int) -> np.ndarray:
    """[policy, mixture]: all that are multiples of one fraction."""
    parts = 1
    while policies > 1 and comb(parts + policies, policies - 1) <= most:
        parts += 1
    bars = np.array(list(combinations(range(parts + policies - 1), policies - 1)), np.int64)
    return (np.diff(bars, prepend=-1, append=parts + policies - 1) - 1).T / parts


class _Adaptive(Player):
    def __init__(self, stage: Stage, entrant: AdaptiveOpExp3) -> None:
        super().__init__(stage, entrant.seat)
        self.entrant, outcomes = entrant, len(stage.game.dynamics.successor)
        self.known = Estimator(stage, self.seat, entrant.episodes, entrant.bonus, entrant.span, lazy=True)
        self.sight = Observations(np.arange(outcomes), np.ones(outcomes))
        self.keys = np.array([stage.keys(f"{use} {self.seat}") for use in ("policy", "leader")])
        stage.hides_chance = True
        self.planned_for = np.zeros(len(stage), np.int64)  # how many policies
        self.calls: dict[int, tuple[Call, Call, Call]] = {}  # of each run: to play, to move on, and to learn
        self.at_random = following(self, problem.uniform(stage.game.dynamics, self.seat)[None], 0 * self.planned_for)

    def meet(self, opponent: Player, entrant: PlayerFactory) -> None:
        self.library = PolicyStore(opponent, entrant, pause_at=1, capacity=limits.limit("revealed") + 1)

    def prepare(self) -> None:
        stage, library = self.stage, self.library
        for run in np.flatnonzero(library.shelves.size > self.planned_for).tolist():
            what = f"`{self.entrant.name}` has been shown {{}} different policies by `{library.unfolder.name}`"
            limits.require("revealed", library.shelves.size[run], what, _INSTEAD)
            self.calls[run] = self._plan(run)
        self.planned_for[:] = library.shelves.size
        play, move_on, learn = zip(*self.calls.values(), strict=True) if self.calls else ((), (), ())
        self.before = [*library.before, self.at_random, *play]
        self.after = [*move_on, self.known.count, *library.after]
        self.after += [at_episode_end(stage, [learn], None)] if learn else []

    def _plan(self, run: int) -> tuple[Call, Call, Call]:
        stage, shelves, own, model = self.stage, self.library.shelves, slice(run, run + 1), self.known.models[run]
        graph = self.library.beliefs(run, self.sight, _INSTEAD)
        mixtures = np.ascontiguousarray(grid(int(shelves.size[run]), self.entrant.mixtures) + _TRACE)
        needed = 8 * len(graph.state) * len(mixtures) * (mixtures.shape[1] + _LEADERS) * len(stage)
        limits.require("bytes", needed, f"`{self.entrant.name}` needs {{}} bytes for its candidates", _INSTEAD)
        fixed, leaders = (
            MixtureResponses.blank(graph, mixtures),
            MixtureResponses.blank(graph, np.ones((len(mixtures), _LEADERS))),
        )
        pick, turn, belief = np.zeros((3, 1), np.int64)
        hedges = hedge.Hedges(
            self.keys[0, own], np.array([0, mixtures.shape[1] + 1]), self.entrant.rate, pick[None], self.entrant.penalty
        )
        hedges.rounds[0] = stage.time  # so that no number of its stream is used twice
        inner = (
            best_responses_to_mixtures(model, graph, fixed),
            best_responses_to_mixtures(model, graph, leaders),
            hedges.step(0),
        )
        revealed = self.library.snapshots[run], shelves.latest[own], shelves.counts[run], self.known.changed[own]
        candidates = _Candidates(fixed, leaders, turn, pick)
        hedging = hedges.totals[0], hedges.gaps[0], hedges.scores
        learn = _learn(*revealed, self.keys[1, own], graph, candidates, *hedging, call_table(inner)).owned_by(
            None, inner
        )
        self.known.changed[run] = 1
        learn()
        where = stage.clock, stage.game.horizon, stage.state[own], graph, belief
        return _play(*where, candidates, self.probabilities[run]), _move_on(*where, stage.outcome[own]), learn


class _Candidates(NamedTuple):
    grid: MixtureResponses
    leaders: MixtureResponses
    turn: I1  # one entry: which leader is this episode's
    pick: I1  # one entry: a point of the grid, or just past them for the leader


@routine
def _play(clock: I1, horizon: int, state: U1, graph: Beliefs, belief: I1, candidates: _Candidates, row: F1) -> None:
    """After a history that no known policy allows, the row stays uniform."""
    here = belief[0] if clock[TIME] % horizon else graph.root[state[0]]
    if here >= 0:
        pick, on_grid = candidates.pick[0], candidates.pick[0] < candidates.grid.action.shape[1]
        action = candidates.grid.action[here, pick] if on_grid else candidates.leaders.action[here, candidates.turn[0]]
        for each in range(len(row)):
            row[each] = each == action


@routine
def _move_on(clock: I1, horizon: int, state: U1, graph: Beliefs, belief: I1, outcome: U1) -> None:
    here = belief[0] if clock[TIME] % horizon else graph.root[state[0]]
    goes_on = here >= 0 and (clock[TIME] + 1) % horizon != 0
    belief[0] = graph.child[graph.link[here] + np.int64(outcome[0])] if goes_on else -1


@routine
def _learn(
    snapshot: I1,
    latest: I1,
    counts: I1,
    changed: I1,
    key: U1,
    graph: Beliefs,
    candidates: _Candidates,
    totals: F1,
    gaps: F1,
    scores: F1,
    calls: I2,
) -> None:
    """`calls` are to work out the grid's replies, to work out the leaders, and to take a step of Hedge."""
    (policies, points), turn, restarts = candidates.grid.mixtures.shape, candidates.turn, changed[0] != 0
    if latest[0] >= policies:
        return  # a new policy, which `prepare` plans for
    if restarts:
        call_native(calls[0, 0], calls[0, 1])
        for each in range(points + 1):
            totals[each] = 0.0
        changed[0] = gaps[0] = 0
    else:
        root = graph.root[snapshot[WHERE]]
        for each in range(points):
            scores[each] = candidates.grid.worth[root, latest[0], each]
        scores[points] = candidates.leaders.worth[root, latest[0], turn[0]]
    turn[0] = 0 if restarts else (turn[0] + 1) % _LEADERS
    if restarts or (turn[0] == 0 and policies > 1):
        episodes = 0
        for policy in range(policies):
            episodes += counts[policy]
        spread = _SPREAD * np.sqrt(episodes / policies)
        for policy in range(policies):
            for each in range(_LEADERS):
                noise = -np.log(1 - uniform(key[0], (snapshot[WHEN] * len(counts) + policy) * _LEADERS + each))
                candidates.leaders.mixtures[policy, each] = counts[policy] + noise * spread
        call_native(calls[1, 0], calls[1, 1])
    call_native(calls[2, 0], calls[2, 1])
