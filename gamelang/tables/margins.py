"""Finds margins: the rows and columns that hold the totals or means of the others.

A *line* is a row or a column. Arithmetic finds the candidates. Since a real action can be the sum of two others, the
line's name and the chance of a coincidence then decide, and the user is told of every close call.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.tables.cells import loose
from gamelang.tables.numerals import is_number, last_place, rounding_error

_TOTAL_NAMES = re.compile(
    r"\b(?:(?:sub|grand)?tota(?:l|ls|le|les|li|al|ux|is)|tot|sums?|summ[ae]n?|somm[ae]|s[ou]ma|som|overall|margin(?:al)?s?"
    r"|\w*gesamt\w*|\w*summe|zusammen|ergebnis|ensemble|razem|ogółem|celkem|spolu|totalt|i alt|yhteensä|összesen|toplam"
    r"|ukupno|jumlah|tổng|итого?|всего|сумма|разом|σύνολο|σ|المجموع|कुल)\b|∑|合計|合计|総計|总计|總計|小計|小计|합계|총계|รวม|^計$"
)
_MEAN_NAMES = re.compile(
    r"\b(?:means?|averages?|avg|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde?|średnia|среднее|ø)\b"
    r"|平均|평균"
)
_ALL_NAMES = re.compile(r"\W*(?:all|alle|tous|tout|todos|tutti)?\W*")  # also a line with no name
_OTHER_STATISTICS: dict[str, Callable[..., np.ndarray]] = {
    "minimum": np.nanmin,
    "maximum": np.nanmax,
    "median": np.nanmedian,
}
_COMBINATION_NAMES = re.compile(r"\b(?:both|and|combo|bundle|mix|mixed|random)\b|\w\s*[+&]\s*\w")

_SAMPLE_LINES = 100

# The most that the chance of a coincidence may be, for a line…
_IF_NAMED = 0.1  # …that is named as a margin, and fits only after rounding
_IF_SUM = 1e-3  # …that has any other name, and is the sum
_IF_MEAN = 1e-6  # …or the mean, which an ordinary line is much likelier to be near


@dataclass(frozen=True)
class Fit:
    """How a line follows from the others."""

    statistic: str  # "sum", "mean", "weighted mean", or one of `_OTHER_STATISTICS`
    is_exact: bool = False  # rather than true after rounding
    chance: float = 1.0  # roughly, that an unrelated line would fit as well
    stands_out: bool = False  # it is the exact sum of three or more lines, and larger than each throughout


@dataclass(frozen=True)
class Finding:
    """A line that is a margin, or that is kept though it may be one."""

    axis: int  # 0 for a row, 1 for a column
    index: int
    statistic: str  # empty if only the name suggests a margin
    is_margin: bool


def names_margin(name: str) -> bool:
    """Whether a name is one that margins are given. The empty name is one."""
    name = loose(name)
    found = _TOTAL_NAMES.search(name) or _MEAN_NAMES.search(name) or _ALL_NAMES.fullmatch(name)
    return bool(found or _other_statistic(name))


def fit_of(line: np.ndarray, others: np.ndarray, name: str = "") -> Fit | None:
    """How `line` follows from `others`, if it does.

    Args:
        line: float64 [cell]. NaN marks an empty cell, here and in `others`.
        others: float64 [line, cell].
        name: The line's name, which may call for a minimum, a maximum or a median.
    """
    statistics: dict[str, Callable[..., np.ndarray]] = {"sum": np.sum, "mean": np.mean}
    if np.isnan(line).any() or np.isnan(others).any():
        line, others = _comparable(line, others)
        statistics = {"sum": np.nansum, "mean": np.nanmean}
    if not line.size:
        return None
    if named := _other_statistic(loose(name)):
        statistics = {named: _OTHER_STATISTICS[named]}
    with np.errstate(all="ignore"):
        fits = [_fit(statistic, line, others, compute(others, axis=0)) for statistic, compute in statistics.items()]
    return _closest(fits)


def is_margin(fit: Fit, is_named: bool) -> bool:
    """Whether the evidence is enough to leave a line out. `is_named` says that it is labelled as a margin."""
    if is_named:
        return fit.is_exact or fit.chance < _IF_NAMED
    return fit.stands_out or fit.chance < (_IF_SUM if fit.statistic == "sum" else _IF_MEAN)


def is_doubtful(fit: Fit) -> bool:
    """Whether a line that is kept, and that is not named as a margin, fits well enough to tell the user."""
    if fit.statistic == "sum" and fit.is_exact:
        return fit.chance < 1
    return fit.chance < (0.1 if fit.is_exact else 0.01)


def find_margins(values: np.ndarray, headers: Sequence[Sequence[str] | None]) -> list[Finding]:
    """The margins of a table, and the lines that may be margins.

    Args:
        values: float64 [row, column, payoff], with NaN for an empty cell.
        headers: The names of the rows and of the columns. A side that has none has a margin only if the other has.
    """
    headers = [names and [name.lstrip("'") for name in names] for names in headers]  # marking one changes no finding
    named = [[index for index, name in enumerate(names or ()) if names_margin(name)] for names in headers]
    rows, columns = (_candidates(values, axis, headers[axis], named) for axis in (0, 1))
    findings = [_judged(row, columns, headers) for row in rows] + [_judged(each, rows, headers) for each in columns]
    return [finding for finding in findings if finding]


@dataclass(frozen=True)
class _Candidate:
    axis: int
    index: int
    name: str
    fit: Fit | None
    is_named: bool
    has_fractions: bool  # as means usually do
    looks_real: bool = False  # its name or its numbers continue those of the other lines


def _candidates(
    values: np.ndarray, axis: int, headers: Sequence[str] | None, named: list[list[int]]
) -> list[_Candidate]:
    """The lines that are named as margins, and the first and last of the others if they fit."""
    names = headers or [""] * values.shape[axis]
    body = [index for index in range(len(names)) if index not in named[axis]]
    if not body:
        return []
    lines = np.moveaxis(values, axis, 0)
    if len(named[1 - axis]) < lines.shape[1]:
        lines = np.delete(lines, named[1 - axis], axis=1)  # where margins cross, a mean may meet a sum
    lines = lines.reshape(len(lines), -1)
    has_fractions = (lines % 1 > 0).any(axis=1)

    found = []
    for index in named[axis]:
        fit = _named_fit(lines, index, body, names)
        found.append(_Candidate(axis, index, names[index], fit, True, has_fractions[index]))
    if len(body) < 3 or any(each.fit and is_margin(each.fit, is_named=True) for each in found):
        return found
    for index in {0, len(names) - 1}.intersection(body):
        others = [each for each in range(len(names)) if each != index]
        fit = fit_of(lines[index], lines[others]) or _weighted_mean(lines[index], lines[others])
        if fit and not is_number(names[index]):
            continues = bool(headers) and _name_continues(names[index], [names[each] for each in others])
            looks_real = continues or _is_regular(lines, index)
            found.append(_Candidate(axis, index, names[index], fit, False, has_fractions[index], looks_real))
    return found


def _named_fit(lines: np.ndarray, index: int, body: list[int], names: Sequence[str]) -> Fit | None:
    """A line that is named as a margin may sum up the whole table, or only the lines just above it."""
    name = names[index]
    is_inside = body[0] < index < body[-1]
    start = index
    while start - 1 in body:
        start -= 1
    groups = [body, [each for each in range(len(lines)) if each != index], list(range(start, index))]
    fits = [fit_of(lines[index], lines[group], name) for group in groups if group is body or len(group) > 1]
    fit = _closest(fit for fit in fits if fit and (fit.statistic == "sum" or not is_inside))
    if fit and (len(body) > 1 or not _other_statistic(loose(name))):
        return fit
    if is_inside or _other_statistic(loose(name)):
        return None
    return _weighted_mean(lines[index], lines[body])


def _weighted_mean(line: np.ndarray, others: np.ndarray) -> Fit | None:
    """A pivot table's margins are means of the raw data, so all that shows is that they lie among its cells."""
    line, others = _comparable(line, others)
    if len(others) < 2 or not line.size:
        return None
    is_between = (np.nanmin(others, axis=0) <= line) & (line <= np.nanmax(others, axis=0))
    return Fit("weighted mean") if is_between.all() else None


