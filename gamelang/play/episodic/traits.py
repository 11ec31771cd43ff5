"""Works out, without running a player, what its policy within an episode can depend on.

For a program this is a liveness analysis, backwards over the steps: a cell of memory is *live* at a step if it can
still change what is played in this episode. Histories that differ only in dead cells lead to the same position, and a
program that changes no live cell but `t` is Markov, however it adapts between episodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Bounds, Term
from gamelang.language.ir.types import BOOL, REAL
from gamelang.play.episodic.model import layer_start
from gamelang.support.recursion import deep_recursion

Reads = frozenset[object]  # ranges of memory cells, local variables, and the names of inputs


@dataclass(frozen=True, eq=False)
class Traits:
    """What is known of a player's policies. The defaults assume nothing, so they hold for any player."""

    markov: bool = False  # its policy depends only on the step and the state
    reacts: bool = True  # its policy may depend on the other player's actions
    fixed: bool = False  # it has the same policy in every episode of a run
    anchored: bool = True  # its memory may depend on the episode's first state, so it has no policy for the others
    reads_clock: bool = True
    live: np.ndarray | None = None  # bool [step, cell], for the cells that come before a learner's memory banks
    time_cell: int = -1  # the cell of memory that holds `t`, or -1


STATIONARY = Traits(markov=True, reacts=False, fixed=True, anchored=False, reads_clock=False)


def program_traits(program: Program) -> Traits:
    """Computes the traits of a program for an episodic game. They err only towards assuming less."""
    game = program.seating.game
    layers = layer_start(game)
    time_cell = _time_cell(program)
    only_time = range(time_cell, time_cell + 1)
    # Memory banks are not carried from step to step, since no episode meets one twice.
    carried = program.shared_cells + (0 if program.has_memory_banks else program.cells)

    live = np.zeros((len(layers), program.shared_cells + program.cells), bool)
    inputs: set[object] = set()  # of the assignments that change the policy within an episode
    all_assignments: list[tuple[object, Reads]] = []
    markov = True
    reads_clock = False
    with deep_recursion():
        for step, (first, end) in reversed(list(enumerate(pairwise(layers.tolist())))):
            reader = _Reader(program, (first, end - 1))
            assignments = list(reader.assignments(program.update, frozenset()))
            all_assignments += assignments
            live_next = live[step + 1, :carried]
            live[step, :carried] = live_next
            update_reads = _propagate(assignments, live[step])
            _, play_reads = reader.visit(program.output)
            _mark_live(play_reads, live[step])

            inputs |= update_reads
            markov &= all(target == only_time for target in _targets_among(assignments, live_next))
            reads_clock |= "clock" in update_reads or "clock" in play_reads
        start_reads_state = _start_reads_state(program)

    ever_live = live.max(axis=0)
    changes_live_memory = any(_targets_among(all_assignments, ever_live))
    several_first_states = layers[1] > 1
    return Traits(
        markov=markov,
        reacts=not inputs.isdisjoint({"other", "cell", "outcome"}),
        fixed=not (reads_clock or changes_live_memory),
        anchored=several_first_states and (start_reads_state or "successor" in _propagate(all_assignments, ever_live)),
        reads_clock=reads_clock,
        live=live[:-1, :carried],
        time_cell=time_cell if time_cell < carried else -1,
    )


def _time_cell(program: Program) -> int:
    """Returns the cell of memory that holds `t`, or -1 if the program has none."""
    for term in terms.walk(*terms.terms_of(program.update)):
        if isinstance(term, terms.Load) and term.place.name == "t":
            return program.shared_cells + term.place.base
    return -1


def _start_reads_state(program: Program) -> bool:
    """Returns whether the initial memory, apart from memory banks, can depend on the state."""
    statements = list(program.shared_start)
    if not program.has_memory_banks:
        statements += program.start
    reader = _Reader(program, (0, program.seating.game.states - 1))
    return any("state" in reads for _, reads in reader.assignments(statements, frozenset()))


def _targets_among(assignments: list[tuple[object, Reads]], cells: np.ndarray) -> Iterator[range]:
    """Yields the assignments' targets that overlap the marked cells."""
    for target, _ in assignments:
        if isinstance(target, range) and cells[target.start : target.stop].any():
            yield target


def _mark_live(reads: Reads, cells: np.ndarray) -> None:
    for each in reads:
        if isinstance(each, range):
            cells[each.start : each.stop] = True


def _propagate(assignments: list[tuple[object, Reads]], cells: np.ndarray) -> set[object]:
    """Marks every cell that flows into a marked cell through the assignments, and returns all that flows into one."""
    found: set[object] = set()
    while True:
        found_before = len(found)
        live_targets = set(_targets_among(assignments, cells))
        for target, reads in assignments:
            if target in live_targets or target in found:
                _mark_live(reads, cells)
                found |= reads
        if len(found) == found_before:
            return found


