"""Checks a user's arrays and makes a game of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gamelang.model.dynamics import group_starts, make_dynamics, read_only
from gamelang.model.game import Actions, Game, Label, Quantity, Variable
from gamelang.support import limits
from gamelang.support.errors import GamelangError

PROBABILITY_TOLERANCE = 1e-9


def game_from_arrays(
    quantities: dict[str, ArrayLike | None],
    transition: Any,
    start: int | ArrayLike,
    action_labels: Sequence[Sequence[Label]] | None,
    state_labels: Sequence[Label] | None,
    players: tuple[str, str],
    title: str,
) -> Game:
    tables = {name: _numbers(name, values) for name, values in quantities.items() if values is not None}
    given = tables["reward"].shape
    if len(given) not in (2, 3) or 0 in given:
        raise GamelangError(f"`reward` must have the shape [a, b] or [state, a, b], not {list(given)}")
    for name, table in tables.items():
        if table.shape != given:
            raise GamelangError(f"`{name}` has the shape {list(table.shape)}, but `reward` has {list(given)}")
    if "duration" in tables:
        _refuse("duration", tables["duration"], tables["duration"] <= 0, "positive")
    states, rows, columns = given if len(given) == 3 else (1, *given)
    limits.require("states", states, "the game has {} states")
    limits.require("cells", states * rows * columns, "the game has {} cells")
    if len(players) != 2 or players[0] == players[1] or (action_labels is not None and len(action_labels) != 2):
        raise GamelangError("a game has two players, with different names and a list of actions each")

    def actions(seat: int, count: int) -> Actions:
        labels = _labels(f"actions[{seat}]", None if action_labels is None else action_labels[seat], count)
        return Actions(players[seat], tuple(labels), np.arange(count)[None], np.zeros(states, np.int64))

    named = states > 1 or state_labels is not None
    variables = (Variable("s", _labels("states", state_labels, states)),) if named else ()
    outcomes = _outcomes(transition, (states, rows, columns))
    means = {name: Quantity(read_only(table.ravel(), np.float64)) for name, table in tables.items()}
    return Game(
        title=title,
        actions=(actions(0, rows), actions(1, columns)),
        variables=variables,
        valuation=np.arange(states).repeat(len(variables)).reshape(states, len(variables)),
        start=read_only(_start(start, states), np.float64),
        dynamics=make_dynamics(np.full(states, rows), np.full(states, columns), *outcomes),
        reward=means["reward"],
        opponent_reward=means.get("opponent_reward"),
        duration=means.get("duration"),
    )


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise GamelangError(f"`{name}` must be a rectangular array of numbers: {error}") from None
    _refuse(name, array, ~np.isfinite(array), "finite")
    return array


def _refuse(name: str, array: np.ndarray, wrong: np.ndarray, quality: str) -> None:
    if wrong.any():
        place = np.argwhere(wrong)[0].tolist()
        raise GamelangError(f"`{name}{place}` is {array[tuple(place)]}, but must be {quality}")


def _labels(name: str, labels: Sequence[Label] | None, count: int) -> range | tuple[Label, ...]:
    if labels is None:
        return range(count)
    plain = tuple(int(label) if isinstance(label, int | np.integer) else str(label) for label in labels)
    if len(plain) != count or len(set(plain)) != count:
        raise GamelangError(f"`{name}` needs {count} different labels, but has {len(set(plain))} among {len(plain)}")
    return plain


def _start(start: int | ArrayLike, states: int) -> np.ndarray:
    if isinstance(start, int):
        if not 0 <= start < states:
            raise GamelangError(f"`start` is {start}, but the states are 0 to {states - 1}")
        return np.arange(states) == start
    weights = _numbers("start", start)
    if weights.shape != (states,) or weights.min() < 0 or abs(weights.sum() - 1) > PROBABILITY_TOLERANCE:
        raise GamelangError(f"`start` must be a state's index, or {states} probabilities that sum to 1")
    return weights / weights.sum()


def _outcomes(transition: Any, shape: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    states, cells = shape[0], shape[0] * shape[1] * shape[2]
    if transition is None:
        if states > 1:
            raise GamelangError(f"a game with {states} states needs `transition`")
        return np.arange(cells + 1), np.zeros(cells), np.ones(cells)
    sparse = hasattr(transition, "tocsr")
    table: Any = transition.tocsr() if sparse else _numbers("transition", transition)
    expected = (cells, states) if sparse else (*shape, states)
    if table.shape != expected:
        raise GamelangError(f"`transition` must have the shape {list(expected)}, not {list(table.shape)}")
    if sparse:
        cell, successor = table.nonzero()
        probability = table.data[table.data != 0].astype(np.float64)
    else:
        cell, successor = np.nonzero(table.reshape(cells, states))
        probability = table.reshape(cells, states)[cell, successor]
    limits.require("transitions", len(cell), "the game has {} transitions")

    def place(index: int) -> list[int]:
        return [int(each) for each in np.unravel_index(index, shape)]

    if not (probability > 0).all():
        raise GamelangError(f"`transition{place(cell[np.argmin(probability > 0)])}` has a probability below 0 or NaN")
    totals = np.bincount(cell, probability, cells)
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals[worst] - 1) > PROBABILITY_TOLERANCE:
        raise GamelangError(f"`transition{place(worst)}` sums to {totals[worst]:.12g}, not 1")
    return group_starts(np.bincount(cell, minlength=cells)), successor, probability / totals[cell]
