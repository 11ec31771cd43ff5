"""Reads the log that the arguments of `audit` describe, and sorts its rows into categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gamelang.formats.load import as_game
from gamelang.play.engine.match import Conditions
from gamelang.play.logs import logs, spec_logs
from gamelang.play.logs.bandit_logs import BanditLog, bandit_log
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.contexts import Contexts, read_contexts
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
    run: str | None,
) -> tuple[Table, Log]:
    """Reads a log, with or without a spec. The arguments are those of `audit`.

    Returns:
        The table, which still has the columns of `by`, and its rows as stages of a game.
    """
    if not isinstance(column, Mapping):
        raise UsageError("`column` takes a dict from names to headers")
    _check_headers([*by, *column.values(), chose, run])
    others = [*by, *as_list(run)]

    if game is not None and log is not None:
        if chose or costs or rewards:
            raise UsageError("--chose, --costs and --rewards are for a log without a spec; leave out the spec, or them")
        game = as_game(game)
        headers = logs.headers_for(spec_logs.names_in(game), column)
        table = as_table(log, [*headers.values(), *others])
        return table, spec_logs.spec_log(table, game, headers, run)

    source = game if log is None else log
    if source is None or bool(costs) == bool(rewards):
        raise UsageError(
            "give a spec and a log; or a log alone, with either --costs or --rewards, as in --chose route --costs A,B,C"
            "; or, if it has only the chosen action's, with --cost or --reward"
        )
    headers = logs.headers_for(costs or rewards, column)
    table = as_table(source, [*as_list(chose), *headers.values(), *others])
    sign = -1 if costs else 1
    return table, logs.log_without_spec(table, chose, headers, sign, run)


def read_bandit_log(
    log: Any,
    *,
    chose: str | None,
    cost: str | None,
    reward: str | None,
    propensity: str | None,
    by: list[str],
    bands: int | None,
    run: str | None,
) -> tuple[Table, BanditLog]:
    """Reads a log that has only the chosen action's reward or cost. The arguments are those of `audit`."""
    _check_headers([*by, chose, cost, reward, propensity, run])
    amount = reward if cost is None else cost
    if chose is None or amount is None or (cost is not None and reward is not None):
        raise UsageError(
            "a bandit log needs --chose and either --reward or --cost, "
            "as in --chose action --reward clicks --propensity p"
        )
    table = as_table(log, [chose, amount, *as_list(propensity), *by, *as_list(run)])
    sign = 1 if cost is None else -1
    return table, bandit_log(
        table, chose=chose, amount=amount, sign=sign, propensity=propensity, by=by, bands=bands, run=run
    )


def categorize_rows(table: Table, log: Log, by: list[str], bands: int | None, options: Options) -> Contexts:
    """Sorts the log's rows into categories, by the options' classifier or else by their values in the columns `by`."""
    classifier = context_of(log.game, options).classifier
    if classifier:
        record = replay(log, None, [CategoryOfRows(classifier, len(log))], [len(log)], Conditions(runs=1))
        raw_category = record.readings[0]["category"][0, 0]
        _, first_rows, category = np.unique(raw_category, return_index=True, return_inverse=True)
        names = np.array([f"as in stage {row + 1:,}" for row in first_rows], object)
        return Contexts(category, {classifier.name: names[category]}, [])

    category, columns, notes = read_contexts(table, by, bands)
    return Contexts(log.in_order(category), {header: log.in_order(each) for header, each in columns.items()}, notes)


def _check_headers(headers: Sequence[object]) -> None:
    for header in headers:
        if not isinstance(header, str | None):
            raise UsageError(f"options such as `chose` and `by` take headers, not {header!r}")
