"""Lists the Nash equilibria of a bimatrix game: all the extreme ones where that is feasible, and otherwise some."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gamelang.solvers.equilibria import lemke_howson
from gamelang.solvers.equilibria.bimatrix import Bimatrix, expectation
from gamelang.solvers.equilibria.enumeration import MOST_EQUILIBRIA, Weights, extreme_equilibria
from gamelang.support.progress import Deadline
from gamelang.support.reprs import Record

_ENUMERATION_SHARE = 0.6  # of the time; the rest is for finding at least one
_LEAST_SECONDS_PER_SUPPORT = 1e-5  # a polytope of dimension d seldom has under 2^d vertices, which take this long each
_ACTIONS_ALWAYS_TRIED = 6
_MOST_ACTIONS_TRIED = 24  # beyond which the vertices would not fit in memory
_MOST_PROBABILITIES = 2_000_000  # in a list of pure equilibria
_ACCEPTED_GAP = 1e-9  # of how much the rewards in play vary


@dataclass(frozen=True, eq=False)
class Equilibrium(Record):
    """A Nash equilibrium.

    Attributes:
        strategies: For each player, the probabilities of its actions.
        rewards: What each player expects.
        gap: The most that either player gains by a best reply to the other's strategy. It is 0 but for rounding.
        component: The number, from 1, of the connected set of equilibria that it lies in, or None if the list of
            equilibria is not complete.
        exact: Whether it was proved in exact arithmetic, before it was rounded to floats.
    """

    strategies: tuple[np.ndarray, np.ndarray]
    rewards: tuple[float, float]
    gap: float
    component: int | None
    exact: bool


class NashEquilibria(NamedTuple):
    """Some equilibria, by falling sum of rewards.

    Attributes:
        found: The equilibria.
        complete: Whether they are proved to be all the extreme ones.
        wants_time: Whether a longer search could complete the list.
    """

    found: list[Equilibrium]
    complete: bool
    wants_time: bool


def nash_equilibria(game: Bimatrix, deadline: Deadline) -> NashEquilibria:
    """Enumerates the extreme equilibria if there is time. If not, it finds the pure ones, or else one that is mixed."""
    actions = min(game.shape)
    wants_time = actions <= _MOST_ACTIONS_TRIED
    pairs: list[tuple[Weights, Weights]] = []
    share = deadline.share(_ENUMERATION_SHARE)
    if actions <= _ACTIONS_ALWAYS_TRIED or (wants_time and share.allows(_LEAST_SECONDS_PER_SUPPORT * 2**actions)):
        pairs, complete = extreme_equilibria(game, share)
        if complete:
            return NashEquilibria(_describe_all(game, pairs, complete), complete, wants_time=False)
        wants_time = share.cut_short

    pairs = list(dict.fromkeys([*_pure_equilibria(game), *pairs]))[:MOST_EQUILIBRIA]
    found = _describe_all(game, pairs, complete=False) or _by_lemke_howson(game, deadline)
    return NashEquilibria(found, complete=False, wants_time=wants_time)


def best_reply_gap(rewards: np.ndarray, own: np.ndarray, other: np.ndarray) -> float:
    """Returns what a player gains by a best reply, given both strategies. `rewards` is [its action, the other's]."""
    played = np.flatnonzero(other)
    advantages = (rewards[:, played] - rewards[own.argmax(), played]) @ other[played]
    return float(own @ (advantages.max() - advantages))


def _pure_equilibria(game: Bimatrix) -> Iterator[tuple[Weights, Weights]]:
    """Yields the pure equilibria with the greatest sums of rewards, as many as are worth listing."""
    first, second = game.own
    rows, columns = np.nonzero((first == first.max(axis=0)) & (second == second.max(axis=0)).T)
    most = min(MOST_EQUILIBRIA, _MOST_PROBABILITIES // sum(game.rewards[0].shape) + 1)
    for index in np.argsort(-first[rows, columns] - second[columns, rows], kind="stable")[:most]:
        yield _pure(int(rows[index]), len(first)), _pure(int(columns[index]), len(second))


def _pure(action: int, count: int) -> Weights:
    return (0,) * action + (1,) + (0,) * (count - action - 1)


def _by_lemke_howson(game: Bimatrix, deadline: Deadline) -> list[Equilibrium]:
    """Returns the first end of a path that passes the check of its gap, or nothing if time runs out."""
    for x, y in lemke_howson.candidates(game, deadline):
        sides = zip(game.own, (x, y), (y, x), strict=True)
        if all(_is_best_reply(*side) for side in sides):
            return [_describe(game, x, y, exact=False)]
    return []


def _is_best_reply(rewards: np.ndarray, own: np.ndarray, other: np.ndarray) -> bool:
    in_play = rewards[np.ix_(own > 0, other > 0)]
    return best_reply_gap(rewards, own, other) <= _ACCEPTED_GAP * np.ptp(in_play, axis=0).max()


def _describe_all(game: Bimatrix, pairs: list[tuple[Weights, Weights]], complete: bool) -> list[Equilibrium]:
    """Rounds exact equilibria to floats, sorts them, and numbers their components in that order."""
    described = {(x, y): _describe(game, _probabilities(x), _probabilities(y), exact=True) for x, y in pairs}
    pairs = sorted(pairs, reverse=True)
    pairs.sort(key=lambda pair: -sum(described[pair].rewards))
    if not complete:
        return [described[pair] for pair in pairs]
    numbered = zip(pairs, _components(pairs), strict=True)
    return [replace(described[pair], component=component) for pair, component in numbered]


def _probabilities(weights: Weights) -> np.ndarray:
    total = sum(weights)
    return np.array([weight / total for weight in weights])


def _describe(game: Bimatrix, x: np.ndarray, y: np.ndarray, exact: bool) -> Equilibrium:
    """Works out the rewards and the gap of two mixed actions, in the whole game."""
    x = game.in_full(0, x)
    y = game.in_full(1, y)
    first, second = game.rewards
    rows = np.flatnonzero(x)[:, np.newaxis]
    columns = np.flatnonzero(y)
    joint = x[rows] * y[columns]
    rewards = (expectation(joint, first[rows, columns]), expectation(joint, second[rows, columns]))
    gap = max(best_reply_gap(first, x, y), best_reply_gap(second.T, y, x))
    return Equilibrium((x, y), rewards, gap, component=None, exact=exact)


def _components(pairs: list[tuple[Weights, Weights]]) -> list[int]:
    """Numbers each equilibrium's connected set. Two that share a strategy are joined by a segment of equilibria."""
    sharing: dict[tuple[int, Weights], list[int]] = {}
    for index, pair in enumerate(pairs):
        for strategy in enumerate(pair):
            sharing.setdefault(strategy, []).append(index)

    components = [0] * len(pairs)
    count = 0
    for start in range(len(pairs)):
        if components[start]:
            continue
        count += 1
        waiting = [start]
        while waiting:
            index = waiting.pop()
            components[index] = count
            for strategy in enumerate(pairs[index]):
                waiting += sharing.pop(strategy, [])
    return components
