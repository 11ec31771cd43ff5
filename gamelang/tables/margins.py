"""Finds the margins of a payoff table: the rows and columns that hold the totals or means of the others.

A *line* is a row or a column. Arithmetic (`margin_fit`) finds the candidates. Since a real action can be the sum of two
others, the line's name (`margin_names`) and the chance of a coincidence then decide. Close calls are reported too, so
that the user can be told.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamelang.tables.cells import normalise
from gamelang.tables.margin_fit import Fit, best_fit, fit_of, fit_weighted_mean, is_doubtful, is_margin
from gamelang.tables.margin_names import names_action, names_margin, names_only_total, order_statistic
from gamelang.tables.numerals import is_number, rounding_error

Headers = Sequence[str] | None
"""The names of the rows or of the columns, or None if that side has none."""

_PIVOT_NAMES = ("All", "(all)")  # as pandas and R name the margins of a pivot table


@dataclass(frozen=True)
class Finding:
    """A line that is a margin, or that is kept though it may be one."""

    axis: int  # 0 for a row, 1 for a column
    index: int
    statistic: str  # as in `Fit`, or "" if only the name suggests a margin
    is_margin: bool


@dataclass(frozen=True)
class _Candidate:
    """A line that is named as a margin, or whose numbers follow from the others."""

    axis: int
    index: int
    name: str
    fit: Fit | None
    is_named: bool  # it has a margin's name
    has_fractions: bool  # as means usually do
    looks_real: bool = False  # its name or its numbers continue those of the other lines


def find_margins(values: np.ndarray, headers: Sequence[Headers]) -> list[Finding]:
    """Returns the margins of a table, and the lines that may be margins. Rows come before columns.

    Args:
        values: float64 [row, column, payoff], with NaN for an empty cell.
        headers: The names of the rows and of the columns. A side that has none has a margin only if the other has.
    """
    # A `'` marks a line as an action. That is for the caller to honour, and changes no finding.
    headers = [None if names is None else [name.lstrip("'") for name in names] for names in headers]
    named = [_named_as_margins(names) for names in headers]
    rows = _find_candidates(values, 0, headers[0], named)
    columns = _find_candidates(values, 1, headers[1], named)
    findings = [_judge(row, columns, headers) for row in rows]
    findings += [_judge(column, rows, headers) for column in columns]
    return [finding for finding in findings if finding]


def _named_as_margins(headers: Headers) -> list[int]:
    return [index for index, name in enumerate(headers or ()) if names_margin(name)]


def _find_candidates(values: np.ndarray, axis: int, headers: Headers, named: list[list[int]]) -> list[_Candidate]:
    """Returns the lines along an axis that are named as margins, and the first and last of the others if they fit.

    `named` has, for each axis, the indices of the lines that are named as margins.
    """
    names = headers or [""] * values.shape[axis]
    body = [index for index in range(len(names)) if index not in named[axis]]
    if not body:
        return []
    lines = np.moveaxis(values, axis, 0)
    if len(named[1 - axis]) < lines.shape[1]:
        lines = np.delete(lines, named[1 - axis], axis=1)  # where margins cross, a mean may meet a sum
    lines = lines.reshape(len(lines), -1)
    has_fractions = (lines % 1 > 0).any(axis=1)

    candidates = []
    for index in named[axis]:
        fit = _fit_named_line(lines, index, body, names[index])
        candidates.append(_Candidate(axis, index, names[index], fit, is_named=True, has_fractions=has_fractions[index]))
    if len(body) < 3 or _named_margin_fits(candidates):
        return candidates

    for index in {0, len(names) - 1}.intersection(body):
        others = [other for other in range(len(names)) if other != index]
        fit = fit_of(lines[index], lines[others]) or fit_weighted_mean(lines[index], lines[others])
        name = names[index]
        if fit is None or is_number(name):
            continue
        has_name_of_action = bool(headers) and names_action(name, [names[other] for other in others])
        looks_real = has_name_of_action or _has_numbers_of_action(lines, index)
        candidates.append(
            _Candidate(
                axis, index, name, fit, is_named=False, has_fractions=has_fractions[index], looks_real=looks_real
            )
        )
    return candidates


def _named_margin_fits(candidates: list[_Candidate]) -> list[Fit]:
    """The fits of the candidates that are margins by their names and their own numbers."""
    return [line.fit for line in candidates if line.is_named and line.fit and is_margin(line.fit, is_named=True)]


def _fit_named_line(lines: np.ndarray, index: int, body: list[int], name: str) -> Fit | None:
    """Fits a line that is named as a margin. It may sum up the body, all other lines, or the lines just above it.

    Args:
        lines: float64 [line, cell].
        index: The line to fit.
        body: The lines that are not named as margins.
        name: The line's name.
    """
    block_start = index
    while block_start - 1 in body:
        block_start -= 1
    block_above = list(range(block_start, index))
    all_others = [other for other in range(len(lines)) if other != index]
    groups = [body] + [group for group in (all_others, block_above) if len(group) > 1]
    fits = [fit_of(lines[index], lines[group], name) for group in groups]

    is_inside = body[0] < index < body[-1]
    if is_inside:  # only subtotals go there
        fits = [fit for fit in fits if fit and fit.statistic == "sum"]
    fit = best_fit(fits)
    if order_statistic(name):
        return fit if len(body) > 1 else None
    if fit or is_inside:
        return fit
    return fit_weighted_mean(lines[index], lines[body])


def _has_numbers_of_action(lines: np.ndarray, index: int) -> bool:
    """Whether this line is all 0 (as for staying out), or the lines rise in even steps (one, two and three units)."""
    if not lines[index].any():
        return True
    with np.errstate(all="ignore"):
        second_differences = np.abs(np.diff(lines, n=2, axis=0))
    return bool((second_differences <= rounding_error(np.nanmax(np.abs(lines)))).all())


@dataclass(frozen=True)
class _Evidence:
    """What the other side of the table adds to a candidate, since margins often come as a row and a column."""

    joint_fit: Fit  # the line's fit, with the chance that both it and its best partner are coincidences
    has_exact_partner: bool  # a partner is a candidate on the other side, named or unnamed as this one is
    has_namesake: bool  # a candidate on the other side has the same name, and fits
    name_is_shared: bool  # the other side has a line of the same name
    is_only_shared_name: bool  # it has a namesake and the sides share no other name, which is as telling as `Total`


def _judge(line: _Candidate, across: list[_Candidate], headers: Sequence[Headers]) -> Finding | None:
    """Decides whether a candidate is a margin, may be one, or is plainly an action (None).

    `across` are the candidates on the other side: the columns for a row, and the rows for a column.
    """
    fit = line.fit
    if fit is None:
        return Finding(line.axis, line.index, "", is_margin=False) if names_only_total(line.name) else None

    evidence = _gather_evidence(line, fit, across, headers)
    if line.is_named:
        verdict: bool | None = _judge_named(line, evidence)
    elif headers[line.axis] is None:
        verdict = _judge_without_header(line, fit, evidence, across)
    else:
        verdict = _judge_with_other_name(line, evidence)
    return None if verdict is None else Finding(line.axis, line.index, fit.statistic, is_margin=verdict)


def _gather_evidence(line: _Candidate, fit: Fit, across: list[_Candidate], headers: Sequence[Headers]) -> _Evidence:
    partners = [other.fit for other in across if other.fit and other.is_named == line.is_named and not other.looks_real]
    partner_chance = min((partner.chance for partner in partners if partner.statistic == fit.statistic), default=1.0)

    name = normalise(line.name)
    has_namesake = bool(line.name) and any(other.fit and normalise(other.name) == name for other in across)
    shared_names = set(map(normalise, headers[0] or ())) & set(map(normalise, headers[1] or ()))
    return _Evidence(
        joint_fit=replace(fit, chance=fit.chance * partner_chance),
        has_exact_partner=any(partner.is_exact for partner in partners),
        has_namesake=has_namesake,
        name_is_shared=name in shared_names,
        is_only_shared_name=has_namesake and len(shared_names) == 1,
    )


def _judge_named(line: _Candidate, evidence: _Evidence) -> bool:
    """Whether a line with a margin's name is a margin. If not, the user is still told of it."""
    fit = evidence.joint_fit
    is_plainly_named = line.name in _PIVOT_NAMES or names_only_total(line.name) or evidence.is_only_shared_name
    is_mean = fit.statistic in ("mean", "weighted mean")
    is_pivot_margin = is_mean and is_plainly_named and bool(evidence.has_namesake or line.has_fractions)
    return is_pivot_margin or is_margin(fit, is_named=True)


def _judge_without_header(line: _Candidate, fit: Fit, evidence: _Evidence, across: list[_Candidate]) -> bool | None:
    """Judges a line on a side with no headers: True for a margin, False for a close call, None for an action."""
    # pandas writes this with `index=False`: the row of totals has lost its name, but the column has not.
    has_named_partner = any(other.statistic == fit.statistic for other in _named_margin_fits(across))
    if has_named_partner and is_margin(fit, is_named=True):
        return True
    if not line.looks_real and is_doubtful(evidence.joint_fit):
        return False
    return None


def _judge_with_other_name(line: _Candidate, evidence: _Evidence) -> bool | None:
    """Judges a line whose name is not a margin's: True for a margin, False for a close call, None for an action."""
    if evidence.name_is_shared and not evidence.has_namesake:
        return None  # the other player has this action too, and there it is no margin
    fit = evidence.joint_fit
    sums_both_ways = fit.is_exact and fit.statistic == "sum" and evidence.has_exact_partner
    if not line.looks_real and (sums_both_ways or is_margin(fit, is_named=evidence.is_only_shared_name)):
        return True
    if is_doubtful(fit) or (evidence.is_only_shared_name and line.has_fractions):
        return False
    return None
