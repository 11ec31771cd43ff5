"""What names mean beyond a file's own definitions: one thing in the model, and another in a program."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gamelang.language.checker import sequences
from gamelang.language.checker.modules import Module
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Term
from gamelang.language.ir.types import INT, Labels
from gamelang.language.syntax import tree
from gamelang.model.game import PASS
from gamelang.support.errors import Span, SpecError

if TYPE_CHECKING:
    from gamelang.language.checker.builtins import Arguments

_DEEPEST_PYTHON_STACK = 12_000
_recursion_lock = threading.Lock()
_earlier_recursion_limits: list[int] = []  # one for each block under way, in any thread


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Makes room for the deepest nesting that the language allows.

    Python's limit is shared by all threads, so it is put back only when the last of them leaves.
    """
    with _recursion_lock:
        _earlier_recursion_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_PYTHON_STACK))
    try:
        yield
    finally:
        with _recursion_lock:
            sys.setrecursionlimit(_earlier_recursion_limits.pop())


class NameResolver(ABC):
    def __init__(self, root: Module | None) -> None:
        self.root = root
        self.players: list[str] = []
        self.domains: list[Labels] = []  # every declared set of labels
        self.labels: set[str] = {PASS}
        self.lets: dict[tree.Definition, Any] = {}
        self.effort = 0
        self.functions: dict[str, Callable[[Arguments], Value]] = {}

    def know(self, labels: Labels) -> Labels:
        self.domains.append(labels)
        self.labels.update(value for value in labels.values if isinstance(value, str))
        return labels

    @abstractmethod
    def variable(self, name: tree.Name) -> Value | None:
        """A player, a state or chance variable, or a built-in name."""

    @abstractmethod
    def names(self) -> Collection[str]:
        """The variables, for suggestions."""

    @abstractmethod
    def actions(self, seat: int, span: Span) -> Table:
        """The actions available in the current state."""

    def seat_of(self, node: tree.Node) -> int:
        if isinstance(node, tree.Name) and node.text in self.players:
            return self.players.index(node.text)
        raise SpecError.at(node.span, "expected a player", f"the players are {' and '.join(self.players)}")

    def equality(self, left: Term, right: Term, result: Term, span: Span) -> Term:
        """A chance to add a warning to `left == right`."""
        return result

    def position_of_label(self, term: Term, span: Span) -> Term:
        """Where a label stands in its declaration."""
        assert isinstance(term.type, Labels)
        if term.type.role:
            return build.cast(term, INT)
        positions = []
        for value in term.type.values:
            places = {domain.position[value] for domain in self.domains if value in domain.position}
            if len(places) != 1:
                raise SpecError.at(span, f"`{value}` has no single position, so it cannot index a list")
            positions.append(places.pop())
        return build.lookup(INT, positions, build.cast(term, INT))


def in_state(state: Term, value: Value) -> Value:
    """A value as it is in another state. A table's index is still read in this one."""
    if isinstance(value, Term):
        return value if isinstance(value, terms.Const) else terms.InState(value.type, state, value, bounds=value.bounds)

    def at(position: Term) -> Value:
        if isinstance(position, terms.Const):
            return in_state(state, value.at(position))
        local = build.named(position)
        return sequences.wrapped(in_state(state, value.at(local)), lambda body: build.let(local, position, body))

    count, low, first = (each and in_state(state, each) for each in (value.count, value.low, value.range_from))
    return replace(value, count=count, at=at, low=low, range_from=first)  # type: ignore[arg-type]


def sample(value: Value) -> list[Term]:
    """Terms that between them read all that a value does."""
    if isinstance(value, Term):
        return [value]
    if value.constants:
        return [value.count]
    if isinstance(value.count, terms.Const) and 0 < value.count.value <= 8:
        return [term for item in value.items() or () for term in sample(item)]
    return [value.count, *sample(value.at(terms.Local(INT)))]


def forbid(value: Value, reasons: Mapping[str, str], context: Span) -> None:
    """Refuses a value that reads one of the things named in `reasons`, at the place where it does."""
    roots = [term for term in sample(value) if not term.reads.isdisjoint(reasons)]
    for term in terms.walk(*roots):
        if isinstance(term, terms.Seen) and term.what in reasons:
            inside = term.span.source is context.source and context.start <= term.span.start < context.end
            message, _, hint = reasons[term.what].partition("; ")
            used = "" if inside else f"it is used on line {context.line}"
            raise SpecError.at(term.span, message.replace("{}", f"`{term.span.text}`"), used, hint)
