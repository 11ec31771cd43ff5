"""Breaks the assignments of a stage into steps, each of which sets one cell and reads as few draws as it can.

`transition x = max(0, x - sold) + sum(back[i] for i in 1..3)` becomes one step for each operation, with a new cell for
each intermediate result. `elimination` can then forget a draw as soon as the last step that reads it is done.

A cell is *uncertain* if its value depends on chance. An *atom* is a constant, or a read of one fixed cell. A *guard* is
the condition under which the source would evaluate a term: a step that may fail is skipped unless its guard holds.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gamelang.language.checker.spec import Draw
from gamelang.language.explore.enumeration import entries_of
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.terms import FALSE, ONE, TRUE, ZERO, Const, Load, Op, Place, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL
from gamelang.support.errors import Span

Cell = tuple[str, int]
"""The name of an area, and a position in it."""

Bindings = Mapping[Any, Term]
"""The atom that each local stands for. Under "state", it has the offset of the state that is being read."""

INFINITE_REWARD = "the reward is infinite"

_MOST_STEPS = 5000
_MOST_BRANCHES = 32  # a longer `if` or `match` stays in one step


class TooManySteps(Exception):
    """The stage would need more generated code than is worth compiling."""


@dataclass(frozen=True, eq=False)
class Step:
    """An assignment to one cell, whose value depends on chance.

    Attributes:
        draw: The assignment.
        reads: The uncertain cells that it reads.
        adds_to: If the value is one of the summands of an averaged reward, the number of that reward.
    """

    draw: Draw
    reads: frozenset[Cell]
    adds_to: int | None = None

    @property
    def writes(self) -> Cell:
        """The cell that it sets."""
        return cell_of(self.draw.target)


def cell_of(load: Load) -> Cell:
    """Returns the cell of a read whose offset is a constant."""
    assert isinstance(load.offset, Const)
    return load.place.area, load.place.base + int(load.offset.value)


class Steps:
    """The steps of some assignments.

    Args:
        draws: The assignments, each after those that it reads.
        first_free: The first cell of the area "drawn" that may hold intermediate results.
        averaged: The places of the rewards whose summands are wanted in place of their values.

    Attributes:
        certain: The assignments that do not depend on chance, in order.
        uncertain: The other steps, each after those that it reads.
        certain_summands: The summands that do not depend on chance: the number of the reward, and an atom.
        spans: Where each averaged reward is declared, by its place.
        drawn_cells: The size that the area "drawn" needs.

    Raises:
        TooManySteps: If there would be too many.
    """

    def __init__(self, draws: Sequence[Draw], first_free: int, averaged: Sequence[Place] = ()) -> None:
        self.certain: list[Draw] = []
        self.uncertain: list[Step] = []
        self.certain_summands: list[tuple[int, Term]] = []
        self.spans = {draw.target.place: draw.loop.span for draw in draws if draw.target.place in averaged}
        self.drawn_cells = first_free
        self._atoms: dict[Cell, Load] = {}  # of the uncertain cells
        self._cells_of_place: dict[Place, set[Cell]] = {}  # likewise
        self._definitions: dict[Cell, Term] = {}  # of the intermediate results
        self._lowered: dict[Any, Term] = {}
        self._reads: dict[Any, frozenset[Cell]] = {}

        for draw in draws:
            self._span: Span = draw.loop.span
            if draw.target.place in averaged:
                self._add_summands(draw, averaged.index(draw.target.place))
            elif not draw.value.random and not self._cells_read(draw.value, {}):
                self.certain.append(draw)
            else:
                self._add_entries(draw)
        self._drop_unused_steps()

    def _add_entries(self, draw: Draw) -> None:
        for entry in range(entries_of(draw)):
            bindings = {draw.loop.counter: terms.integer(entry)}
            offset = _constant(draw.target.offset, bindings)
            assert offset is not None
            value = self._distribution(draw.value, bindings, TRUE)
            self._assign(Load(draw.target.type, draw.target.place, offset, bounds=_range_of(value)), value)

    def _drop_unused_steps(self) -> None:
        """Drops the intermediate results that nothing reads. A declared variable stays, since it may have an error."""
        used: set[object] = set()

        def is_needed(draw: Draw) -> bool:
            is_result = isinstance(draw.target.offset, Const) and cell_of(draw.target) in self._definitions
            if is_result and draw.target.place not in used:
                return False
            used.update(draw.value.reads)
            return True

        self.uncertain = [step for step in reversed(self.uncertain) if is_needed(step.draw)][::-1]
        self.certain = [draw for draw in reversed(self.certain) if is_needed(draw)][::-1]

    # Making steps

    def _assign(self, target: Load, value: Term) -> None:
        if len(self.certain) + len(self.uncertain) >= _MOST_STEPS:
            raise TooManySteps
        draw = Draw(build.loop(ONE, self._span), target, value)
        reads = self._cells_read(value, {})
        if not (reads or value.random):
            self.certain.append(draw)
            return
        self.uncertain.append(Step(draw, reads))
        self._atoms[cell_of(target)] = target
        self._cells_of_place.setdefault(target.place, set()).add(cell_of(target))

    def _name(self, term: Term, guard: Term) -> Term:
        """Returns an atom that has a term's value wherever the guard holds. A failure stays as it is."""
        if _is_atom(term) or term.type is NEVER:
            return term
        target = self._new_cell(term)
        self._definitions[cell_of(target)] = term
        self._assign(target, _only_if(guard, term) if terms.can_fail(term) else term)
        return target

    def _new_cell(self, term: Term) -> Load:
        place = Place("drawn", "part", term.type, bounds=_range_of(term), base=self.drawn_cells)
        self.drawn_cells += 1
        return build.load(place)

    def _both(self, guard: Term, condition: Term) -> Term:
        """Returns the guard of what is evaluated under `guard` if a condition, made of atoms, also holds."""
        if isinstance(condition, Const):
            return guard if condition.value else FALSE
        return self._name(build.all_of([guard, condition]), TRUE)

    # Breaking terms up

    def _distribution(self, term: Term, bindings: Bindings, guard: Term) -> Term:
        """Returns a term that may be random, with atoms in place of as many of its parts as possible."""
        if not term.random:
            return self._atom(term, bindings, guard)
        if not self._cells_read(term, bindings):
            return _bound(term, bindings)

        match term:
            case terms.Let() if not term.value.random:
                value = self._atom(term.value, bindings, guard)
                return self._distribution(term.body, {**bindings, term.local: value}, guard)
            case terms.If() if len(term.branches) <= _MOST_BRANCHES:
                branches = []
                for test, branch in term.branches:
                    condition = self._atom(test, bindings, guard)
                    branches.append((condition, self._distribution(branch, bindings, self._both(guard, condition))))
                    guard = self._both(guard, build.negation(condition))
                otherwise = self._distribution(term.otherwise, bindings, guard)
                return replace(term, branches=tuple(branches), otherwise=otherwise)
            case terms.Lottery() if len(term.chances) <= _MOST_BRANCHES:
                chances = []
                for outcome, probability in term.chances:
                    chance = self._atom(probability, bindings, guard)
                    is_possible = self._both(guard, build.compare("<", build.real(0), chance))
                    chances.append((self._distribution(outcome, bindings, is_possible), chance))
                return replace(term, chances=tuple(chances))
        return _bound(term, bindings)

    def _atom(self, term: Term, bindings: Bindings, guard: Term) -> Term:
        """Makes the steps that work out a term that is not random, and returns the atom of the result."""
        key = (term, guard, _relevant(term, bindings))
        if key not in self._lowered:
            self._lowered[key] = _constant(term, bindings) or self._name(self._break_up(term, bindings, guard), guard)
        return self._lowered[key]

    def _break_up(self, term: Term, bindings: Bindings, guard: Term) -> Term:
        """Makes the steps of a term's parts, and returns the last operation."""
        if isinstance(term, terms.Local):
            return bindings[term]
        if not self._cells_read(term, bindings):
            return _bound(term, bindings)

        def atom(part: Term) -> Term:
            return self._atom(part, bindings, guard)

        match term:
            case terms.Seen():
                return atom(term.value)
            case Load():
                load = replace(term, offset=atom(term.offset))
                return self._atoms.get(cell_of(load), load) if _is_atom(load) else load
            case terms.Lookup():
                return replace(term, offset=atom(term.offset))
            case Op():
                return replace(term, operands=tuple(map(atom, term.operands)))
            case terms.Let():
                return self._atom(term.body, {**bindings, term.local: atom(term.value)}, guard)
            case terms.InState() if state := _constant(term.state, bindings):
                return self._atom(term.body, {**bindings, "state": state}, guard)
            case terms.Apply(function=terms.Function(recursive=False, body=Term() as body) as function):
                arguments: dict[Any, Term] = dict(zip(function.parameters, map(atom, term.arguments), strict=True))
                return self._atom(body, {**bindings, **arguments}, guard)
            case terms.If() if len(term.branches) <= _MOST_BRANCHES:
                return self._conditional(term, bindings, guard)
            case terms.Reduce() if _can_unroll(term):
                return self._reduction(term, bindings, guard)
        return _bound(term, bindings)

    def _conditional(self, term: terms.If, bindings: Bindings, guard: Term) -> Term:
        """Takes the branches one by one, so that only the result so far and whether it is settled must be kept."""
        result: Term | None = None
        is_open: Term = TRUE
        for test, branch in term.branches:
            is_tested = self._both(guard, is_open)
            condition = self._atom(test, bindings, is_tested)
            is_taken = self._both(is_open, condition)
            value = self._atom(branch, bindings, self._both(guard, is_taken))
            if result is None and len(term.branches) == 1:
                result = value
            else:
                earlier = build.zero(term.type) if result is None else result
                result = self._name(terms.If(term.type, ((is_taken, value),), earlier, bounds=term.bounds), guard)
            is_open = self._both(is_open, build.negation(condition))

        assert result is not None
        otherwise = self._atom(term.otherwise, bindings, self._both(guard, is_open))
        return replace(term, branches=((is_open, otherwise),), otherwise=result)

    def _reduction(self, term: terms.Reduce, bindings: Bindings, guard: Term) -> Term:
        """Unrolls a sum, a quantifier, a minimum or a maximum into a chain of steps."""
        result: Term = TRUE if term.operation == "all" else build.zero(term.type)
        for index, (inside, is_run) in enumerate(self._rounds(term.loops, bindings, guard, TRUE)):
            if term.operation == "any":
                is_run = self._both(is_run, build.negation(result))
            elif term.operation == "all":
                is_run = self._both(is_run, result)
            value = self._atom(term.value, inside, self._both(guard, is_run))

            if term.operation in ("any", "all"):
                combined = build.choice(BOOL, [(is_run, value)], result)
            elif term.operation == "sum":
                summand = self._name(_only_if(is_run, value), guard)
                combined = Op(term.type, "+", (result, summand), term.span)
            else:
                combined = Op(term.type, term.operation.removeprefix("arg"), (result, value)) if index else value
            result = self._name(combined, guard)
        return result

    def _rounds(
        self, loops: Sequence[terms.Loop], bindings: Bindings, guard: Term, is_run: Term
    ) -> Iterator[tuple[Bindings, Term]]:
        """Yields, for each round that nested loops may have, its bindings and the condition under which it is run."""
        if not loops:
            yield bindings, is_run
            return
        loop = loops[0]
        count = self._atom(loop.count, bindings, self._both(guard, is_run))
        for position in map(terms.integer, range(int(min(count.bounds[1], loop.count.bounds[1])))):
            inside = {**bindings, loop.counter: position}
            is_inside = self._both(is_run, build.compare("<", position, count))
            if loop.condition is not None:
                is_inside = self._both(is_inside, self._atom(loop.condition, inside, self._both(guard, is_inside)))
            if not (isinstance(is_inside, Const) and not is_inside.value):
                yield from self._rounds(loops[1:], inside, guard, is_inside)

    # Averaged rewards

    def _add_summands(self, draw: Draw, reward: int) -> None:
        """Makes a step for each summand of a reward. By linearity, no step needs the draws of two summands."""
        value = self._distribution(draw.value, {draw.loop.counter: ZERO}, TRUE)
        for summand in self._summands(value, lambda part: part):
            target = self._new_cell(summand)
            self._assign(target, summand)
            if cell_of(target) in self._atoms:
                self.uncertain[-1] = replace(self.uncertain[-1], adds_to=reward)
            else:
                self.certain_summands.append((reward, target))

    def _summands(self, atom: Term, scale: Callable[[Term], Term]) -> Iterator[Term]:
        """Yields reals that add up to `scale(atom)`, where `scale` is linear and does not depend on chance."""

        def is_certain(part: Term) -> bool:
            return not self._cells_read(part, {})

        def times(name: str, factor: Term) -> Callable[[Term], Term]:
            return lambda part: scale(Op(REAL, name, (part, build.cast(factor, REAL))))

        is_result = isinstance(atom, Load) and not is_certain(atom)
        match self._definitions.get(cell_of(atom)) if is_result else None:  # type: ignore[arg-type]
            case Op(name="+" | "-" as sign, operands=(left, right)):
                yield from self._summands(left, scale)
                yield from self._summands(right, scale if sign == "+" else times("*", build.real(-1)))
            case Op(name="*" | "/" as name, operands=(left, right)) if is_certain(right):
                yield from self._summands(left, times(name, right))
            case Op(name="*", operands=(left, right)) if is_certain(left):
                yield from self._summands(right, times("*", left))
            case Op(name="cast", operands=(inner,)) if inner.type is not REAL and atom.type in (INT, REAL):
                yield from self._summands(inner, scale)
            case terms.If(branches=((_, number),), otherwise=check) if _is_check_of_reward(check):
                yield from self._summands(number, scale)  # the mean is checked instead
            case terms.If(branches=((condition, yes),), otherwise=no) if is_certain(condition):
                yield from self._summands(yes, lambda part: scale(_only_if(condition, part)))
                yield from self._summands(no, lambda part: scale(_only_if(build.negation(condition), part)))
            case _:
                yield scale(build.cast(atom, REAL))

    # What terms read

    def _cells_read(self, term: Term, bindings: Bindings) -> frozenset[Cell]:
        """Returns the uncertain cells that a term may read."""
        if not term.reads:
            return frozenset()
        key = (term, _relevant(term, bindings))
        if key not in self._reads:
            self._reads[key] = frozenset().union(*self._reads_of_parts(term, bindings))
        return self._reads[key]

    def _reads_of_parts(self, term: Term, bindings: Bindings) -> Iterator[frozenset[Cell] | set[Cell]]:
        reads_next = "state" in bindings and bindings["state"].bounds != (0, 0)
        match term:
            case terms.Local() if term in bindings:
                yield self._cells_read(bindings[term], {})
            case Load() if term.place in self._cells_of_place:
                cells = self._cells_of_place[term.place]
                offset = _constant(term.offset, bindings)
                if offset is not None:
                    yield cells & {cell_of(replace(term, offset=offset))}
                elif term.place.area == "drawn" or reads_next or "state" not in term.offset.reads:
                    yield cells
            case terms.Apply():
                reads = term.function.reads()
                for place in reads & self._cells_of_place.keys():
                    if place.area == "drawn" or reads_next or "next" in reads:
                        yield self._cells_of_place[place]
            case terms.Let():
                yield self._cells_read(term.value, bindings)
                value = _constant(term.value, bindings) or build.new_local(term.value)
                yield self._cells_read(term.body, {**bindings, term.local: value})
                return
            case terms.InState():
                state = _constant(term.state, bindings) or terms.Local(INT)
                yield self._cells_read(term.body, {**bindings, "state": state})
                return
        for part in term.parts():
            yield self._cells_read(part, bindings)


