"""The base of the two name resolvers, and helpers that inspect and restrict what a value reads.

A resolver gives a meaning to the names that no `let` or `param` defines: players, variables, labels and built-in names.
These mean one thing in the model (`model_resolver`) and another in a program (`program_resolver`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gamelang.language.checker import sequences
from gamelang.language.checker.diagnostics import AlreadyReported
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

_MOST_INSPECTED_ITEMS = 8


class NameResolver(ABC):
    """The names of a game, and the state that all scopes share during one check.

    Attributes:
        root: The spec's own file. None for a game that was not compiled from a spec.
        players: The names of P1 and P2.
        domains: Every declared set of labels.
        labels: Every label that may be written without quotes.
        failed: The names whose declarations have errors. Code that uses one is not checked further.
        lets: The `lets.Let` of each definition that has been used.
        nodes_checked: How many expressions have been checked, by which a runaway expansion is stopped.
        functions: The built-in functions that exist only in the model, or only in programs.
    """

    def __init__(self, root: Module | None) -> None:
        self.root = root
        self.players: list[str] = []
        self.domains: list[Labels] = []
        self.labels: set[str] = {PASS}
        self.failed: set[str] = set()
        self.lets: dict[tree.Definition, Any] = {}
        self.nodes_checked = 0
        self.functions: dict[str, Callable[[Arguments], Value]] = {}

    def register_labels(self, labels: Labels) -> Labels:
        """Records a declared set of labels, and returns it."""
        self.domains.append(labels)
        self.labels.update(value for value in labels.values if isinstance(value, str))
        return labels

    @abstractmethod
    def variable(self, name: tree.Name) -> Value | None:
        """Returns the value of a player, a variable or a built-in name; None for any other name."""

    @abstractmethod
    def names(self) -> Collection[str]:
        """Returns the names of the players and of the state and chance variables."""

    @abstractmethod
    def actions(self, seat: int, span: Span) -> Table:
        """Returns the actions that a seat has in the current state."""

    def seat_of(self, node: tree.Node) -> int:
        """Returns 0 if the node names P1, and 1 if it names P2. Anything else is an error."""
        if isinstance(node, tree.Name) and node.text in self.players:
            return self.players.index(node.text)
        raise SpecError.at(node.span, "expected a player", f"the players are {' and '.join(self.players)}")

    def equality(self, left: Term, right: Term, result: Term, span: Span) -> Term:
        """Returns the term to use for `left == right`: `result`, to which a subclass may add a warning."""
        return result

    def position_of_label(self, term: Term, span: Span) -> Term:
        """Returns the position of a label in the declaration that introduced it."""
        assert isinstance(term.type, Labels)
        if term.type.role:
            return build.cast(term, INT)
        positions = []
        for value in term.type.values:
            places = {domain.position[value] for domain in self.domains if value in domain.position}
            if not places and self.failed:
                raise AlreadyReported
            if len(places) != 1:
                raise SpecError.at(span, f"`{value}` has no single position, so it cannot index a list")
            positions.append(places.pop())
        return build.lookup(INT, positions, build.cast(term, INT))


def missing_setting_error(name: str, span: Span) -> SpecError:
    """Returns the error for `discount`, `horizon`, `step` or `episode` in a game without the setting that it needs."""
    setting = "discount" if name == "discount" else "horizon"
    return SpecError.at(span, f"`{name}` needs a game with a `{setting}`")


def in_state(state: Term, value: Value) -> Value:
    """Returns a value as it is in another state. An index into a table is still read in the current state."""

    def move(term: Term) -> Term:
        if isinstance(term, terms.Const):
            return term
        return terms.InState(term.type, state, term, bounds=term.bounds)

    if isinstance(value, Term):
        return move(value)

    def at(position: Term) -> Value:
        if isinstance(position, terms.Const):
            return in_state(state, value.at(position))
        local = build.new_local(position)
        return sequences.map_terms(in_state(state, value.at(local)), lambda body: build.let(local, position, body))

    first = move(value.range_from) if value.range_from else None
    return replace(value, count=move(value.count), at=at, low=move(value.low), range_from=first)


def representative_terms(value: Value) -> list[Term]:
    """Returns a few terms that together read everything that a value reads."""
    if isinstance(value, Term):
        return [value]
    if value.constants:
        return [value.count]
    if isinstance(value.count, terms.Const) and 0 < value.count.value <= _MOST_INSPECTED_ITEMS:
        return [term for item in value.items() or () for term in representative_terms(item)]
    return [value.count, *representative_terms(value.at(terms.Local(INT)))]


def forbid(value: Value, reasons: Mapping[str, str], context: Span) -> None:
    """Raises an error if a value reads something that is not allowed, at the place where it does.

    Args:
        value: The value to inspect.
        reasons: A message for each forbidden `Seen.what`. In it, "{}" stands for the source text of the read, and
            anything after "; " is a hint.
        context: Where the value is used. The error gives that line too if the read is elsewhere, as in a `let`.
    """
    roots = [term for term in representative_terms(value) if not term.reads.isdisjoint(reasons)]
    for term in terms.walk(*roots):
        if isinstance(term, terms.Seen) and term.what in reasons:
            inside = term.span.source is context.source and context.start <= term.span.start < context.end
            message, _, hint = reasons[term.what].partition("; ")
            used = "" if inside else f"it is used on line {context.line}"
            raise SpecError.at(term.span, message.replace("{}", f"`{term.span.text}`"), used, hint)
