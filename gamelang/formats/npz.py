"""Reads and writes a compiled game as NumPy arrays in an .npz file. docs/reference/formats.md has the layout.

Native code indexes with these arrays unchecked, so reading verifies everything that `Game` promises.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from gamelang.formats import archive
from gamelang.formats.archive import Archive, require
from gamelang.model.arrays import PROBABILITY_TOLERANCE
from gamelang.model.dynamics import Dynamics, group_of_items, make_dynamics, read_only
from gamelang.model.game import Actions, Game, Quantity, Signal, Variable
from gamelang.support import limits
from gamelang.support.errors import GamelangError, comma_list

VERSION = 2
_FIRST_VERSION = 1  # it has no `terminal` and no `unending_reward`
_UNENDING_REWARDS = {"-inf": -math.inf, "inf": math.inf}  # by their text in the header, since JSON has no infinity

_DERIVED_TOLERANCE = 10 * PROBABILITY_TOLERANCE  # relative, for a number that is computed from probabilities


def write(game: Game, path: str | Path) -> list[str]:
    """Writes a game. Returns no notes, since the format holds all of any game."""
    archive.save(path, to_arrays(game))
    return []


def to_arrays(game: Game) -> dict[str, np.ndarray]:
    """Returns all the arrays of a game's file, by name."""
    arrays = _arrays_of(game)
    header = {
        "format": "gamelang",
        "version": VERSION,
        "title": game.title,
        "players": game.players,
        "actions": [actions.labels for actions in game.actions],
        "variables": [_variable_to_json(variable) for variable in game.variables],
        "signals": None if game.signal is None else game.signal.labels,
        "discount": game.discount,
        "horizon": game.horizon,
        "unending_reward": None if game.unending_reward is None else str(game.unending_reward),
        "arrays": list(arrays),
    }
    return {"header": np.array(json.dumps(header).encode()), **arrays}


def _variable_to_json(variable: Variable) -> dict[str, Any]:
    if isinstance(variable.values, range):
        return {"name": variable.name, "first": variable.values.start, "last": variable.values.stop - 1}
    return {"name": variable.name, "labels": variable.values}


def _arrays_of(game: Game) -> dict[str, np.ndarray]:
    """The arrays to store, by name."""
    integers = {"valuation": game.valuation}
    if game.step is not None:
        integers["step"] = game.step
    if game.signal is not None:
        integers["signal"] = game.signal.index
    for number, actions in enumerate(game.actions, 1):
        integers[f"menus_{number}"] = actions.menus
        integers[f"menu_of_{number}"] = actions.menu_of

    arrays = {
        "start": game.start,
        **{name: np.asarray(array, np.int64) for name, array in integers.items()},
        "outcome_start": game.dynamics.outcome_start,
        "successor": game.dynamics.successor,
        "probability": game.dynamics.probability,
    }
    if game.terminal is not None:
        arrays["terminal"] = game.terminal
    quantities = {"reward": game.reward, "opponent_reward": game.opponent_reward, "duration": game.duration}
    for name, quantity in quantities.items():
        if quantity is not None:
            arrays[name] = quantity.mean
            if quantity.realised is not None:
                arrays[f"{name}_realised"] = quantity.realised
    return arrays


def read(path: str | Path) -> tuple[Game, list[str]]:
    """Reads a game. Returns it and no notes, since a file holds nothing else.

    Raises:
        GamelangError: If the file is damaged, was not written by gamelang, or comes from a later release.
    """
    with archive.open_archive(path) as arrays:
        if "agent" in arrays.unread:
            raise GamelangError(f"{path} is a saved agent, not a game; open it with gamelang.load_agent")
        game = take_game(arrays, path)
        require(not arrays.unread, f"it has arrays that are no part of the game: {comma_list(arrays.unread)}")
    return game, []


def take_game(arrays: Archive, path: str | Path) -> Game:
    """Takes a game's arrays from the open file at `path`, and leaves any others."""
    header = _read_header(arrays, path)
    game = _read_game(arrays, header)
    game = _read_objective(game, arrays, header)
    if header["version"] > _FIRST_VERSION:
        game = _read_goal(game, arrays, header)
    _check_states_differ(game)
    return game