def _relevant(term: Term, bindings: Bindings) -> frozenset[Any]:
    """Returns the bindings that a term reads, as a key. Equal constants give equal keys."""
    pairs = ((name, atom) for name, atom in bindings.items() if name in term.reads)
    return frozenset((name, atom.value if isinstance(atom, Const) else atom) for name, atom in pairs)


def _constant(term: Term, bindings: Bindings) -> Const | None:
    """Returns the value of a term that is a constant under the bindings, such as an index.

    Arithmetic on reals is left to the generated code, which rounds.
    """
    if isinstance(term, Const):
        return term
    known = {"state": ZERO, **bindings}
    if term.random or not all(isinstance(known.get(read), Const) for read in term.reads - {"next"}):
        return None
    if any(part.type is REAL for part in terms.walk(term)):
        return None
    return folding.evaluate_with(term, {name: atom.value for name, atom in known.items() if isinstance(atom, Const)})


def _bound(term: Term, bindings: Bindings) -> Term:
    """Returns a term that needs no bindings, since it makes them itself."""
    for name, atom in bindings.items():
        if name not in term.reads:
            continue
        if name == "state":
            term = terms.InState(term.type, atom, term, bounds=term.bounds)
        else:
            term = terms.Let(term.type, name, atom, term, bounds=term.bounds)
    return term


