"""Terms and statements: the checked form of source, which is all that constant folding and code generation know.

A term is scalar and typed, and every run-time error in it is spelt out as a `Fail`. The checker reduces tables,
tuples, names, history and the game itself to these few forms. Make terms with `build`, which folds constants.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Labels, Number, Type
from gamelang.support.errors import Span

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
MOST_SHOWN = 4  # values in the message of one `Fail`
_HEAVY_SIZE = 200  # nodes, past which a term is shared instead of copied
_SAFE_OPERATIONS = frozenset({"+", "-", "*", "/", "min", "max", "==", "!=", "<", "<=", "not"})
_NOTHING: frozenset[Any] = frozenset()


def bounds_of(kind: Type) -> Bounds:
    """Returns the least and the greatest run-time value of a type."""
    if isinstance(kind, Labels):
        return 0, len(kind.values) - 1
    return (0, 1) if kind is BOOL else UNBOUNDED


@dataclass(eq=False, repr=False)
class Term:
    """The base of all terms. Terms are compared by identity.

    Attributes:
        type: The type of the value.
        bounds: The least and the greatest that the value can be, unless it is a real.
        reads: What the value depends on: places, free locals, and the names of inputs and of `Seen` marks. A term that
            reads nothing is a constant.
        size: The number of nodes, counting a shared part once for each use.
        random: Whether the term is a distribution over `type`.
    """

    type: Type
    bounds: Bounds = field(default=UNBOUNDED, kw_only=True)
    reads: frozenset[Any] = field(init=False)
    size: int = field(init=False)
    random: bool = field(init=False)

    def __post_init__(self) -> None:
        # A large spec makes millions of terms, so this shares the set of reads with a part wherever it can.
        sources = self.sources()
        reads = frozenset(sources) if sources else _NOTHING
        size = 1
        random = isinstance(self, Distribution)
        for part in self.parts():
            if reads <= part.reads:
                reads = part.reads
            elif not part.reads <= reads:
                reads = reads | part.reads
            size += part.size
            random = random or part.random
        bound = self.binds()
        self.reads = reads.difference(bound) if bound else reads
        self.size = size
        self.random = random
        if self.bounds is UNBOUNDED:
            self.bounds = bounds_of(self.type)

    def parts(self) -> Sequence["Term"]:
        """Returns the terms directly under this one."""
        return ()

    def sources(self) -> Iterable[Any]:
        """Returns what this term itself reads, apart from its parts."""
        return ()

    def binds(self) -> Iterable["Local"]:
        """Returns the locals that this term gives values to."""
        return ()

    @property
    def heavy(self) -> bool:
        """Whether the term is too large to copy to each of its uses."""
        return self.size > _HEAVY_SIZE


@dataclass(eq=False, repr=False)
class Const(Term):
    """A constant. A real is held as an exact fraction, and a label as its position."""

    value: Number
    span: Span | None = None

    def __post_init__(self) -> None:
        self.reads = _NOTHING
        self.size = 1
        self.random = False
        if self.type is not REAL:
            self.bounds = (int(self.value), int(self.value))


@dataclass(eq=False, repr=False)
class Local(Term):
    """A variable that gets its value from a `Let`, a loop, a call or an assignment."""

    def sources(self) -> Iterable[Any]:
        return (self,)


@dataclass(eq=False, repr=False)
class Input(Term):
    """A value that the surrounding routine supplies, such as the state's index."""

    name: str

    def sources(self) -> Iterable[Any]:
        return (self.name,)


@dataclass(eq=False)
class Place:
    """Consecutive 8-byte cells in one of the arrays, or areas, that a routine is given.

    Attributes:
        area: The name of the array, such as "memory" or "states".
        name: The name of the variable that the cells hold.
        type: The type of each cell.
        size: The number of cells.
        bounds: The least and the greatest value of a cell.
        base: The position of the first cell in the area.
    """

    area: str
    name: str
    type: Type
    size: int = 1
    bounds: Bounds = UNBOUNDED
    base: int = 0


@dataclass(eq=False, repr=False)
class Load(Term):
    """The cell at an offset within a place."""

    place: Place
    offset: Term

    def parts(self) -> Sequence[Term]:
        return (self.offset,)

    def sources(self) -> Iterable[Any]:
        return (self.place,)


