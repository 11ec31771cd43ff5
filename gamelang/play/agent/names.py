"""Finds the states, actions and signals that a caller names, and explains a name that the game does not have."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gamelang.model.game import Game, Label, Variable, format_label
from gamelang.support.arguments import plain
from gamelang.support.errors import UsageError, comma_list, did_you_mean

_MOST_REMEMBERED = 2**16  # ways of naming a state
_LISTS = (list, np.ndarray)


class _UnreachableState(UsageError):
    """Values that are each in their variable's range, but that together make no state of the game."""


@dataclass(frozen=True, slots=True)
class Situation:
    """A state, as one seat sees it.

    Attributes:
        state: The number of the state.
        actions: The labels of the seat's available actions, by position.
        other_position: The position of each of the opponent's available actions, by label.
        next_step: The step of the next stage in an episodic game, and otherwise None.
        has_ended: Whether the state is terminal.
    """

    state: int
    actions: tuple[Label, ...]
    other_position: dict[Any, int]
    next_step: int | None
    has_ended: bool


class Names:
    """The names in one game, from one seat."""

    def __init__(self, game: Game, seat: int) -> None:
        self._game = game
        self._seat = seat
        self._variables = list(game.variables)
        if game.horizon:
            self._variables.insert(0, Variable("step", range(game.horizon)))
        self._codes = {variable.name: _codes_of(variable) for variable in self._variables}
        self._parts = _parts_of_indexed(self._codes)
        self._signals = _positions(game.signal.labels) if game.signal else {}
        self._remembered: dict[object, Situation] = {}
        self._own_menus: dict[int, tuple[Label, ...]] = {}
        self._other_menus: dict[int, dict[Any, int]] = {}

    def state(self, given: Any, step: int | None) -> Situation:
        """Returns the state that has the given values of the state variables.

        Args:
            given: A mapping from the variables' names to their values. An indexed variable may be one nested list.
            step: In an episodic game, the step to assume if none is given.

        Raises:
            UsageError: If the game has no such state.
        """
        key: tuple[Any, ...] | None
        try:
            key = tuple(given.items()) if step is None else (step, *given.items())
            return self._remembered[key]
        except KeyError:
            pass
        except (TypeError, AttributeError):  # a list as a value, or no mapping at all
            key = _hashable_key(given, step)
            if key in self._remembered:
                return self._remembered[key]

        situation = self.situation(self._find_state(given, step))
        if key is None:
            return situation
        if len(self._remembered) == _MOST_REMEMBERED:
            self._remembered.clear()
        self._remembered[key] = situation
        return situation

    def first_state(self, given: Any) -> int | None:
        """Returns the state that follows an episode's last step, or None if no episode starts with these values.

        The game restarts at once, so the values with which an episode ended need not be a state of its.
        """
        if given is None:
            return None
        if hasattr(given, "items"):
            given = {name: value for name, value in given.items() if name != "step"}
        try:
            return self.state(given, step=0).state
        except _UnreachableState:
            return None

    def situation(self, state: int) -> Situation:
        """Returns the state that has this number."""
        game = self._game
        own = game.actions[self._seat]
        other = game.actions[1 - self._seat]
        own_menu = own.menu_of.item(state)
        other_menu = other.menu_of.item(state)
        if own_menu not in self._own_menus:
            self._own_menus[own_menu] = own.available(state)
        if other_menu not in self._other_menus:
            self._other_menus[other_menu] = _positions(other.available(state))

        next_step = None
        if game.step is not None and game.horizon:
            next_step = (game.step.item(state) + 1) % game.horizon
        has_ended = game.has_ended(state)
        return Situation(state, self._own_menus[own_menu], self._other_menus[other_menu], next_step, has_ended)

    def unknown_action(self, given: Any, state: int) -> UsageError:
        """Returns the error for something that is not an action of the opponent's in a state."""
        actions = self._game.actions[1 - self._seat]
        available = actions.available(state)
        if _look_up(_positions(actions.labels), given) is None:
            return UsageError(f"{_shown(given)} is not an action of `{actions.player}`; {_hint(given, available)}")
        return UsageError(
            f"{_shown(given)} is not available to `{actions.player}` when {self._game.describe(state)}; "
            f"{_hint(None, available)}"
        )

    def signal(self, given: Any) -> int:
        """Returns a signal's index among the game's, or raises a `UsageError`."""
        if not self._game.signal:
            raise UsageError("this game has no `signal`")
        index = _look_up(self._signals, given)
        if index is None:
            raise UsageError(f"{_shown(given)} is not a signal; {_hint(given, self._game.signal.labels)}")
        return index

    def _find_state(self, given: Any, step: int | None) -> int:
        if given is None:
            given = {}
        if not hasattr(given, "items"):
            raise UsageError(f"a state is a dict, such as {self._example()}, not {reprlib.repr(given)}")
        values: dict[str, Any] = {}
        for name, value in given.items():
            self._add_values(str(name), value, values)
        if step is not None:
            values.setdefault("step", step)
        if values.keys() != self._codes.keys():
            raise self._wrong_variables(values)
        if not values:
            return 0

        codes = np.array([self._code(variable, values[variable.name]) for variable in self._variables], np.int64)
        rows, states = self._sorted_states
        row = codes.view(rows.dtype)[0]
        place = rows.searchsorted(row)
        if place == len(rows) or rows[place] != row:
            described = comma_list(f"{name} = {format_label(plain(value))}" for name, value in values.items())
            raise _UnreachableState(f"the game has no state with {described}, since its rules never lead there")
        return states.item(place)

    def _add_values(self, name: str, value: Any, values: dict[str, Any]) -> None:
        """Adds a variable to `values`. An indexed one, given as nested lists or dicts, is added entry by entry."""
        parts = self._parts.get(name)
        if parts is None:
            values[name] = value
        elif isinstance(value, Mapping):
            for index, item in value.items():
                self._add_values(f"{name}[{format_label(index)}]", item, values)
        else:
            items = value if type(value) is list else plain(value)
            if not isinstance(items, list | tuple) or len(items) != len(parts):
                raise UsageError(f"`{name}` must be a list of {len(parts)} entries, not {reprlib.repr(items)}")
            for part, item in zip(parts, items, strict=True):
                self._add_values(part, item, values)

    def _code(self, variable: Variable, value: Any) -> int:
        """Returns a value as `Game.valuation` holds it."""
        allowed = variable.values
        if isinstance(allowed, range):
            number = _whole_number(value)
            if number is not None and number in allowed:
                return number
            hint = f"it is a whole number from {allowed[0]} to {allowed[-1]}"
        else:
            code = _look_up(self._codes[variable.name], value)
            if code is not None:
                return code
            hint = _hint(value, allowed)
        raise UsageError(f"`{variable.name}` cannot be {_shown(value)}; {hint}")

    @cached_property
    def _sorted_states(self) -> tuple[np.ndarray, np.ndarray]:
        """The codes of each state as one string of bytes, in sorted order, and the states in that order."""
        game = self._game
        codes = game.valuation if game.step is None else np.column_stack([game.step, game.valuation])
        rows = np.ascontiguousarray(codes, np.int64).view(f"S{8 * codes.shape[1]}").ravel()
        states = np.argsort(rows)
        return rows[states], states

    def _wrong_variables(self, values: Mapping[str, Any]) -> UsageError:
        for name in values:
            if name not in self._codes:
                hint = did_you_mean(name, self._codes) or f"the game has {comma_list(self._codes) or 'none'}"
                return UsageError(f"`{name}` is not a state variable; {hint}")
        missing = comma_list(f"`{name}`" for name in self._codes if name not in values)
        return UsageError(f"the state lacks {missing}; give it as in {self._example()}")

    def _example(self) -> str:
        return reprlib.repr(self._game.assignment(int(self._game.start.argmax())))


