"""Checks the arrays that a user gives to `Game.from_arrays`, and converts them to the form that a game stores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gamelang.model.dynamics import Dynamics, group_starts, make_dynamics
from gamelang.support import limits
from gamelang.support.errors import GamelangError

PROBABILITY_TOLERANCE = 1e-9  # how far from 1 a user's probabilities may sum


def read_quantities(quantities: dict[str, ArrayLike | None]) -> dict[str, np.ndarray]:
    """Checks that the rewards and durations are finite and of one shape, and that the durations are positive.

    Args:
        quantities: What the user gave for "reward", "opponent_reward" and "duration": [a, b], [state, a, b] or None.

    Returns:
        A float64 [state, a, b] array for each of those that is not None.
    """
    tables = {name: _read_numbers(name, values) for name, values in quantities.items() if values is not None}
    shape = tables["reward"].shape
    if len(shape) not in (2, 3) or 0 in shape:
        raise GamelangError(f"`reward` must have the shape [a, b] or [state, a, b], not {list(shape)}")
    for name, table in tables.items():
        if table.shape != shape:
            raise GamelangError(f"`{name}` has the shape {list(table.shape)}, but `reward` has {list(shape)}")
    if "duration" in tables:
        _require_all("duration", tables["duration"], tables["duration"] > 0, "positive")

    if len(shape) == 2:
        tables = {name: table[np.newaxis] for name, table in tables.items()}
    limits.require("states", len(tables["reward"]), "the game has {} states")
    limits.require("cells", tables["reward"].size, "the game has {} cells")
    return tables


def read_labels(name: str, labels: Sequence[str | int] | None, count: int) -> range | tuple[str | int, ...]:
    """Returns `count` different labels, each an integer or a string. None gives the integers from 0.

    `name` is the argument that held the labels, for the error message.
    """
    if labels is None:
        return range(count)
    converted = tuple(int(label) if isinstance(label, int | np.integer) else str(label) for label in labels)
    distinct = len(set(converted))
    if len(converted) != count or distinct != count:
        raise GamelangError(f"`{name}` needs {count} different labels, but has {distinct} among {len(converted)}")
    return converted


def read_start(start: int | ArrayLike, states: int) -> np.ndarray:
    """Returns the distribution of the first state, float64 [state], given a state's index or a distribution."""
    if isinstance(start, int):
        if not 0 <= start < states:
            raise GamelangError(f"`start` is {start}, but the states are 0 to {states - 1}")
        return (np.arange(states) == start).astype(np.float64)
    weights = _read_numbers("start", start)
    if weights.shape != (states,) or weights.min() < 0 or abs(weights.sum() - 1) > PROBABILITY_TOLERANCE:
        raise GamelangError(f"`start` must be a state's index, or {states} probabilities that sum to 1")
    return weights / weights.sum()


def read_dynamics(transition: Any, shape: tuple[int, ...]) -> Dynamics:
    """Returns the dynamics of a game in which every action is available in every state.

    Args:
        transition: [state, a, b, next state], a SciPy sparse matrix [cell, next state], or None if there is one state.
        shape: The numbers of states, of P1's actions and of P2's actions.
    """
    states, rows, columns = shape
    cells = states * rows * columns
    if transition is not None:
        cell, successor, probability = _nonzero_transitions(transition, shape)
        limits.require("transitions", len(cell), "the game has {} transitions")
        probability = _normalise(cell, probability, shape)
    elif states == 1:
        cell = np.arange(cells)
        successor = np.zeros(cells)
        probability = np.ones(cells)
    else:
        raise GamelangError(f"a game with {states} states needs `transition`")

    outcome_start = group_starts(np.bincount(cell, minlength=cells))
    return make_dynamics(np.full(states, rows), np.full(states, columns), outcome_start, successor, probability)


def _nonzero_transitions(transition: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cell, the successor and the probability of each entry that is not 0, sorted by cell."""
    states, rows, columns = shape
    cells = states * rows * columns
    if hasattr(transition, "tocsr"):
        matrix = transition.tocsr()
        _require_shape(matrix.shape, (cells, states))
        cell, successor = matrix.nonzero()
        return cell, successor, matrix.data[matrix.data != 0].astype(np.float64)

    table = _read_numbers("transition", transition)
    _require_shape(table.shape, (*shape, states))
    matrix = table.reshape(cells, states)
    cell, successor = np.nonzero(matrix)
    return cell, successor, matrix[cell, successor]


def _require_shape(actual: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if actual != expected:
        raise GamelangError(f"`transition` must have the shape {list(expected)}, not {list(actual)}")


def _normalise(cell: np.ndarray, probability: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Checks that each cell's probabilities are positive and sum to about 1, and divides them by their sum."""

    def entry_name(index: int) -> str:
        return f"transition{[int(coordinate) for coordinate in np.unravel_index(index, shape)]}"

    is_positive = probability > 0
    if not is_positive.all():
        raise GamelangError(f"`{entry_name(cell[np.argmin(is_positive)])}` has a probability below 0 or NaN")
    totals = np.bincount(cell, probability, minlength=int(np.prod(shape)))
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals[worst] - 1) > PROBABILITY_TOLERANCE:
        raise GamelangError(f"`{entry_name(worst)}` sums to {totals[worst]:.12g}, not 1")
    return probability / totals[cell]


def _read_numbers(name: str, values: ArrayLike) -> np.ndarray:
    """Copies an argument into a float64 array, whose entries must be finite."""
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise GamelangError(f"`{name}` must be a rectangular array of numbers: {error}") from None
    _require_all(name, array, np.isfinite(array), "finite")
    return array


def _require_all(name: str, array: np.ndarray, is_valid: np.ndarray, requirement: str) -> None:
    """Raises an error that names the first entry of `array` for which `is_valid` is false."""
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        raise GamelangError(f"`{name}{index}` is {array[tuple(index)]}, but must be {requirement}")