@dataclass(eq=False, repr=False)
class Lookup(Term):
    """An entry of constant data. The offset is known to be inside it."""

    values: Sequence[Number] | np.ndarray
    offset: Term
    span: Span | None = None

    def parts(self) -> Sequence[Term]:
        return (self.offset,)


@dataclass(eq=False, repr=False)
class Seen(Term):
    """Marks where the source reads something that is not available everywhere, such as the other's action.

    It evaluates to `value`. The checker searches for `what` to refuse the read, or to learn what a program observes.
    """

    what: str
    value: Term
    span: Span

    def parts(self) -> Sequence[Term]:
        return (self.value,)

    def sources(self) -> Iterable[Any]:
        return (self.what,)


@dataclass(eq=False, repr=False)
class Op(Term):
    """A primitive operation on operands of one type. If it has a span, it can fail there by overflow or on NaN."""

    name: str
    operands: tuple[Term, ...]
    span: Span | None = None

    def parts(self) -> Sequence[Term]:
        return self.operands


@dataclass(eq=False, repr=False)
class If(Term):
    """The value of the first branch whose condition holds, or else `otherwise`."""

    branches: tuple[tuple[Term, Term], ...]
    otherwise: Term

    def parts(self) -> Sequence[Term]:
        return [*chain.from_iterable(self.branches), self.otherwise]


@dataclass(eq=False, repr=False)
class Let(Term):
    """`body`, with `local` set to `value`. If `value` is a distribution, `local` is a draw from it."""

    local: Local
    value: Term
    body: Term

    def parts(self) -> Sequence[Term]:
        return self.value, self.body

    def binds(self) -> Iterable[Local]:
        return (self.local,)


@dataclass(eq=False, repr=False)
class InState(Term):
    """The value of `body` with the input "state" set to `state`."""

    state: Term
    body: Term

    def parts(self) -> Sequence[Term]:
        return self.state, self.body


@dataclass(eq=False, repr=False)
class Fail(Term):
    """A run-time error. Its message is pieces of text, and terms whose values are shown between them."""

    span: Span
    message: tuple[str | Term, ...]
    hint: str = ""

    def parts(self) -> Sequence[Term]:
        return [part for part in self.message if isinstance(part, Term)]


@dataclass(eq=False, repr=False)
class Warn(Term):
    """Evaluates to true, and records a warning."""

    span: Span
    message: str

    def sources(self) -> Iterable[Any]:
        return ("warning",)


@dataclass(eq=False)
class Function:
    """A function of the generated code, made from a `let` that is recursive or too large to copy."""

    span: Span
    parameters: tuple[Local, ...]
    type: Type = NEVER
    body: Term | None = None  # None while it is being checked
    recursive: bool = False

    def reads(self) -> frozenset[Any]:
        """Returns what a call reads. A function that is still being checked stands for whatever it will read."""
        if self.body is None:
            return frozenset({self})
        reads: set[Any] = set()
        for read in self.body.reads.difference(self.parameters, {self}):
            reads |= read.reads() if isinstance(read, Function) else {read}
        return frozenset(reads)


@dataclass(eq=False, repr=False)
class Apply(Term):
    """A call of a `Function`."""

    function: Function
    arguments: tuple[Term, ...]
    span: Span

    def parts(self) -> Sequence[Term]:
        return self.arguments

    def sources(self) -> Iterable[Any]:
        return self.function.reads()


@dataclass(eq=False)
class Loop:
    """A loop in which `counter` runs from 0 to `count` - 1, skipping the rounds where `condition` is false."""

    counter: Local
    count: Term
    span: Span
    condition: Term | None = None


@dataclass(eq=False, repr=False)
class Looping(Term):
    """The base of terms that evaluate a key and a value in each round of nested loops, outermost first."""

    loops: tuple[Loop, ...]
    key: Term
    value: Term
    span: Span

    def __post_init__(self) -> None:
        super().__post_init__()
        self.size += _HEAVY_SIZE // 2

    def parts(self) -> Sequence[Term]:
        inside = [part for loop in self.loops for part in (loop.count, loop.condition) if part is not None]
        return [*inside, self.key, self.value]

    def binds(self) -> Iterable[Local]:
        return [loop.counter for loop in self.loops]


