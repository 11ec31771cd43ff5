"""The checked form of expressions and statements: scalar, typed, and with every run-time error spelt out as a `Fail`.

Tables, tuples, names, history and the game itself have all been turned into these few forms, which are all that the
constant folder and the code generator know.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Labels, Number, Type
from gamelang.support.errors import Span

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
MOST_SHOWN = 4  # values in the message of one `Fail`
_HEAVY_SIZE = 200


def bounds_of(kind: Type) -> Bounds:
    return (0, len(kind.values) - 1) if isinstance(kind, Labels) else (0, 1) if kind is BOOL else UNBOUNDED


@dataclass(eq=False, repr=False)
class Term:
    type: Type
    bounds: Bounds = field(default=UNBOUNDED, kw_only=True)  # of an integer's value
    reads: frozenset[Any] = field(init=False)  # names of inputs, places and free locals; none means a constant
    size: int = field(init=False)
    random: bool = field(init=False)  # a distribution over `type`

    def __post_init__(self) -> None:
        parts = self.parts()
        self.reads = frozenset().union(self.sources(), *(part.reads for part in parts)).difference(self.binds())
        self.size = 1 + sum(part.size for part in parts)
        self.random = isinstance(self, Distribution) or any(part.random for part in parts)
        if self.bounds is UNBOUNDED:
            self.bounds = bounds_of(self.type)

    def parts(self) -> Sequence["Term"]:
        return ()

    def sources(self) -> Iterable[Any]:
        return ()

    def binds(self) -> Iterable["Local"]:
        return ()

    @property
    def heavy(self) -> bool:
        return self.size > _HEAVY_SIZE


@dataclass(eq=False, repr=False)
class Const(Term):
    value: Number
    span: Span | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.type is not REAL:
            self.bounds = (int(self.value), int(self.value))


@dataclass(eq=False, repr=False)
class Local(Term):
    def sources(self) -> Iterable[Any]:
        return (self,)


@dataclass(eq=False, repr=False)
class Input(Term):
    """Something that the surrounding routine supplies, such as the state's index."""

    name: str

    def sources(self) -> Iterable[Any]:
        return (self.name,)


@dataclass(eq=False)
class Place:
    """Consecutive 8-byte cells in one of a routine's areas, such as "memory" or "chance"."""

    area: str
    name: str
    type: Type
    size: int = 1
    bounds: Bounds = UNBOUNDED
    base: int = 0


@dataclass(eq=False, repr=False)
class Load(Term):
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
    """Marks where the source reads something that is not available everywhere, such as the other's action."""

    what: str
    value: Term
    span: Span

    def parts(self) -> Sequence[Term]:
        return (self.value,)

    def sources(self) -> Iterable[Any]:
        return (self.what,)


@dataclass(eq=False, repr=False)
class Op(Term):
    """A primitive on operands of one type. With a span, it can fail there: by overflow, or on NaN."""

    name: str
    operands: tuple[Term, ...]
    span: Span | None = None

    def parts(self) -> Sequence[Term]:
        return self.operands


@dataclass(eq=False, repr=False)
class If(Term):
    branches: tuple[tuple[Term, Term], ...]
    otherwise: Term

    def parts(self) -> Sequence[Term]:
        return [*(part for branch in self.branches for part in branch), self.otherwise]


@dataclass(eq=False, repr=False)
class Let(Term):
    """Where `value` is a distribution, this is the distribution of `body`."""

    local: Local
    value: Term
    body: Term

    def parts(self) -> Sequence[Term]:
        return self.value, self.body

    def binds(self) -> Iterable[Local]:
        return (self.local,)


@dataclass(eq=False, repr=False)
class InState(Term):
    """`body` as it is in another state."""

    state: Term
    body: Term

    def parts(self) -> Sequence[Term]:
        return self.state, self.body


@dataclass(eq=False, repr=False)
class Fail(Term):
    """An error, whose message is text with values in between."""

    span: Span
    message: tuple[str | Term, ...]
    hint: str = ""

    def parts(self) -> Sequence[Term]:
        return [part for part in self.message if isinstance(part, Term)]


@dataclass(eq=False, repr=False)
class Warn(Term):
    """True, with a warning."""

    span: Span
    message: str

    def sources(self) -> Iterable[Any]:
        return ("warning",)


@dataclass(eq=False)
class Function:
    span: Span
    parameters: tuple[Local, ...]
    type: Type = NEVER
    body: Term | None = None  # None while it is being checked
    recursive: bool = False

    def reads(self) -> frozenset[Any]:
        """What a call reads. A function that is still being checked stands in for what it will turn out to read."""
        if self.body is None:
            return frozenset({self})
        own = self.body.reads.difference(self.parameters, {self})
        return frozenset().union(*(each.reads() if isinstance(each, Function) else {each} for each in own))


@dataclass(eq=False, repr=False)
class Apply(Term):
    function: Function
    arguments: tuple[Term, ...]
    span: Span

    def parts(self) -> Sequence[Term]:
        return self.arguments

    def sources(self) -> Iterable[Any]:
        return self.function.reads()


@dataclass(eq=False)
class Loop:
    """`counter` runs from 0 to `count` - 1, skipping where `condition` fails."""

    counter: Local
    count: Term
    span: Span
    condition: Term | None = None


@dataclass(eq=False, repr=False)
class Looping(Term):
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
    """sum, any, all or hash of the values; or the key of the first greatest (argmax) or least (argmin)."""

    operation: str


class Distribution:
    pass


@dataclass(eq=False, repr=False)
class Lottery(Term, Distribution):
    chances: tuple[tuple[Term, Term], ...]  # a value and its probability; they are known to make a distribution

    def parts(self) -> Sequence[Term]:
        return [part for chance in self.chances for part in chance]


@dataclass(eq=False, repr=False)
class Weighted(Looping, Distribution):
    """Keys with probabilities in proportion to the values ("weighted"), to their exponentials ("softmax"), or equal."""

    rule: str


# Statements. Assigning a distribution draws from it.


@dataclass(eq=False)
class Assign:
    target: Local | Load
    value: Term


@dataclass(eq=False)
class Repeat:
    loop: Loop
    body: "Block"


@dataclass(eq=False)
class While:
    condition: Term
    body: "Block"
    span: Span


@dataclass(eq=False)
class Branch:
    branches: tuple[tuple[Term, "Block"], ...]
    otherwise: "Block"


Statement = Assign | Repeat | While | Branch
Block = Sequence[Statement]


def integer(value: int) -> Const:
    return Const(INT, value)


TRUE, FALSE, ZERO, ONE = Const(BOOL, True), Const(BOOL, False), integer(0), integer(1)


def subterms(each: Term) -> Sequence[Term]:
    """A term's parts, and the body of what it calls."""
    return [*each.parts(), each.function.body] if isinstance(each, Apply) and each.function.body else each.parts()


def walk(*roots: Term) -> Iterator[Term]:
    """Each term under the roots, once, in source order."""
    seen, pending = set(), list(reversed(roots))
    while pending:
        each = pending.pop()
        if each not in seen:
            seen.add(each)
            yield each
            pending += reversed(subterms(each))


def assignments(block: Block, guards: tuple[Term, ...] = ()) -> Iterator[tuple[Assign, tuple[Term, ...]]]:
    """Each assignment, with the terms that decide whether it runs."""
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
                for body in [*(body for _, body in branches), otherwise]:
                    yield from assignments(body, guards + conditions)


def terms_of(block: Block) -> Iterator[Term]:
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