def _read_header(arrays: Archive, path: str | Path) -> Any:
    """Returns the JSON header, once its format, its version and its list of arrays are checked."""
    if "header" not in arrays.unread:
        raise GamelangError(
            f"{path} was not written by gamelang, as it has no `header`; "
            "pass your own arrays to gamelang.Game.from_arrays, and that game to gamelang.convert"
        )
    header = json.loads(arrays.take("header", np.bytes_).item())
    require(_field(header, "format", str) == "gamelang", "its `format` is not `gamelang`")
    version = _field(header, "version", int)
    if not _FIRST_VERSION <= version <= VERSION:
        advice = "upgrade gamelang" if version > VERSION else "the file is damaged"
        raise GamelangError(f"{path} has format version {version}, but this release reads up to {VERSION}; {advice}")

    # No checksum covers a zip file's directory, so damage there could hide an optional array.
    listed = _labels(_field(header, "arrays", list), "arrays", str)
    missing = [name for name in listed if name not in arrays.unread]
    require(not missing, f"it has lost {comma_list(missing)}")
    return header


def _read_game(arrays: Archive, header: Any) -> Game:
    """Reads all of a game but its discount, its horizon, its steps and its goal."""
    start = arrays.take("start", np.float64, None, limit="states")
    require(_all_within(start, 0, 2) and _are_one(start.sum()), "`start` is not a distribution")
    states = len(start)

    players = _labels(_field(header, "players", list), "players", str)
    labels = _field(header, "actions", list)
    require(len(players) == len(labels) == 2, "it does not have two players")
    first = _read_actions(arrays, 1, players[0], labels[0], states)
    second = _read_actions(arrays, 2, players[1], labels[1], states)
    dynamics = _read_dynamics(arrays, rows=_count_actions(first), columns=_count_actions(second))

    variables = tuple(map(_variable_from_json, _field(header, "variables", list)))
    require(len({variable.name for variable in variables}) == len(variables), "two state variables share a name")
    valuation = _read_valuation(arrays, variables, states)

    reward = _read_quantity(arrays, "reward", dynamics)
    opponent_reward = _read_optional_quantity(arrays, "opponent_reward", dynamics)
    duration = _read_optional_quantity(arrays, "duration", dynamics)
    require(duration is None or min(duration.bounds[0], duration.mean.min()) > 0, "a duration is not positive")
    signal = _read_signal(arrays, header, dynamics)
    return Game(
        title=_field(header, "title", str),
        actions=(first, second),
        variables=variables,
        valuation=valuation,
        start=read_only(start, np.float64),
        dynamics=dynamics,
        reward=reward,
        opponent_reward=opponent_reward,
        duration=duration,
        signal=signal,
    )


def _read_actions(arrays: Archive, number: int, player: str, labels: Any, states: int) -> Actions:
    """Reads the actions of player `number`, 1 or 2, whose name and unchecked labels come from the header."""
    labels = _labels(labels, "actions", str, int, bool)
    limits.require("actions", len(labels), "a player has {} actions")
    menus = arrays.take(f"menus_{number}", np.int64, None, None)
    limits.require("cells", len(menus) * len(labels), "a player's menus take {} cells")
    require(_all_within(menus, -1, len(labels)), f"`menus_{number}` names an action that does not exist")
    require(_are_valid_menus(menus), f"`menus_{number}` is not rows of ascending actions, padded with -1")
    menu_of = arrays.take(f"menu_of_{number}", np.int64, states, limit="states")
    require(_all_within(menu_of, 0, len(menus)), f"`menu_of_{number}` names a menu that does not exist")
    return Actions(player, labels, menus, menu_of)


def _are_valid_menus(menus: np.ndarray) -> bool:
    """Whether every menu is one or more ascending actions and then only padding, and some menu needs no padding."""
    earlier = menus[:, :-1]
    later = menus[:, 1:]
    is_padding = later < 0
    is_ascending = (earlier >= 0) & (later > earlier)
    return bool((is_padding | is_ascending).all() and menus[:, 0].min() >= 0 and menus[:, -1].max() >= 0)


def _count_actions(actions: Actions) -> np.ndarray:
    """How many actions each state offers."""
    return (actions.menus >= 0).sum(axis=1)[actions.menu_of]