@dataclass(eq=False, repr=False)
class Reduce(Looping):
    """The "sum", "any", "all" or "hash" of the values, or the key of the first "argmax" or "argmin"."""

    operation: str


class Distribution:
    """Marks the kinds of term that are distributions."""


@dataclass(eq=False, repr=False)
class Lottery(Term, Distribution):
    """A distribution over a fixed number of values."""

    chances: tuple[tuple[Term, Term], ...]  # a value and its probability; they are known to make a distribution

    def parts(self) -> Sequence[Term]:
        return list(chain.from_iterable(self.chances))


@dataclass(eq=False, repr=False)
class Weighted(Looping, Distribution):
    """A distribution over the keys.

    By `rule`, the probabilities are in proportion to the values ("weighted"), in proportion to their exponentials
    ("softmax"), or equal ("uniform"). With "ratios" there is one loop, and each value is the probability of its key
    over that of the key before. That rule serves the distributions that have no greatest value.
    """

    rule: str


# Statements


@dataclass(eq=False)
class Assign:
    """Stores a value. If the value is a distribution, stores a draw from it."""

    target: Local | Load
    value: Term


@dataclass(eq=False)
class Repeat:
    """Runs the body once for each round of a loop."""

    loop: Loop
    body: "Block"


@dataclass(eq=False)
class While:
    """Runs the body for as long as the condition holds."""

    condition: Term
    body: "Block"
    span: Span


@dataclass(eq=False)
class Branch:
    """Runs the block of the first branch whose condition holds, or else `otherwise`."""

    branches: tuple[tuple[Term, "Block"], ...]
    otherwise: "Block"


Statement = Assign | Repeat | While | Branch
Block = Sequence[Statement]


def integer(value: int) -> Const:
    """Returns an integer constant."""
    return Const(INT, value)


TRUE = Const(BOOL, True)
FALSE = Const(BOOL, False)
ZERO = integer(0)
ONE = integer(1)


def subterms(term: Term) -> Sequence[Term]:
    """Returns a term's parts and, for a call, the body of the function."""
    if isinstance(term, Apply) and term.function.body:
        return [*term.parts(), term.function.body]
    return term.parts()


def walk(*roots: Term) -> Iterator[Term]:
    """Yields the roots and each term under them, once, in source order."""
    visited = set()
    pending = list(reversed(roots))
    while pending:
        term = pending.pop()
        if term not in visited:
            visited.add(term)
            yield term
            pending += reversed(subterms(term))


def can_fail(term: Term) -> bool:
    """Returns whether it may be unsafe to evaluate a term where the source would not evaluate it."""

    def is_safe(part: Term) -> bool:
        if isinstance(part, Op) and part.name == "cast":
            return part.operands[0].type is not REAL
        if isinstance(part, Op):
            return part.name in _SAFE_OPERATIONS and part.span is None
        if isinstance(part, Load | Lookup):
            return part.offset.reads <= {"state"}  # any other offset may rely on a check around the term
        return isinstance(part, Const | Local | Input | Seen | If | Let)

    return not all(map(is_safe, walk(term)))


def assignments(block: Block, guards: tuple[Term, ...] = ()) -> Iterator[tuple[Assign, tuple[Term, ...]]]:
    """Yields each assignment of a block, with its guards: the terms that decide whether it runs."""
    for statement in block:
        match statement:
            case Assign():
                yield statement, guards
            case Repeat(loop, body):
                yield from assignments(body, (*guards, loop.count))
            case While(condition, body):
                yield from assignments(body, (*guards, condition))
            case Branch(branches, otherwise):
                conditions = tuple(condition for condition, _ in branches)
                for _, body in branches:
                    yield from assignments(body, guards + conditions)
                yield from assignments(otherwise, guards + conditions)


def terms_of(block: Block) -> Iterator[Term]:
    """Yields the outermost terms that a block evaluates, in source order."""
    for statement in block:
        match statement:
            case Assign(target, value):
                yield from (*target.parts(), value)
            case Repeat(loop, body):
                yield from (loop.count, *terms_of(body))
            case While(condition, body):
                yield from (condition, *terms_of(body))
            case Branch(branches, otherwise):
                for condition, body in branches:
                    yield from (condition, *terms_of(body))
                yield from terms_of(otherwise)
