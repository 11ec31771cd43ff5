"""Compiles and runs the code of an `Exploration` within the limits, and explains its errors and warnings."""

import math
from collections.abc import Sequence

import numpy as np

from gamelang.language.checker.spec import Spec
from gamelang.language.codegen import native
from gamelang.language.explore.enumeration import entries_of
from gamelang.language.explore.exploration import OUTCOMES, PLAYED, Exploration
from gamelang.language.explore.search import EXPLORED, FOUND, MOST_ROWS
from gamelang.language.explore.tails import advice_on_tail
from gamelang.language.ir.types import format_value
from gamelang.support import limits, progress
from gamelang.support.errors import Diagnostic, comma_list

_LEAST_WORK_TO_OPTIMISE = 200_000  # outcomes, roughly
_LEAST_WORK_PER_JOIN = 500_000  # likewise, for each join of a plan
_USUAL_OVERESTIMATE = 10  # of the work of a plan
_MOST_DRAWS_TO_OPTIMISE = 20
_MOST_RANGES_TO_MULTIPLY = 64
_MOST_VARIABLES_SHOWN = 12


class TooManyCombinations(Exception):
    """An exploration that may give up has done so, since listing the drawn rewards would take too long."""


class Runner:
    """Runs one exploration, as many times as it is asked to."""

    def __init__(self, exploration: Exploration) -> None:
        spec = exploration.spec
        self._spec = spec
        self._may_give_up = exploration.may_give_up
        self._search = exploration.search
        self._warnings = exploration.unit.warnings
        self._workspace = exploration.workspace()

        ranges = exploration.ranges[:_MOST_RANGES_TO_MULTIPLY]
        self._possible_states = math.prod(high - low + 1 for low, high in ranges)
        worth_optimising = _is_worth_optimising(exploration, self._possible_states)
        self._compiled = exploration.unit.compile(effort=1 if worth_optimising else 0)

        self._states_that_fit = limits.limit("bytes") // (8 * max(1, spec.width))
        self._most = {
            "rows": min(limits.limit("states"), self._states_that_fit, MOST_ROWS),
            "cells": limits.limit("cells"),
            "outcomes": limits.limit("transitions"),
        }

    def rewind(self, states: int, values: Sequence[float]) -> None:
        """Prepares to explore again with these values of the free params. The first `states` keep their numbers."""
        self._search.rewind(states)
        self._workspace["states"][:] = 0
        self._workspace["warnings"][:] = 0
        drawn = self._workspace["drawn"].view(np.float64)
        for param, value in zip(self._spec.free.values(), values, strict=True):
            drawn[param.place.base] = value

    def explore(self, start: np.ndarray | None = None) -> np.ndarray:
        """Fills the arrays of the search. Returns the distribution of the start, over the first few states.

        After `rewind`, an earlier result that still holds may be given as `start`, which saves finding it again.
        """
        counters = self._search.counters
        arrays = self._search.arrays
        with progress.task("exploring states") as report:
            if start is None:
                self._run("start", report)
                count = counters[OUTCOMES]
                start = np.bincount(arrays["successor"][:count, 0], arrays["probability"][:count, 0])

            counters[OUTCOMES] = 0
            try:
                self._run("explore", report)
            except progress.OutOfTime:
                reached = f"it had explored {counters[EXPLORED]:,} of the {counters[FOUND]:,} states found so far"
                raise progress.OutOfTime(reached) from None

        self._add_warnings()
        return start / start.sum()

    def _run(self, function: str, report: progress.Report) -> None:
        search = self._search
        most_states = min(self._possible_states, self._most["rows"])

        def watch() -> None:
            report(search.counters[EXPLORED] / most_states)

        full_group = search.run(self._compiled, function, self._most, watch, **self._workspace)
        if self._may_give_up and (search.gave_up or full_group == "outcomes"):
            raise TooManyCombinations
        if full_group is not None:
            raise self._limit_error(full_group)
        if not search.status[native.FAILURE]:
            return

        failure = self._compiled.failures[search.status[native.FAILURE] - 1]
        if self._may_give_up and failure.hint == limits.how_to_raise("outcomes"):
            raise TooManyCombinations
        note = ""
        if function == "explore":
            note = _describe(self._spec, self._workspace["states"], search.counters[PLAYED : PLAYED + 2].tolist())
        raise self._compiled.error(search.status, note, advice_on_tail(self._spec, failure))

    def _limit_error(self, group: str) -> limits.LimitError:
        if group == "rows":
            noun = "reachable states"
            limit = "states" if self._most["rows"] < self._states_that_fit else "bytes"
        else:
            noun = "cells" if group == "cells" else "transitions"
            limit = noun
        return limits.LimitError(f"the game has more than {self._most[group]:,} {noun}; {limits.how_to_raise(limit)}")

    def _add_warnings(self) -> None:
        """Adds to the spec each warning that was reached. Its entry in the workspace is 1 + a state that reached it."""
        spec = self._spec
        for warning, entry in zip(self._warnings, self._workspace["warnings"], strict=False):
            if entry == 0 or any(known.span == warning.span for known in spec.warnings):
                continue
            note = _describe(spec, self._search.arrays["rows"][entry - 1], played=(0, 0))
            notes = (note,) if note else ()
            spec.warnings.append(Diagnostic(warning.message, warning.span, notes, "warning"))


def _is_worth_optimising(exploration: Exploration, possible_states: int) -> bool:
    """Returns whether the code may run for longer than it takes to optimise."""
    spec = exploration.spec
    cells = min(possible_states, MOST_ROWS) * math.prod(len(seat.actions.values) for seat in spec.seats)
    if exploration.plan:
        work = cells * exploration.plan.work
        will_give_up = exploration.may_give_up and work > _USUAL_OVERESTIMATE * limits.limit("combinations")
        return work >= _LEAST_WORK_PER_JOIN * len(exploration.plan.joins) and not will_give_up
    draws = sum(entries_of(draw) for draw in spec.stage if draw.value.random)
    return draws <= _MOST_DRAWS_TO_OPTIMISE and cells * 2**draws >= _LEAST_WORK_TO_OPTIMISE


def _describe(spec: Spec, row: np.ndarray, played: Sequence[int]) -> str:
    """Returns a note such as "when queue = 3, server = admit", or "" if there is nothing to say.

    Args:
        row: The cells of a state.
        played: For each player, 1 + its action, or 0 to leave the action out.
    """
    variables = [f"step = {row[0]}"] if spec.horizon else []
    for state in spec.states:
        values = row[state.place.base : state.place.base + state.place.size].tolist()
        for name, value in zip(state.cell_names(), values, strict=True):
            variables.append(f"{name} = {format_value(value, state.place.type)}")

    facts = [comma_list(variables, _MOST_VARIABLES_SHOWN)] if variables else []
    for seat, action in zip(spec.seats, played, strict=True):
        if action > 0 and seat.lines:
            facts.append(f"{seat.player} = {seat.actions.values[action - 1]}")
    return f"when {', '.join(facts)}" if facts else ""