def _only_if(condition: Term, term: Term) -> Term:
    return build.choice(term.type, [(condition, term)], build.zero(term.type))


def _is_atom(term: Term) -> bool:
    return isinstance(term, Const) or (isinstance(term, Load) and isinstance(term.offset, Const))


def _can_unroll(term: terms.Reduce) -> bool:
    if math.prod(loop.count.bounds[1] for loop in term.loops) > _MOST_STEPS:
        return False
    if term.operation in ("argmax", "argmin"):
        always_run = all(loop.condition is None and isinstance(loop.count, Const) for loop in term.loops)
        return term.key is term.value and always_run and all(loop.count.bounds[0] > 0 for loop in term.loops)
    return term.operation != "hash"


def _is_check_of_reward(term: Term) -> bool:
    return any(isinstance(part, terms.Fail) and part.message == (INFINITE_REWARD,) for part in terms.walk(term))


def _range_of(term: Term) -> terms.Bounds:
    """Returns the least and the greatest value of a term or a distribution, as far as its parts show."""
    low, high = term.bounds
    parts: Sequence[Term] = ()
    match term:
        case Op(operands=(left, right)) if term.type is INT:
            least, greatest = build.bounds_after(term.name, left.bounds, right.bounds)
            return max(low, least), min(high, greatest)
        case Op(name="cast") if term.type is INT:
            parts = term.operands
        case terms.Lottery():
            parts = [value for value, _ in term.chances]
        case terms.Weighted():
            parts = [term.key]
        case terms.Let():
            parts = [term.body]
        case terms.If():
            parts = [*(value for _, value in term.branches), term.otherwise]
    ends = [_range_of(part) for part in parts if part.type is not NEVER]
    if not ends or term.type is REAL:
        return low, high
    return max(low, min(end[0] for end in ends)), min(high, max(end[1] for end in ends))
