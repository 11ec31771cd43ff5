"""Checks the arrays that a user gives for a game, and converts them to flat arrays.

Here the cells are those of the whole table [state, a, b], whether or not their actions are available.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gamelang.support import limits
from gamelang.support.arguments import plain
from gamelang.support.errors import GamelangError

PROBABILITY_TOLERANCE = 1e-9  # how far from 1 a user's probabilities may sum
_SINGLE_TOLERANCE = 1e-6  # about eight units in the last place of a float32


class Transitions(NamedTuple):
    """The entries of a user's transition probabilities that are not 0, in any order, and not yet checked.

    Attributes:
        cell: int [entry], an index into the flattened table [state, a, b].
        successor: int [entry], the next state.
        probability: float64 [entry].
        name_of: Given a state and the two actions, names their probabilities as the user would.
        reward: float64 [entry], P1's reward, if it was given for each transition.
    """

    cell: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    name_of: Callable[[int, int, int], str]
    reward: np.ndarray | None = None


def read_quantities(quantities: dict[str, ArrayLike | None]) -> dict[str, np.ndarray]:
    """Checks that the rewards and durations are of one shape.

    Args:
        quantities: What the user gave for "reward", "opponent_reward" and "duration": [a, b], [state, a, b] or None.

    Returns:
        A float64 array for each of those that is not None.
    """
    tables = {name: read_numbers(name, values) for name, values in quantities.items() if values is not None}
    shape = tables["reward"].shape
    if len(shape) not in (2, 3) or 0 in shape:
        raise GamelangError(f"`reward` must have the shape [a, b] or [state, a, b], not {list(shape)}")
    for name, table in tables.items():
        if table.shape != shape:
            raise GamelangError(f"`{name}` has the shape {list(table.shape)}, but `reward` has {list(shape)}")
    return tables


def read_labels(name: str, labels: Sequence[str | int] | None, count: int) -> range | tuple[str | int, ...]:
    """Returns `count` different labels, each an integer or a string. None gives the integers from 0.

    `name` is the argument that held the labels, for the error message.
    """
    if labels is None:
        return range(count)
    if not isinstance(labels, Iterable):
        raise GamelangError(f"`{name}` must be a list of labels, not {labels!r}")
    converted = tuple(int(label) if isinstance(label, int | np.integer) else str(label) for label in labels)
    distinct = len(set(converted))
    if len(converted) != count or distinct != count:
        raise GamelangError(f"`{name}` needs {count} different labels, but has {distinct} among {len(converted)}")
    return converted


def read_start(start: int | ArrayLike, states: int) -> np.ndarray:
    """Returns the distribution of the first state, float64 [state], given a state's index or a distribution."""
    start = plain(start) if getattr(start, "ndim", None) == 0 else start
    if isinstance(start, int):
        if not 0 <= start < states:
            raise GamelangError(f"`start` is {start}, but the states are 0 to {states - 1}")
        return (np.arange(states) == start).astype(np.float64)
    weights = read_numbers("start", start)
    require_all("start", weights, np.isfinite(weights), "finite")
    if weights.shape != (states,) or weights.min() < 0 or abs(weights.sum() - 1) > _tolerance(weights):
        raise GamelangError(f"`start` must be a state's index, or {states} probabilities that sum to 1")
    return weights / weights.sum()


def read_terminal(terminal: Any, states: int) -> np.ndarray | None:
    """Returns bool [state], given that or the indices of the terminal states. None means that there is no goal."""
    if terminal is None:
        return None
    given = np.atleast_1d(sorted(terminal) if isinstance(terminal, set | frozenset) else terminal)
    if given.dtype == bool and given.shape == (states,):
        return given.copy()
    is_terminal = np.zeros(states, bool)
    is_terminal[read_indices("terminal", given, states)] = True
    return is_terminal


def read_indices(name: str, values: ArrayLike, end: float) -> np.ndarray:
    """Returns a list of whole numbers, each at least 0 and below `end`, as int64."""
    numbers = read_numbers(name, values)
    if numbers.ndim != 1 or np.asarray(values).dtype == bool:
        raise GamelangError(f"`{name}` must be a list of indices")
    is_valid = (numbers >= 0) & (numbers < end) & (numbers == np.floor(numbers))
    require_all(name, np.asarray(values), is_valid, "an index" if np.isinf(end) else f"an index from 0 to {end - 1}")
    return numbers.astype(np.int64)


