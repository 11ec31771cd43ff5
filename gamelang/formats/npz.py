"""A compiled game as NumPy arrays; docs/reference/formats.md has the layout.

Native code indexes with these arrays unchecked, so reading establishes everything that `Game` promises.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.formats import archive
from gamelang.formats.archive import Archive, require
from gamelang.model.arrays import PROBABILITY_TOLERANCE
from gamelang.model.dynamics import Dynamics, group_of_items, make_dynamics, read_only
from gamelang.model.game import Actions, Game, Quantity, Signal, Variable
from gamelang.support import limits
from gamelang.support.errors import GamelangError, comma_list

VERSION = 1
_QUANTITIES = ("reward", "opponent_reward", "duration")
_NOTHING = type(None)


def write(game: Game, path: str | Path) -> list[str]:
    header = {
        "format": "gamelang",
        "version": VERSION,
        "title": game.title,
        "players": game.players,
        "actions": [actions.labels for actions in game.actions],
        "variables": [
            {"name": each.name, "first": each.values.start, "last": each.values.stop - 1}
            if isinstance(each.values, range)
            else {"name": each.name, "labels": each.values}
            for each in game.variables
        ],
        "signals": game.signal and game.signal.labels,
        "discount": game.discount,
        "horizon": game.horizon,
    }
    integers = {"valuation": game.valuation, "step": game.step, "signal": game.signal and game.signal.index}
    for seat, actions in enumerate(game.actions, 1):
        integers |= {f"menus_{seat}": actions.menus, f"menu_of_{seat}": actions.menu_of}
    arrays = {"start": game.start}
    arrays |= {name: np.asarray(array, np.int64) for name, array in integers.items() if array is not None}
    arrays |= {name: getattr(game.dynamics, name) for name in ("outcome_start", "successor", "probability")}
    for name in _QUANTITIES:
        if quantity := getattr(game, name):
            arrays[name] = quantity.mean
            if quantity.realised is not None:
                arrays[f"{name}_realised"] = quantity.realised
    archive.save(path, {"header": np.array(json.dumps(header | {"arrays": list(arrays)}).encode()), **arrays})
    return []


def read(path: str | Path) -> tuple[Game, list[str]]:
    with archive.opened(path) as arrays:
        if "header" not in arrays.unread:
            raise GamelangError(
                f"{path} was not written by gamelang, as it has no `header`; "
                "pass your own arrays to gamelang.Game.from_arrays, and that game to gamelang.convert"
            )
        header = json.loads(arrays.take("header", np.bytes_).item())
        require(_field(header, "format", str) == "gamelang", "its `format` is not `gamelang`")
        if (version := _field(header, "version", int)) != VERSION:
            advice = "upgrade gamelang" if version > VERSION else "the file is damaged"
            raise GamelangError(f"{path} has format version {version}, but this release reads {VERSION}; {advice}")
        # No checksum covers a zip file's directory, so damage there could hide an optional array.
        missing = [name for name in _labels(_field(header, "arrays", list), "arrays", str) if name not in arrays.unread]
        require(not missing, f"it has lost {comma_list(missing)}")
        game = _with_objective(_game(arrays, header), arrays, header)
        require(not arrays.unread, f"it has arrays that are no part of the game: {comma_list(arrays.unread)}")
    return game, []


def _game(arrays: Archive, header: Any) -> Game:
    start = arrays.take("start", np.float64, None, limit="states")
    require(_within(start, 0, 2) and _are_one(start.sum()), "`start` is not a distribution")
    players, labels = _labels(_field(header, "players", list), "players", str), _field(header, "actions", list)
    require(len(players) == len(labels) == 2, "it does not have two players")
    first, second = (_actions(arrays, seat + 1, players[seat], labels[seat], len(start)) for seat in (0, 1))
    dynamics = _dynamics(arrays, *((each.menus >= 0).sum(axis=1)[each.menu_of] for each in (first, second)))
    variables = tuple(map(_variable, _field(header, "variables", list)))
    require(len({variable.name for variable in variables}) == len(variables), "two state variables share a name")
    valuation = arrays.take("valuation", np.int64, len(start), len(variables), limit="bytes")
    for variable, codes in zip(variables, valuation.T, strict=True):
        allowed = variable.values if isinstance(variable.values, range) else range(len(variable.values))
        require(_within(codes, allowed.start, allowed.stop), f"`valuation` takes `{variable.name}` out of its values")
    reward = _quantity(arrays, "reward", dynamics)
    opponent_reward, duration = (
        _quantity(arrays, name, dynamics) if name in arrays.unread else None for name in _QUANTITIES[1:]
    )
    require(duration is None or min(duration.bounds[0], duration.mean.min()) > 0, "a duration is not positive")
    signal = None
    if _field(header, "signals", list, _NOTHING) is not None:
        index = arrays.take("signal", np.int64, len(dynamics.successor), limit="transitions")
        signal = Signal(_labels(header["signals"], "signals", str, int, float, bool), read_only(index, np.int64))
        require(_within(index, 0, len(signal.labels)), "`signal` names a signal that does not exist")
    return Game(
        title=_field(header, "title", str),
        actions=(first, second),
        variables=variables,
        valuation=read_only(valuation, np.int64),
        start=read_only(start, np.float64),
        dynamics=dynamics,
        reward=reward,
        opponent_reward=opponent_reward,
        duration=duration,
        signal=signal,
    )


def _actions(arrays: Archive, seat: int, player: str, labels: Any, states: int) -> Actions:
    labels = _labels(labels, "actions", str, int, bool)
    limits.require("actions", len(labels), "a player has {} actions")
    menus = arrays.take(f"menus_{seat}", np.int64, None, None)
    limits.require("cells", len(menus) * len(labels), "a player's menus take {} cells")
    require(_within(menus, -1, len(labels)), f"`menus_{seat}` names an action that does not exist")
    earlier, later = menus[:, :-1], menus[:, 1:]
    orderly = ((later < 0) | ((earlier >= 0) & (later > earlier))).all() and menus[:, 0].min() >= 0
    require(orderly and menus[:, -1].max() >= 0, f"`menus_{seat}` is not rows of ascending actions, padded with -1")
    menu_of = arrays.take(f"menu_of_{seat}", np.int64, states, limit="states")
    require(_within(menu_of, 0, len(menus)), f"`menu_of_{seat}` names a menu that does not exist")
    return Actions(player, labels, menus, menu_of)


def _dynamics(arrays: Archive, rows: np.ndarray, columns: np.ndarray) -> Dynamics:
    cells = int(rows.astype(np.float64) @ columns)  # in floats, which cannot wrap round
    limits.require("cells", cells, "the game has {} cells")
    first = arrays.take("outcome_start", np.int64, cells + 1, limit="bytes")
    require(first[0] == 0 and (first[1:] > first[:-1]).all(), "`outcome_start` does not rise from 0")
    successor = arrays.take("successor", np.int32, int(first[-1]), limit="transitions")
    require(_within(successor, 0, len(rows)), "`successor` names a state that does not exist")
    probability = arrays.take("probability", np.float64, len(successor), limit="transitions")
    require(
        _within(probability, 0, 2) and probability.all() and _are_one(np.add.reduceat(probability, first[:-1])),
        "`probability` is not positive numbers that sum to 1 in each cell",
    )
    return make_dynamics(rows, columns, first, successor, probability)


def _quantity(arrays: Archive, name: str, dynamics: Dynamics) -> Quantity:
    def finite(name: str, length: int, limit: str) -> np.ndarray:
        values = arrays.take(name, np.float64, length, limit=limit)
        require(np.isfinite(values).all(), f"`{name}` holds a number that is not finite")
        return read_only(values, np.float64)

    first = dynamics.outcome_start[:-1]
    mean = finite(name, len(first), "cells")
    if f"{name}_realised" not in arrays.unread:
        return Quantity(mean)
    realised = finite(f"{name}_realised", len(dynamics.probability), "transitions")
    shares = realised * dynamics.probability
    slack = 10 * PROBABILITY_TOLERANCE * np.add.reduceat(abs(shares), first) + np.finfo(float).tiny
    require((abs(np.add.reduceat(shares, first) - mean) <= slack).all(), f"`{name}` is not the mean of its outcomes")
    return Quantity(mean, realised)


def _with_objective(game: Game, arrays: Archive, header: Any) -> Game:
    discount, horizon = _field(header, "discount", float, int, _NOTHING), _field(header, "horizon", int, _NOTHING)
    objectives = sum(each is not None for each in (discount, horizon, game.duration))
    require(objectives <= 1, "it has more than one of a discount, a horizon and durations")
    require(discount is None or 0 <= discount < 1, "the discount is not at least 0 and below 1")
    game = replace(game, discount=None if discount is None else float(discount))
    if horizon is not None:
        game = replace(game, horizon=horizon, step=arrays.take("step", np.int64, game.states, limit="states"))
        _check_episodes(game)
    keys = np.column_stack([game.valuation, np.zeros(game.states, np.int64) if game.step is None else game.step])
    require(np.diff(keys[np.lexsort(keys.T)], axis=0).any(axis=1).all(), "two states have the same `valuation`")
    return game


def _check_episodes(game: Game) -> None:
    step, horizon, dynamics = game.step, game.horizon, game.dynamics
    assert step is not None and horizon is not None
    require(horizon <= game.states and _within(step, 0, horizon), "`step` does not count up to the horizon")
    require((np.diff(step) >= 0).all(), "the states are not in order of `step`")
    require(not step[game.start > 0].any(), "`start` has a state that is not at step 0")
    cell = group_of_items(dynamics.outcome_start)
    following = (step[group_of_items(dynamics.cell_start)[cell]] + 1) % horizon
    require(np.array_equal(step[dynamics.successor], following), "a transition does not lead to the next step")
    last = following == 0
    moves, index = np.unique(cell[last] * game.states + dynamics.successor[last], return_inverse=True)
    chances = np.bincount(index, dynamics.probability[last])
    restarts = np.allclose(chances, game.start[moves % game.states], rtol=10 * PROBABILITY_TOLERANCE, atol=0)
    require(restarts, "the last step does not lead back to `start`")


def _variable(entry: Any) -> Variable:
    name = _field(entry, "name", str)
    if "labels" in entry:
        return Variable(name, _labels(entry["labels"], "labels", str, int, bool))
    values = range(_field(entry, "first", int), _field(entry, "last", int) + 1)
    require(values, f"`{name}` has no values")
    return Variable(name, values)


def _field(entry: Any, name: str, *types: type) -> Any:
    require(
        type(entry) is dict and name in entry and _is_one_of(entry[name], types), f"the header has no valid `{name}`"
    )
    return entry[name]


def _labels(items: Any, name: str, *types: type) -> tuple[Any, ...]:
    valid = type(items) is list and all(_is_one_of(item, types) for item in items)
    require(valid and 0 < len(items) == len(set(items)), f"the header's `{name}` is not a list of different labels")
    return tuple(items)


def _is_one_of(value: Any, types: tuple[type, ...]) -> bool:
    """Whether the value has one of the types, and could have been written in a spec."""
    if type(value) is str:
        value.encode()  # fails on half of a surrogate pair
    fits = -(2**63) <= value < 2**63 if type(value) is int else type(value) is not float or np.isfinite(value)
    return type(value) in types and bool(fits)


def _within(values: np.ndarray, low: int, beyond: int) -> bool:
    return values.size > 0 and low <= values.min().item() and values.max().item() < beyond


def _are_one(totals: np.ndarray) -> bool:
    return bool((abs(totals - 1) <= PROBABILITY_TOLERANCE).all())
