"""What can be told, without running a player, of its policy within an episode.

For a program this is a liveness analysis, backwards over the steps: a cell of memory is *live* at a step if it can
still change what is played in this episode. Histories that differ only in dead cells lead to the same position, and a
program that changes no live cell but `t` is Markov, however it adapts between episodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.checker.resolver import deep_recursion
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Bounds, Term
from gamelang.language.ir.types import BOOL, REAL
from gamelang.play.episodic.model import layer_start

Reads = frozenset[object]  # ranges of memory cells, local variables, and the names of inputs


@dataclass(frozen=True, eq=False)
class Traits:
    """The defaults hold for any player."""

    markov: bool = False  # its policy depends only on the step and the state
    reacts: bool = True  # its policy may depend on the other player's actions
    fixed: bool = False  # it has the same policy in every episode of a run
    anchored: bool = True  # its memory may depend on the episode's first state, so it has no policy for the others
    reads_clock: bool = True
    live: np.ndarray | None = None  # bool [step, cell], for the first cells; later ones are a learner's slots
    time_cell: int = -1  # where it keeps `t`


STATIONARY = Traits(markov=True, reacts=False, fixed=True, anchored=False, reads_clock=False)


def program_traits(program: Program) -> Traits:
    game, kept = program.seating.game, program.shared_cells + (0 if program.has_memory_banks else program.cells)
    layers = layer_start(game)
    loads = [each for each in terms.walk(*terms.terms_of(program.update)) if isinstance(each, terms.Load)]
    time_cell = next((program.shared_cells + each.place.base for each in loads if each.place.name == "t"), -1)
    live = np.zeros((len(layers), program.shared_cells + program.cells), bool)
    inputs: set[object] = set()  # of the assignments that change the policy within an episode
    markov, assignments, reads_clock = True, [], False
    with deep_recursion():
        for step, (first, end) in reversed(list(enumerate(pairwise(layers.tolist())))):
            reader = _Reader(program, (first, end - 1))
            assigned = list(reader.assignments(program.update, frozenset()))
            live[step, :kept] = live[step + 1, :kept]
            inputs |= (flows := _spread(assigned, live[step]))
            markov &= all(target == range(time_cell, time_cell + 1) for target in _hit(assigned, live[step + 1, :kept]))
            reads_clock |= "clock" in flows | _mark(reader.visit(program.output)[1], live[step])
            assignments += assigned
        everywhere = _Reader(program, (0, game.states - 1))
        starting = [*program.shared_start, *(() if program.has_memory_banks else program.start)]
        sees_start = any("state" in reads for _, reads in everywhere.assignments(starting, frozenset()))
    ever = live.max(axis=0)
    return Traits(
        markov=markov,
        reacts=not inputs.isdisjoint({"other", "cell", "outcome"}),
        fixed=not (reads_clock or any(_hit(assignments, ever))),
        anchored=layers[1] > 1 and (sees_start or "successor" in _spread(assignments, ever)),
        reads_clock=reads_clock,
        live=live[:-1, :kept],
        time_cell=time_cell if time_cell < kept else -1,
    )


def _hit(assignments: list[tuple[object, Reads]], cells: np.ndarray) -> Iterator[range]:
    return (each for each, _ in assignments if isinstance(each, range) and cells[each.start : each.stop].any())


def _mark(reads: Reads, cells: np.ndarray) -> Reads:
    for each in reads:
        if isinstance(each, range):
            cells[each.start : each.stop] = True
    return reads


def _spread(assignments: list[tuple[object, Reads]], cells: np.ndarray) -> set[object]:
    """Marks all that flows into the marked cells through these assignments, and gives all that those read."""
    found: set[object] = set()
    while True:
        before, hit = len(found), set(_hit(assignments, cells))
        for target, reads in assignments:
            if target in hit or target in found:
                found |= _mark(reads, cells)
        if len(found) == before:
            return found


class _Reader:
    """Finds the bounds of terms, and what they read, while the state lies within `states`."""

    def __init__(self, program: Program, states: Bounds) -> None:
        self.program, self.states = program, states
        self.known: dict[Term, tuple[Bounds, Reads]] = {}

    def assignments(self, block: terms.Block, guards: Reads) -> Iterator[tuple[object, Reads]]:
        """The target of each assignment that can run, and all that decides what it holds."""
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
                    for tested, body in self._possible([*branches, (terms.TRUE, otherwise)]):
                        yield from self.assignments(body, guards | tested)

    def _possible(self, branches: list) -> Iterator[tuple]:
        tested: Reads = frozenset()
        for condition, body in branches:
            (surely, perhaps), reads = self.visit(condition)
            tested |= reads
            if perhaps:
                yield tested, body
            if surely:
                return

    def _cells(self, place: terms.Place, offset: Bounds) -> range:
        if place.area not in ("shared", "memory"):
            return range(0)
        base = place.base + (self.program.shared_cells if place.area == "memory" else 0)
        return range(base + int(max(0, offset[0])), base + int(min(place.size - 1, offset[1])) + 1)

    def visit(self, term: Term) -> tuple[Bounds, Reads]:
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
                self.known[term.local] = _, reads = self.visit(term.value)
                bounds, more = self.visit(term.body)
                return bounds, reads | more
            case terms.If():
                ways = list(self._possible([*term.branches, (terms.TRUE, term.otherwise)]))
                ends, each = zip(*(self.visit(body) for _, body in ways), strict=True)
                return (min(low for low, _ in ends), max(high for _, high in ends)), ways[-1][0].union(*each)
            case terms.InState():
                reads = self._anywhere(term.body)
                return term.bounds, reads - {"state"} | self.visit(term.state)[1] if "state" in reads else reads
            case terms.Apply() if term.function.recursive:
                return term.bounds, self._anywhere(term)
        parts = [self.visit(part) for part in terms.subterms(term)]
        return _bounds(term, [bounds for bounds, _ in parts]), frozenset().union(*(reads for _, reads in parts))

    def _anywhere(self, term: Term) -> Reads:
        return frozenset(
            self._cells(each.place, terms.UNBOUNDED) if isinstance(each, terms.Load) else getattr(each, "name", each)
            for each in terms.walk(term)
            if isinstance(each, terms.Load | terms.Input | terms.Local)
        )


def _bounds(term: Term, parts: list[Bounds]) -> Bounds:
    """Just enough arithmetic to follow the state and the step into indices and conditions."""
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
            same, apart = len({*left, *right}) == 1, left[1] < right[0] or right[1] < left[0]
            return (same, not apart) if name == "==" else (apart, not same)
        case terms.Op(name="+" | "-" | "*" as name), [left, right]:
            return build.bounds_after(name, left, right)
    return term.bounds
