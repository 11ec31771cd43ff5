"""Reads PRISM properties, from text or from a file of them, into queries that the translation can answer."""

import re
from dataclasses import dataclass, field, replace

from gamelang.formats.prism.model import Definition, add_definition
from gamelang.formats.prism.syntax import code_only, parse_statement, unsupported
from gamelang.language.syntax.foreign import Node
from gamelang.support.errors import Source, Span, SpecError

FILTERS = ("min", "max", "avg", "state", "first", "forall", "exists")

_NAME = re.compile(r'"([^"\n]*)"\s*:')
_DEFINITION = re.compile(r"(?:const|formula|label|prob|rate)\b")
_SIGNIFICANT = re.compile(r"[;()\[\]{}]|(?<=[^\s;])[^\S\n]*\n\s*")
# A line that ends or starts in one of these ways is only part of a statement.
_UNFINISHED = re.compile(r"[-+*/^&|=<>:?,]")
_CONTINUATION = re.compile(r"[-+*/^&|=>:?,;]|<(?!<)|\[(?!\[)")
_PATHS = {"P": "F G X U W R", "R": "F Fc C I S", "S": ""}


@dataclass(frozen=True)
class Query:
    """One P, R or S operator, perhaps inside a filter.

    Attributes:
        span: Its text.
        operator: "P", "R" or "S".
        coalition: The players between `<<` and `>>`, or None if there is no coalition.
        structure: The name or the number of the reward structure, if given.
        direction: "min", "max", or "" if neither is given.
        relation: The comparison of a threshold, such as ">=", or "" for `=?`.
        threshold: What the value is compared with.
        path: The operator between the brackets, such as "F" or "C". It is "" under `S`.
        operands: Its conditions.
        bound: Its bound on the steps, if any.
        filter: How the values of several states are combined: one of `FILTERS`, or "" without a filter.
        states: The filter's condition. None stands for all the reachable states.
    """

    span: Span
    operator: str
    coalition: tuple[Node, ...] | None
    structure: Node | None
    direction: str
    relation: str
    threshold: Node | None
    path: str
    operands: tuple[Node, ...]
    bound: Node | None
    filter: str = ""
    states: Node | None = None


@dataclass(frozen=True)
class Property:
    """A property as it was given: its name, which may be empty, its text, and its query or why there is none."""

    name: str
    text: str
    query: Query | SpecError


@dataclass
class Properties:
    """A list of properties, with the constants, formulas and labels that are declared among them."""

    definitions: dict[str, Definition] = field(default_factory=dict)
    properties: list[Property] = field(default_factory=list)


def read_properties(source: Source) -> Properties:
    """Reads properties. A mistake in one of them is kept in its place, so that the others can still be answered.

    Raises:
        SpecError: For a mistake in a declaration, or if there is no property.
    """
    found = Properties()
    for span in _statements(source):
        if _DEFINITION.match(span.text):
            add_definition(found.definitions, parse_statement(span))
            continue
        name = _NAME.match(span.text)
        text = re.sub(r"\s*(//.*)?\n\s*", " ", span.text[name.end() if name else 0 :]).strip()
        query: Query | SpecError
        try:
            query = _query(parse_statement(span).parts[-1])
        except SpecError as error:
            query = error
        found.properties.append(Property(name[1] if name else "", text, query))
    if not found.properties:
        raise SpecError.at(Span(source, 0, 0), "there is no property here")
    return found


def _statements(source: Source) -> list[Span]:
    """Cuts a text at each `;`, and at each line break that is not inside a statement. The `;` is optional in PRISM."""
    code = code_only(source.text)
    cuts = []
    depth = 0
    for found in _SIGNIFICANT.finditer(code):
        if found[0] in "([{":
            depth += 1
        elif found[0] in ")]}":
            depth = max(0, depth - 1)
        elif found[0] == ";":
            depth = 0
            cuts.append(found.span())
        elif not (depth or _UNFINISHED.match(code, found.start() - 1) or _CONTINUATION.match(code, found.end())):
            cuts.append(found.span())

    spans = []
    start = 0
    for end, next_start in [*cuts, (len(code), 0)]:
        piece = code[start:end]
        if piece.strip():
            spans.append(Span(source, end - len(piece.lstrip()), start + len(piece.rstrip())))
        start = next_start
    return spans


def _query(node: Node) -> Query:
    if node.kind == "filter":
        return _filtered(node)
    coalition, operator, structure, direction, relation, path, old_filter = node.parts
    is_threshold = relation.kind == "threshold"
    name, operands, bound = _path(path)
    if name not in (_PATHS[operator.text].split() or [""]):
        inside = f"`{name}`" if name else "a plain condition"
        raise unsupported(path.span, f"{inside} inside `{operator.text}`")
    if structure and operator.text != "R":
        raise SpecError.at(structure.span, "only `R` takes a reward structure")
    if bound and (name in ("X", "Fc") or (name, operator.text) == ("F", "R")):
        raise unsupported(bound.span, f"a bound on `{name}` inside `{operator.text}`")
    if bound and name in ("C", "I") and bound.parts[0].text != {"C": "<=", "I": "="}[name]:
        raise SpecError.at(bound.span, "the forms with a bound are `C<=k` and `I=k`")
    query = Query(
        span=node.span,
        operator=operator.text,
        coalition=coalition.parts if coalition else None,
        structure=structure.parts[0] if structure else None,
        direction=direction.parts[0].text if direction else "",
        relation=relation.parts[0].text if is_threshold else "",
        threshold=relation.parts[1] if is_threshold else None,
        path=name,
        operands=operands,
        bound=bound,
    )
    if old_filter is None:
        return query
    states, *rules = old_filter.parts
    if len(rules) > 1:
        raise unsupported(old_filter.span, "a range of values", "ask for {min} and for {max} in two properties")
    return _with_filter(query, rules[0].parts[0].text if rules else "first", states, old_filter.span)


def _path(node: Node) -> tuple[str, tuple[Node, ...], Node | None]:
    """Returns the operator of what stands between a query's brackets, its conditions, and its bound."""
    match node.kind, node.parts:
        case "unary_path", (operator, *bound, operand):
            return operator.text, (operand,), next(iter(bound), None)
        case "binary_path", (left, operator, *bound, right):
            return operator.text, (left, right), next(iter(bound), None)
        case "cumulative" | "instantaneous", (operator, bound):
            return operator.text, (), bound
        case "long_run", _:
            return "S", (), None
    return "", (node,), None


def _filtered(node: Node) -> Query:
    _, name, inner, *_, states = node.parts
    return _with_filter(_query(inner), name.text, states, name.span)


def _with_filter(query: Query, kind: str, states: Node | None, span: Span) -> Query:
    if query.filter:
        raise unsupported(span, "nested filters")
    if kind not in FILTERS:
        raise unsupported(span, f"the filter `{kind}`", f"the filters are {', '.join(FILTERS)}")
    if kind not in ("state", "first") and (kind in ("forall", "exists")) != bool(query.relation):
        wanted = "a threshold, such as `P>=0.5`" if kind in ("forall", "exists") else "a query with `=?`"
        raise SpecError.at(span, f"the filter `{kind}` takes {wanted}")
    return replace(query, filter=kind, states=states)