def _judged(line: _Candidate, across: list[_Candidate], headers: Sequence[Sequence[str] | None]) -> Finding | None:
    """Weighs a candidate together with those `across` it, since margins often come as a row and a column."""
    fit = line.fit
    if fit is None:
        return Finding(line.axis, line.index, "", is_margin=False) if _is_total(line.name) else None

    partners = [each.fit for each in across if each.fit and each.is_named == line.is_named and not each.looks_real]
    twins = [each.fit for each in across if each.fit and line.name and loose(each.name) == loose(line.name)]
    chance = fit.chance * min((each.chance for each in partners if each.statistic == fit.statistic), default=1.0)
    together = Fit(fit.statistic, fit.is_exact, chance, fit.stands_out)
    shared = set(map(loose, headers[0] or ())) & set(map(loose, headers[1] or ()))
    is_only_shared_name = bool(twins) and len(shared) == 1  # which is as telling as `Total`
    if line.is_named:
        is_plainly_named = line.name in ("All", "(all)") or _is_total(line.name) or is_only_shared_name
        is_pivot = fit.statistic.endswith("mean") and is_plainly_named and bool(twins or line.has_fractions)
        return Finding(line.axis, line.index, fit.statistic, is_pivot or is_margin(together, is_named=True))

    if headers[line.axis] is None:
        # pandas writes this with `index=False`: the row of totals has lost its name, but the column has not.
        named = [each.fit for each in across if each.fit and each.is_named and is_margin(each.fit, is_named=True)]
        has_partner = any(each.statistic == fit.statistic for each in named) and is_margin(fit, is_named=True)
        if has_partner or (not line.looks_real and is_doubtful(together)):
            return Finding(line.axis, line.index, fit.statistic, is_margin=has_partner)
        return None
    if not twins and loose(line.name) in shared:
        return None  # the other player has this action too, and there it is no margin
    sums_both_ways = fit.is_exact and fit.statistic == "sum" and any(each.is_exact for each in partners)
    if not line.looks_real and (sums_both_ways or is_margin(together, is_only_shared_name)):
        return Finding(line.axis, line.index, fit.statistic, is_margin=True)
    if is_doubtful(together) or (is_only_shared_name and line.has_fractions):
        return Finding(line.axis, line.index, fit.statistic, is_margin=False)
    return None