class _Reader:
    """Finds the bounds of terms, and what they read, given that the state lies within `states`."""

    def __init__(self, program: Program, states: Bounds) -> None:
        self.program = program
        self.states = states
        self.known: dict[Term, tuple[Bounds, Reads]] = {}

    def assignments(self, block: terms.Block, guards: Reads) -> Iterator[tuple[object, Reads]]:
        """Yields the target of each assignment that can run, and all that decides its value.

        `guards` is what the conditions around the block read.
        """
        for statement in block:
            match statement:
                case terms.Assign(terms.Load() as target, value):
                    offset, reads = self.visit(target.offset)
                    yield self._cells(target.place, offset), guards | reads | self.visit(value)[1]
                case terms.Assign(target, value):
                    yield target, guards | self.visit(value)[1]
                case terms.Repeat(terms.Loop(count=test), body) | terms.While(test, body):
                    yield from self.assignments(body, guards | self.visit(test)[1])
                case terms.Branch(branches, otherwise):
                    for tested, body in self._possible_branches([*branches, (terms.TRUE, otherwise)]):
                        yield from self.assignments(body, guards | tested)

    def _possible_branches(self, branches: list) -> Iterator[tuple]:
        """Yields each branch that can be taken: what the conditions up to it read, and its body."""
        tested: Reads = frozenset()
        for condition, body in branches:
            (surely, perhaps), reads = self.visit(condition)
            tested |= reads
            if perhaps:
                yield tested, body
            if surely:
                return

    def _cells(self, place: terms.Place, offset: Bounds) -> range:
        """Returns the cells of memory that an access to `place` can touch."""
        if place.area not in ("shared", "memory"):
            return range(0)
        base = place.base + (self.program.shared_cells if place.area == "memory" else 0)
        return range(base + int(max(0, offset[0])), base + int(min(place.size - 1, offset[1])) + 1)

    def visit(self, term: Term) -> tuple[Bounds, Reads]:
        """Returns bounds on a term's value, and what the term reads."""
        if term not in self.known:
            (low, high), reads = self._visit(term)
            self.known[term] = (max(low, term.bounds[0]), min(high, term.bounds[1])), reads
        return self.known[term]

    def _visit(self, term: Term) -> tuple[Bounds, Reads]:
        match term:
            case terms.Input(name=name):
                return self.states if name == "state" else term.bounds, frozenset({name})
            case terms.Local():
                return term.bounds, frozenset({term})
            case terms.Load():
                offset, reads = self.visit(term.offset)
                return term.bounds, reads | {self._cells(term.place, offset)}
            case terms.Seen():
                return self.visit(term.value)
            case terms.Let():
                value_bounds, value_reads = self.visit(term.value)
                self.known[term.local] = value_bounds, value_reads
                bounds, body_reads = self.visit(term.body)
                return bounds, value_reads | body_reads
            case terms.If():
                branches = list(self._possible_branches([*term.branches, (terms.TRUE, term.otherwise)]))
                condition_reads, _ = branches[-1]
                ranges, branch_reads = zip(*(self.visit(body) for _, body in branches), strict=True)
                bounds = (min(low for low, _ in ranges), max(high for _, high in ranges))
                return bounds, condition_reads.union(*branch_reads)
            case terms.InState():
                reads = self._all_reads(term.body)
                if "state" in reads:
                    reads = (reads - {"state"}) | self.visit(term.state)[1]
                return term.bounds, reads
            case terms.Apply() if term.function.recursive:
                return term.bounds, self._all_reads(term)
        parts = [self.visit(part) for part in terms.subterms(term)]
        return _bounds(term, [bounds for bounds, _ in parts]), frozenset().union(*(reads for _, reads in parts))

    def _all_reads(self, term: Term) -> Reads:
        """Returns all that a term could read in any state, with no use of bounds."""
        reads: set[object] = set()
        for each in terms.walk(term):
            if isinstance(each, terms.Load):
                reads.add(self._cells(each.place, terms.UNBOUNDED))
            elif isinstance(each, terms.Input | terms.Local):
                reads.add(getattr(each, "name", each))
        return frozenset(reads)


def _bounds(term: Term, parts: list[Bounds]) -> Bounds:
    """Bounds a term from its parts' bounds: enough interval arithmetic to follow the state into indices and tests."""
    if any(part.type is REAL for part in (term, *term.parts())):
        return term.bounds
    match term, parts:
        case terms.Apply(), [*_, body]:
            return body
        case terms.Lookup(values=values), [(low, high)] if 0 <= low <= high < len(values):
            entries = np.asarray(values[int(low) : int(high) + 1])
            return int(entries.min()), int(entries.max())
        case terms.Op(name="cast"), [only] if term.type is not BOOL:
            return only
        case terms.Op(name="not"), [(low, high)]:
            return 1 - high, 1 - low
        case terms.Op(name="<"), [left, right]:
            return left[1] < right[0], left[0] < right[1]
        case terms.Op(name="<="), [left, right]:
            return left[1] <= right[0], left[0] <= right[1]
        case terms.Op(name="==" | "!=" as name), [left, right]:
            same = len({*left, *right}) == 1
            apart = left[1] < right[0] or right[1] < left[0]
            return (same, not apart) if name == "==" else (apart, not same)
        case terms.Op(name="+" | "-" | "*" as name), [left, right]:
            return build.bounds_after(name, left, right)
    return term.bounds
