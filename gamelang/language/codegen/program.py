"""Compiles a checked program to the three functions by which the engine plays it, each over a block of runs.

All take these arguments. A *row* is a run, or for a family each member within each run.

    runs, members       how many of each to go over; a run has a row for each member that was checked
    memory, stride      int64 [row, stride]: the shared cells, then each slot's; members that agree use their first row
    slot                uint64 [run]: which of its memories a learner uses
    parameters          int64 [member, cell]
    played              float64 [row, row_width(width)], written by `policy`; for a classifier, int64 [row]
    keys                uint64 [run]: the streams for drawing memory
    status, clock       the stage's
    state, own, other, cell, outcome, successor      uint64 [run]
    advice, advice stride, active                    float64 [run, expert, advice_width], for a learner over experts

`start` fills the slots from `first slot` up to `last slot`; slot i belongs to the state i % states.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from gamelang.language.checker.programs import Program
from gamelang.language.checker.resolver import deep_recursion
from gamelang.language.codegen import numerics
from gamelang.language.codegen.distributions import only_softmax
from gamelang.language.codegen.emitter import F64, Array, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import Routine, Unit
from gamelang.language.ir.terms import Weighted

CHUNK = 4


def row_width(width: int) -> int:
    """Rows of probabilities are padded with zeros, to be read a chunk at a time."""
    return -(-width // CHUNK) * CHUNK


def compile_program(
    program: Program, effort: int = 2, writer: type[Statements] = Statements, brief: bool = False
) -> CompiledCode:
    unit = Unit()
    with deep_recursion():
        for name, write in (("start", _start), ("policy", _policy), ("observe", _observe)):
            with unit.entry(name) as code:
                write(program, writer(code, program.source.name.span))
    return unit.compiled(effort, brief)


def write_policy(program: Program, terms: Statements, row: Array) -> None:
    """A strategy is not consulted where its player has only one action."""
    code = terms.code
    code["epoch"] += 1

    def only_action() -> None:
        code.fill(row, 0.0, program.width)
        row[0] = 1.0

    def consult() -> None:
        terms.fill(program.output, row, program.width, program.count)

    code.cases([(lambda: terms.value(program.count).equals(1), only_action)], consult)


def _start(program: Program, terms: Statements) -> None:
    code = terms.code
    first, last = (
        (code.number("first slot"), code.number("last slot")) if program.has_memory_banks else (code.value(0), 1)
    )
    with _rows(program, terms, ("state",)) as (member, shared):
        with code.if_(first.equals(0)):
            _begin_draws(code, code.value(-1), member)
            terms.run(program.shared_start)
        with code.for_(last, first) as slot:
            code.set_area("memory", cells := shared + (slot * program.cells + program.shared_cells))
            code.fill(cells, 0, program.cells)
            if program.has_memory_banks:
                code["input", "state"] = slot.remainder(program.seating.game.states)
            _begin_draws(code, code.value(-2) - slot, member)
            terms.begin_stage()
            terms.run(program.start)


def _policy(program: Program, terms: Statements) -> None:
    code = terms.code
    if len(program.parameters) == 1 and (softmax := only_softmax(program.output, program.count)):
        _softmax_policy(program, terms, softmax)
        return
    with _rows(program, terms, ("state",), in_memory_bank=True) as (member, _):
        if program.source.kind == "classifier":
            code.array("played")[code["row"] * len(program.parameters) + member] = terms.fresh(program.output)
        else:
            write_policy(program, terms, code.area("played").holding(F64))


def _softmax_policy(program: Program, terms: Statements, softmax: Weighted) -> None:
    """In passes over the whole block. Row by row, the processor would wait on one long chain of instructions."""
    code, width = terms.code, row_width(program.width)
    code.unit.has_weights = True
    played, runs = code.array("played", F64), code.number("runs")
    with _rows(program, terms, ("state",), in_memory_bank=True):
        code["epoch"] += 1
        row, count = code.area("played").holding(F64), terms.value(program.count)
        row[0] = 0.0
        with code.if_(count > 1):
            terms.fill_scores(program.output, row)
        code.fill(row, -math.inf, width, count)
    with code.for_(runs) as run:
        row, top = played + run.opaque() * width, code.variable(-math.inf)
        with code.for_(width) as action:
            top.value = numerics.greater(top.value, row[action])
        with code.for_(width) as action:
            row[action] -= top.value
    with code.for_(runs * width) as entry:
        played[entry] = numerics.exp_of_nonpositive(played[entry])
    with code.for_(runs) as run:
        code["row"] = run
        row = played + run.opaque() * width
        total = numerics.sum_of(row, code.value(width))
        terms.require_finite(softmax, total)
        inverse = code.value(1.0) / total
        with code.for_(width) as action:
            row[action] *= inverse


def _observe(program: Program, terms: Statements) -> None:
    code = terms.code
    inputs = ("state", "own", "other", "cell", "outcome", "successor")
    with _rows(program, terms, inputs, in_memory_bank=True, just_first=program.members_agree) as (member, _):
        if program.draws:
            _begin_draws(code, code["input", "clock"], member)
        terms.run(program.update)


def _begin_draws(code: Routine, moment: Value, member: Value) -> None:
    code["key"] = numerics.random_word(numerics.random_word(code.array("keys")[code["row"]], moment), member)
    code["draws"] = 0


@contextmanager
def _rows(
    program: Program, terms: Statements, inputs: tuple[str, ...], in_memory_bank: bool = False, just_first: bool = False
) -> Iterator[tuple[Value, Array]]:
    """Goes over the rows, giving the member and the row's memory."""
    code, members = terms.code, len(program.parameters)
    code["input", "clock"], code["input", "active"] = code.array("clock")[0], code.number("active")
    stride = code.number("stride") if program.has_memory_banks else program.shared_cells + program.cells
    wanted = 1 if members == 1 or just_first else code.number("members")
    with code.for_(code.number("runs")) as run, code.for_(wanted) as member:
        code["row"], row = run, run * members + member
        for name in inputs:
            # Rows lie apart in memory, so vectors are better spent on the loops within one.
            code["input", name] = code.array(name)[run].opaque() if program.cells > 2 else code.array(name)[run]
        code.set_area(
            "shared", shared := code.array("memory") + (run * members if program.members_agree else row) * stride
        )
        slot = code.array("slot")[run] if in_memory_bank and program.has_memory_banks else code.value(0)
        code.set_area("memory", shared + (slot * program.cells + program.shared_cells))
        code.set_area("parameters", code.array("parameters") + member * program.parameters.shape[1])
        code.set_area("played", code.array("played") + row * row_width(program.width))
        code.set_area("advice", code.array("advice") + run * code.number("advice stride"))
        terms.begin_stage()
        yield member, shared
