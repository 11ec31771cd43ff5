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

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from gamelang.language.checker.spec import Draw, Seat, Spec
from gamelang.language.codegen import numerics
from gamelang.language.codegen.branches import evaluate_each
from gamelang.language.codegen.emitter import F64, I32, I64, Array, Value
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import Routine, Unit
from gamelang.language.explore import factors
from gamelang.language.explore.elimination import Plan, plan_elimination
from gamelang.language.explore.enumeration import Enumeration, most_choices
from gamelang.language.explore.search import EXPLORED, FIRST_FREE_COUNTER, FOUND, Search
from gamelang.language.ir.terms import Place, Term
from gamelang.model.dynamics import group_starts
from gamelang.support import limits
from gamelang.support.errors import Span

# The exploration's own entries of the search's counters.
CELLS = FIRST_FREE_COUNTER
OUTCOMES = FIRST_FREE_COUNTER + 1
PLAYED = FIRST_FREE_COUNTER + 2  # two entries, for errors: 1 + each player's action, or 0 while guards are read

_LOG_OF_WORD = 6
BITS_PER_WORD = 2**_LOG_OF_WORD
_RECENT_OUTCOMES = 2**16  # the size of the hash table by which equal outcomes are merged


class Exploration:
    """Writes two entry points. "start" lists the first states as outcomes, and "explore" finds the rest of the game.

    Args:
        spec: The checked spec.
        may_give_up: Whether the search gives up if the rewards had better be averaged, as `Spec.averages_rewards` says.

    Attributes:
        plan: How the draws of a stage are combined, or None if that is by nested loops.
        may_give_up: As the argument, but false unless averaging may save work.
        cell_yields: The spec's yields that do not depend on chance, in the order of their array's columns.
        outcome_yields: Those that do.
        ranges: The least and greatest value of each cell of a row.
        search: Holds the arrays.
        unit: Holds the generated code.
    """

    def __init__(self, spec: Spec, may_give_up: bool = False) -> None:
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

        next_state = [("states", spec.width + cell) for cell in range(spec.width)]
        yields = [("drawn", each.place.base) for each in self.outcome_yields]
        rewards = [each.place for each in self.outcome_yields if each.name in ("reward", "opponent_reward")]
        self._averaged = rewards if spec.averages_rewards else []
        self._start_plan = plan_elimination(spec.start, next_state, spec.drawn_cells)
        self.plan = plan_elimination(spec.stage, next_state + yields, spec.drawn_cells, self._averaged)
        self.may_give_up = may_give_up and bool(self.plan and rewards) and not spec.averages_rewards

        self.unit = Unit()
        self._odometer_size = 0
        with self.unit.entry("start") as code:
            self._begin(code)
            self._list_outcomes(spec.start, self._start_plan, with_yields=False)
            code.array("counters")[OUTCOMES] = self._outcomes.value
        with self.unit.entry("explore") as code:
            self._begin(code)
            self._explore_states()

    def workspace(self) -> dict[str, np.ndarray]:
        """Allocates the scratch arrays that the generated code takes, by the names of its arguments."""
        spec = self.spec
        plans = [plan for plan in (self._start_plan, self.plan) if plan]
        choices = most_choices(spec.stage + spec.start)
        sizes = {
            "states": 2 * spec.width,  # the current state, and then the next
            # The values of the draws and the yields, and any intermediate results.
            "drawn": max([spec.drawn_cells, *(plan.steps.drawn_cells for plan in plans)]),
            "recent": _RECENT_OUTCOMES,
            "warnings": len(self.unit.warnings),
            # `enumeration` describes these.
            "values": choices,
            "chances": choices,
            "first": self._odometer_size,
            "cursor": self._odometer_size,
            "weights": self._odometer_size,
            **(factors.workspace_sizes() if plans else {}),
        }
        for index, seat in enumerate(spec.seats):
            sizes[f"menu {index}"] = len(seat.actions.values)
            sizes[f"offered {index}"] = _words_for(len(seat.actions.values))
        return {name: np.zeros(size + 1, np.int64) for name, size in sizes.items()}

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
                self._list_outcomes(spec.stage, self.plan, with_yields=True, averaged=self._averaged)
                self._finish_cell(cell.value)
                cell.value += 1
                if self.may_give_up:
                    self._give_up_if_costly(state)
            code.arrive(explored)

            # The counts are stored only here, so a state that runs out of room starts afresh.
            counters[CELLS] = cell.value
            counters[OUTCOMES] = self._outcomes.value
            counters[EXPLORED] = state + 1

    def _give_up_if_costly(self, state: Value) -> None:
        """Gives up if the states found so far will take too many combinations, to judge by those explored."""
        code = self._code
        per_state = code.array("merging")[factors.COMBINATIONS].to(F64) / (state + 1).to(F64)
        expected = per_state * code.array("counters")[FOUND].to(F64)
        with code.if_(expected > limits.limit("combinations"), rarely=True):
            self.search.give_up(code)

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
        self._list_outcomes([], None, with_yields=True)
        self._finish_cell(cell)

    def _list_actions(self, index: int, state: Value) -> Value | int:
        """Lists in its menu the actions that a player has in this state, and records its guards. Returns the count."""
        code = self._code
        seat = self.spec.seats[index]
        declared = len(seat.actions.values)
        if not seat.guarded:
            return declared

        guards = code.array(f"guards {index}") + state * _guard_words(seat)
        code.fill(guards, 0, _guard_words(seat))

        def record(line: Value, holds: Value) -> None:
            guards[line >> _LOG_OF_WORD] |= holds.to(I64) << (line & (BITS_PER_WORD - 1))

        self._writer.begin_stage()
        self._writer.forget_memoised()
        evaluate_each(self._writer, [guard for guard, _ in seat.lines], record)

        # Lines may share actions and come in any order, so their actions are first collected as bits.
        offered = code.array(f"offered {index}")
        code.fill(offered, 0, _words_for(declared))
        line_start, line_actions = map(code.constant, actions_by_line(seat))
        lines = _for_each_bit(code, guards, _guard_words(seat))
        with lines as line, code.for_(line_start[line + 1], start=line_start[line]) as position:
            action = line_actions[position]
            offered[action >> _LOG_OF_WORD] |= code.value(1) << (action & (BITS_PER_WORD - 1))

        menu = code.array(f"menu {index}")
        count = code.variable(0)
        with _for_each_bit(code, offered, _words_for(declared)) as action:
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

    def _list_outcomes(
        self, draws: Sequence[Draw], plan: Plan | None, with_yields: bool, averaged: Sequence[Place] = ()
    ) -> None:
        """Records the outcomes of some draws: by a plan if there is one, or else by nested loops."""
        code = self._code
        first = self._outcomes.value
        ways = code.variable(0)
        enumeration = Enumeration(self._writer, self.search, draws)

        def record(chance: Value) -> None:
            ways.value += 1
            code.fail_if(ways.value > limits.limit("outcomes"), enumeration.too_many_outcomes)
            self.search.exit_if_stopped(code)
            with code.if_(chance > 0.0):
                self._record_outcome(first, chance, with_yields)

        if plan is None:
            enumeration.for_each_way(draws, code.value(1.0), record)
        else:
            factors.Factors(enumeration, averaged).for_each_outcome(plan, record)
        self._odometer_size = max(self._odometer_size, enumeration.odometer_size)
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


def actions_by_line(seat: Seat) -> tuple[np.ndarray, np.ndarray]:
    """Returns int64 [line + 1], where the actions of each line start, and int64 [position], those actions."""
    counts = np.array([len(actions) for _, actions in seat.lines])
    return group_starts(counts), np.array([action for _, actions in seat.lines for action in actions], np.int64)


def _guard_words(seat: Seat) -> int:
    return _words_for(len(seat.lines)) if seat.guarded else 0


def _words_for(bits: int) -> int:
    return -(-bits // BITS_PER_WORD)


@contextmanager
def _for_each_bit(code: Routine, words: Array, count: int) -> Iterator[Value]:
    """Runs the body with the number of each bit that is set in the first `count` words, in ascending order."""
    with code.for_(count) as index:
        left = code.variable(words[index])
        with code.while_(lambda: left.value.differs(0)):
            yield index * BITS_PER_WORD + code.call("llvm.cttz.i64", I64, left.value, code.value(True))
            left.value &= left.value - 1
