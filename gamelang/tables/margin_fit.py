"""Tests whether a row or column of numbers is the sum, the mean or another statistic of the others.

A *line* is a row or a column. A real action can be the sum of two others by coincidence, so each fit comes with a
rough probability that an unrelated line would fit as well.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gamelang.tables.margin_names import order_statistic
from gamelang.tables.numerals import last_place, rounding_error

_ORDER_STATISTICS: dict[str, Callable[..., np.ndarray]] = {
    "minimum": np.nanmin,
    "maximum": np.nanmax,
    "median": np.nanmedian,
}
_SAMPLE_LINES = 100  # that are looked at to reject a fit quickly

# A line is a margin if the chance of a coincidence is below one of these.
_CHANCE_IF_NAMED = 0.1  # the line is named as a margin, and fits only after rounding
_CHANCE_IF_SUM = 1e-3  # it has any other name, and is the sum
_CHANCE_IF_MEAN = 1e-6  # it has any other name, and is the mean, which an ordinary line is much likelier to be near

# A line that is kept gets a notice if the chance is below one of these.
_DOUBTFUL_IF_EXACT = 0.1
_DOUBTFUL_IF_ROUNDED = 0.01


@dataclass(frozen=True)
class Fit:
    """How a line follows from the others.

    Attributes:
        statistic: "sum", "mean", "weighted mean", "minimum", "maximum" or "median".
        is_exact: Whether the line fits exactly, rather than after rounding.
        chance: Roughly, the probability that an unrelated line would fit as well.
        stands_out: Whether the line is the exact sum of three or more lines, and larger than each throughout.
    """

    statistic: str
    is_exact: bool = False
    chance: float = 1.0
    stands_out: bool = False


def fit_of(line: np.ndarray, others: np.ndarray, name: str = "") -> Fit | None:
    """Returns how a line follows from others, or None if it is not their sum or their mean.

    Args:
        line: float64 [cell]. NaN marks an empty cell, here and in `others`.
        others: float64 [line, cell].
        name: The line's name. If it calls for a minimum, a maximum or a median, only that is tried.
    """
    statistics: dict[str, Callable[..., np.ndarray]] = {"sum": np.sum, "mean": np.mean}
    if np.isnan(line).any() or np.isnan(others).any():
        line, others = _comparable_cells(line, others)
        statistics = {"sum": np.nansum, "mean": np.nanmean}
    if not line.size:
        return None
    named_statistic = order_statistic(name)
    if named_statistic:
        statistics = {named_statistic: _ORDER_STATISTICS[named_statistic]}

    with np.errstate(all="ignore"):
        fits = [_compare(statistic, line, others, compute(others, axis=0)) for statistic, compute in statistics.items()]
    return best_fit(fits)


def fit_weighted_mean(line: np.ndarray, others: np.ndarray) -> Fit | None:
    """Returns a fit if each cell of a line lies between the least and the greatest of the others' cells.

    That is all that shows of a pivot table's margins, which are means of the raw data. The arrays are as in `fit_of`.
    """
    line, others = _comparable_cells(line, others)
    if len(others) < 2 or not line.size:
        return None
    is_between = (np.nanmin(others, axis=0) <= line) & (line <= np.nanmax(others, axis=0))
    return Fit("weighted mean") if is_between.all() else None


def best_fit(fits: Iterable[Fit | None]) -> Fit | None:
    """Returns the fit that is least likely to be a coincidence, preferring exact ones, or None if there is no fit."""
    return min(filter(None, fits), key=lambda fit: (not fit.is_exact, fit.chance), default=None)


def is_margin(fit: Fit, is_named: bool) -> bool:
    """Returns whether a fit is evidence enough to leave a line out. `is_named` says that it has a margin's name."""
    if is_named:
        return fit.is_exact or fit.chance < _CHANCE_IF_NAMED
    threshold = _CHANCE_IF_SUM if fit.statistic == "sum" else _CHANCE_IF_MEAN
    return fit.stands_out or fit.chance < threshold


def is_doubtful(fit: Fit) -> bool:
    """Returns whether a line that is kept, and that is not named as a margin, fits well enough to tell the user."""
    if fit.statistic == "sum" and fit.is_exact:
        return fit.chance < 1
    return fit.chance < (_DOUBTFUL_IF_EXACT if fit.is_exact else _DOUBTFUL_IF_ROUNDED)


def _comparable_cells(line: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps only the cells in which the line and at least one of the others have a number."""
    is_known = ~np.isnan(line) & ~np.isnan(others).all(axis=0)
    return line[is_known], others[:, is_known]


def _compare(statistic: str, line: np.ndarray, others: np.ndarray, expected: np.ndarray) -> Fit | None:
    """Compares a line with `expected`, the statistic of the others, allowing for rounding in the file."""
    count = len(others)
    miss = np.abs(line - expected)
    # Rounding errors partly cancel, so those of a long sum stay far below their worst case.
    roundings = min(count, 3 * count**0.5) if statistic == "sum" else 1

    # A generous test on a sample spares a long log the work below.
    sample = others[:_SAMPLE_LINES]
    largest_in_sample = np.nanmax(np.abs(np.vstack([sample, line])), axis=0)
    if not (miss <= _rounding_allowance(line, sample, roundings) + count * rounding_error(largest_in_sample)).all():
        return None

    largest = np.nanmax(np.abs(others), axis=0)
    is_exact = bool((miss <= rounding_error(largest) * roundings).all())
    allowance = 0.0 if is_exact else _rounding_allowance(line, others, roundings)
    if not is_exact and not (miss <= allowance + rounding_error(expected)).all():
        return None

    is_exact_sum = is_exact and statistic == "sum"
    stands_out = bool(is_exact_sum and count > 2 and len(line) > 1 and (np.abs(line) > largest).all())
    return Fit(statistic, is_exact, _chance_of_coincidence(line, others, allowance), stands_out)


def _rounding_allowance(line: np.ndarray, others: np.ndarray, roundings: float) -> float:
    """Half a unit in the last place of the line, and `roundings` times half a unit in that of the others."""
    return (last_place(line) + roundings * last_place(others)) / 2


def _chance_of_coincidence(line: np.ndarray, others: np.ndarray, allowance: float) -> float:
    """The chance that a line whose cells are drawn uniformly from the table's range would fit within `allowance`."""
    cells = np.vstack([others, line])
    spacing = _grid_spacing(cells)
    spread = np.nanmax(cells, axis=0) - np.nanmin(cells, axis=0) + spacing
    chance_by_cell = np.minimum(1, max(spacing, 2 * allowance) / spread)
    return float(np.prod(chance_by_cell))


def _grid_spacing(cells: np.ndarray) -> float:
    """The spacing of the coarsest even grid that the numbers lie on, such as 5 for 10, 25 and 45."""
    gaps = np.diff(np.unique(cells[~np.isnan(cells)]))
    gaps = gaps[gaps > rounding_error(np.nanmax(np.abs(cells)))]
    if not gaps.size:
        return 1.0
    unit = last_place(cells)
    if not unit or gaps.max() > unit * 2**53:
        return float(gaps.min())
    gaps_in_units = np.round(gaps / unit).astype(np.int64)
    return unit * max(1, int(np.gcd.reduce(gaps_in_units)))
