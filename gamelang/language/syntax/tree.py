"""The syntax tree. Every node knows where in the source it stands."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from gamelang.support.errors import Span


@dataclass(eq=False)
class Node:
    span: Span
    depth: int = field(default=0, init=False, repr=False)

    def children(self) -> Iterator["Node"]:
        pending = list(vars(self).values())
        while pending:
            value = pending.pop()
            if isinstance(value, Node):
                yield value
            elif isinstance(value, tuple):
                pending += value

    def descendants(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (each := pending.pop())
            pending += each.children()

    def words(self) -> set[str]:
        """Every name that occurs here."""
        return {each.text for each in self.descendants() if isinstance(each, Name)}


Pair = tuple[Node, Node]

# Expressions


@dataclass(eq=False)
class Literal(Node):
    """A number, `true` or `false`, or a quoted label."""

    value: bool | int | Fraction | str


@dataclass(eq=False)
class NumberRow(Node):
    values: list[int] | list[float | Fraction]


@dataclass(eq=False)
class Name(Node):
    text: str


@dataclass(eq=False)
class List(Node):
    """`[a, b]` or `(a, b)`."""

    items: tuple[Node, ...]


@dataclass(eq=False)
class Lottery(Node):
    chances: tuple[Pair, ...]


@dataclass(eq=False)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(eq=False)
class Chain(Node):
    """Operands with an operator between each two, kept flat so that a long sum is not a deep tree."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


class Arithmetic(Chain):
    pass


class Comparison(Chain):
    pass


class Logic(Chain):
    pass


@dataclass(eq=False)
class Conditional(Node):
    branches: tuple[Pair, ...]
    otherwise: Node


@dataclass(eq=False)
class Match(Node):
    subject: Node
    arms: tuple[Pair, ...]


@dataclass(eq=False)
class Alternatives(Node):
    patterns: tuple[Node, ...]


@dataclass(eq=False)
class Range(Node):
    low: Node
    high: Node | None


@dataclass(eq=False)
class Index(Node):
    table: Node
    index: Node


@dataclass(eq=False)
class Binder(Node):
    name: Name
    over: Node


@dataclass(eq=False)
class Generator(Node):
    key: Node | None
    value: Node
    clauses: tuple[tuple[Binder, Node | None], ...]


@dataclass(eq=False)
class Call(Node):
    function: Name
    arguments: tuple[Node, ...]
    named: tuple[tuple[Name, Node], ...]


@dataclass(eq=False)
class FirstMembers(Node):
    """`every[:8]`."""

    family: Node
    count: int


# Statements

Block = tuple[Node, ...]


@dataclass(eq=False)
class Assign(Node):
    target: Node
    operator: str  # empty for a plain `=`
    value: Node


@dataclass(eq=False)
class Local(Node):
    name: Name
    value: Node


@dataclass(eq=False)
class For(Node):
    binder: Binder
    body: Block


@dataclass(eq=False)
class While(Node):
    condition: Node
    body: Block


@dataclass(eq=False)
class If(Node):
    branches: tuple[tuple[Node, Block], ...]
    otherwise: Block


# Declarations


@dataclass(eq=False)
class Declaration(Node):
    name: Name


@dataclass(eq=False)
class Import(Declaration):
    bundled: bool


@dataclass(eq=False)
class Definition(Declaration):
    """`NAME[indices] = value`, after the keyword `kind`. A setting such as `horizon` is named by its keyword."""

    kind: str
    value: Node
    indices: tuple[Binder, ...] = ()
    formals: tuple[Name, ...] | None = None


@dataclass(eq=False)
class Actions(Declaration):
    labels: tuple[Node, ...]
    guard: Node | None


@dataclass(eq=False)
class Variable(Declaration):
    """A state variable, or a program's memory."""

    indices: tuple[Binder, ...]
    domain: tuple[Node, ...] | None
    start: Node | None
    each: Name | None = None


@dataclass(eq=False)
class AutomatonNode(Declaration):
    plays: Node
    moves: tuple[Pair, ...]


@dataclass(eq=False)
class Update(Node):
    body: Block


@dataclass(eq=False)
class Parameter(Declaration):
    over: Node | None
    default: Node | None


@dataclass(eq=False)
class Program(Declaration):
    kind: str
    parameters: tuple[Parameter, ...]
    player: Name | None
    members: tuple[Node, ...]
