"""Reads the log that the arguments of `audit` describe, and sorts its rows into categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gamelang.formats.load import as_game
from gamelang.play.engine.match import Conditions
from gamelang.play.logs import logs, spec_logs
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.logs import Log
from gamelang.play.logs.replay import CategoryOfRows, replay
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import context_of
from gamelang.support.arguments import as_list
from gamelang.support.errors import UsageError
from gamelang.tables.records import Table


def split_headers(given: str | Sequence[str]) -> list[str]:
    """Returns a list of headers. One text is split at its commas, but in a list a header may hold a comma."""
    if not isinstance(given, str):
        return [str(header) for header in as_list(given)]
    return [header.strip() for header in given.split(",")] if given else []


def read_log(
    game: Any,
    log: Any,
    *,
    chose: str | None,
    costs: Sequence[str],
    rewards: Sequence[str],
    by: list[str],
    column: Mapping[str, str],
) -> tuple[Table, Log]:
    """Reads a log, with or without a spec. The arguments are those of `audit`.

    Returns:
        The table, which still has the columns of `by`, and its rows as stages of a game.
    """
    takes_headers = isinstance(column, Mapping) and all(
        isinstance(header, str) for header in [*by, *column.values(), chose or ""]
    )
    if not takes_headers:
        raise UsageError("`chose` and `by` take headers, and `column` a dict from names to headers")

    if game is not None and log is not None:
        if chose or costs or rewards:
            raise UsageError("--chose, --costs and --rewards are for a log without a spec; leave out the spec, or them")
        game = as_game(game)
        headers = logs.headers_for(spec_logs.names_in(game), column)
        table = as_table(log, [*headers.values(), *by])
        return table, spec_logs.spec_log(table, game, headers)

    source = game if log is None else log
    if source is None or bool(costs) == bool(rewards):
        raise UsageError(
            "give a spec and a log; or a log alone, with either --costs or --rewards, as in --chose route --costs A,B,C"
        )
    headers = logs.headers_for(costs or rewards, column)
    table = as_table(source, [*as_list(chose), *headers.values(), *by])
    sign = -1 if costs else 1
    return table, logs.log_without_spec(table, chose, headers, sign)


def categorize_rows(
    table: Table, log: Log, by: list[str], options: Options
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Sorts the rows into categories, by the options' classifier or else by their values in the columns `by`.

    Returns:
        int [row], each row's category; and the columns that name the category, each as object [row], by header.
    """
    classifier = context_of(log.game, options).classifier
    if classifier:
        record = replay(log, None, [CategoryOfRows(classifier, len(log))], [len(log)], Conditions(runs=1))
        raw_category = record.readings[0]["category"][0, 0]
        _, first_rows, category = np.unique(raw_category, return_index=True, return_inverse=True)
        names = np.array([f"as in stage {row + 1:,}" for row in first_rows], object)
        return category, {classifier.name: names[category]}

    category = np.zeros(len(log), np.int64)
    columns: dict[str, np.ndarray] = {}
    for header in by:
        values, value_of_row = table.distinct(header)
        if columns:
            _, category = np.unique(category * len(values) + value_of_row, return_inverse=True)
        else:
            category = value_of_row
        columns[header] = np.array(values, object)[value_of_row]
    return category, columns
