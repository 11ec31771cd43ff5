"""Generates the search that finds a spec's reachable states, with every cell's outcomes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gamelang.language.checker.spec import Draw, Spec
from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I32, Array, Value
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import Routine, Unit, cell_type
from gamelang.language.codegen.values import message
from gamelang.language.explore.search import EXPLORED, FOUND, OWN, Search
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

CELLS, OUTCOMES, PLAYED = OWN, OWN + 1, OWN + 2  # PLAYED has 1 + each player's action, or 0 while guards are read
GUARDS_A_WORD = 62
_RECENT_OUTCOMES = 2**16
_MOST_DRAWS = 200  # each is a loop inside the one before


class Exploration:
    """The rows of its search are states."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        for draws in (spec.start, spec.stage):
            if surplus := [draw for draw in draws if draw.value.random][_MOST_DRAWS:]:
                hint = "an array counts once, as in `chance hit[i in 1..n] = …`"
                raise SpecError.at(surplus[0].loop.span, f"more than {_MOST_DRAWS} declarations are random", hint)
        self.lucky = [each for each in spec.yields if each.by_chance]
        self.steady = [each for each in spec.yields if not each.by_chance]
        self.guard_words = [-(-len(seat.lines) // GUARDS_A_WORD) * seat.guarded for seat in spec.seats]
        ranges = [(0, spec.horizon - 1)] if spec.horizon else []
        for state in spec.states:
            low, high = state.place.bounds
            ranges += [(int(low), int(high))] * state.place.size
        self.ranges = ranges
        self.search = Search(
            spec.width,
            {
                "rows": {f"guards {seat}": (np.int64, words) for seat, words in enumerate(self.guard_words)},
                "cells": {"outcome end": (np.int64, 1), "steady": (np.int64, len(self.steady))},
                "outcomes": {
                    "successor": (np.int32, 1),
                    "probability": (np.float64, 1),
                    "lucky": (np.int64, len(self.lucky)),
                },
            },
            ranges,
        )
        self.unit = Unit()
        self._levels = 0
        with self.unit.entry("start") as code:
            self._begin(code)
            self._cell(spec.start, with_yields=False)
            code.array("tally")[OUTCOMES] = self._outcomes.value
        with self.unit.entry("explore") as code:
            self._begin(code)
            self._explore()

    def workspace(self) -> dict[str, np.ndarray]:
        spec = self.spec
        sizes = {
            "states": 2 * spec.width,
            "drawn": spec.drawn_cells,
            "recent": _RECENT_OUTCOMES,
            "warnings": len(self.unit.warnings),
            **dict.fromkeys(("first", "cursor", "weights"), self._levels),
            **dict.fromkeys(("values", "chances"), self._room_for_choices()),
            **{f"menu {seat}": len(each.actions.values) for seat, each in enumerate(spec.seats)},
        }
        return {name: np.zeros(size + 1, np.int64) for name, size in sizes.items()}

    def _room_for_choices(self) -> int:
        """More choices than this, on the way to one outcome, make more outcomes than are allowed."""
        return limits.limit("outcomes") + sum(
            int(draw.loop.count.bounds[1]) for draw in self.spec.stage + self.spec.start
        )

    def _begin(self, code: Routine) -> None:
        self.code, self.terms = code, Statements(code, Span(self.spec.module.source, 0, 1))
        for area in ("states", "drawn", "menu 0", "menu 1"):
            code.set_area(area, code.array(area))
        self.search.catch_up(code)
        self._outcomes = code.variable(code.array("tally")[OUTCOMES])

    def _explore(self) -> None:
        code, spec, tally = self.code, self.spec, self.code.array("tally")
        current = code.array("states")
        with code.while_(lambda: tally[EXPLORED] < tally[FOUND]):
            code["row"] = state = tally[EXPLORED]
            for half in (current, current + spec.width):
                code.copy(half, code.array("rows") + state * spec.width, spec.width)
            if spec.horizon:
                current[spec.width] += 1
            tally[PLAYED] = tally[PLAYED + 1] = 0
            rows, columns = self._menu(0, state), self._menu(1, state)
            cell = code.variable(tally[CELLS])
            with code.for_(rows) as row, code.for_(columns) as column:
                for seat, position in enumerate((row, column)):
                    action = code.array(f"menu {seat}")[position] if spec.seats[seat].guarded else position
                    code["input", f"position {seat}"], code["input", f"action {seat}"] = position, action
                    tally[PLAYED + seat] = action + 1
                self.search.need_room(code, "cells", cell.value)
                self._cell(spec.stage, with_yields=True)
                code.array("outcome end")[cell.value] = self._outcomes.value
                for index, each in enumerate(self.steady):
                    code.array("steady")[cell.value * len(self.steady) + index] = code.array("drawn")[each.place.base]
                cell.value += 1
            tally[CELLS], tally[OUTCOMES], tally[EXPLORED] = cell.value, self._outcomes.value, state + 1

    def _menu(self, index: int, state: Value) -> Value | int:
        """Lists a player's available actions, records which guards hold, and gives the count."""
        code, seat = self.code, self.spec.seats[index]
        labels = seat.actions.values
        if not seat.guarded:
            return len(labels)
        menu, words = code.array(f"menu {index}"), self.guard_words[index]
        guards = code.array(f"guards {index}") + state * words
        code.fill(menu, 0, len(labels))
        code.fill(guards, 0, words)
        self.terms.begin_stage()
        for line, (guard, positions) in enumerate(seat.lines):
            with code.if_(self.terms.fresh(guard)):
                guards[line // GUARDS_A_WORD] |= 1 << line % GUARDS_A_WORD
                with code.for_(len(positions)) as each:
                    menu[code.constant(positions)[each]] = 1
        count = code.variable(0)
        with code.for_(len(labels)) as action, code.if_(menu[action].differs(0)):
            menu[count.value] = action
            count.value += 1
        if seat.passes is not None:
            with code.if_(count.value.equals(0)):
                menu[0], count.value = seat.passes, 1
        code["input", f"count {index}"] = count.value
        return count.value

    def _cell(self, draws: Sequence[Draw], with_yields: bool) -> None:
        code, first = self.code, self._outcomes.value
        ways = code.variable(0)
        span = next((draw.loop.span for draw in reversed(draws) if draw.value.random), self.terms.span)
        too_many = message(span, "chance has too many outcomes in one stage", hint=limits.how_to_raise("outcomes"))

        def arrive(chance: Value) -> None:
            ways.value += 1
            code.fail_if(ways.value > limits.limit("outcomes"), too_many)
            self.search.heed_stop(code)
            with code.if_(chance > 0.0):
                self._record(first, chance, with_yields)

        self._too_many = too_many
        self._enumerate(draws, code.value(1.0), code.value(0), arrive)
        with code.if_((self._outcomes.value - first).equals(1)):
            code.array("probability", F64)[first] = 1.0

    def _record(self, first: Value, chance: Value, with_yields: bool) -> None:
        """Adds an outcome to the cell, or adds its probability to a recent one that is just like it."""
        code, spec = self.code, self.spec
        following, successor = code.array("states") + spec.width, code.variable(0)
        with code.if_(following[0] < spec.horizon if spec.horizon else code.value(True)):
            successor.value = self.search.number_of(code, following)
        lucky = [code.array("drawn")[each.place.base] for each in self.lucky if with_yields]
        key = code.value(0)
        for word in lucky:
            key = numerics.mix(key + word)
        recent = code.array("recent") + ((key + successor.value) & (_RECENT_OUTCOMES - 1))
        successors, chances, done = code.array("successor", I32), code.array("probability", F64), code.block()
        twin, new = recent[0], self._outcomes.value
        with code.if_((twin >= first) & (twin < new)):
            alike = successors[twin].equals(successor.value)
            for index, word in enumerate(lucky):
                alike &= code.array("lucky")[twin * len(lucky) + index].equals(word)
            with code.if_(alike):
                chances[twin] += chance
                code.go(done)
        self.search.need_room(code, "outcomes", new)
        successors[new], chances[new], recent[0], self._outcomes.value = successor.value, chance, new, new + 1
        for index, word in enumerate(lucky):
            code.array("lucky")[new * len(lucky) + index] = word
        code.arrive(done)

    def _enumerate(self, draws: Sequence[Draw], chance: Value, top: Value, arrive: Callable[[Value], None]) -> None:
        """Nested loops over the ways that the draws can fall. Their choices are stacked from `top` up."""
        code, terms = self.code, self.terms
        for index, draw in enumerate(draws):
            terms.span = draw.loop.span
            terms.begin_stage()
            if draw.value.random:
                self._choose(draw, chance, top, partial(self._enumerate, draws[index + 1 :], arrive=arrive))
                return
            code["epoch"] += 1
            with terms.rounds([draw.loop]):
                terms.cells(draw.target)[0] = terms.value_as(draw.value, cell_type(draw.target.type))
        arrive(chance)

    def _choose(self, draw: Draw, chance: Value, bottom: Value, then: Callable[[Value, Value], None]) -> None:
        """Lists the choices of each entry of a draw, which are independent, and steps through their combinations."""
        code, terms, entries = self.code, self.terms, int(draw.loop.count.bounds[1])
        values, chances, top = code.array("values"), code.array("chances", F64), code.variable(bottom)
        first, cursor, weights = (code.array(name) + self._levels for name in ("first", "cursor", "weights"))
        weights = weights.holding(F64)
        self._levels += entries + 1

        def push(value: Value, share: Value) -> None:
            code.fail_if(top.value >= self._room_for_choices(), self._too_many)
            values[top.value], chances[top.value] = value.bits(), share
            top.value += 1

        def target() -> Array:
            return terms.cells(draw.target).holding(values.element)

        code["epoch"] += 1
        with terms.rounds([draw.loop]):
            entry = terms.value(draw.loop.counter)
            if entries > 1:
                first[entry] = cursor[entry] = top.value
            terms.outcomes(draw.value, push, code.value(1.0))
        end = top.value
        if entries == 1:
            with code.for_(end, bottom) as choice:
                target()[0] = values[choice]
                then(chance * chances[choice], end)
            return
        first[entries], weights[0] = end, chance
        changed = code.variable(0)
        with code.while_(lambda: changed.value >= 0):
            with code.for_(entries, changed.value) as entry:
                terms.set(draw.loop.counter, entry)
                target()[0], weights[entry + 1] = values[cursor[entry]], weights[entry] * chances[cursor[entry]]
            then(weights[entries], end)
            changed.value, advanced = entries - 1, code.block()
            with code.while_(lambda: changed.value >= 0):
                cursor[changed.value] += 1
                with code.if_(cursor[changed.value] < first[changed.value + 1]):
                    code.go(advanced)
                cursor[changed.value] = first[changed.value]
                changed.value -= 1
            code.arrive(advanced)
