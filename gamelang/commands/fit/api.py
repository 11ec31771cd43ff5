"""`gamelang.fit`: estimates a spec's params and the opponent's strategy from a log."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.commands.fit.counts import Counts
from gamelang.commands.fit.goodness import goodness_of_fit
from gamelang.commands.fit.likelihood import Estimates, Likelihood, maximise_likelihood
from gamelang.commands.fit.means import Means, describe_errors, fit_means
from gamelang.commands.fit.opponent import estimate_opponent, matching_states, signs_of_memory
from gamelang.commands.fit.result import Fit, Param
from gamelang.commands.fit.trials import close_pairs, feasible_game, run_trials
from gamelang.formats.load import GameLike, as_game
from gamelang.language.explore.parametric import ParametricGame
from gamelang.model.game import Game
from gamelang.play.export.strategy_source import Entry, strategies_source
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.logs import headers_for
from gamelang.play.logs.spec_logs import names_in
from gamelang.play.logs.spec_rows import SpecRows
from gamelang.support import files, limits, progress
from gamelang.support.arguments import as_list
from gamelang.support.errors import UsageError, comma_list


def fit(
    game: GameLike,
    log: Any,
    *,
    param: str | Sequence[str] = (),
    run: str | None = None,
    column: Mapping[str, str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Fit:
    """Estimates params of a spec, and the opponent's strategy, from a log with a row for each stage.

    Args:
        game: A `Game` that was made from a spec, a path, or the name of a bundled example.
        log: A CSV file, a pandas DataFrame or a dict of columns, which are named as for `audit`.
        param: The params to estimate. The search starts from their values in the spec.
        run: The column that names each row's trajectory, if the log has several.
        column: The header of a player, a state variable or an amount, by its name, where the two differ.
        out: A .game file to write: the spec with the estimates, and with the opponent as a strategy.

    Returns:
        The estimates with their intervals, the opponent's strategy, a test of the fit, and the fitted game.

    Raises:
        UsageError: If a param cannot be fitted, as when the states depend on it.
        GamelangError: If a row has probability 0 at the best values that are found.
    """
    names = as_list(param)
    column = {} if column is None else column
    if not isinstance(column, Mapping) or not all(isinstance(each, str) for each in [*names, *column.values()]):
        raise UsageError("`param` takes names, and `column` a dict from names to headers")
    path = files.output_path("--out", out, ".game")

    with files.job():
        game = as_game(game)
        game.refuse_goal("fit")
        if game.spec is None:
            raise UsageError("fit needs a .game spec; `gamelang convert` writes one from another format")
        model = ParametricGame(game, list(dict.fromkeys(names)))
        headers = headers_for(names_in(game), column)
        table = as_table(log, [*headers.values(), *([run] if isinstance(run, str) else [])])
        files.check_outputs([path])
        with progress.task("fitting"):
            trials, widest_game = run_trials(model)
            return fit_rows(model, trials, SpecRows(table, widest_game, headers, run), path)


def fit_rows(model: ParametricGame, trials: list[np.ndarray], rows: SpecRows, path: Path | None) -> Fit:
    """Does the work of `fit`, given the results of `run_trials` and a log that was read with the game from those."""
    games = filter(None, (feasible_game(model, values) for values in trials))
    counts = Counts(rows, games, close_pairs(model, trials))
    likelihood = Likelihood(model, counts)
    estimates = maximise_likelihood(likelihood, trials)
    notes = [*rows.summary_notes, *counts.notes]
    if counts.averaged:
        means = Means(likelihood)
        fit_means(means, trials, estimates)
        notes += describe_errors(means, estimates.values)
    params = {name: _param(model, estimates, index) for index, name in enumerate(model.names)}
    notes += _notes_on_params(params, estimates, rows)

    prediction = likelihood.predict(estimates.values)
    assert prediction is not None
    undetermined = np.linalg.matrix_rank(estimates.null) if estimates.null.size else 0  # older NumPy needs an entry
    independent = int(np.count_nonzero(np.diag(estimates.covariance)) - undetermined)
    goodness = goodness_of_fit(counts, prediction.probability, independent)

    game = model.compile({model.names[index]: float(estimates.values[index]) for index in _changed(model, estimates)})
    if (matching_states(rows.game, game) < 0)[rows.state].any():
        notes.append("from its own start, the fitted spec never reaches some of the log's states")
    opponent = None
    entries = []
    if game.actions[1].width > 1:
        opponent, strategy = estimate_opponent(rows, game)
        comment = f"Estimated from the {len(rows):,} stages of {Path(rows.table.path).name}."
        entries.append(Entry(f"fitted_{game.players[1]}", 1, strategy, comment))
        notes += signs_of_memory(rows)

    return Fit(
        log=rows.table.path,
        stages=len(rows),
        runs=len(rows.run_start) - 1,
        params=params,
        goodness=goodness,
        opponent=opponent,
        out=None if path is None else str(path),
        strategy=None if path is None else _write(game, entries, path, notes),
        notes=notes,
        game=game,
    )


def _changed(model: ParametricGame, estimates: Estimates) -> list[int]:
    """Returns the params to set in the fitted spec. The others keep their own text."""
    return [index for index, value in enumerate(estimates.values) if value != model.given[index]]


def _param(model: ParametricGame, estimates: Estimates, index: int) -> Param:
    is_identified = index in estimates.intervals
    return Param(
        estimate=float(estimates.values[index]) if is_identified else None,
        ci95=estimates.intervals.get(index),
        given=float(model.given[index]),
        method=estimates.methods.get(index),
        identified=is_identified,
        on_boundary=index in estimates.on_boundary,
        confounded_with=[model.names[other] for other in estimates.partners.get(index, [])],
    )


def _notes_on_params(params: dict[str, Param], estimates: Estimates, rows: SpecRows) -> Iterator[str]:
    """Yields what the table of estimates does not say."""
    values = dict(zip(params, estimates.values.tolist(), strict=True))
    missing = [
        f"`{name}`" for name in ("reward", "duration", "signal") if getattr(rows.game, name) and not rows.has(name)
    ]
    groups = []
    for name, param in params.items():
        group = [each for each in params if each == name or each in param.confounded_with]
        if param.method is None:
            advice = f"; a column {' or '.join(missing)} might" if missing else ""
            yield f"the log cannot identify `{name}`, which keeps its value: no outcome in it depends on that{advice}"
        elif param.confounded_with and group not in groups:
            groups.append(group)
            subject = "the log" if param.method == "likelihood" else "the mean of the logged amounts"
            yield (
                f"{subject} cannot identify {' and '.join(f'`{each}`' for each in group)} separately, only in "
                f"combination; the fitted spec has {_assignments(values, group)}, but other values fit as well. Fix "
                "one with --set"
            )
        elif param.ci95 is None and not param.confounded_with:
            yield (
                f"the log cannot identify `{name}`: a small change from {values[name]:.6g}, the best value found, "
                "makes no difference, as with a threshold or a clamp"
            )
        elif param.on_boundary:
            yield f"`{name}` is at the edge of what the spec allows; its interval says how far from there it may be"
        elif param.ci95 and math.isinf(param.ci95[1] - param.ci95[0]):
            yield f"the log does not limit `{name}` on both sides, so its estimate means little; go by the interval"

    by_squares = [f"`{name}`" for name, param in params.items() if param.identified and param.method == "least squares"]
    if by_squares:
        yield f"least squares was used for {comma_list(by_squares)}, on which only the logged amounts depend"
    for rival in estimates.rivals:
        other_values = dict(zip(params, rival.tolist(), strict=True))
        names = [name for name, param in params.items() if param.method == "likelihood"]
        yield f"the log is about as likely with {_assignments(other_values, names)}, so the intervals hold that too"


def _assignments(values: Mapping[str, float], names: Sequence[str]) -> str:
    return ", ".join(f"{name} = {values[name]:.4g}" for name in names)


def _write(game: Game, entries: list[Entry], path: Path, notes: list[str]) -> str | None:
    """Writes the fitted spec, and adds to `notes` what it leaves out. Returns the name of the opponent's strategy."""
    source, names, remarks = strategies_source(game, entries, path.parent)
    limits.require("source", len(source.encode()), "the fitted spec takes {} bytes")
    files.write_text(path, source)
    notes += remarks
    return names[0] if names else None