def _is_total(name: str) -> bool:
    """Whether the name says "total" and nothing else."""
    return bool(_TOTAL_NAMES.fullmatch(loose(name).removeprefix("grand ")))


def _closest(fits: Iterable[Fit | None]) -> Fit | None:
    return min(filter(None, fits), key=lambda fit: (not fit.is_exact, fit.chance), default=None)


def _comparable(line: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Only the cells in which the line and one of the others have a number."""
    known = ~np.isnan(line) & ~np.isnan(others).all(axis=0)
    return line[known], others[:, known]


def _fit(statistic: str, line: np.ndarray, others: np.ndarray, expected: np.ndarray) -> Fit | None:
    count = len(others)
    miss = np.abs(line - expected)
    # Rounding errors partly cancel, so those of a long sum stay far below their worst case.
    roundings = min(count, 3 * count**0.5) if statistic == "sum" else 1
    sample = np.vstack([others[:_SAMPLE_LINES], line])
    coarsest = (last_place(line) + roundings * last_place(others[:_SAMPLE_LINES])) / 2
    if not (miss <= coarsest + count * rounding_error(np.nanmax(np.abs(sample), axis=0))).all():
        return None  # this spares a long log the work below

    is_exact = bool((miss <= rounding_error(np.nanmax(np.abs(others), axis=0)) * roundings).all())
    allowance = 0.0 if is_exact else (last_place(line) + roundings * last_place(others)) / 2
    if not is_exact and not (miss <= allowance + rounding_error(expected)).all():
        return None

    cells = np.vstack([others, line])
    step = _step(cells)
    spread = np.nanmax(cells, axis=0) - np.nanmin(cells, axis=0) + step
    chance = float(np.prod(np.minimum(1, max(step, 2 * allowance) / spread)))
    is_largest = (np.abs(line) > np.nanmax(np.abs(others), axis=0)).all()
    stands_out = bool(is_exact and statistic == "sum" and count > 2 and len(line) > 1 and is_largest)
    return Fit(statistic, is_exact, chance, stands_out)


def _step(cells: np.ndarray) -> float:
    """The spacing of the grid that the numbers lie on, such as 5 for 10, 25 and 40."""
    gaps = np.diff(np.unique(cells[~np.isnan(cells)]))
    gaps = gaps[gaps > rounding_error(np.nanmax(np.abs(cells)))]
    if not gaps.size:
        return 1.0
    place = last_place(cells)
    if not place or gaps.max() > place * 2**53:
        return float(gaps.min())
    return place * max(1, int(np.gcd.reduce(np.round(gaps / place).astype(np.int64))))


def _other_statistic(name: str) -> str:
    """The one of `_OTHER_STATISTICS` that a name such as `row min` calls for, or nothing."""
    words = re.findall(r"\w+", name)
    for statistic in _OTHER_STATISTICS:
        if statistic in words or (statistic != "median" and statistic[:3] in words):
            return statistic
    return ""


def _name_continues(name: str, others: Sequence[str]) -> bool:
    """Whether the name is one of a series (`a`, `b`, `c`; `plan 1`, `plan 2`), or that of a combination (`both`)."""

    def pattern(text: str) -> str:
        return re.sub(r"\d+|\b[a-z]\b", "#", loose(text))

    return pattern(name) in map(pattern, others) or bool(_COMBINATION_NAMES.search(loose(name)))


def _is_regular(lines: np.ndarray, index: int) -> bool:
    """Whether the lines rise in even steps (one, two and three units), or this one is all 0 (staying out)."""
    with np.errstate(all="ignore"):
        bends = np.abs(np.diff(lines, n=2, axis=0))
    return not lines[index].any() or bool((bends <= rounding_error(np.nanmax(np.abs(lines)))).all())
