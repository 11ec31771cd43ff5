"""Compiles a checked spec to a `Game`: runs its exploration, and freezes what that found."""

import math

import numpy as np

from gamelang.language.checker.resolver import deep_recursion
from gamelang.language.checker.spec import Seat, Spec, Yield
from gamelang.language.codegen import native
from gamelang.language.explore.exploration import CELLS, GUARDS_A_WORD, OUTCOMES, PLAYED, Exploration
from gamelang.language.explore.search import EXPLORED, FOUND
from gamelang.language.ir.types import BOOL, REAL, Labels, format_value
from gamelang.model.dynamics import Dynamics, make_dynamics, read_only
from gamelang.model.episodes import with_restarts
from gamelang.model.game import Actions, Game, Quantity, Signal, Variable, format_label
from gamelang.model.rearrange import with_states
from gamelang.support import limits, progress
from gamelang.support.errors import Diagnostic, comma_list

_LEAST_WORK_TO_OPTIMISE = 200_000
_MOST_STATES_TO_SORT = 100_000


def compile_game(spec: Spec) -> Game:
    labels = [len(seat.actions.values) for seat in spec.seats]
    if not any(seat.guarded for seat in spec.seats):
        limits.require("cells", labels[0] * labels[1], "each state has {} pairs of actions")
    with deep_recursion():
        exploration = Exploration(spec)
    start = _run(exploration, labels[0] * labels[1])
    return _sorted(_frozen(exploration, start))


def _run(exploration: Exploration, cells_a_state: int) -> np.ndarray:
    """Explores, and gives the distribution of the start over the first states."""
    spec, search = exploration.spec, exploration.search
    tally, workspace = search.tally, exploration.workspace()
    possible_states = math.prod(high - low + 1 for low, high in exploration.ranges[:64])
    draws = sum(int(draw.loop.count.bounds[1]) for draw in spec.stage if draw.value.random)
    work = possible_states * cells_a_state * 2 ** min(draws, 20)
    compiled = exploration.unit.compiled(effort=0 if work < _LEAST_WORK_TO_OPTIMISE or draws > 20 else 1)
    by_size = limits.limit("bytes") // (8 * max(1, spec.width))
    most = {"rows": min(limits.limit("states"), by_size, 2**31 - 2), "cells": limits.limit("cells")}
    most["outcomes"] = limits.limit("transitions")

    def run(function: str, report: progress.Report) -> None:
        def watch() -> None:
            report(tally[EXPLORED] / min(possible_states, most["rows"]))

        if full := search.run(compiled, function, most, watch, **workspace):
            name = {"rows": "states" if most["rows"] < by_size else "bytes", "cells": "cells"}.get(full, "transitions")
            noun = {"rows": "reachable states", "outcomes": "transitions"}.get(full, full)
            raise limits.LimitError(f"the game has more than {most[full]:,} {noun}; {limits.how_to_raise(name)}")
        if search.status[native.FAILURE]:
            witness = _witness(spec, workspace["states"], tally[PLAYED : PLAYED + 2]) if function == "explore" else ""
            raise compiled.error(search.status, witness)

    with progress.task("exploring states") as report:
        run("start", report)
        count = tally[OUTCOMES]
        start = np.bincount(search.arrays["successor"][:count, 0], search.arrays["probability"][:count, 0])
        tally[OUTCOMES] = 0
        try:
            run("explore", report)
        except progress.OutOfTime:
            reached = f"it had explored {tally[EXPLORED]:,} of the {tally[FOUND]:,} states found so far"
            raise progress.OutOfTime(reached) from None
    for warning, row in zip(exploration.unit.warnings, workspace["warnings"], strict=False):
        if row and all(each.span != warning.span for each in spec.warnings):
            witness = _witness(spec, search.arrays["rows"][row - 1], np.zeros(2, np.int64))
            spec.warnings.append(Diagnostic(warning.message, warning.span, (witness,) * bool(witness), "warning"))
    return start / start.sum()


def _witness(spec: Spec, row: np.ndarray, played: np.ndarray) -> str:
    facts = [f"step = {row[0]}"] if spec.horizon else []
    for state in spec.states:
        values = row[state.place.base : state.place.base + state.place.size].tolist()
        facts += [
            f"{name} = {format_value(value, state.place.type)}"
            for name, value in zip(state.cell_names(), values, strict=True)
        ]
    actions = [
        f"{seat.player} = {seat.actions.values[at - 1]}"
        for seat, at in zip(spec.seats, played, strict=True)
        if at and seat.lines
    ]
    return f"when {', '.join([comma_list(facts, 12), *actions] if facts else actions)}" if facts or actions else ""


