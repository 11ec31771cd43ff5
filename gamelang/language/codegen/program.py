"""Compiles a checked program to the three functions by which the engine plays it, each over a block of runs.

`start` gives the memory its first values, `policy` writes what the program plays, and `observe` updates memory after
a stage. A *row* is a run, or for a family each member within each run. A *memory bank* is one of a learner's copies of
its memory. All three functions take these arguments:

    runs, members           how many of each to go over; a run has a row for each member that was checked
    memory, stride          int64 [row, stride]: the shared cells, then each bank's; members that agree use one row
    bank                    uint64 [run]: the memory bank in use
    first bank, last bank   `start` fills the banks from the first up to the last; bank i is for the state i % states
    parameters              int64 [member, cell]
    played                  float64 [row, row_width(width)], written by `policy`; for a classifier, int64 [row]
    keys                    uint64 [run]: the random streams for the draws that go into memory
    status, clock           the arrays of the engine's stage
    state, own, other, cell, outcome, successor     uint64 [run]: what happened in the stage
    advice, advice stride   float64 [run, expert, advice_width], and its length for one run, for a learner over experts
    observed                the words that `program_resolver.OBSERVED` lists, for a program that plays a real system
    expected                float64 [run, 2 * width of the seat's actions], for a learner under mixed feedback
    active                  the value of the input `active`, for such a learner
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import numerics
from gamelang.language.codegen.distributions import only_softmax
from gamelang.language.codegen.emitter import F64, Array, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import Routine, Unit
from gamelang.language.ir.terms import Weighted
from gamelang.support import files
from gamelang.support.recursion import deep_recursion

CHUNK = 4  # the engine reads this many probabilities at a time
_SPARE_WORDS_OF_A_LEARNER = 4096
_MOST_CELLS_TO_VECTORISE_ROWS = 2

# Draws are keyed by the stage. Those of `start` take these in its place, and bank i takes the second less i.
_SHARED_START_TIME = -1
_FIRST_BANK_START_TIME = -2


def row_width(width: int) -> int:
    """Returns the length of a row of `width` probabilities, once it is padded with zeros to whole chunks."""
    return -(-width // CHUNK) * CHUNK


def compile_program(
    program: Program, effort: int = 2, writer: type[Statements] = Statements, brief: bool = False
) -> CompiledCode:
    """Compiles a program to the functions "start", "policy" and "observe".

    Args:
        program: A checked strategy, learner, family or classifier.
        effort: LLVM's level of optimisation.
        writer: The class that writes its terms. A subclass of `Scripted` makes the draws follow a script.
        brief: The code will run only briefly, so optimising it may not pay.
    """
    unit = Unit()
    with deep_recursion():
        for name, write_body in (("start", _write_start), ("policy", _write_policies), ("observe", _write_observe)):
            with unit.entry(name) as code:
                body_writer = writer(code, program.source.name.span)
                if program.source.kind == "learner":
                    body_writer.spare_words = _SPARE_WORDS_OF_A_LEARNER
                write_body(program, body_writer)
    is_bundled = Path(program.source.span.source.name) in files.bundled_specs().values()
    return unit.compile(effort, brief, keep=is_bundled)


def write_policy(program: Program, writer: Statements, row: Array) -> None:
    """Writes code that fills one row with the program's mixed action. Where there is one action, that is played."""
    code = writer.code
    writer.forget_memoised()

    def has_one_action() -> Value:
        return writer.value(program.count).equals(1)

    def play_only_action() -> None:
        code.fill(row, 0.0, program.width)
        row[0] = 1.0

    def consult_program() -> None:
        writer.fill(program.output, row, program.width, program.count)

    code.cases([(has_one_action, play_only_action)], consult_program)


def _write_start(program: Program, writer: Statements) -> None:
    code = writer.code
    first_bank = code.value(0)
    last_bank: Value | int = 1
    if program.has_memory_banks:
        first_bank = code.number("first bank")
        last_bank = code.number("last bank")

    with _for_each_row(program, writer, inputs=("state",)) as (member, shared):
        with code.if_(first_bank.equals(0)):
            _begin_draws(code, code.value(_SHARED_START_TIME), member)
            writer.run(program.shared_start)

        with code.for_(last_bank, start=first_bank) as bank:
            cells = _bank_cells(program, shared, bank)
            code.set_area("memory", cells)
            code.fill(cells, 0, program.cells)
            if program.has_memory_banks:
                code["input", "state"] = bank.remainder(program.seating.game.states)
            _begin_draws(code, code.value(_FIRST_BANK_START_TIME) - bank, member)
            writer.begin_stage()
            writer.run(program.start)


def _write_policies(program: Program, writer: Statements) -> None:
    code = writer.code
    members = len(program.parameters)
    softmax = only_softmax(program.output, program.count)
    if members == 1 and softmax is not None:
        _write_scores(program, writer)
        _write_softmax(program, writer, softmax)
        return

    with _for_each_row(program, writer, inputs=("state",), in_memory_bank=True) as (member, _):
        if program.source.kind == "classifier":
            category = writer.fresh_value(program.output)
            code.array("played")[code["row"] * members + member] = category
        else:
            write_policy(program, writer, code.area("played").view(F64))


