"""Writes a table of cases as a short .game expression: nested `match` for values, and `and` and `or` for conditions.

The *subjects* are the expressions that a result depends on, such as the state variables and the players' actions.
"""

from collections.abc import Iterable, Sequence

Case = tuple[tuple[str, ...], str]
"""The value of each subject, and the result, all as source. What no case covers may come out as anything."""

_WIDTH = 80  # of an expression's lines, which leaves room for what comes before it
_MOST_VALUES_LISTED = 2  # the arm with the most values becomes `_` if it has more than this


def match(subjects: Sequence[str], cases: Sequence[Case], depth: int = 0) -> str:
    """Writes an expression that gives each case's result.

    Subjects that make no difference are left out, and arms with the same result are joined.

    Args:
        subjects: The source of each subject.
        cases: At least one case.
        depth: How many of the subjects the enclosing arms have already matched.
    """
    if _have_one_result(cases):
        return cases[0][1]
    values_by_result: dict[str, list[str]] = {}
    for value, group in _group_by_subject(cases, depth).items():
        values_by_result.setdefault(match(subjects, group, depth + 1), []).append(value)
    if len(values_by_result) == 1:
        return next(iter(values_by_result))

    commonest = max(values_by_result, key=lambda result: len(values_by_result[result]))
    if len(values_by_result[commonest]) > _MOST_VALUES_LISTED:
        del values_by_result[commonest]  # so that the catch-all arm comes last
        values_by_result[commonest] = ["_"]

    arms = [f"{join_wrapped(values, ' |')} -> {result}" for result, values in values_by_result.items()]
    line = f"match {subjects[depth]} {{ {', '.join(arms)} }}"
    has_nested_match = line.count(" -> ") != len(arms)
    if len(line) <= _WIDTH and "\n" not in line and not has_nested_match:
        return line
    return block(f"match {subjects[depth]} {{", (f"{arm}," for arm in arms), "}")


def condition(subjects: Sequence[str], cases: Sequence[Case], depth: int = 0) -> str:
    """Writes a condition that holds in the cases whose result is `true`, and not in those whose result is `false`.

    The arguments are as for `match`.
    """
    if _have_one_result(cases):
        return cases[0][1]
    groups = _group_by_subject(cases, depth)
    values_by_rest: dict[str, list[str]] = {}  # by the condition on the remaining subjects
    for value, group in groups.items():
        values_by_rest.setdefault(condition(subjects, group, depth + 1), []).append(value)
    if len(values_by_rest) == 1:
        return next(iter(values_by_rest))

    terms = []
    for rest, values in values_by_rest.items():
        if rest == "false":
            continue
        test = _membership_test(subjects[depth], values, set(groups))
        if rest == "true":
            terms.append(test)
        elif " or" in rest:
            terms.append(f"{test} and ({rest})")
        else:
            terms.append(f"{test} and {rest}")
    return join_wrapped(terms, " or")


def _membership_test(subject: str, values: list[str], possible: set[str]) -> str:
    """A short test that a subject, which has one of the `possible` values, has one of `values`."""
    if len(values) == 1:
        return f"{subject} == {values[0]}"
    if len(values) == len(possible) - 1:
        (excluded,) = possible.difference(values)
        return f"{subject} != {excluded}"
    choices = integer_range(values) or f"[{join_wrapped(values)}]"
    return f"{subject} in {choices}"


def integer_range(values: Sequence[str]) -> str:
    """Writes three or more consecutive integers as a range, such as `1..5`. Returns "" for any other values."""
    if len(values) < 3 or not values[0].removeprefix("-").isdecimal():
        return ""
    first = int(values[0])
    if all(value == str(expected) for expected, value in enumerate(values, first)):
        return f"{first}..{values[-1]}"
    return ""


def join_wrapped(items: Iterable[str], separator: str = ",") -> str:
    """Joins items with a separator and a space, and starts a new, indented line wherever a line would grow long."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _WIDTH:
            lines[-1] += f"{separator} {item}"
        else:
            lines.append(item)
    return f"{separator}\n    ".join(lines)


def block(opening: str, lines: Iterable[str], closing: str) -> str:
    """Writes indented lines between an opening line and a closing one."""
    return "\n".join([opening, *lines]).replace("\n", "\n  ") + f"\n{closing}"


def _have_one_result(cases: Sequence[Case]) -> bool:
    return len({result for _, result in cases}) == 1


def _group_by_subject(cases: Sequence[Case], subject: int) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        values = case[0]
        groups.setdefault(values[subject], []).append(case)
    return groups