def _read_dynamics(arrays: Archive, rows: np.ndarray, columns: np.ndarray) -> Dynamics:
    cells = int(rows.astype(np.float64) @ columns)  # in floats, which cannot wrap round
    limits.require("cells", cells, "the game has {} cells")
    outcome_start = arrays.take("outcome_start", np.int64, cells + 1, limit="bytes")
    is_rising = (outcome_start[1:] > outcome_start[:-1]).all()
    require(outcome_start[0] == 0 and is_rising, "`outcome_start` does not rise from 0")

    outcomes = int(outcome_start[-1])
    successor = arrays.take("successor", np.int32, outcomes, limit="transitions")
    require(_all_within(successor, 0, len(rows)), "`successor` names a state that does not exist")
    probability = arrays.take("probability", np.float64, outcomes, limit="transitions")
    are_positive = _all_within(probability, 0, 2) and probability.all()
    require(
        are_positive and _are_one(np.add.reduceat(probability, outcome_start[:-1])),
        "`probability` is not positive numbers that sum to 1 in each cell",
    )
    return make_dynamics(rows, columns, outcome_start, successor, probability)


def _variable_from_json(entry: Any) -> Variable:
    name = _field(entry, "name", str)
    if "labels" in entry:
        return Variable(name, _labels(entry["labels"], "labels", str, int, bool))
    values = range(_field(entry, "first", int), _field(entry, "last", int) + 1)
    require(values, f"`{name}` has no values")
    return Variable(name, values)


def _read_valuation(arrays: Archive, variables: tuple[Variable, ...], states: int) -> np.ndarray:
    valuation = arrays.take("valuation", np.int64, states, len(variables), limit="bytes")
    for variable, codes in zip(variables, valuation.T, strict=True):
        allowed = variable.values if isinstance(variable.values, range) else range(len(variable.values))
        require(
            _all_within(codes, allowed.start, allowed.stop), f"`valuation` takes `{variable.name}` out of its values"
        )
    return read_only(valuation, np.int64)


def _read_quantity(arrays: Archive, name: str, dynamics: Dynamics) -> Quantity:
    first_outcome = dynamics.outcome_start[:-1]
    mean = _read_finite(arrays, name, len(first_outcome), limit="cells")
    if f"{name}_realised" not in arrays.unread:
        return Quantity(mean)

    realised = _read_finite(arrays, f"{name}_realised", len(dynamics.probability), limit="transitions")
    terms = realised * dynamics.probability
    error = abs(np.add.reduceat(terms, first_outcome) - mean)
    tolerance = _DERIVED_TOLERANCE * np.add.reduceat(abs(terms), first_outcome) + np.finfo(float).tiny
    require((error <= tolerance).all(), f"`{name}` is not the mean of its outcomes")
    return Quantity(mean, realised)


def _read_optional_quantity(arrays: Archive, name: str, dynamics: Dynamics) -> Quantity | None:
    return _read_quantity(arrays, name, dynamics) if name in arrays.unread else None


def _read_finite(arrays: Archive, name: str, length: int, limit: str) -> np.ndarray:
    values = arrays.take(name, np.float64, length, limit=limit)
    require(np.isfinite(values).all(), f"`{name}` holds a number that is not finite")
    return read_only(values, np.float64)


def _read_signal(arrays: Archive, header: Any, dynamics: Dynamics) -> Signal | None:
    if _field(header, "signals", list, NoneType) is None:
        return None
    index = arrays.take("signal", np.int64, len(dynamics.successor), limit="transitions")
    labels = _labels(header["signals"], "signals", str, int, float, bool)
    require(_all_within(index, 0, len(labels)), "`signal` names a signal that does not exist")
    return Signal(labels, read_only(index, np.int64))


def _read_objective(game: Game, arrays: Archive, header: Any) -> Game:
    """Returns the game with the file's discount, or with its horizon and steps."""
    discount = _field(header, "discount", float, int, NoneType)
    horizon = _field(header, "horizon", int, NoneType)
    objectives = [setting for setting in (discount, horizon, game.duration) if setting is not None]
    require(len(objectives) <= 1, "it has more than one of a discount, a horizon and durations")
    if discount is not None:
        require(0 <= discount < 1, "the discount is not at least 0 and below 1")
        return replace(game, discount=float(discount))
    if horizon is not None:
        step = arrays.take("step", np.int64, game.states, limit="states")
        _check_episodes(game, step, horizon)
        return replace(game, horizon=horizon, step=step)
    return game


