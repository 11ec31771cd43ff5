"""Reads the log that the arguments of `audit` describe, and sorts its rows into categories."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gamelang.formats.load import as_game
from gamelang.language.checker.context import AuditedLog, reads_audited_log
from gamelang.model.game import Game
from gamelang.play.engine.match import Conditions
from gamelang.play.logs import exogenous, logs, spec_logs
from gamelang.play.logs.bandit_logs import BanditLog, bandit_log
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.contexts import Contexts, read_contexts
from gamelang.play.logs.exogenous import Series
from gamelang.play.logs.logs import Log
from gamelang.play.logs.replay import CategoryOfRows, replay
from gamelang.play.logs.reward_logs import log_without_spec
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import context_of
from gamelang.solvers.structure import structure
from gamelang.support.arguments import as_list
from gamelang.support.errors import UsageError
from gamelang.tables.cells import error_at, suggest_label
from gamelang.tables.table import Table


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
    has_learners: bool,
    will_replay: bool,
) -> tuple[Table, Log | None, Series | None]:
    """Reads a log, with or without a spec.

    `will_replay` says that learners, a classifier or further baselines will go through it. The other arguments are
    those of `audit`.

    Returns:
        The table, which still has the columns of `by`; its rows as stages of a game, unless it lacks P1's play; and
        its exogenous part, unless a learner can simply meet the log's own states.
    """
    if not isinstance(column, Mapping):
        raise UsageError("`column` takes a dict from names to headers")
    _check_headers([*by, *column.values(), chose, run])
    others = [*by, *as_list(run)]

    if game is not None and log is not None:
        if chose or costs or rewards:
            raise UsageError("--chose, --costs and --rewards are for a log without a spec; leave out the spec, or them")
        return _read_with_spec(as_game(game), log, column, others, run, has_learners)

    source = game if log is None else log
    if source is None or bool(costs) == bool(rewards):
        raise UsageError(
            "give a spec and a log; or a log alone, with either --costs or --rewards, as in --chose route --costs A,B,C"
            "; or, if it has only the chosen action's, with --cost or --reward"
        )
    headers = logs.headers_for(costs or rewards, column)
    table = as_table(source, [*as_list(chose), *headers.values(), *others])
    sign = -1 if costs else 1
    return table, log_without_spec(table, chose, headers, sign, run, will_replay), None


def _read_with_spec(
    game: Game, source: Any, column: Mapping[str, str], others: list[str], run: str | None, has_learners: bool
) -> tuple[Table, Log | None, Series | None]:
    """As `read_log`, for a spec's game. `others` are the further headers to read."""
    game.refuse_goal("audit")
    headers = logs.headers_for([*spec_logs.names_in(game), *exogenous.chance_names(game)], column)
    has_context = game.spec is not None and reads_audited_log(game.spec.module)
    table = as_table(source, [*headers.values(), *others], every_column=has_context)
    replayable = exogenous.find_replayable(table, game, headers)

    first, _ = game.players
    if game.actions[0].width > 1 and not exogenous.has_column(table, headers, first):
        if not has_learners:
            problem = f"there is no column `{first}`; {suggest_label(first, table.headers)}"
            raise error_at(table.path, f"{problem}. Without it, name policies to try, with --learner")
        series = exogenous.read_series(table, replayable, headers, run)
        if has_context:
            series = replace(series, game=_with_context(series.game, table, series.table_row, headers))
        return table, None, series

    log = spec_logs.spec_log(table, replayable.game, headers, run, replayable.draws)
    if has_context:
        log = replace(log, game=_with_context(log.game, table, log.table_row, headers))
    needs_own_states = has_learners and (replayable.draws or structure(log.game).p1_affects_transitions)
    return table, log, exogenous.series_of(log, table, replayable) if needs_own_states else None


def _with_context(game: Game, table: Table, table_row: np.ndarray | None, headers: Mapping[str, str]) -> Game:
    """Returns the game, with the log's columns for its programs to read."""
    state_names = {variable.name for variable in game.variables}
    roles = {}
    for name, header in headers.items():
        if header in table and name != "step":
            roles[table.column(header)] = "state" if name in state_names else "reward" if name == "reward" else "other"
    return replace(game, spec=replace(game.spec, log=AuditedLog(table, table_row, roles)))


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
        return Contexts(category, {classifier.name: names}, [])

    category, columns, notes = read_contexts(table, by, bands)
    return Contexts(log.in_order(category), columns, notes)


def _check_headers(headers: Sequence[object]) -> None:
    for header in headers:
        if not isinstance(header, str | None):
            raise UsageError(f"options such as `chose` and `by` take headers, not {header!r}")
