"""Intervals cover the truth, and the test of fit keeps its level.

The test is a small case. For more, run `python -m tests.commands.fit.test_coverage LOGS ROWS`.
"""

import sys

import numpy as np

import gamelang
from gamelang.commands.fit.api import fit_rows
from gamelang.commands.fit.trials import run_trials
from gamelang.language.explore.parametric import ParametricGame
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.logs import headers_for
from gamelang.play.logs.spec_logs import names_in
from gamelang.play.logs.spec_rows import SpecRows
from tests.commands.fit.logs import QUEUE, queue_log

TRUTH = {"load": 0.45, "quick": 0.7, "sluggish": 0.2, "cost": 0.1}


def simulate(names, logs, rows):
    """Returns the share of the logs in which each param's interval holds its true value, and the logs' p-values."""
    model = ParametricGame(gamelang.parse(QUEUE, **TRUTH), names)
    fitted = model.compile({})
    model.compile = lambda values: fitted  # it is not looked at, and would take much of the time
    trials, game = run_trials(model)
    headers = headers_for(names_in(game), {})
    covered = []
    p_values = []
    for seed in range(logs):
        log = queue_log(rows, seed, without=[] if "cost" in names else ["reward"])
        result = fit_rows(model, [trials[0], trials[-1]], SpecRows(as_table(log, []), game, headers), None)
        covered.append([param.ci95[0] <= TRUTH[name] <= param.ci95[1] for name, param in result.params.items()])
        p_values.append(result.goodness.p_value)
    return np.mean(covered, axis=0), np.array(p_values)


def test_intervals_cover_the_truth_and_p_values_are_uniform():
    [coverage], p_values = simulate(["load"], logs=20, rows=150)
    assert coverage >= 0.85
    assert 0.35 < p_values.mean() < 0.65


if __name__ == "__main__":
    for names in ["load", "quick", "sluggish"], ["load", "cost"]:
        coverage, p_values = simulate(names, *map(int, sys.argv[1:]))
        print(dict(zip(names, coverage.tolist(), strict=True)), "p < 0.05:", np.mean(p_values < 0.05))