def _check_episodes(game: Game, step: np.ndarray, horizon: int) -> None:
    """Checks that play starts at step 0, goes through the steps in order, and then starts again."""
    dynamics = game.dynamics
    require(horizon <= game.states and _all_within(step, 0, horizon), "`step` does not count up to the horizon")
    require((np.diff(step) >= 0).all(), "the states are not in order of `step`")
    require(not step[game.start > 0].any(), "`start` has a state that is not at step 0")

    cell = group_of_items(dynamics.outcome_start)
    state = group_of_items(dynamics.cell_start)[cell]
    next_step = (step[state] + 1) % horizon
    require(np.array_equal(step[dynamics.successor], next_step), "a transition does not lead to the next step")

    # Several outcomes of a cell may share a successor, so their probabilities are added up first.
    restarts = next_step == 0
    cell_and_successor = cell[restarts] * game.states + dynamics.successor[restarts]
    distinct, index = np.unique(cell_and_successor, return_inverse=True)
    actual = np.bincount(index, dynamics.probability[restarts])
    expected = game.start[distinct % game.states]
    matches_start = np.allclose(actual, expected, rtol=_DERIVED_TOLERANCE, atol=0)
    require(matches_start, "the last step does not lead back to `start`")


def _read_goal(game: Game, arrays: Archive, header: Any) -> Game:
    """Returns the game with the file's terminal states, if it has any, and the reward of a play that never ends."""
    if "terminal" in arrays.unread:
        terminal = arrays.take("terminal", np.bool_, game.states, limit="states")
        require(terminal.view(np.uint8).max() <= 1, "`terminal` is not true or false")
        game = replace(game, terminal=read_only(terminal, np.bool_))
        _check_terminal_states(game, terminal)

    unending = _field(header, "unending_reward", str, NoneType)
    if unending is None:
        return game
    require(unending in _UNENDING_REWARDS and game.objective == "total", "the header has no valid `unending_reward`")
    return replace(game, unending_reward=_UNENDING_REWARDS[unending])


def _check_terminal_states(game: Game, terminal: np.ndarray) -> None:
    """Checks that a terminal state has one cell, which pays nothing and changes no state variable."""
    dynamics = game.dynamics
    require(game.duration is None, "it has both durations and terminal states")
    require((np.diff(dynamics.cell_start)[terminal] == 1).all(), "a terminal state has more than one cell")

    state = group_of_items(dynamics.outcome_start[dynamics.cell_start])
    outcomes = np.flatnonzero(terminal[state])
    cells = dynamics.cell_start[state[outcomes]]
    pays = any(game.reward_of(seat).at(cells, outcomes).any() for seat in (0, 1))
    require(not pays, "a terminal state pays a reward")

    if game.step is not None and game.horizon:  # the last step leads back to the start
        outcomes = outcomes[game.step[state[outcomes]] < game.horizon - 1]
    successor = dynamics.successor[outcomes]
    stays = terminal[successor].all() and np.array_equal(game.valuation[successor], game.valuation[state[outcomes]])
    require(stays, "play can leave a terminal state")


def _check_states_differ(game: Game) -> None:
    step = np.zeros(game.states, np.int64) if game.step is None else game.step
    keys = np.column_stack([game.valuation, step])
    sorted_keys = keys[np.lexsort(keys.T)]
    require(np.diff(sorted_keys, axis=0).any(axis=1).all(), "two states have the same `valuation`")


def _field(entry: Any, name: str, *types: type) -> Any:
    """Returns a field of a JSON object. It must be there, and have one of the types."""
    is_valid = type(entry) is dict and name in entry and _is_one_of(entry[name], types)
    require(is_valid, f"the header has no valid `{name}`")
    return entry[name]


def _labels(items: Any, name: str, *types: type) -> tuple[Any, ...]:
    """Checks that the header's field `name` is a list of one or more different items of these types."""
    are_valid = type(items) is list and all(_is_one_of(item, types) for item in items)
    require(are_valid and 0 < len(items) == len(set(items)), f"the header's `{name}` is not a list of different labels")
    return tuple(items)


def _is_one_of(value: Any, types: tuple[type, ...]) -> bool:
    """Whether a JSON value has one of the types, and could have been written in a spec."""
    if type(value) is str:
        value.encode()  # raises on half of a surrogate pair, which reports the file as damaged
    if type(value) is int and not -(2**63) <= value < 2**63:
        return False
    if type(value) is float and not math.isfinite(value):
        return False
    return type(value) in types


def _all_within(values: np.ndarray, start: int, stop: int) -> bool:
    """Whether there are values, and all are at least `start` and below `stop`."""
    return values.size > 0 and start <= values.min().item() and values.max().item() < stop


def _are_one(totals: np.ndarray) -> bool:
    return bool((abs(totals - 1) <= PROBABILITY_TOLERANCE).all())
