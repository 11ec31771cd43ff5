"""Tabulates a finite program: searches over pairs of a state and a memory, running the code that plays it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.checker.resolver import deep_recursion
from gamelang.language.codegen import native
from gamelang.language.codegen.emitter import F64, I32, Value
from gamelang.language.codegen.program import write_policy
from gamelang.language.codegen.scripted import Scripted
from gamelang.language.codegen.unit import Routine, Unit
from gamelang.language.explore.search import EXPLORED, FOUND, OWN, Search
from gamelang.language.ir.terms import Block
from gamelang.model.controller import Controller
from gamelang.model.minimise import minimise_controller
from gamelang.support import limits, progress
from gamelang.support.errors import SpecError

_EDGES, _STEPS, _PLAYED = OWN, OWN + 1, OWN + 2
# Past any of these, a program counts as general.
_MOST_DRAWS = 64
_MOST_STEPS = 10**8
_WORDS_A_NODE = 30  # times the limit on nodes: the most cells, and the most edges


class _EveryScript(Scripted):
    search: Search

    def _next_in_script(self) -> tuple[Value, Value]:
        code = self.code
        code["draws"] = (index := code["draws"]) + 1
        with code.if_(index >= _MOST_DRAWS, rarely=True):
            self.search.give_up(code)
        return index, code.array("script")[index]

    def _weigh(self, index: Value, ways: Value, chance: Value) -> None:
        code = self.code
        code.array("ways")[index] = ways
        code["chance"] = (code["chance"].from_bits(F64) * chance).bits()

    @contextmanager
    def each_script(self) -> Iterator[None]:
        code = self.code
        script, more, tally = code.array("script"), code.variable(True), code.array("tally")
        with code.while_(lambda: more.value):
            code["draws"], code["chance"] = 0, code.value(1.0).bits()
            self.begin_stage()
            yield
            tally[_STEPS] += code.value(limits.limit("steps")) - code["steps"]
            with code.if_(tally[_STEPS] > _MOST_STEPS, rarely=True):
                self.search.give_up(code)
            more.value, last = False, code.variable(code["draws"] - 1)
            with code.while_(lambda: ~more.value & (last.value >= 0)):
                following = script[last.value] + 1
                more.value = following < code.array("ways")[last.value]
                script[last.value] = code.select(more.value, following, 0)
                last.value -= 1


class _Tabulation:
    """A row is a state, then the memory."""

    def __init__(self, program: Program, update: Block) -> None:
        self.program, self.game = program, program.seating.game
        self.width = 1 + program.shared_cells + program.cells
        self.search = Search(
            self.width,
            {
                "rows": {"policy": (np.float64, program.width), "edge end": (np.int64, 1)},
                "edges": {"outcome": (np.int64, 1), "target": (np.int32, 1), "chance": (np.float64, 1)},
            },
        )
        self.unit = Unit()
        with self.unit.entry("start") as code:
            self._begin(code)
            self._start()
        with self.unit.entry("explore") as code:
            self._begin(code)
            self._explore(update)

    def _begin(self, code: Routine) -> None:
        self.code, self.terms = code, _EveryScript(code, self.program.source.name.span)
        self.terms.search = self.search
        self.search.catch_up(code)
        code.fill(code.array("script"), 0, _MOST_DRAWS)
        self.row = code.array("memory")
        code.set_area("shared", self.row + 1)
        code.set_area("memory", self.row + 1 + self.program.shared_cells)
        code.set_area("parameters", code.array("parameters"))
        self.edges = code.variable(code.array("tally")[_EDGES])

    def _edge(self, outcome: Value, successor: Value) -> None:
        code, edge = self.code, self.edges.value
        self.row[0] = successor
        self.search.heed_stop(code)
        self.search.need_room(code, "edges", edge)
        code.array("target", I32)[edge] = self.search.number_of(code, self.row)
        code.array("outcome")[edge], code.array("chance", F64)[edge] = outcome, code["chance"].from_bits(F64)
        self.edges.value = edge + 1

    def _start(self) -> None:
        code, first_states = self.code, np.flatnonzero(self.game.start)
        with code.for_(len(first_states)) as index, self.terms.each_script():
            code["input", "state"] = state = code.constant(first_states)[index]
            code.fill(self.row, 0, self.width)
            self.terms.run([*self.program.shared_start, *self.program.start])
            self._edge(state, state)
        code.array("tally")[_EDGES] = self.edges.value

    def _explore(self, update: Block) -> None:
        code, tally, seat = self.code, self.code.array("tally"), self.program.seating.seat
        dynamics = self.game.dynamics

        with code.while_(lambda: tally[EXPLORED] < tally[FOUND]):
            found = code.array("rows") + (position := tally[EXPLORED]) * self.width
            code.copy(self.row, found, self.width)
            code["input", "state"] = state = found[0]
            code.set_area("played", code.array("policy") + position * self.program.width)
            played = code.area("played").holding(F64)
            tally[_PLAYED] = tally[_PLAYED + 1] = 0
            self.terms.begin_stage()
            write_policy(self.program, self.terms, played)
            columns = code.constant(dynamics.columns)[state]
            with code.for_(code.constant(dynamics.rows)[state]) as row, code.for_(columns) as column:
                own, other = (column, row) if seat else (row, column)
                tally[_PLAYED], tally[_PLAYED + 1] = row + 1, column + 1
                cell = code.constant(dynamics.cell_start)[state] + row * columns + column
                first, last = (code.constant(dynamics.outcome_start)[cell + end] for end in (0, 1))
                with code.if_(played[own] > 0.0), code.for_(last, first) as outcome, self.terms.each_script():
                    successor = code.constant(dynamics.successor)[outcome]
                    inputs = {"own": own, "other": other, "cell": cell, "outcome": outcome, "successor": successor}
                    for name, value in inputs.items():
                        code["input", name] = value
                    code.copy(self.row, found, self.width)
                    self.terms.run(update)
                    self._edge(outcome, successor)
            code.array("edge end")[position] = tally[_EDGES] = self.edges.value
            tally[EXPLORED] = position + 1

    def error(self, compiled: native.CompiledCode, function: str) -> SpecError:
        search, game = self.search, self.game
        facts = ""
        if function == "explore":
            played = [at - 1 if at else None for at in search.tally[_PLAYED : _PLAYED + 2]]
            facts = game.describe(search.arrays["rows"][search.tally[EXPLORED], 0], *played)
        when = facts and f" when {facts}"
        player = game.players[self.program.seating.seat]
        return compiled.error(search.status, f"as `{player}`, `{self.program.source.name.text}` can reach this{when}")


def tabulate(program: Program) -> Controller | None:
    """The smallest controller that plays as the program does, or None if that is too large or may be infinite."""
    if program.finite_update is None or (program.has_memory_banks and program.remembers):
        return None
    with deep_recursion():
        tabulation = _Tabulation(program, program.finite_update)
    search, game = tabulation.search, tabulation.game
    room = _WORDS_A_NODE * limits.limit("nodes")
    nodes = int(min(limits.limit("nodes"), program.most_nodes))
    most = {
        "rows": min(nodes * game.states, room // (tabulation.width + program.width) + 1, 2**31 - 2),
        "edges": room,
    }
    workspace = {name: np.zeros(_MOST_DRAWS, np.int64) for name in ("script", "ways")}
    workspace.update(memory=np.zeros(tabulation.width, np.int64), parameters=program.parameters)
    compiled = tabulation.unit.compiled(effort=0)
    arrays, tally = search.arrays, search.tally

    with progress.task(f"tabulating {program.source.name.text}") as report:

        def finishes(function: str) -> bool:
            tally[_EDGES] = 0
            full = search.run(compiled, function, most, lambda: report(tally[EXPLORED] / most["rows"]), **workspace)
            if search.status[native.FAILURE]:
                raise tabulation.error(compiled, function)
            return not (full or search.gave_up)

        if not finishes("start"):
            return None
        first = slice(tally[_EDGES])
        start = np.bincount(
            arrays["target"][first, 0], arrays["chance"][first, 0] * game.start[arrays["outcome"][first, 0]]
        )
        if not finishes("explore"):
            return None
    positions, edges = slice(tally[FOUND]), slice(tally[_EDGES])
    controller = Controller(
        seat=program.seating.seat,
        state=arrays["rows"][positions, 0],
        node=np.zeros(0, np.int64),
        start=np.pad(start, (0, tally[FOUND] - len(start))),
        policy=arrays["policy"][positions],
        edge_start=np.concatenate([[0], arrays["edge end"][positions, 0]]),
        edge_outcome=arrays["outcome"][edges, 0],
        edge_target=arrays["target"][edges, 0],
        edge_probability=arrays["chance"][edges, 0],
    )
    return minimise_controller(controller)
