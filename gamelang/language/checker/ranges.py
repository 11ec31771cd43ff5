"""Refuses a range that is written as if it were an interval of real numbers.

A range such as `0..1` holds integers only. Read in that way, `uniform(0.0..1.0)` would be a coin and
`actions price: 0.0..1.0` two prices, which is not what anyone who writes the decimal points means.
"""

from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.support.errors import SpecError

_ROUNDING_FUNCTIONS = ("floor", "ceil", "len")


def refuse_decimal_ends(node: tree.Range) -> None:
    """Raises if an end of the range is a number written with a decimal point, such as `1.0` or `-2.0`."""
    for end in (node.low, node.high):
        number = end.operand if isinstance(end, tree.Unary) else end
        if number is not None and _has_decimal_point(number):
            raise SpecError.at(
                node.span,
                f"a range holds integers only, but its end {number.span.text} is written as a real number",
                "for the integers, drop the decimal points; for a grid of reals, scale a range of integers",
                "to test whether x lies in an interval, write `low <= x <= high`",
            )


def refuse_continuous_draw(argument: tree.Node, module: Module) -> None:
    """Raises if the argument of `uniform` is a range whose ends come from numbers written with a decimal point.

    Args:
        argument: The argument as written: a range, a name for one, or anything else.
        module: The file whose params and lets the argument may name.
    """
    node = _definition_of(argument, module) or argument
    if not isinstance(node, tree.Range):
        return
    if decimal := _decimal_behind(node, module):
        raise SpecError.at(
            argument.span,
            f"`uniform` draws from the integers of a range, but {decimal.span.text} makes this an interval of reals",
            "for the integers, drop the decimal point or round with `floor`",
            "for a fine grid on 0 to 1, write `uniform((k + 0.5) / 100 for k in 0..99)`",
        )


def _decimal_behind(root: tree.Node, module: Module) -> tree.Node | None:
    """A number with a decimal point that the arithmetic of `root` uses unrounded, directly or through names.

    A value given with `--set` does not count, since a sweep or a NumPy array turns 6 into 6.0.
    """
    pending = [root]
    seen = set()
    while pending:
        node = pending.pop()
        if node in seen or node.span.source is not module.source:
            continue
        seen.add(node)
        if _has_decimal_point(node):
            return node
        if definition := _definition_of(node, module):
            pending.append(definition)
        elif isinstance(node, tree.Call):
            if node.function.text not in _ROUNDING_FUNCTIONS:
                pending += node.arguments
        elif isinstance(node, tree.Arithmetic):
            if "//" not in node.operators:
                pending += node.operands
        elif isinstance(node, tree.Range | tree.Unary):
            pending += node.children()
    return None


def _definition_of(node: tree.Node, module: Module) -> tree.Node | None:
    """The expression that a name stands for, if it is a param or a let."""
    definition = module.values.get(node.text) if isinstance(node, tree.Name) else None
    return definition.value if definition else None


def _has_decimal_point(node: tree.Node) -> bool:
    return isinstance(node, tree.Literal) and not isinstance(node.value, str) and "." in node.span.text
