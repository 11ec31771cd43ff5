"""Slices: lines and surfaces through P2's stationary strategies, or through frequencies, sampled on a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.commands.analyze.coordinates import Coordinates
from gamelang.commands.analyze.equilibria import has_equilibria
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.solvers.problem import uniform
from gamelang.support import limits
from gamelang.support.errors import GamelangError, UsageError

# The default numbers of points along an axis.
_LINE_SIZE = 41
_TRIANGLE_SIZE = 13
_SQUARE_SIZE = 11

_FEW_STATES = 12
_BYTES_PER_ENTRY = 64  # for each coordinate of each point, with what the analysis keeps about it
_ROUNDING_ERROR = 1e-15


@dataclass(frozen=True, eq=False)
class Slice:
    """The vectors `origin + position @ directions`, for the positions in a unit segment, square or triangle.

    Attributes:
        axes: The label of each axis. There are one or two.
        origin: float [coordinate].
        directions: float [axis, coordinate].
        triangle: Whether the two entries of a position add up to at most 1.
    """

    axes: tuple[str, ...]
    origin: np.ndarray
    directions: np.ndarray
    triangle: bool = False

    def positions(self, size: int | None) -> np.ndarray:
        """Returns the grid as float [point, axis], with `size` points along an axis, or the default number."""
        dimensions = len(self.axes)
        size = size or self._default_size()
        count = size * (size + 1) // 2 if self.triangle else size**dimensions
        limits.require("members", count, "the grid has {} points")
        limits.require("bytes", _BYTES_PER_ENTRY * count * len(self.origin), "the grid takes about {} bytes")

        steps = np.indices([size] * dimensions).reshape(dimensions, -1).T
        if self.triangle:
            steps = steps[steps.sum(axis=1) < size]
        return steps / (size - 1)

    def vector(self, position: np.ndarray) -> np.ndarray:
        """Returns the strategy or the frequencies at a position."""
        vector = self.origin + position @ self.directions
        # At an edge, rounding must not leave a trace of an action that is not played.
        return np.where(vector > _ROUNDING_ERROR, vector, 0.0)

    def _default_size(self) -> int:
        if len(self.axes) == 1:
            return _LINE_SIZE
        return _TRIANGLE_SIZE if self.triangle else _SQUARE_SIZE


def is_worth_drawing(game: Game) -> bool:
    """Whether `--plot` alone draws a slice: if there is one state, or a few and the slice has all P2's strategies."""
    if has_equilibria(game):  # which are drawn instead
        return False
    dimensions = int((game.dynamics.columns - 1).sum())
    return game.states == 1 or (1 <= dimensions <= 2 and game.states <= _FEW_STATES)


def between(points: Sequence[np.ndarray]) -> Slice:
    """Returns the segment between two points, or the triangle between three."""
    axes = ("weight of the second point", "weight of the third point")[: len(points) - 1]
    return Slice(axes, origin=points[0], directions=np.array(points[1:]) - points[0], triangle=len(points) == 3)


def extremes(game: Game) -> Slice:
    """Returns the line from P2's playing its last action in every state to its playing its first.

    Raises:
        GamelangError: If P2 has no choice in any state.
    """
    states_with_choice = np.flatnonzero(game.dynamics.columns > 1)
    if not len(states_with_choice):
        raise GamelangError(f"there is nothing to vary, since {game.players[1]} never has a choice")

    start = game.dynamics.column_start
    always_first = np.zeros(start[-1])
    always_first[start[:-1]] = 1
    always_last = np.zeros(start[-1])
    always_last[start[1:] - 1] = 1
    label = _extremes_label(game, states_with_choice)
    return Slice((label,), origin=always_last, directions=(always_first - always_last)[None])


def _extremes_label(game: Game, states_with_choice: np.ndarray) -> str:
    """Labels the line of `extremes`. It names the two actions if they are the same in every state."""
    actions = game.actions[1]
    _, first_with_menu = np.unique(actions.menu_of[states_with_choice], return_index=True)
    menus = [actions.available(state) for state in states_with_choice[first_with_menu]]
    ends = {(menu[0], menu[-1]) for menu in menus}
    first, last = ends.pop() if len(ends) == 1 else ("the first action", "the last")
    where = ", in every state" if len(states_with_choice) > 1 else ""
    return f"probability of {first} rather than {last}{where}"


def of_strategies(game: Game, vary: Sequence[str], base: object) -> Slice:
    """Returns the slice through P2's strategies whose axes are the probabilities of one or two actions.

    Args:
        game: The game.
        vary: The names of those actions, as `state.action`. With none, the slice is all of P2's strategies if they
            have one or two dimensions, and otherwise the line of `extremes`.
        base: A strategy over P2's state-action pairs, whose proportions the other actions keep. Anything but an array
            stands for the uniform strategy.
    """
    start = game.dynamics.column_start
    coordinates = Coordinates(Frequencies(game))
    varied = [coordinates.index(name, "--vary") for name in vary]
    if len(varied) > 2 or len(set(varied)) < len(varied):
        raise UsageError("--vary takes one of the opponent's actions, or two different ones")
    if not varied:
        last_actions = start[1:] - 1
        varied = np.setdiff1d(np.arange(start[-1]), last_actions).tolist()
    if len(varied) not in (1, 2):
        return extremes(game)

    base = base if isinstance(base, np.ndarray) else uniform(game.dynamics, 1)
    state_of = group_of_items(start)
    is_varied = np.isin(np.arange(len(state_of)), varied)
    origin = base.copy()
    directions = []
    for state_action in varied:
        in_state = state_of == state_of[state_action]
        others = in_state & ~is_varied
        if not others.any():
            name = coordinates.text(state_action)
            raise UsageError(f"--vary {name} leaves no action of that state to take up the rest")

        # At position 0 the other actions of the state share all its probability, and at 1 the varied one has it.
        weights = others * base if base[others].any() else others.astype(float)
        at_zero = weights / weights.sum()
        at_one = np.zeros(len(state_of))
        at_one[state_action] = 1
        origin = np.where(in_state, at_zero, origin)
        directions.append(at_one - at_zero)

    axes = tuple(f"probability of {coordinates.text(state_action)}" for state_action in varied)
    share_a_state = len(varied) == 2 and len(set(state_of[varied])) == 1
    return Slice(axes, origin, np.array(directions), triangle=share_a_state)
