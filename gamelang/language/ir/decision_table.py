"""Works out in advance which of many conditions can hold, from the integers that they compare with constants.

Those integers are the *keys*. The constants cut each key's values into *segments*, and a decision table has an entry
for each combination of segments. So the arm of a `match` is found at once, however many there are.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gamelang.language.ir import terms
from gamelang.language.ir.terms import Const, Op, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL

_FAR = 2**62  # stands for infinity; a comparison with so large a constant is not tabulated
_MOST_BOXES = 256  # of one conjunction
_ENTRIES_PER_CONDITION = 1024
_MOST_ENTRIES = 2**22
_MOST_WRITES = 10**10
_MOST_KEYS = 16

Box = dict[Hashable, tuple[int, int]]
"""For some keys, the least value and the greatest. Other keys may have any value."""


class _Region(NamedTuple):
    """Boxes outside which a condition is sure not to hold, nor to fail. If `exact`, it holds throughout them."""

    boxes: list[Box]
    exact: bool


_UNKNOWN = _Region([{}], False)


@dataclass(frozen=True)
class DecisionTable:
    """For each combination of the keys' segments, the range of the conditions that may hold.

    Attributes:
        keys: The keys. They may be evaluated before any of the conditions.
        cuts: For each key, int64 [cut], ascending. The segment of a value is the number of cuts that are at most it.
        first: int32 [segment of each key], the first condition that may hold, or the number of conditions if none may.
        end: Likewise, 1 + the last that may hold, or 0.
        exact: Whether the condition `first` is sure to hold.
    """

    keys: list[Term]
    cuts: list[np.ndarray]
    first: np.ndarray
    end: np.ndarray
    exact: bool

    @property
    def mean_candidates(self) -> float:
        """The mean number of conditions in the range of an entry."""
        return float(np.maximum(self.end - self.first, 0).mean())


def decision_table(conditions: Sequence[Term]) -> DecisionTable:
    """Returns the table of some conditions, which are evaluated in order. It may have no keys, and so one entry."""
    finder = _RegionFinder(conditions[0])
    regions = [finder.region(condition, True) for condition in conditions]
    boxes = [box for region in regions for box in region.boxes]
    owners = [number for number, region in enumerate(regions) for _ in region.boxes]

    # Take the most used keys first, for as long as the table stays small and quick to fill.
    uses = Counter(name for box in boxes for name in box)
    most_entries = min(_MOST_ENTRIES, _ENTRIES_PER_CONDITION * len(conditions))
    names: list[Hashable] = []
    cuts_by_key: list[np.ndarray] = []
    slices_by_key = []
    entries_by_box = np.ones(len(boxes))
    for name, _ in uses.most_common(_MOST_KEYS):
        ends = np.array([box.get(name, (-_FAR, _FAR)) for box in boxes], np.int64)
        cuts = np.unique(ends + np.array([0, 1]))
        cuts = cuts[np.abs(cuts) < _FAR]
        low, high = np.searchsorted(cuts, ends, side="right").T
        entries = math.prod(len(each) + 1 for each in [*cuts_by_key, cuts])
        if (entries <= most_entries or not names) and entries_by_box @ (high - low + 1) <= _MOST_WRITES:
            names.append(name)
            cuts_by_key.append(cuts)
            slices_by_key.append(list(map(slice, low.tolist(), (high + 1).tolist())))
            entries_by_box *= high - low + 1

    shape = [len(cuts) + 1 for cuts in cuts_by_key] or [1]
    first = np.full(shape, len(conditions), np.int32)
    end = np.zeros(shape, np.int32)
    blocks = list(zip(*slices_by_key, strict=True)) or [(slice(None),)] * len(boxes)
    for owner, block in zip(owners, blocks, strict=True):
        end[block] = owner + 1
    for owner, block in zip(reversed(owners), reversed(blocks), strict=True):
        first[block] = owner

    exact = len(names) == len(uses) and all(region.exact for region in regions)
    return DecisionTable([finder.keys[name] for name in names], cuts_by_key, first.ravel(), end.ravel(), exact)


class _RegionFinder:
    """Finds the regions of conditions. `keys` has a term for each key, by a name that equal terms share."""

    def __init__(self, first_condition: Term) -> None:
        self.keys: dict[Hashable, Term] = {}
        # What is evaluated first in any case can be a key even if it may fail.
        self._leading = _name_of(_first_evaluated(first_condition))

    def region(self, condition: Term, truth: bool) -> _Region:
        """Returns the region in which a condition has the value `truth`."""
        match condition:
            case Const():
                return _Region([{}] if bool(condition.value) == truth else [], True)
            case Op(name="not"):
                return self.region(condition.operands[0], not truth)
            case Op(name="==" | "!=" | "<" | "<="):
                return self._comparison(condition, truth)
            case terms.If() if all(isinstance(value, Const) for _, value in condition.branches):
                tests = [test for test, _ in condition.branches]
                values = {bool(value.value) for _, value in condition.branches}  # type: ignore[attr-defined]
                if values == {truth}:
                    parts = [*(self.region(test, True) for test in tests), self.region(condition.otherwise, truth)]
                    return _Region([box for part in parts for box in part.boxes], all(part.exact for part in parts))
                if values == {not truth}:
                    return self._intersection([*((test, False) for test in tests), (condition.otherwise, truth)])
        return self._intervals(condition, [(1, _FAR)] if truth else [(-_FAR, 0)])

    def _intersection(self, conditions: list[tuple[Term, bool]]) -> _Region:
        boxes: list[Box] = [{}]
        exact = True
        for condition, truth in conditions:
            region = self.region(condition, truth)
            if len(boxes) > 1 and len(boxes) * len(region.boxes) > _MOST_BOXES:
                return _Region(boxes, False)
            overlaps = (_overlap(box, other) for box in boxes for other in region.boxes)
            boxes = [box for box in overlaps if box is not None]
            exact &= region.exact
            if not region.exact and terms.can_fail(condition):
                break  # it must be evaluated whatever the later conditions say
        return _Region(boxes, exact)

    def _comparison(self, comparison: Op, truth: bool) -> _Region:
        left, right = comparison.operands
        key, constant = (left, right) if isinstance(right, Const) else (right, left)
        if not isinstance(constant, Const) or constant.type is REAL or abs(int(constant.value)) >= _FAR - 2:
            return _UNKNOWN

        value = int(constant.value)
        if comparison.name in ("==", "!="):
            is_equal = truth == (comparison.name == "==")
            return self._intervals(key, [(value, value)] if is_equal else [(-_FAR, value - 1), (value + 1, _FAR)])
        is_on_left = key is left
        last_below = value - 1 if is_on_left == (comparison.name == "<") else value
        return self._intervals(key, [(-_FAR, last_below) if is_on_left == truth else (last_below + 1, _FAR)])

    def _intervals(self, key: Term, intervals: list[tuple[int, int]]) -> _Region:
        name = _name_of(key)
        if name not in self.keys:
            if key.type in (REAL, NEVER) or (name != self._leading and not _is_safe_key(key)):
                return _UNKNOWN
            self.keys[name] = key
        return _Region([{name: interval} for interval in intervals], True)


def _overlap(first: Box, second: Box) -> Box | None:
    box = dict(first)
    for name, (low, high) in second.items():
        other_low, other_high = box.get(name, (low, high))
        box[name] = (max(low, other_low), min(high, other_high))
        if box[name][0] > box[name][1]:
            return None
    return box


def _name_of(term: Term) -> Hashable:
    """Returns a name that two terms share only if they have the same value."""
    match term:
        case terms.Seen():
            return _name_of(term.value)
        case terms.Load():
            return term.place, _name_of(term.offset)
        case terms.Input():
            return term.name
        case Const():
            return term.type is REAL, term.value
        case Op(name="cast", operands=(operand,)) if term.type is INT and operand.type is not REAL:
            return _name_of(operand)
        case Op() if not term.heavy:
            return term.name, term.type in (REAL, BOOL) and term.type, *map(_name_of, term.operands)
        case terms.Apply(arguments=()):
            return term.function
    return term


def _is_safe_key(term: Term) -> bool:
    """Returns whether a term is cheap, and may be evaluated where the source would not evaluate it."""
    return not term.heavy and not terms.can_fail(term)


def _first_evaluated(condition: Term) -> Term:
    """Returns the key of the first comparison that evaluating a condition makes."""
    match condition:
        case terms.If(branches=((test, _), *_)) | Op(name="not", operands=(test,)):
            return _first_evaluated(test)
        case Op(name="==" | "!=" | "<" | "<=", operands=(Const(), key) | (key, Const())):
            return key
    return condition
