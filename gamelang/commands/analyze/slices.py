"""Lines and surfaces through P2's stationary strategies, or through frequencies, sampled on a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.commands.analyze.points import Coordinates
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.solvers.problem import uniform
from gamelang.support import limits
from gamelang.support.errors import GamelangError, UsageError

_BYTES_PER_ENTRY = 64


@dataclass(frozen=True, eq=False)
class Slice:
    """The vectors `origin + position @ directions`. In a triangle, the two coordinates add up to at most 1."""

    axes: tuple[str, ...]
    origin: np.ndarray
    directions: np.ndarray
    triangle: bool = False

    def positions(self, size: int | None) -> np.ndarray:
        """[node, axis], with `size` nodes along an axis."""
        size = size or (41 if len(self.axes) == 1 else 13 if self.triangle else 11)
        count = size * (size + 1) // 2 if self.triangle else size ** len(self.axes)
        limits.require("members", count, "the grid has {} points")
        limits.require("bytes", _BYTES_PER_ENTRY * count * len(self.origin), "the grid takes about {} bytes")
        steps = np.indices([size] * len(self.axes)).reshape(len(self.axes), -1).T
        return (steps[steps.sum(axis=1) < size] if self.triangle else steps) / (size - 1)

    def vector(self, position: np.ndarray) -> np.ndarray:
        vector = self.origin + position @ self.directions
        return np.where(vector > 1e-15, vector, 0.0)  # rounding must not leave a trace of an action at an edge


def between(points: Sequence[np.ndarray]) -> Slice:
    """The segment between two points, or the triangle between three."""
    axes = ("weight of the second point", "weight of the third point")[: len(points) - 1]
    return Slice(axes, points[0], np.array(points[1:]) - points[0], triangle=len(points) == 3)


def extremes(game: Game) -> Slice:
    """From P2's last action in every state to its first."""
    first = game.dynamics.column_start
    low, high = (np.bincount(slots, minlength=first[-1]) * 1.0 for slots in (first[1:] - 1, first[:-1]))
    choosing = np.flatnonzero(game.dynamics.columns > 1)
    if not len(choosing):
        raise GamelangError(f"there is nothing to vary, since {game.players[1]} never has a choice")
    menus = [
        game.actions[1].available(state)
        for state in choosing[np.unique(game.actions[1].menu_of[choosing], return_index=True)[1]]
    ]
    ends = {(menu[0], menu[-1]) for menu in menus}
    one, other = ends.pop() if len(ends) == 1 else ("the first action", "the last")
    where = ", in every state" if len(choosing) > 1 else ""
    return Slice((f"probability of {one} rather than {other}{where}",), low, (high - low)[None])


def of_strategies(game: Game, vary: Sequence[str], base: object) -> Slice:
    """Varies the probabilities that `vary` names. The rest keep the proportions of `base`, if that is stationary.

    With none named, it is all of P2's strategies if those have one or two dimensions, and else the line of `extremes`.
    """
    first, coordinates = game.dynamics.column_start, Coordinates(Frequencies(game))
    slots = [coordinates.index(name, "--vary") for name in vary]
    if len(slots) > 2 or len(set(slots)) < len(slots):
        raise UsageError("--vary takes one of the opponent's actions, or two different ones")
    slots = slots or np.setdiff1d(np.arange(first[-1]), first[1:] - 1).tolist()
    if len(slots) not in (1, 2):
        return extremes(game)
    base = base if isinstance(base, np.ndarray) else uniform(game.dynamics, 1)
    state, origin, directions = group_of_items(first), base.copy(), []
    for slot in slots:
        rest = (state == state[slot]) & ~np.isin(np.arange(len(state)), slots)
        if not rest.any():
            raise UsageError(f"--vary {coordinates.names[slot]} leaves no action of that state to take up the rest")
        weights = rest * base if base[rest].any() else rest * 1.0
        origin = np.where(state == state[slot], weights / weights.sum(), origin)
        directions.append(np.eye(1, len(state), slot)[0] - weights / weights.sum())
    axes = tuple(f"probability of {coordinates.names[slot]}" for slot in slots)
    return Slice(axes, origin, np.array(directions), triangle=len(slots) == 2 and len(set(state[slots])) == 1)
