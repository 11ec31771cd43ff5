"""Finds which guards can never hold together, so that their commands can share one action.

A guard is widened to a union of *boxes*. A box limits some *quantities*: an expression, the sign of the difference of
two, or a condition taken as 0 or 1. Two guards exclude each other if each pair of their boxes disagrees on a quantity.
Failing to show that costs a further action, and never changes an answer.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gamelang.formats.prism.expressions import Expressions
from gamelang.language.syntax.foreign import Node

_MOST_BOXES = 32
_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MIRRORED = {"=": "=", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}


class _Limits(NamedTuple):
    """The integers from `low` to `high`, except for some."""

    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[int] = frozenset()


_Box = dict[int, _Limits]  # by the number of the quantity


class Overlaps:
    """Compares guards, whose types have been checked."""

    def __init__(self, expressions: Expressions, use_constants: bool = False) -> None:
        """With `use_constants`, what it shows may rest on the values of constants, which are then fixed."""
        self._expressions = expressions
        self._use_constants = use_constants
        self._quantities: dict[object, int] = {}
        self._known: dict[tuple[Node, bool], list[_Box]] = {}

    def exclusive(self, first: Node, second: Node) -> bool:
        """Returns whether two guards are shown never to hold together."""
        return not _may_meet(self._boxes(first, True), self._boxes(second, True))

    def layers(self, guards: Sequence[Node]) -> list[int]:
        """Gives each guard a layer, from 0. Of two guards that may hold together, the later has the higher layer."""
        unions = [self._boxes(guard, True) for guard in guards]

        # Most guards pin one variable to a value. Those with different values need no comparing.
        pins = [_pins(union) for union in unions]
        commonest = Counter(quantity for pinned in pins for quantity in pinned).most_common(1)
        earlier: dict[float | None, list[int]] = defaultdict(list)
        layers: list[int] = []
        for index, union in enumerate(unions):
            value = pins[index].get(commonest[0][0]) if commonest else None
            layer = 0
            for other in reversed(range(index) if value is None else earlier[None] + earlier[value]):
                if layers[other] >= layer and _may_meet(union, unions[other]):
                    layer = layers[other] + 1
            layers.append(layer)
            earlier[value].append(index)
        return layers

    def _boxes(self, node: Node, truth: bool) -> list[_Box]:
        """Returns boxes that hold all the states in which a condition is `truth`."""
        if (node, truth) not in self._known:
            self._known[node, truth] = self._find_boxes(node, truth)
        return self._known[node, truth]

    def _find_boxes(self, node: Node, truth: bool) -> list[_Box]:
        definition = self._expressions.definitions.get(node.text)
        if definition and definition.kind == "formula" and definition.value:
            return self._boxes(definition.value, truth)
        if node.kind == "truth":
            return [{}] if (node.parts[0].text == "true") == truth else []
        if node.kind == "negation":
            return self._boxes(node.parts[1], not truth)
        if node.kind in ("conjunction", "disjunction"):
            operands = [self._boxes(operand, truth) for operand in node.parts[::2]]
            return _intersection(operands) if (node.kind == "conjunction") == truth else _union(operands)
        if node.kind in ("equality", "relation") and len(node.parts) == 3:
            left, operator, right = node.parts
            return [self._comparison(left, operator.text if truth else _OPPOSITE[operator.text], right)]
        return [self._box(node, "=", truth)]

    def _comparison(self, left: Node, operator: str, right: Node) -> _Box:
        for quantity, relation, other in ((left, operator, right), (right, _MIRRORED[operator], left)):
            value = self._integer(other)
            if value is not None and self._expressions.write(quantity).type != "double":
                return self._box(quantity, relation, value)
        if (right, left) in self._quantities:
            return self._box((right, left), _MIRRORED[operator], 0)
        return self._box((left, right), operator, 0)

    def _integer(self, node: Node) -> int | None:
        """Returns the value of an expression, if it is an integer or a bool that may be relied on."""
        if node.kind == "truth":
            return int(node.parts[0].text == "true")
        if node.kind == "NUMBER":
            return int(Fraction(node.text)) if node.text.isdigit() and len(node.text) < 19 else None
        if not self._use_constants:
            return None
        code = self._expressions.write(node)
        if code.varies or code.type == "double":
            return None
        self._expressions.fix(node)
        return int(self._expressions.evaluate(node))

    def _box(self, quantity: object, operator: str, value: int) -> _Box:
        limits = {
            "=": _Limits(value, value),
            "!=": _Limits(excluded=frozenset([value])),
            "<": _Limits(high=value - 1),
            "<=": _Limits(high=value),
            ">": _Limits(low=value + 1),
            ">=": _Limits(low=value),
        }
        return {self._quantities.setdefault(quantity, len(self._quantities)): limits[operator]}


def _pins(union: list[_Box]) -> dict[int, float]:
    """Returns the quantities that have one and the same value in all of some boxes, with those values."""
    pinned = [{(quantity, low) for quantity, (low, high, _) in box.items() if low == high} for box in union]
    return dict(sorted(set.intersection(*pinned))) if pinned else {}


def _union(operands: list[list[_Box]]) -> list[_Box]:
    boxes = [box for operand in operands for box in operand]
    return boxes if len(boxes) <= _MOST_BOXES else [{}]


def _intersection(operands: list[list[_Box]]) -> list[_Box]:
    """Intersects unions of boxes. One that would make too many boxes is left out, which only widens the result."""
    result: list[_Box] = [{}]
    for operand in sorted(operands, key=len):
        if len(result) * len(operand) <= _MOST_BOXES:
            met = (_meet(box, other) for box in result for other in operand)
            result = [box for box in met if box is not None]
    return result


def _may_meet(first: list[_Box], second: list[_Box]) -> bool:
    return any(_meet(box, other) is not None for box in first for other in second)


def _meet(first: _Box, second: _Box) -> _Box | None:
    """Returns the intersection of two boxes, or None if it is empty."""
    shared = {}
    for quantity in first.keys() & second.keys():
        one = first[quantity]
        other = second[quantity]
        low = max(one.low, other.low)
        high = min(one.high, other.high)
        excluded = one.excluded | other.excluded
        if high - low + 1 <= sum(low <= value <= high for value in excluded):
            return None
        shared[quantity] = _Limits(low, high, excluded)
    return first | second | shared
