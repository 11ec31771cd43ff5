"""Where play starts: in one state, or in one of several that `init … endinit` or a filter gives."""

from dataclasses import dataclass

from gamelang.formats.prism.expressions import SUM, Expressions
from gamelang.formats.prism.model import Model, Variable
from gamelang.language.syntax.foreign import Node

_INTEGERS = "-2147483648..2147483647"  # PRISM's have 32 bits


@dataclass(frozen=True)
class Starts:
    """States in which play may start. An extra first stage leads to one of them.

    Attributes:
        states: The value of each variable in each state, with a bool as 0 or 1.
        rule: Which of them counts: that of the "min" or "max" value, or any with equal chance for "avg".
    """

    states: list[list[int]]
    rule: str = "avg"


def domain(variable: Variable, expressions: Expressions) -> str:
    """Writes the values that a variable can take."""
    if not variable.ends:
        return "bool" if variable.type == "bool" else _INTEGERS
    return "..".join(expressions.constant(end, "int").within(SUM) for end in variable.ends)


def start_values(model: Model, expressions: Expressions) -> tuple[dict[str, str], bool]:
    """Writes the first values that the model states outright.

    Returns:
        Those values, by variable, and whether they say all that there is to say about the start.
    """
    if model.initial is None:
        return {variable.name: _declared_start(variable, expressions) for variable in model.variables}, True

    expressions.write(model.initial, "bool")
    types = {variable.name: variable.type for variable in model.variables}
    values: dict[str, str] = {}
    parts = _conjuncts(model.initial)
    for part in parts:
        name, value = _pinned(part, types, expressions)
        if name:
            values.setdefault(name, value)
    return values, len(values) == len(parts) == len(types)


def _declared_start(variable: Variable, expressions: Expressions) -> str:
    node = variable.start or next(iter(variable.ends), None)
    if node:
        return expressions.constant(node, variable.type).text
    return "false" if variable.type == "bool" else "0"


def _conjuncts(node: Node) -> list[Node]:
    if node.kind != "conjunction":
        return [node]
    return [conjunct for part in node.parts[::2] for conjunct in _conjuncts(part)]


def _pinned(node: Node, types: dict[str, str], expressions: Expressions) -> tuple[str, str]:
    """Returns the variable and the value in a condition such as `x=3`, `b` or `!b`, or else two empty texts."""
    if node.text in types:
        return node.text, "true"
    if node.kind == "negation" and node.parts[1].text in types:
        return node.parts[1].text, "false"
    if node.kind == "equality" and len(node.parts) == 3:
        left, operator, right = node.parts
        value = expressions.write(right)
        if operator.text == "=" and types.get(left.text) == value.type and not value.varies:
            return left.text, value.text
    return "", ""
