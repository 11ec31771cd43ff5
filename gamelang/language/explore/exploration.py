"""Generates the search that finds a spec's reachable states, and the outcomes of each of their cells.

The rows of the search are states. In a game with a horizon, the first cell of a row is the step. Beside the rows, the
generated code fills these arrays:

    guards 0, guards 1      [state, word]: a bit for each `actions` line of the player whose guard holds
    terminal                [state]: 1 if play has ended there; only in a game with a goal
    outcome end             [cell]: where the cell's outcomes end
    cell yields             [cell, yield]: the rewards and other quantities that do not depend on chance
    successor, probability  [outcome]
    outcome yields          [outcome, yield]: the quantities that do depend on chance

`Exploration.workspace` lists its scratch arrays.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gamelang.language.checker.spec import Draw, Seat, Spec
from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I32, I64, Value
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import Routine, Unit, cell_type
from gamelang.language.codegen.values import message
from gamelang.language.explore.search import EXPLORED, FIRST_FREE_COUNTER, FOUND, Search
from gamelang.language.ir.terms import Term
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

# The exploration's own entries of the search's counters.
CELLS = FIRST_FREE_COUNTER
OUTCOMES = FIRST_FREE_COUNTER + 1
PLAYED = FIRST_FREE_COUNTER + 2  # two entries, for errors: 1 + each player's action, or 0 while guards are read

GUARDS_PER_WORD = 62
_RECENT_OUTCOMES = 2**16  # the size of the hash table by which equal outcomes are merged
_MOST_DRAWS = 200  # each is a loop inside the one before

# Writes the code that follows a draw, given the probability so far and the top of the stack of choices.
_Continuation = Callable[[Value, Value], None]


class Exploration:
    """Writes two entry points. "start" lists the first states as outcomes, and "explore" finds the rest of the game.

    Attributes:
        cell_yields: The spec's yields that do not depend on chance, in the order of their array's columns.
        outcome_yields: Those that do.
        ranges: The least and greatest value of each cell of a row.
        search: Holds the arrays.
        unit: Holds the generated code.
    """

    def __init__(self, spec: Spec) -> None:
        _refuse_too_many_draws(spec.start)
        _refuse_too_many_draws(spec.stage)
        self.spec = spec
        self.outcome_yields = [each for each in spec.yields if each.by_chance]
        self.cell_yields = [each for each in spec.yields if not each.by_chance]

        self.ranges = [(0, spec.horizon - 1)] if spec.horizon else []
        for state in spec.states:
            low, high = state.place.bounds
            self.ranges += [(int(low), int(high))] * state.place.size

        groups: dict[str, dict[str, tuple[type, int]]] = {
            "rows": {f"guards {index}": (np.int64, _guard_words(seat)) for index, seat in enumerate(spec.seats)},
            "cells": {
                "outcome end": (np.int64, 1),
                "cell yields": (np.int64, len(self.cell_yields)),
            },
            "outcomes": {
                "successor": (np.int32, 1),
                "probability": (np.float64, 1),
                "outcome yields": (np.int64, len(self.outcome_yields)),
            },
        }
        if spec.goal is not None:
            groups["rows"]["terminal"] = (np.int64, 1)
        self.search = Search(spec.width, groups, self.ranges)

        self.unit = Unit()
        self._odometer_size = 0
        with self.unit.entry("start") as code:
            self._begin(code)
            self._list_outcomes(spec.start, with_yields=False)
            code.array("counters")[OUTCOMES] = self._outcomes.value
        with self.unit.entry("explore") as code:
            self._begin(code)
            self._explore_states()

    def workspace(self) -> dict[str, np.ndarray]:
        """Allocates the scratch arrays that the generated code takes, by the names of its arguments."""
        spec = self.spec
        sizes = {
            "states": 2 * spec.width,  # the current state, and then the next
            "drawn": spec.drawn_cells,  # the values of the draws and the yields
            "recent": _RECENT_OUTCOMES,
            "warnings": len(self.unit.warnings),
            # The stack of choices: the values that each open draw can take, and their probabilities.
            "values": self._most_choices(),
            "chances": self._most_choices(),
            # See `_for_each_combination`.
            "first": self._odometer_size,
            "cursor": self._odometer_size,
            "weights": self._odometer_size,
        }
        for index, seat in enumerate(spec.seats):
            sizes[f"menu {index}"] = len(seat.actions.values)
        return {name: np.zeros(size + 1, np.int64) for name, size in sizes.items()}

    def _most_choices(self) -> int:
        """Returns the room on the stack of choices. More choices than this make more outcomes than are allowed."""
        entries = sum(entries_of(draw) for draw in self.spec.stage + self.spec.start)
        return limits.limit("outcomes") + entries

    def _begin(self, code: Routine) -> None:
        """Starts writing an entry point."""
        self._code = code
        self._writer = Statements(code, Span(self.spec.module.source, 0, 1))
        for area in ("states", "drawn", "menu 0", "menu 1"):
            code.set_area(area, code.array(area))
        self.search.update_index(code)
        self._outcomes = code.variable(code.array("counters")[OUTCOMES])

    # States and cells

    def _explore_states(self) -> None:
        code = self._code
        spec = self.spec
        counters = code.array("counters")
        current = code.array("states")
        with code.while_(lambda: counters[EXPLORED] < counters[FOUND]):
            state = counters[EXPLORED]
            code["row"] = state
            for target in (current, current + spec.width):  # a variable without a transition keeps its value
                code.copy(target, code.array("rows") + state * spec.width, spec.width)
            if spec.horizon:
                current[spec.width] += 1

            counters[PLAYED] = 0
            counters[PLAYED + 1] = 0
            cell = code.variable(counters[CELLS])
            explored = code.block()
            if spec.goal is not None:
                with code.if_(self._is_terminal(spec.goal, state)):
                    self._add_terminal_cell(cell.value)
                    cell.value += 1
                    code.go(explored)

            rows = self._list_actions(0, state)
            columns = self._list_actions(1, state)
            with code.for_(rows) as row, code.for_(columns) as column:
                self._play(0, row)
                self._play(1, column)
                self.search.require_room(code, "cells", cell.value)
                self._list_outcomes(spec.stage, with_yields=True)
                self._finish_cell(cell.value)
                cell.value += 1
            code.arrive(explored)

            # The counts are stored only here, so a state that runs out of room starts afresh.
            counters[CELLS] = cell.value
            counters[OUTCOMES] = self._outcomes.value
            counters[EXPLORED] = state + 1

    def _is_terminal(self, goal: Term, state: Value) -> Value:
        """Works out whether play has ended in the current state, and records that."""
        self._writer.begin_stage()
        has_ended = self._writer.fresh_value(goal)
        self._code.array("terminal")[state] = 0
        with self._code.if_(has_ended):
            self._code.array("terminal")[state] = 1
        return has_ended

    def _add_terminal_cell(self, cell: Value) -> None:
        """Gives a terminal state its one cell, which yields nothing and changes no variable."""
        code = self._code
        self.search.require_room(code, "cells", cell)
        for each in self.spec.yields:
            code.array("drawn")[each.place.base] = 0
        self._list_outcomes([], with_yields=True)
        self._finish_cell(cell)

    def _list_actions(self, index: int, state: Value) -> Value | int:
        """Lists in its menu the actions that a player has in this state, and records its guards. Returns the count."""
        code = self._code
        seat = self.spec.seats[index]
        declared = len(seat.actions.values)
        if not seat.guarded:
            return declared

        # First the menu holds a flag for each declared action.
        menu = code.array(f"menu {index}")
        guards = code.array(f"guards {index}") + state * _guard_words(seat)
        code.fill(menu, 0, declared)
        code.fill(guards, 0, _guard_words(seat))
        self._writer.begin_stage()
        for line, (guard, actions) in enumerate(seat.lines):
            word, bit = divmod(line, GUARDS_PER_WORD)
            with code.if_(self._writer.fresh_value(guard)):
                guards[word] |= 1 << bit
                with code.for_(len(actions)) as position:
                    menu[code.constant(actions)[position]] = 1

        # Then the flags are replaced, in place, by the list of those that are set.
        count = code.variable(0)
        with code.for_(declared) as action, code.if_(menu[action].differs(0)):
            menu[count.value] = action
            count.value += 1
        if seat.passes is not None:
            with code.if_(count.value.equals(0)):
                menu[0] = seat.passes
                count.value = 1
        code["input", f"count {index}"] = count.value
        return count.value

    def _play(self, index: int, position: Value) -> None:
        """Sets the inputs that say that a player takes the action at this position of its menu."""
        code = self._code
        action = code.array(f"menu {index}")[position] if self.spec.seats[index].guarded else position
        code["input", f"position {index}"] = position
        code["input", f"action {index}"] = action
        code.array("counters")[PLAYED + index] = action + 1

    def _finish_cell(self, cell: Value) -> None:
        code = self._code
        code.array("outcome end")[cell] = self._outcomes.value
        for column, each in enumerate(self.cell_yields):
            code.array("cell yields")[cell * len(self.cell_yields) + column] = code.array("drawn")[each.place.base]

    # Outcomes

    def _list_outcomes(self, draws: Sequence[Draw], with_yields: bool) -> None:
        """Records an outcome for each way in which the draws can fall."""
        code = self._code
        first = self._outcomes.value
        ways = code.variable(0)
        random_draws = [draw for draw in draws if draw.value.random]
        span = random_draws[-1].loop.span if random_draws else self._writer.span
        hint = limits.how_to_raise("outcomes")
        self._too_many_outcomes = message(span, "chance has too many outcomes in one stage", hint=hint)

        def record(chance: Value) -> None:
            ways.value += 1
            code.fail_if(ways.value > limits.limit("outcomes"), self._too_many_outcomes)
            self.search.exit_if_stopped(code)
            with code.if_(chance > 0.0):
                self._record_outcome(first, chance, with_yields)

        self._enumerate(draws, code.value(1.0), code.value(0), record)
        with code.if_((self._outcomes.value - first).equals(1)):  # a sum of rounded parts may miss 1
            code.array("probability", F64)[first] = 1.0

    def _record_outcome(self, first: Value, chance: Value, with_yields: bool) -> None:
        """Adds an outcome to the cell whose outcomes start at `first`, or merges it with a recent one that is equal."""
        code = self._code
        successor = self._successor()
        yields = [code.array("drawn")[each.place.base] for each in self.outcome_yields] if with_yields else []
        successors = code.array("successor", I32)
        probabilities = code.array("probability", F64)

        key = code.value(0)
        for word in yields:
            key = numerics.mix(key + word)
        recent = code.array("recent") + ((key + successor) & (_RECENT_OUTCOMES - 1))

        done = code.block()
        candidate = recent[0]
        new = self._outcomes.value
        with code.if_((candidate >= first) & (candidate < new)):
            is_equal = successors[candidate].equals(successor)
            for column, word in enumerate(yields):
                is_equal &= code.array("outcome yields")[candidate * len(yields) + column].equals(word)
            with code.if_(is_equal):
                probabilities[candidate] += chance
                code.go(done)

        self.search.require_room(code, "outcomes", new)
        successors[new] = successor
        probabilities[new] = chance
        recent[0] = new
        self._outcomes.value = new + 1
        for column, word in enumerate(yields):
            code.array("outcome yields")[new * len(yields) + column] = word
        code.arrive(done)

    def _successor(self) -> Value:
        """Returns the number of the next state. After the last step of an episode it is 0, as a placeholder."""
        code = self._code
        horizon = self.spec.horizon
        next_state = code.array("states") + self.spec.width
        successor = code.variable(0)
        with code.if_(next_state[0] < horizon if horizon else code.value(True)):
            successor.value = self.search.number_of(code, next_state)
        return successor.value

    # Draws

    def _enumerate(self, draws: Sequence[Draw], chance: Value, top: Value, record: Callable[[Value], None]) -> None:
        """Writes nested loops over the ways in which the draws can fall.

        Args:
            chance: The probability of the earlier draws' values.
            top: The first free place on the stack of choices.
            record: Writes the innermost body, given the probability of all the values.
        """
        writer = self._writer
        for index, draw in enumerate(draws):
            writer.span = draw.loop.span
            writer.begin_stage()
            writer.forget_memoised()
            if draw.value.random:
                self._for_each_value(draw, chance, top, partial(self._enumerate, draws[index + 1 :], record=record))
                return
            with writer.loops([draw.loop]):
                value = writer.value_as(draw.value, cell_type(draw.target.type))
                writer.address(draw.target)[0] = value
        record(chance)

    def _for_each_value(self, draw: Draw, chance: Value, bottom: Value, then: _Continuation) -> None:
        """Pushes the choices of each entry of a random draw on the stack, from `bottom` up, and loops over them."""
        code = self._code
        writer = self._writer
        entries = entries_of(draw)
        values = code.array("values")
        chances = code.array("chances", F64)
        top = code.variable(bottom)
        odometer = self._odometer_size
        self._odometer_size += entries + 1

        def push(value: Value, probability: Value) -> None:
            code.fail_if(top.value >= self._most_choices(), self._too_many_outcomes)
            values[top.value] = value.bits()
            chances[top.value] = probability
            top.value += 1

        with writer.loops([draw.loop]):
            if entries > 1:
                entry = writer.value(draw.loop.counter)
                (code.array("first") + odometer)[entry] = top.value
                (code.array("cursor") + odometer)[entry] = top.value
            writer.outcomes(draw.value, push, code.value(1.0))
        end = top.value

        if entries == 1:
            with code.for_(end, start=bottom) as choice:
                self._assign(draw, values[choice])
                then(chance * chances[choice], end)
        else:
            self._for_each_combination(draw, odometer, chance, end, then)

    def _for_each_combination(self, draw: Draw, odometer: int, chance: Value, end: Value, then: _Continuation) -> None:
        """Steps, as an odometer does, through the combinations of the choices of a draw's independent entries.

        Each entry has a place, from `odometer` on, in three arrays: its "first" choice on the stack, the "cursor" at
        its current choice, and in "weights" the probability of all the choices before its own.
        """
        code = self._code
        entries = entries_of(draw)
        first = code.array("first") + odometer
        cursor = code.array("cursor") + odometer
        weights = (code.array("weights") + odometer).view(F64)
        first[entries] = end
        weights[0] = chance

        changed = code.variable(0)  # the first entry whose choice is new
        with code.while_(lambda: changed.value >= 0):
            with code.for_(entries, start=changed.value) as entry:
                self._writer.set_local(draw.loop.counter, entry)
                self._assign(draw, code.array("values")[cursor[entry]])
                weights[entry + 1] = weights[entry] * code.array("chances", F64)[cursor[entry]]
            then(weights[entries], end)

            # Advance the last entry that has a choice left, and rewind those after it.
            advanced = code.block()
            changed.value = entries - 1
            with code.while_(lambda: changed.value >= 0):
                cursor[changed.value] += 1
                with code.if_(cursor[changed.value] < first[changed.value + 1]):
                    code.go(advanced)
                cursor[changed.value] = first[changed.value]
                changed.value -= 1
            code.arrive(advanced)

    def _assign(self, draw: Draw, bits: Value) -> None:
        """Stores a choice from the stack in the current entry of a draw."""
        self._writer.address(draw.target).view(I64)[0] = bits


def entries_of(draw: Draw) -> int:
    """Returns the number of entries of a draw, which is 1 unless it declares an array."""
    return int(draw.loop.count.bounds[1])


def _guard_words(seat: Seat) -> int:
    return -(-len(seat.lines) // GUARDS_PER_WORD) if seat.guarded else 0


def _refuse_too_many_draws(draws: Sequence[Draw]) -> None:
    random_draws = [draw for draw in draws if draw.value.random]
    if len(random_draws) > _MOST_DRAWS:
        hint = "an array counts once, as in `chance hit[i in 1..n] = …`"
        raise SpecError.at(
            random_draws[_MOST_DRAWS].loop.span, f"more than {_MOST_DRAWS} declarations are random", hint
        )
