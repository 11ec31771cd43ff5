"""Reads a bandit log, which has only the reward of the action that was chosen in each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.model.game import Label
from gamelang.play.logs.contexts import Contexts, read_contexts
from gamelang.play.logs.grouping import number_keys
from gamelang.play.logs.logs import check_size
from gamelang.play.logs.summary_rows import without_summaries
from gamelang.support.errors import GamelangError, UsageError, printable
from gamelang.tables.table import Table

_MOST_ACTIONS = 1000
_LEAST_PROPENSITY = 1e-12


@dataclass(frozen=True, eq=False)
class BanditLog:
    """The rows of a bandit log, in the table's order.

    Attributes:
        labels: The actions, in order of appearance.
        chosen: int [row], the position of the logged action among `labels`.
        reward: float [row], its reward, which is the negative of a cost.
        propensity: float [row], the probability with which it was chosen.
        has_propensities: Whether the log gave those. Otherwise each is the action's share of the row's category.
        contexts: The rows' categories.
        run: int [row], the number of each row's run, or None for a single run.
        notes: What the user should know about how the log was read.
    """

    labels: tuple[Label, ...]
    chosen: np.ndarray
    reward: np.ndarray
    propensity: np.ndarray
    has_propensities: bool
    contexts: Contexts
    run: np.ndarray | None
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.chosen)


def bandit_log(
    table: Table,
    *,
    chose: str,
    amount: str,
    sign: int,
    propensity: str | None,
    by: Sequence[str],
    bands: int | None,
    run: str | None,
) -> BanditLog:
    """Reads a bandit log.

    Args:
        table: The log. Its rows of totals are taken out.
        chose: The header of the chosen actions.
        amount: The header of their rewards or costs.
        sign: 1 for rewards, -1 for costs.
        propensity: The header of their probabilities. If None, those are estimated.
        by: The headers of the columns that make up a row's category.
        bands: How to cut those that hold numbers, as for `read_contexts`.
        run: The header of the column that names each row's run, if the log has several.

    Raises:
        GamelangError: If a propensity is not a positive probability. The message names the row.
    """
    outcomes = [chose, amount] if propensity is None else [chose, amount, propensity]
    outcome_columns = set(map(table.column, outcomes))
    if len(outcome_columns) < len(outcomes):
        raise UsageError("the chosen action, its reward or cost, and its propensity need a column each")
    for header in by:
        if table.column(header) in outcome_columns:
            raise UsageError(f"a policy cannot depend on `{header}`, which is known only once the action is chosen")

    (values,), notes = without_summaries(table, [amount], [])
    check_size(table, values, factor=1 / _LEAST_PROPENSITY)
    labels, chosen = table.distinct(chose)
    if len(labels) > _MOST_ACTIONS:
        problem = f"column `{chose}` has {len(labels):,} different actions, and the limit is {_MOST_ACTIONS:,}"
        raise GamelangError(printable(f"{table.path}: {problem}; is it the column of the chosen action?"))

    contexts = read_contexts(table, by, bands)
    if propensity is None:
        probabilities = _estimate_propensities(contexts.category, chosen)
    else:
        probabilities = _read_propensities(table, propensity)
    return BanditLog(
        labels=labels,
        chosen=chosen,
        reward=sign * values + 0.0,  # adding 0 turns -0.0 into 0.0
        propensity=probabilities,
        has_propensities=propensity is not None,
        contexts=contexts,
        run=None if run is None else table.distinct(run)[1],
        notes=(*notes, *contexts.notes),
    )


def _read_propensities(table: Table, header: str) -> np.ndarray:
    values = table.numbers(header)
    is_bad = (values < _LEAST_PROPENSITY) | (values > 1)
    if not is_bad.any():
        return values

    row = int(is_bad.argmax())
    value = values[row]
    if value > 1 and values.max() <= 100:
        advice = f"if the column has percentages, write {value:.15g}% or {value / 100:.15g}"
    elif value > 1:
        advice = "if the column has weights, give their inverses"
    elif value < 0:
        advice = "if the column has logarithms, give their exponentials"
    else:
        advice = f"the action was chosen, so its probability was not 0: log more digits, down to {_LEAST_PROPENSITY:g}"
    problem = f"a propensity is a probability above 0 and at most 1, not {repr(float(value)).removesuffix('.0')}"
    raise GamelangError(f"{table.place(row, header)}: {problem}; {advice}")


def _estimate_propensities(category: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Returns for each row the share of its category's rows that have the same action."""
    _, pair, counts = number_keys(category * (chosen.max() + 1) + chosen)
    return counts[pair] / np.bincount(category)[category]