def _write_scores(program: Program, writer: Statements) -> None:
    """Fills each row of "played" with the scores of a softmax, padded with −∞."""
    code = writer.code
    code.unit.has_weights = True
    with _for_each_row(program, writer, inputs=("state",), in_memory_bank=True):
        writer.forget_memoised()
        row = code.area("played").view(F64)
        count = writer.value(program.count)
        row[0] = 0.0
        with code.if_(count > 1):
            writer.fill_scores(program.output, row)
        code.fill(row, -math.inf, stop=row_width(program.width), start=count)


def _write_softmax(program: Program, writer: Statements, softmax: Weighted) -> None:
    """Turns the scores into probabilities, in three passes over the whole block.

    Row by row, the processor would wait on one long chain of instructions.
    """
    code = writer.code
    width = row_width(program.width)
    played = code.array("played", F64)
    runs = code.number("runs")

    with code.for_(runs) as run:
        row = played + run.opaque() * width
        top_score = code.variable(-math.inf)
        with code.for_(width) as action:
            top_score.value = numerics.greater(top_score.value, row[action])
        with code.for_(width) as action:
            row[action] = code.select(action < program.width, row[action] - top_score.value, -math.inf)

    with code.for_(runs * width) as entry:
        played[entry] = numerics.exp_of_nonpositive(played[entry])

    with code.for_(runs) as run:
        code["row"] = run
        row = played + run.opaque() * width
        total = numerics.sum_of(row, code.value(width))
        writer.require_finite(softmax, total)
        inverse = code.value(1.0) / total
        with code.for_(width) as action:
            row[action] *= inverse


def _write_observe(program: Program, writer: Statements) -> None:
    code = writer.code
    inputs = ("state", "own", "other", "cell", "outcome", "successor")
    rows = _for_each_row(program, writer, inputs, in_memory_bank=True, first_member_only=program.members_agree)
    with rows as (member, _):
        if program.draws:
            _begin_draws(code, code["input", "clock"], member)
        writer.run(program.update)


def _begin_draws(code: Routine, time: Value, member: Value) -> None:
    """Starts the random stream that belongs to this run, time and member."""
    run_key = code.array("keys")[code["row"]]
    code["key"] = numerics.random_word(numerics.random_word(run_key, time), member)
    code["draws"] = 0


def _bank_cells(program: Program, shared: Array, bank: Value) -> Array:
    """Returns the cells of a memory bank, in the row whose memory starts at `shared`."""
    return shared + (bank * program.cells + program.shared_cells)


@contextmanager
def _for_each_row(
    program: Program,
    writer: Statements,
    inputs: tuple[str, ...],
    in_memory_bank: bool = False,
    first_member_only: bool = False,
) -> Iterator[tuple[Value, Array]]:
    """Runs the body for each row, with the inputs and areas that terms read set for that row.

    Args:
        inputs: The arguments, each with an entry for each run, that become inputs.
        in_memory_bank: The area "memory" is then the bank in use, and not bank 0.
        first_member_only: Skips all but the first row of each run.

    Yields:
        The member, and the start of the row's memory.
    """
    code = writer.code
    members = len(program.parameters)
    clock = code.array("clock")[0]
    active = code.number("active")
    code["input", "clock"] = clock
    code["input", "active"] = active
    stride = code.number("stride") if program.has_memory_banks else program.shared_cells + program.cells
    members_to_run = 1 if members == 1 or first_member_only else code.number("members")

    with code.for_(code.number("runs")) as run, code.for_(members_to_run) as member:
        row = run * members + member
        code["row"] = run  # an error names the run
        for name in inputs:
            value = code.array(name)[run]
            if program.cells > _MOST_CELLS_TO_VECTORISE_ROWS:
                value = value.opaque()  # rows lie apart in memory, so vectors are better spent on the loops within one
            code["input", name] = value

        memory = code.array("memory")
        memory_row = run * members if program.members_agree else row
        shared = memory + memory_row * stride
        code.set_area("shared", shared)
        bank = code.array("bank")[run] if in_memory_bank and program.has_memory_banks else code.value(0)
        code.set_area("memory", _bank_cells(program, shared, bank))
        code.set_area("parameters", code.array("parameters") + member * program.parameters.shape[1])
        code.set_area("played", code.array("played") + row * row_width(program.width))
        code.set_area("advice", code.array("advice") + run * code.number("advice stride"))
        if program.seating.observed:
            code.set_area("observed", code.array("observed"))
        if program.seating.mixed:
            width = program.seating.game.actions[program.seating.seat].width
            code.set_area("expected", code.array("expected") + run * (2 * width))
        writer.begin_stage()
        yield member, shared