def _frozen(exploration: Exploration, start: np.ndarray) -> Game:
    spec, arrays, tally = exploration.spec, exploration.search.arrays, exploration.search.tally
    states, cells, outcomes = tally[FOUND], tally[CELLS], tally[OUTCOMES]
    first, second = (_actions(seat, arrays[f"guards {index}"][:states]) for index, seat in enumerate(spec.seats))
    rows, columns = ((each.menus >= 0).sum(axis=1)[each.menu_of] for each in (first, second))
    outcome_start = np.concatenate([[0], arrays["outcome end"][:cells, 0]])
    dynamics = make_dynamics(
        rows, columns, outcome_start, arrays["successor"][:outcomes, 0], arrays["probability"][:outcomes, 0]
    )
    quantities, signal = {}, []
    for index, each in enumerate(exploration.steady):
        quantities[each.name] = Quantity(read_only(arrays["steady"][:cells, index].view(np.float64), np.float64))
    for index, each in enumerate(exploration.lucky):
        words = arrays["lucky"][:outcomes, index]
        if each.name == "signal":
            signal.append((each, words))
        else:
            quantities[each.name] = _averaged(read_only(words.view(np.float64), np.float64), dynamics)
    found = arrays["rows"][:states]
    game = Game(
        title=spec.title,
        actions=(first, second),
        variables=_variables(spec),
        valuation=read_only(found[:, bool(spec.horizon) :], np.int64),
        start=read_only(np.pad(start, (0, states - len(start))), np.float64),
        dynamics=dynamics,
        signal=_signal(signal) if signal else None,
        discount=spec.discount,
        horizon=spec.horizon,
        step=read_only(found[:, 0], np.int64) if spec.horizon else None,
        spec=spec,
        **quantities,
    )
    return with_restarts(game) if spec.horizon else game


def _actions(seat: Seat, guards: np.ndarray) -> Actions:
    labels = seat.actions.values
    if not seat.guarded:
        return Actions(seat.player, labels, np.arange(len(labels))[None], np.zeros(len(guards), np.int64))
    patterns, pattern_of = np.unique(
        guards[:, 0] if guards.shape[1] == 1 else guards, axis=0 if guards.shape[1] > 1 else None, return_inverse=True
    )
    menus: dict[tuple[int, ...], int] = {}
    menu_of_pattern = []
    for pattern in patterns.reshape(len(patterns), -1).tolist():
        holding = [
            each
            for line, (_, each) in enumerate(seat.lines)
            if pattern[line // GUARDS_A_WORD] >> line % GUARDS_A_WORD & 1
        ]
        menu = tuple(sorted(set().union(*holding))) or (seat.passes or 0,)
        menu_of_pattern.append(menus.setdefault(menu, len(menus)))
    table = np.full((len(menus), max(map(len, menus))), -1, np.int64)
    for row, menu in zip(table, menus, strict=True):
        row[: len(menu)] = menu
    declared = max(position for _, positions in seat.lines for position in positions)
    return Actions(
        seat.player, labels[: 1 + max(declared, table.max())], table, np.array(menu_of_pattern)[pattern_of.ravel()]
    )


def _variables(spec: Spec) -> tuple[Variable, ...]:
    variables = []
    for state in spec.states:
        kind, (low, high) = state.place.type, state.place.bounds
        numbers = (False, True) if kind is BOOL else range(int(low), int(high) + 1)
        values = kind.values if isinstance(kind, Labels) else numbers
        variables += [Variable(name, values) for name in state.cell_names()]
    return tuple(variables)


def _averaged(realised: np.ndarray, dynamics: Dynamics) -> Quantity:
    first = dynamics.outcome_start[:-1]
    least, greatest = np.minimum.reduceat(realised, first), np.maximum.reduceat(realised, first)
    mean = np.clip(np.add.reduceat(realised * dynamics.probability, first), least, greatest)
    return Quantity(read_only(mean, np.float64), None if np.array_equal(least, greatest) else realised)


def _signal(parts: list[tuple[Yield, np.ndarray]]) -> Signal:
    """A signal of several parts has their values, joined with `:`, for its labels."""
    kind = parts[0][0].place.type
    if len(parts) == 1 and isinstance(kind, Labels):
        return Signal(kind.values, read_only(parts[0][1], np.int64))
    columns = []
    for each, words in parts:
        kind = each.place.type
        values, index = np.unique(words.view(np.float64) + 0.0 if kind is REAL else words, return_inverse=True)
        labels = [
            kind.values[value] if isinstance(kind, Labels) else bool(value) if kind is BOOL else value
            for value in values.tolist()
        ]
        columns.append((labels, index))
    if len(parts) == 1:
        return Signal(tuple(labels), read_only(index, np.int64))
    rows, index = np.unique(np.column_stack([index for _, index in columns]), axis=0, return_inverse=True)
    joined = [
        ":".join(format_label(labels[at]) for (labels, _), at in zip(columns, row, strict=True))
        for row in rows.tolist()
    ]
    return Signal(tuple(joined), read_only(index.ravel(), np.int64))


def _sorted(game: Game) -> Game:
    """States in the order of their values, as people list them. Too many to list stay in the order of the search."""
    if not 1 < game.states <= _MOST_STATES_TO_SORT:
        return game
    return with_states(game, np.lexsort([*game.valuation.T[::-1], *([] if game.step is None else [game.step])]))
