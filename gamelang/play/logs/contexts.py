"""Sorts a log's rows into categories by some of its columns. A column of measurements is cut into bands."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Label
from gamelang.play.logs.grouping import number_keys
from gamelang.support.errors import GamelangError
from gamelang.tables.numerals import is_number
from gamelang.tables.table import Table

_MOST_CODES = 32  # so that hours and days of the month stay categories
_MOST_BANDS = 20
_FEW_VALUES = 5  # so few numbers are never banded by default, however short the log
_SAMPLE_ROWS = 4
_EDGE_SHIFT = Decimal("0.1")  # of the narrower band beside an edge: the most that rounding may move the edge


class Contexts(NamedTuple):
    """The categories of a log's rows.

    Attributes:
        category: int [row], numbered from 0 with no gaps.
        columns: The columns that name the category, each as object [category], by header.
        notes: How the columns were read.
    """

    category: np.ndarray
    columns: dict[str, np.ndarray]
    notes: list[str]

    def labels_in(self, rows: np.ndarray) -> dict[str, list[Label]]:
        """Returns the labels that some rows have in each column, by header."""
        return {header: column[self.category[rows]].tolist() for header, column in self.columns.items()}


def read_contexts(table: Table, headers: Sequence[str], bands: int | None = None) -> Contexts:
    """Gives the same category to the rows that agree in every one of some columns.

    A column of numbers is cut at its quantiles, unless it has few values or is a small set of whole numbers. The cuts
    depend on no other column, so they cannot favour a policy.

    Args:
        table: The log.
        headers: The columns. With none, every row has category 0.
        bands: The number of bands for each column of numbers with more values than that. With 0, no column is cut.
            The default grows with the log, as the number of bins of a histogram does.
    """
    notes: list[str] = []
    measurements = {header: _measurements(table, header, bands, notes) for header in headers}
    dimensions = sum(values is not None for values in measurements.values())
    band_count = bands or int(np.clip(round(len(table) ** (1 / (2 + dimensions))), 2, _MOST_BANDS))

    category = np.zeros(len(table), np.int64)
    columns: dict[str, np.ndarray] = {}
    for header, values in measurements.items():
        if values is None:
            labels, label_of_row = table.distinct(header)
        else:
            labels, label_of_row = _cut(values, band_count)
            advice = "--bands N sets their number, and --bands 0 makes each value a category"
            notes.append(f"the numbers in `{header}` are cut at their quantiles into {len(labels)} bands; {advice}")
        label_of_category = np.arange(len(labels))
        if columns:
            keys, category, _ = number_keys(category * len(labels) + label_of_row)
            earlier, label_of_category = np.divmod(keys, len(labels))
            columns = {name: column[earlier] for name, column in columns.items()}
        else:
            category = label_of_row
        columns[header] = np.array(labels, object)[label_of_category]
    return Contexts(category, columns, notes)


def _measurements(table: Table, header: str, bands: int | None, notes: list[str]) -> np.ndarray | None:
    """Returns a column's numbers if they are to be cut into bands, and otherwise None. May add to `notes`."""
    column = table.column(header)
    sample = [table.cells(row)[column] for row in range(min(len(table), _SAMPLE_ROWS))]
    if bands == 0 or not any(map(is_number, sample)):
        return None
    try:
        values = table.numbers(header)
    except GamelangError as error:
        if len(table.distinct(header)[0]) > _MOST_CODES:
            notes.append(f"each value of `{header}` is a category, as the column cannot be cut into bands: {error}")
        return None

    distinct = np.unique(values)
    are_whole = np.array_equal(distinct, distinct.round())
    most_categories = bands or (_MOST_CODES if are_whole else _FEW_VALUES)
    return values if len(distinct) > most_categories else None


def _cut(values: np.ndarray, count: int) -> tuple[tuple[Label, ...], np.ndarray]:
    """Cuts numbers into at most `count` bands of about equal size. Returns the labels, and each row's band."""
    ordered = np.sort(values)
    quantiles = ordered[np.arange(1, count) * len(values) // count - 1]
    below_greatest = ordered[np.searchsorted(ordered, ordered[-1]) - 1]  # a common greatest value gets its own band
    cuts = np.unique(np.minimum(quantiles, below_greatest))
    edges = _round_edges([ordered[0], *cuts, ordered[-1]])

    # Rounding may have left a band empty.
    rows_up_to = np.searchsorted(ordered, [float(edge) for edge in edges], side="right")
    edges = [edges[index] for index in np.unique(rows_up_to, return_index=True)[1]]
    texts = [_format_edge(edge) for edge in edges]
    labels = (f"≤ {texts[0]}", *(f"({low}, {high}]" for low, high in pairwise(texts)), f"> {texts[-1]}")
    return labels, np.searchsorted([float(edge) for edge in edges], values)


def _round_edges(points: Sequence[float]) -> list[Decimal]:
    """Rounds up each of some ascending points, but for the first and the last, to few digits."""
    exact = [Decimal(repr(float(point))) for point in points]
    edges = []
    for before, point, after in zip(exact, exact[1:], exact[2:], strict=False):
        width = min(point - before, after - point) or after - point
        place = (width * _EDGE_SHIFT).adjusted()
        edges.append(point.scaleb(-place).to_integral_value(ROUND_CEILING).scaleb(place))
    return edges


def _format_edge(edge: Decimal) -> str:
    return repr(float(edge) + 0.0).removesuffix(".0")
