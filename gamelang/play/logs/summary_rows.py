"""Finds and removes the rows of totals or means that a spreadsheet puts above or below a log."""

import re
from collections.abc import Sequence

import numpy as np

from gamelang.support.errors import GamelangError
from gamelang.tables.margin_fit import Fit, fit_of, is_doubtful, is_margin
from gamelang.tables.margin_names import names_margin
from gamelang.tables.table import EDGE_ROWS, Table

_MOST_SUMMARIES = EDGE_ROWS // 2  # at each end, such as a total and then a mean


def without_summaries(table: Table, headers: Sequence[str], actions: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Reads columns of numbers, and takes the rows that sum them up out of the table.

    Args:
        table: The log, which is changed.
        headers: The columns of numbers.
        actions: The names of the actions. A cell that has one does not label a summary, even if it is `all`.

    Returns:
        float64 [column, row] for the rows that are left, and notes on those that are left out or that might have been.
    """
    values = np.empty((len(headers), len(table)))
    for position, header in enumerate(headers):
        values[position] = table.numbers(header)
    if not headers or len(table) < 2:
        return values, []

    labels = _Labels(table, headers, actions)
    top = labels.leading_rows(range(len(table)))
    bottom = labels.leading_rows(range(len(table) - 1, len(top) - 1, -1))
    stages = values[:, len(top) : len(table) - len(bottom)]
    notes: list[str] = []
    above = _count_labelled_summaries(labels, values, stages, top, notes)
    below = _count_labelled_summaries(labels, values, stages, bottom, notes)

    # Without a label, one column is too little to go by: 1, 1, 1, 3 is an ordinary log.
    if above == below == 0 and len(table) > 2 and len(headers) > 1:
        above = int(_is_unlabelled_summary(table, 0, values[:, 0], values[:, 1:], notes))
        below = int(_is_unlabelled_summary(table, len(table) - 1, values[:, -1], values[:, :-1], notes))

    rows = slice(above, len(table) - below)
    table.keep(rows)
    return values[:, rows], notes


def _count_labelled_summaries(
    labels: "_Labels", values: np.ndarray, stages: np.ndarray, rows: list[int], notes: list[str]
) -> int:
    """Returns how many of the labelled `rows`, from the table's edge inwards, sum up `stages`. Adds to `notes`."""
    table = labels.table
    for count, row in enumerate(rows):
        label = labels.of(row)
        fit = _labelled_fit(values[:, row], stages, label)
        if fit is None:
            _refuse_subtotals(table, values, row, label)
            notes += _note_if_labelled(table, row, label)
            return count
        notes.append(_note_left_out(table, row, fit))
    return len(rows)


def _is_unlabelled_summary(table: Table, row: int, numbers: np.ndarray, others: np.ndarray, notes: list[str]) -> bool:
    """Returns whether a row's `numbers` alone show that it sums up `others`, [column, row]. Adds to `notes`."""
    fit = fit_of(numbers, others.T)
    if fit and is_margin(fit, is_named=False):
        notes.append(_note_left_out(table, row, fit))
        return True
    if fit and is_doubtful(fit):
        reading = f"is read as a stage, though it may be the {fit.statistic} of the other rows"
        notes.append(f"{table.place(row)} {reading}; if it sums them up, remove it")
    return False


class _Labels:
    """Finds the cell that sets a row apart from the stages: `Total`, a word among dates, or a blank among words."""

    def __init__(self, table: Table, headers: Sequence[str], actions: Sequence[str]) -> None:
        self.table = table
        self.actions = {name.casefold() for name in actions}
        numeric = set(map(table.column, headers))
        self.columns = [index for index in range(len(table.headers)) if index not in numeric]

    def leading_rows(self, rows: range) -> list[int]:
        """Returns the first few of `rows`, up to one that has no label. It never returns all of them."""
        found = []
        for row in rows[: min(_MOST_SUMMARIES, len(rows) - 1)]:
            if self.of(row) is None:
                break
            found.append(row)
        return found

    def of(self, row: int) -> str | None:
        """Returns the row's label, which is empty for a blank, or None if the row looks like the others."""
        count = len(self.table)
        edges = {*range(min(count, EDGE_ROWS)), *range(max(0, count - EDGE_ROWS), count)}
        others = [self.table.cells(each) for each in edges - {row}]
        cells = self.table.cells(row)
        found = []
        for column in self.columns:
            cell = cells[column].strip()
            usual = [other[column].strip() for other in others]
            if cell.casefold() not in self.actions and _stands_apart(cell, usual):
                found.append(cell)
        return max(found, key=lambda cell: (bool(cell), names_margin(cell)), default=None)


def _stands_apart(cell: str, others: list[str]) -> bool:
    """Returns whether a cell is unlike the `others` in its column, in one of the ways that mark a summary."""

    def is_most(count: int) -> bool:
        return 2 * count > len(others)

    def has_digit(text: str) -> bool:
        return re.search(r"\d", text) is not None

    if not cell:
        return is_most(sum(map(bool, others)))
    repeats_allowed = 1 if names_margin(cell) and len(others) > 2 else 0  # a total may be at both ends
    if others.count(cell) > repeats_allowed:
        return False
    if not has_digit(cell) and is_most(sum(map(has_digit, others))):
        return True
    return names_margin(cell)


def _labelled_fit(row: np.ndarray, stages: np.ndarray, label: str | None) -> Fit | None:
    """Returns how a labelled row sums up the stages, or None if it does not."""
    fit = fit_of(row, stages.T, label or "")
    if fit is None:
        return None
    if label and names_margin(label):
        return fit
    # A blank or an odd word is weaker evidence: the row may just repeat another, or lie among the others.
    is_repeat = (stages == row[:, None]).all(axis=0).any()
    is_telling = fit.statistic == "sum" or is_doubtful(fit)
    return fit if is_telling and not is_repeat and is_margin(fit, is_named=True) else None


def _refuse_subtotals(table: Table, values: np.ndarray, row: int, label: str | None) -> None:
    """Raises an error if the row is a grand total over subtotals, which shows in its being half of the others' sum."""
    if not label or not names_margin(label):
        return
    others = np.delete(values, row, axis=1)
    for share in 0.5, 1.0:  # the second is for a grand total that counts the subtotals too
        fit = fit_of(values[:, row], share * others.T)
        if fit and fit.statistic == "sum" and fit.chance < 1 and len(table) > 3:
            raise GamelangError(f"{table.place(row)}: this row and some others hold totals; remove them all")


def _note_if_labelled(table: Table, row: int, label: str | None) -> list[str]:
    if not label or not names_margin(label):
        return []
    reading = f"is labelled `{label}`, but is read as a stage, since it is not the sum or the mean of the other rows"
    return [f"{table.place(row)} {reading}; if it sums them up, remove it"]


def _note_left_out(table: Table, row: int, fit: Fit) -> str:
    advice = "if it is a stage, move it between two others"
    return f"{table.place(row)} is left out, since it is the {fit.statistic} of the other rows; {advice}"
