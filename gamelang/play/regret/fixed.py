"""Policy regret (Arora, Dekel and Tewari, 2012): against a fixed policy that plays in the learner's place.

It needs no model of the opponent, and allows both for its reactions and for where P1 steers the state. A few stationary
policies are tried in short pilot runs, on streams of their own. The best then plays on the learner's streams.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, format_label
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer, Recorder
from gamelang.play.engine.stage import Composite, PlayerFactory, Stage
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Idle, Played, Readings
from gamelang.play.regret.replaying import earned_by
from gamelang.play.regret.tally import Tally, state_action_keys, tally_bytes
from gamelang.solvers.problem import uniform
from gamelang.solvers.response import best_response
from gamelang.solvers.value import game_value
from gamelang.support.errors import GamelangError

_PILOT_RUNS = 4
_MOST_PILOT_STAGES = 100_000
_PILOT_SEED = 2**32  # added to the user's
_MOST_CONSTANT_POLICIES = 12
_RESPONSE_ROUNDS = 2
_PRIOR_VISITS = 10.0  # the weight, in each state, of how P2 played in all states together
_MOST_CELLS_FOR_MINIMAX = 10_000
_TOLERANCE = 1e-4
_SHARE_PER_SOLVE = 0.3  # of the time that is left


class Candidate(NamedTuple):
    """A policy that has had its pilot runs."""

    description: str  # a relative clause, for the notes
    policy: np.ndarray  # [P1's state-action pair]
    earned: float  # its mean objective in the pilot runs
    counts: np.ndarray  # [P2's state-action pair]: how often P2 played it


class FixedPolicies(Baseline):
    """The baseline `fixed-policies`. It depends on the opponent alone, so it ranks learners as the objective does."""

    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self._context = context
        self._best: WeakKeyDictionary[PlayerFactory, Candidate] = WeakKeyDictionary()
        self._values: WeakKeyDictionary[PlayerFactory, dict[tuple, np.ndarray]] = WeakKeyDictionary()

    def bind(self, block: Block) -> Observer:
        return Idle()

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        opponent = played.opponent
        if opponent not in self._best:
            self._best[opponent] = _Pilot(self._context, played).best()
        best = self._best[opponent]
        played.notes.append(
            f"against {opponent.name}, `{self.name}` is the best of a few that were tried, {best.description}; "
            "a learner can beat it"
        )
        stages = tuple(played.stages.ravel().tolist())
        known = self._values.setdefault(opponent, {})
        key = stages, played.conditions
        if key not in known:
            known[key], _ = earned_by(best.policy, opponent, self._context, stages, played.conditions)
        return {self.name: Bounds.exact(known[key] - played.objective)}


class _Pilot:
    """The search for the best fixed policy against one opponent."""

    def __init__(self, context: Context, played: Played) -> None:
        self._context = context
        self._played = played
        self._game = context.scored
        episode = self._game.horizon or 1
        self._stages = min(context.stages, max(1, _MOST_PILOT_STAGES // episode) * episode)
        self._conditions = replace(played.conditions, runs=_PILOT_RUNS, seed=played.conditions.seed + _PILOT_SEED)
        self._tried: list[Candidate] = []
        self._failure: GamelangError | None = None

    def best(self) -> Candidate:
        """Tries each policy, and returns the one that earned most."""
        for description, policy in self._policies():
            self._try(description, policy)
        if not self._tried:
            assert self._failure is not None
            raise self._failure
        return self._leader()

    def _leader(self) -> Candidate:
        return max(self._tried, key=lambda each: each.earned)

    def _policies(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yields each policy to try, after its description. The later ones depend on how the earlier ones did."""
        game = self._game
        deadline = self._played.deadline.share(1)  # for the solves alone, since play is never cut short
        yield "which is uniform play", uniform(game.dynamics, 0)
        yield from _constant_policies(game)
        rounds = _RESPONSE_ROUNDS if self._tried else 0
        for _ in range(rounds):
            all_counts = np.sum([each.counts for each in self._tried], axis=0)
            for counts in (all_counts, self._leader().counts):
                opponent = _estimate_opponent(game, counts)
                response = best_response(game, opponent, _TOLERANCE, deadline.share(_SHARE_PER_SOLVE))
                assert response.strategy is not None
                yield "which is a best reply to how often it played each action", response.strategy
        if game.cells <= _MOST_CELLS_FOR_MINIMAX and game.actions[1].width > 1:
            yield "which is minimax play", game_value(game, _TOLERANCE, deadline.share(_SHARE_PER_SOLVE)).strategies[0]
        if deadline.cut_short:
            self._played.notes.append(
                f"time ran out while looking for fixed policies to try against {self._played.opponent.name}; "
                "raise --time-limit"
            )

    def _try(self, description: str, policy: np.ndarray) -> None:
        """Plays the pilot runs of a policy, unless it has been tried already."""
        if any(np.array_equal(policy, each.policy) for each in self._tried):
            return
        counter = _ActionCounts(self._game, self._stages)
        try:
            earned, (read,) = earned_by(
                policy, self._played.opponent, self._context, [self._stages], self._conditions, [counter]
            )
        except GamelangError as error:  # the opponent's program may fail on play that no learner tries
            self._failure = error
            return
        self._tried.append(Candidate(description, policy, float(earned.mean()), read["counts"].sum(axis=(0, 1))))


def _constant_policies(game: Game) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the policies that play one action wherever it is available, and elsewhere the first.

    If there are many actions, a few evenly spaced ones are taken.
    """
    actions = game.actions[0]
    first_actions = game.dynamics.row_start[:-1]
    spaced = np.linspace(0, len(actions.labels) - 1, _MOST_CONSTANT_POLICIES)
    for label in np.unique(spaced.round().astype(int)):
        policy = np.zeros(game.dynamics.row_start[-1])
        policy[first_actions + np.maximum(actions.positions[actions.menu_of, label], 0)] = 1.0
        action = format_label(actions.labels[label])
        yield f"which always plays {action}" if actions.everywhere else f"which plays {action} where it can", policy


def _estimate_opponent(game: Game, counts: np.ndarray) -> np.ndarray:
    """Estimates P2's stationary strategy from the counts of its state-action pairs.

    Each state's counts are smoothed towards how often the same actions were played in all states together.
    """
    column_start = game.dynamics.column_start
    state = group_of_items(column_start)
    label = game.actions[1].index(state, np.arange(len(state)) - column_start[state])
    overall = np.bincount(label, counts)[label]
    none_seen = np.bincount(state, overall)[state] == 0
    overall[none_seen] = 1
    weights = counts + _PRIOR_VISITS * overall / np.bincount(state, overall)[state]
    return weights / np.bincount(state, weights)[state]


class _ActionCounts(Recorder):
    """Records how often P2 played each state-action pair, as "counts" [run, state-action pair]."""

    def __init__(self, game: Game, stages: int) -> None:
        self.state_actions = int(game.dynamics.column_start[-1])
        self.bytes_per_run = tally_bytes(self.state_actions, stages) + 8 * self.state_actions

    def bind(self, block: Block) -> Observer:
        return _Counting(block.stage, self.state_actions)


class _Counting(Composite, Observer):
    def __init__(self, stage: Stage, state_actions: int) -> None:
        key, key_calls = state_action_keys(stage, 1)
        self._shape = len(stage), state_actions
        self._tally = Tally(stage, key, state_actions, key_calls)
        self.parts = [self._tally]

    def read(self) -> Readings:
        run, state_action, times = self._tally.counts()
        counts = np.zeros(self._shape)
        counts[run, state_action] = times
        return {"counts": counts}
