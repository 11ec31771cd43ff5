"""Turns a program with finite memory into a table, by running its own generated code on every input that it can meet.

The rows of the search are *positions*: a state, followed by the program's memory. Beside the rows, the generated code
fills these arrays:

    policy                   [position, action]: what the program plays
    edge end                 [position]: where the position's edges end
    outcome, target, chance  [edge]: after this outcome of the game, the program moves to this position with this chance
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import native
from gamelang.language.codegen.emitter import F64, I32, Array, Value
from gamelang.language.codegen.program import write_policy
from gamelang.language.codegen.scripted import Scripted
from gamelang.language.codegen.unit import Routine, Unit
from gamelang.language.explore.search import EXPLORED, FIRST_FREE_COUNTER, FOUND, MOST_ROWS, Search
from gamelang.language.ir.terms import Block
from gamelang.model.controller import Controller
from gamelang.model.minimise import minimise_controller
from gamelang.support import limits, progress
from gamelang.support.errors import Span, SpecError
from gamelang.support.recursion import deep_recursion

# The tabulation's own entries of the search's counters.
_EDGES = FIRST_FREE_COUNTER
_STEPS = FIRST_FREE_COUNTER + 1
_PLAYED = FIRST_FREE_COUNTER + 2  # two entries, for errors: 1 + each player's action, or 0 before they are chosen

# Past any of these limits, a program is not tabulated.
_MOST_DRAWS = 64  # in one update
_MOST_STEPS = 10**8  # in all
_WORDS_PER_NODE = 30  # times the limit on nodes: the most words in all the positions, and the most edges


def tabulate(program: Program) -> Controller | None:
    """Returns the smallest controller that plays as the program does, or None if that is too large or may be infinite.

    Raises:
        SpecError: If the program can fail in some play of its game.
    """
    if program.finite_update is None or (program.has_memory_banks and program.remembers):
        return None
    with deep_recursion():
        tabulation = _Tabulation(program, program.finite_update)

    controller = tabulation.run()
    return None if controller is None else minimise_controller(controller)


class _EveryScript(Scripted):
    """Writes code that tries every way for the draws to fall. The frame's word "chance" is the current way's."""

    def __init__(self, code: Routine, span: Span, search: Search) -> None:
        super().__init__(code, span)
        self._search = search

    @contextmanager
    def for_each_script(self) -> Iterator[None]:
        """Runs the body once for each script. The array "script" starts and ends as zeros."""
        code = self.code
        script = code.array("script")
        counters = code.array("counters")
        has_more = code.variable(True)
        with code.while_(lambda: has_more.value):
            code["draws"] = 0
            code["chance"] = code.value(1.0).bits()
            self.begin_stage()
            yield

            counters[_STEPS] += code.value(limits.limit("steps")) - code["steps"]
            with code.if_(counters[_STEPS] > _MOST_STEPS, rarely=True):
                self._search.give_up(code)

            # As in an odometer, advance the last draw that has an outcome left, and rewind those after it.
            draw = code.variable(code["draws"] - 1)
            has_more.value = False
            with code.while_(lambda: ~has_more.value & (draw.value >= 0)):
                next_outcome = script[draw.value] + 1
                has_more.value = next_outcome < code.array("ways")[draw.value]
                script[draw.value] = code.select(has_more.value, next_outcome, 0)
                draw.value -= 1

    def _next_in_script(self) -> tuple[Value, Value]:
        code = self.code
        index = code["draws"]
        code["draws"] = index + 1
        with code.if_(index >= _MOST_DRAWS, rarely=True):
            self._search.give_up(code)
        return index, code.array("script")[index]

    def _record_draw(self, index: Value, ways: Value, chance: Value) -> None:
        code = self.code
        code.array("ways")[index] = ways
        code["chance"] = (code["chance"].from_bits(F64) * chance).bits()


class _Tabulation:
    """Writes and runs two entry points. "start" lists the first positions as edges, and "explore" finds the rest."""

    def __init__(self, program: Program, update: Block) -> None:
        self._program = program
        self._game = program.seating.game
        self._width = 1 + program.shared_cells + program.cells
        self._search = Search(
            self._width,
            {
                "rows": {"policy": (np.float64, program.width), "edge end": (np.int64, 1)},
                "edges": {"outcome": (np.int64, 1), "target": (np.int32, 1), "chance": (np.float64, 1)},
            },
        )

        self._unit = Unit()
        with self._unit.entry("start") as code:
            self._begin(code)
            self._write_start()
        with self._unit.entry("explore") as code:
            self._begin(code)
            self._write_explore(update)

    # Generating the code

    def _begin(self, code: Routine) -> None:
        """Starts writing an entry point. The program works on a scratch position, the argument "memory"."""
        self._code = code
        self._writer = _EveryScript(code, self._program.source.name.span, self._search)
        self._search.update_index(code)
        code.fill(code.array("script"), 0, _MOST_DRAWS)

        self._scratch = code.array("memory")
        code.set_area("shared", self._scratch + 1)
        code.set_area("memory", self._scratch + 1 + self._program.shared_cells)
        code.set_area("parameters", code.array("parameters"))
        self._edges = code.variable(code.array("counters")[_EDGES])

    def _write_start(self) -> None:
        """The edges that lead to the first positions have the first state in place of an outcome."""
        code = self._code
        first_states = np.flatnonzero(self._game.start)
        with code.for_(len(first_states)) as index, self._writer.for_each_script():
            state = code.constant(first_states)[index]
            code["input", "state"] = state
            code.fill(self._scratch, 0, self._width)
            self._writer.run([*self._program.shared_start, *self._program.start])
            self._add_edge(state, state)
        code.array("counters")[_EDGES] = self._edges.value

    def _write_explore(self, update: Block) -> None:
        code = self._code
        counters = code.array("counters")
        with code.while_(lambda: counters[EXPLORED] < counters[FOUND]):
            number = counters[EXPLORED]
            position = code.array("rows") + number * self._width
            code.copy(self._scratch, position, self._width)
            state = position[0]
            code["input", "state"] = state

            code.set_area("played", code.array("policy") + number * self._program.width)
            policy = code.area("played").view(F64)
            counters[_PLAYED] = 0
            counters[_PLAYED + 1] = 0
            self._writer.begin_stage()
            write_policy(self._program, self._writer, policy)

            with self._for_each_outcome(state, policy) as (outcome, successor), self._writer.for_each_script():
                code.copy(self._scratch, position, self._width)
                self._writer.run(update)
                self._add_edge(outcome, successor)

            code.array("edge end")[number] = self._edges.value
            counters[_EDGES] = self._edges.value
            counters[EXPLORED] = number + 1

    @contextmanager
    def _for_each_outcome(self, state: Value, policy: Array) -> Iterator[tuple[Value, Value]]:
        """Runs the body, with the update's inputs set, for each outcome that the policy makes possible in a state.

        Yields:
            The outcome, and the state to which it leads.
        """
        code = self._code
        counters = code.array("counters")
        dynamics = self._game.dynamics
        rows = code.constant(dynamics.rows)[state]
        columns = code.constant(dynamics.columns)[state]
        with code.for_(rows) as row, code.for_(columns) as column:
            own, other = (row, column) if self._program.seating.seat == 0 else (column, row)
            counters[_PLAYED] = row + 1
            counters[_PLAYED + 1] = column + 1
            cell = code.constant(dynamics.cell_start)[state] + row * columns + column
            outcome_start = code.constant(dynamics.outcome_start) + cell

            with code.if_(policy[own] > 0.0), code.for_(outcome_start[1], start=outcome_start[0]) as outcome:
                successor = code.constant(dynamics.successor)[outcome]
                inputs = {"own": own, "other": other, "cell": cell, "outcome": outcome, "successor": successor}
                for name, value in inputs.items():
                    code["input", name] = value
                yield outcome, successor

    def _add_edge(self, outcome: Value, successor: Value) -> None:
        """Adds an edge to the position made of the state `successor` and the scratch memory."""
        code = self._code
        edge = self._edges.value
        self._scratch[0] = successor
        self._search.exit_if_stopped(code)
        self._search.require_room(code, "edges", edge)
        code.array("target", I32)[edge] = self._search.number_of(code, self._scratch)
        code.array("outcome")[edge] = outcome
        code.array("chance", F64)[edge] = code["chance"].from_bits(F64)
        self._edges.value = edge + 1

    # Running the code

    def run(self) -> Controller | None:
        """Returns a controller with every position that the program can reach, or None if there are too many."""
        compiled = self._unit.compile(effort=0)
        arrays = self._search.arrays
        counters = self._search.counters
        with progress.task(f"tabulating {self._program.source.name.text}") as report:
            if not self._run_entry(compiled, "start", report):
                return None
            edges = slice(counters[_EDGES])
            chances = arrays["chance"][edges, 0] * self._game.start[arrays["outcome"][edges, 0]]
            start = np.bincount(arrays["target"][edges, 0], chances)

            if not self._run_entry(compiled, "explore", report):
                return None

        positions = slice(counters[FOUND])
        edges = slice(counters[_EDGES])
        return Controller(
            seat=self._program.seating.seat,
            state=arrays["rows"][positions, 0],
            node=np.zeros(0, np.int64),
            start=np.pad(start, (0, counters[FOUND] - len(start))),
            policy=arrays["policy"][positions],
            edge_start=np.concatenate([[0], arrays["edge end"][positions, 0]]),
            edge_outcome=arrays["outcome"][edges, 0],
            edge_target=arrays["target"][edges, 0],
            edge_probability=arrays["chance"][edges, 0],
        )

    def _run_entry(self, compiled: native.CompiledCode, function: str, report: progress.Report) -> bool:
        """Runs one entry point, whose edges replace any earlier ones. Returns whether it kept within the limits."""
        search = self._search
        program = self._program
        most_words = _WORDS_PER_NODE * limits.limit("nodes")
        most_nodes = int(min(limits.limit("nodes"), program.most_nodes))
        positions_that_fit = most_words // (self._width + program.width) + 1
        most_positions = min(most_nodes * self._game.states, positions_that_fit, MOST_ROWS)

        search.counters[_EDGES] = 0
        full_group = search.run(
            compiled,
            function,
            most={"rows": most_positions, "edges": most_words},
            watch=lambda: report(search.counters[EXPLORED] / most_positions),
            script=np.zeros(_MOST_DRAWS, np.int64),
            ways=np.zeros(_MOST_DRAWS, np.int64),
            memory=np.zeros(self._width, np.int64),
            parameters=program.parameters,
        )
        if search.status[native.FAILURE]:
            raise self._error(compiled, function)
        return full_group is None and not search.gave_up

    def _error(self, compiled: native.CompiledCode, function: str) -> SpecError:
        """Returns the error that the code has reported, with a note of the state and actions that lead to it."""
        search = self._search
        player = self._game.players[self._program.seating.seat]
        note = f"as `{player}`, `{self._program.source.name.text}` can reach this"
        if function == "explore":
            state = search.arrays["rows"][search.counters[EXPLORED], 0]
            actions = [entry - 1 if entry else None for entry in search.counters[_PLAYED : _PLAYED + 2]]
            facts = self._game.describe(state, *actions)
            if facts:
                note += f" when {facts}"
        return compiled.error(search.status, note)