def read_transitions(transition: Any, shape: tuple[int, ...]) -> Transitions:
    """Reads the transition probabilities of a two-player game.

    Args:
        transition: [state, a, b, next state], a SciPy sparse matrix [cell, next state], or None if there is one state.
        shape: The numbers of states, of P1's actions and of P2's actions.
    """
    states, rows, columns = shape
    cells = states * rows * columns
    if transition is None:
        if states > 1:
            raise GamelangError(f"a game with {states} states needs `transition`")
        matrix = np.ones((cells, 1))
    elif is_sparse(transition):
        matrix = transition
        require_shape("transition", matrix.shape, (cells, states))
    else:
        table = read_numbers("transition", transition)
        require_shape("transition", table.shape, (*shape, states))
        matrix = table.reshape(cells, states)
    return Transitions(*nonzero_entries(matrix), name_of=lambda *index: f"transition{list(index)}")


def is_sparse(matrix: Any) -> bool:
    """Returns whether something is a SciPy sparse matrix, without importing SciPy."""
    return hasattr(matrix, "tocsr")


def nonzero_entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the row, the column and the value of each entry of a dense or sparse matrix that is not 0."""
    if not is_sparse(matrix):
        row, column = np.nonzero(matrix)
        return row, column, matrix[row, column]
    entries = matrix.tocsr().tocoo()  # by way of CSR, which adds up repeated entries
    is_nonzero = entries.data != 0
    values = read_numbers("transition", entries.data[is_nonzero])
    return entries.row[is_nonzero].astype(np.int64), entries.col[is_nonzero], values


def normalised(transitions: Transitions, is_played: np.ndarray) -> Transitions:
    """Keeps the entries of the cells that can be played, sorts them by cell, and makes each cell's sum to 1.

    Args:
        transitions: The user's entries.
        is_played: bool [state, a, b].

    Raises:
        GamelangError: If such a cell's probabilities are not positive, or do not sum to about 1.
    """

    def name_of(cell: Any) -> str:
        return transitions.name_of(*map(int, np.unravel_index(cell, is_played.shape)))

    kept: np.ndarray | slice = slice(None)
    if not (is_played.all() and (transitions.cell[1:] >= transitions.cell[:-1]).all()):
        kept = np.flatnonzero(is_played.ravel()[transitions.cell])
        kept = kept[np.argsort(transitions.cell[kept], kind="stable")]
    cell = transitions.cell[kept]
    limits.require("transitions", len(cell), "the game has {} transitions")
    probability = transitions.probability[kept]

    is_positive = probability > 0
    if not is_positive.all():
        raise GamelangError(f"`{name_of(cell[np.argmin(is_positive)])}` has a probability below 0 or NaN")
    totals = np.bincount(cell, probability, minlength=is_played.size)
    errors = np.where(is_played.ravel(), np.abs(totals - 1), 0)
    worst = errors.argmax()
    if errors[worst] > PROBABILITY_TOLERANCE and errors[worst] > _tolerance(probability):
        hint = "; a reward of -inf marks an action that is not available" if totals[worst] == 0 else ""
        raise GamelangError(f"`{name_of(worst)}` sums to {totals[worst]:.12g}, not 1{hint}")

    reward = None if transitions.reward is None else transitions.reward[kept]
    return Transitions(cell, transitions.successor[kept], probability / totals[cell], transitions.name_of, reward)


def _tolerance(probabilities: np.ndarray) -> float:
    """Returns how far from 1 their sum may be. Those that came as float32, as from JAX, have fewer digits."""
    is_single = np.abs(probabilities).max(initial=0) <= 1 and (probabilities.astype(np.float32) == probabilities).all()
    return _SINGLE_TOLERANCE if is_single else PROBABILITY_TOLERANCE


def read_numbers(name: str, values: Any) -> np.ndarray:
    """Converts an argument to a float64 array, which may share its memory."""
    if getattr(getattr(values, "dtype", None), "kind", "") == "c":  # NumPy would drop the imaginary parts
        raise GamelangError(f"`{name}` must hold real numbers, not complex ones")
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise GamelangError(f"`{name}` must be a rectangular array of numbers: {error}") from None


def require_shape(name: str, actual: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Raises an error unless an argument has the expected shape."""
    if actual != expected:
        raise GamelangError(f"`{name}` must have the shape {list(expected)}, not {list(actual)}")


def require_all(name: str, array: np.ndarray, is_valid: np.ndarray, requirement: str) -> None:
    """Raises an error that names the first entry of `array` for which `is_valid`, of the same size, is false."""
    if not is_valid.all():
        index = np.unravel_index(np.argmin(is_valid), array.shape)
        raise GamelangError(f"`{name}{list(map(int, index))}` is {array[index]}, but must be {requirement}")