def _hashable_key(given: Any, step: int | None) -> tuple[Any, ...] | None:
    """Returns a key for a state that has lists or arrays among its values, or None if there is no simple one."""
    items = {} if given is None else given
    try:
        key = (step, *[(name, tuple(value) if type(value) in _LISTS else value) for name, value in items.items()])
        hash(key)
    except (TypeError, AttributeError):
        return None
    return key


def _parts_of_indexed(names: Iterable[str]) -> dict[str, dict[str, None]]:
    """Returns the parts of each indexed variable, in order: `x` has `x[0]` and `x[1]`, which may have parts too."""
    parts: dict[str, dict[str, None]] = {}
    for name in names:
        for index in re.finditer(r"\[[^]]*\]", name):
            parts.setdefault(name[: index.start()], {})[name[: index.end()]] = None
    return parts


def _codes_of(variable: Variable) -> dict[Any, int]:
    """An integer is its own code, so a range needs no table."""
    return {} if isinstance(variable.values, range) else _positions(variable.values)


def _positions(labels: Sequence[Any]) -> dict[Any, int]:
    """Returns the position of each label, also under its text, as it would come from a log or a request."""
    by_text = {format_label(label): position for position, label in enumerate(labels)}
    return by_text | {label: position for position, label in enumerate(labels)}


def _look_up(positions: dict[Any, int], given: Any) -> int | None:
    try:
        return positions.get(given)
    except TypeError:  # it cannot be hashed
        return None


def _whole_number(value: Any) -> int | None:
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if isinstance(value, str) or number == value else None


def _shown(given: Any) -> str:
    given = plain(given)
    return f"`{given}`" if isinstance(given, str) and given.isidentifier() else reprlib.repr(given)


def _hint(given: Any, labels: Sequence[Any]) -> str:
    texts = [format_label(label) for label in labels]
    suggestion = did_you_mean(given, texts) if isinstance(given, str) else ""
    return suggestion or f"the choices are {comma_list(texts)}"
