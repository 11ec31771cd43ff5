"""The nodes of the syntax tree. Each has a span, which is its place in the source, for error messages."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from gamelang.language.syntax.words import FILE_READERS
from gamelang.support.errors import Span


@dataclass(eq=False)
class Node:
    """The base of all nodes. Nodes are compared by identity.

    Attributes:
        span: The text that the node was parsed from.
        depth: The height of the tree under the node, by which the parser limits nesting.
    """

    span: Span
    depth: int = field(default=0, init=False, repr=False)

    def children(self) -> Iterator["Node"]:
        """Yields the nodes directly under this one, in no particular order."""
        pending = list(vars(self).values())
        while pending:
            value = pending.pop()
            if isinstance(value, Node):
                yield value
            elif isinstance(value, tuple):
                pending += value

    def descendants(self) -> Iterator["Node"]:
        """Yields this node and all the nodes under it."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.children()

    def words(self) -> set[str]:
        """Returns every name that occurs in this node or under it."""
        return {each.text for each in self.descendants() if isinstance(each, Name)}


Pair = tuple[Node, Node]

# Expressions


@dataclass(eq=False)
class Literal(Node):
    """A number, `true` or `false`, or a quoted label."""

    value: bool | int | Fraction | str


@dataclass(eq=False)
class NumberRow(Node):
    """A long list of plain numbers, which the lexer reads as one token for speed."""

    values: list[int] | list[float | Fraction]


@dataclass(eq=False)
class Name(Node):
    """An identifier. The name of an imported file or of an automaton's node may also be quoted text."""

    text: str


@dataclass(eq=False)
class List(Node):
    """`[a, b]` or `(a, b)`."""

    items: tuple[Node, ...]


@dataclass(eq=False)
class Lottery(Node):
    """`{a: 0.3, b: 0.7}`, as pairs of a value and its probability."""

    chances: tuple[Pair, ...]


@dataclass(eq=False)
class Unary(Node):
    """`not x`, `-x` or `+x`."""

    operator: str
    operand: Node


@dataclass(eq=False)
class Chain(Node):
    """Operands with an operator between each two, kept flat so that a long sum is not a deep tree."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


class Arithmetic(Chain):
    """`a + b - c`, `a * b / c` or `a ** b`."""


class Comparison(Chain):
    """`a < b <= c`, `a == b` or `a in b`."""


class Logic(Chain):
    """`a and b and c`, or `a or b or c`."""


@dataclass(eq=False)
class Conditional(Node):
    """`if a then b else c`. Each branch is a condition and its value."""

    branches: tuple[Pair, ...]
    otherwise: Node


@dataclass(eq=False)
class Match(Node):
    """`match subject { … }`. Each arm is a pattern and its value."""

    subject: Node
    arms: tuple[Pair, ...]


@dataclass(eq=False)
class Alternatives(Node):
    """The pattern `a | b`."""

    patterns: tuple[Node, ...]


@dataclass(eq=False)
class Range(Node):
    """`low..high`, with both ends included. `high` is None in a family's open range, `1..`."""

    low: Node
    high: Node | None


@dataclass(eq=False)
class Index(Node):
    """`table[index]`. `m[i, j]` is parsed as `m[i][j]`."""

    table: Node
    index: Node


@dataclass(eq=False)
class Binder(Node):
    """`name in over`, in a generator, a `for` loop or the indices of a declaration."""

    name: Name
    over: Node


@dataclass(eq=False)
class Generator(Node):
    """`key: value for x in xs if condition …`. The key and each clause's condition are optional."""

    key: Node | None
    value: Node
    clauses: tuple[tuple[Binder, Node | None], ...]


@dataclass(eq=False)
class Call(Node):
    """`function(a, b, name=c)`, with its positional arguments and its named ones."""

    function: Name
    arguments: tuple[Node, ...]
    named: tuple[tuple[Name, Node], ...]

    @property
    def names_file(self) -> bool:
        """Whether its first argument is the path of a file that it reads."""
        return self.function.text in FILE_READERS and len(self.arguments) >= FILE_READERS[self.function.text]


@dataclass(eq=False)
class FirstMembers(Node):
    """`every[:8]`: the first members of a family, as named on the command line."""

    family: Node
    count: int


# Statements

Block = tuple[Node, ...]


@dataclass(eq=False)
class Assign(Node):
    """`target = value`, or a compound assignment such as `target += value`."""

    target: Node
    operator: str  # empty for a plain `=`
    value: Node


@dataclass(eq=False)
class Local(Node):
    """`let name = value` inside `update`."""

    name: Name
    value: Node


@dataclass(eq=False)
class For(Node):
    """`for name in over { … }`."""

    binder: Binder
    body: Block


@dataclass(eq=False)
class While(Node):
    """`while condition { … }`."""

    condition: Node
    body: Block


@dataclass(eq=False)
class If(Node):
    """`if a { … } else if b { … } else { … }`."""

    branches: tuple[tuple[Node, Block], ...]
    otherwise: Block


# Declarations


@dataclass(eq=False)
class Declaration(Node):
    """A node that introduces a name, at the top of a file or inside a program."""

    name: Name


@dataclass(eq=False)
class Import(Declaration):
    """`import dilemma`, which is `bundled`, or `import "other.game"`."""

    bundled: bool


@dataclass(eq=False)
class Definition(Declaration):
    """`KEYWORD name[indices] = value`. A setting such as `horizon` is named by its keyword.

    Attributes:
        kind: The keyword, such as "param", "let", "chance" or "play"; "=" for the body of `strategy s = value`.
        value: The right side.
        indices: The indices of a table or of an indexed variable.
        formals: The parameters of a function; None if the definition is not one.
    """

    kind: str
    value: Node
    indices: tuple[Binder, ...] = ()
    formals: tuple[Name, ...] | None = None


@dataclass(eq=False)
class Until(Definition):
    """`until value`, perhaps with `else -inf` or `else inf`, which is what P1 earns from a play that never ends."""

    unending_reward: float | None = None


@dataclass(eq=False)
class Actions(Declaration):
    """`actions player: labels when guard`."""

    labels: tuple[Node, ...]
    guard: Node | None


@dataclass(eq=False)
class Variable(Declaration):
    """A state variable, or a program's memory.

    Attributes:
        indices: The indices, if it is an array.
        domain: The labels, the range or the `bool` after the colon, if given.
        start: The start value, if given.
        each: The word after `each`, which says how long memory lasts.
    """

    indices: tuple[Binder, ...]
    domain: tuple[Node, ...] | None
    start: Node | None
    each: Name | None = None


@dataclass(eq=False)
class AutomatonNode(Declaration):
    """`node name plays action { guard -> target, … }`. Each move is a guard and its target."""

    plays: Node
    moves: tuple[Pair, ...]


@dataclass(eq=False)
class Update(Node):
    """`update { … }`. Its span is the keyword alone."""

    body: Block


@dataclass(eq=False)
class Parameter(Declaration):
    """A program's parameter, `name in over = default`. The range and the default are optional."""

    over: Node | None
    default: Node | None


@dataclass(eq=False)
class Program(Declaration):
    """`KIND name(parameters) for player { members }`.

    Attributes:
        kind: "strategy", "automaton", "learner", "family" or "classifier".
        parameters: The parameters, in order.
        player: The only player that may use the program, if it names one.
        members: The memory, lets, nodes, `play` or `class`, and `update`, in source order.
    """

    kind: str
    parameters: tuple[Parameter, ...]
    player: Name | None
    members: tuple[Node, ...]
