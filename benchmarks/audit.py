"""An audit of a million rows, beside a pandas script that finds only the three totals, and one that does as we do."""

import inspect
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gamelang
from benchmarks.timing import Comparison, timed

ROWS = 10**6
ROUTES = ["A", "B", "C"]


def with_pandas(log: pd.DataFrame) -> list[float]:
    costs = log[ROUTES]
    paid = sum(costs[route][log.route == route].sum() for route in ROUTES)
    best = costs.sum().min(), costs.groupby(log.weather).sum().min(axis=1).sum(), costs.min(axis=1).sum()
    return [paid - each for each in best]


def with_pandas_out_of_sample(log: pd.DataFrame) -> list[float]:
    """The totals; and the mean saving of following the leader, overall and by weather, with its standard error."""
    costs = log[ROUTES]
    rows = np.arange(len(log))
    paid = costs.to_numpy()[rows, pd.Categorical(log.route, ROUTES).codes]
    savings = []
    for so_far in costs.cumsum(), costs.groupby(log.weather).cumsum():
        leader = (so_far - costs).to_numpy().argmin(axis=1)
        savings.append(paid - costs.to_numpy()[rows, leader])
    errors = [pd.Series(saving).groupby(rows * 30 // len(log)).mean().sem() for saving in savings]
    return [*with_pandas(log), *(saving.mean() for saving in savings), *errors]


def time_process(*arguments: str) -> float:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    run()
    return timed(run, time.perf_counter)[0]


def comparisons() -> Iterator[Comparison]:
    random = np.random.default_rng(0)
    costs = {route: random.normal(25, 4, ROWS).round(2) for route in ROUTES}
    log = pd.DataFrame({"weather": random.choice(["sun", "rain"], ROWS), "route": random.choice(ROUTES, ROWS), **costs})
    audit = partial(gamelang.audit, chose="route", costs=ROUTES, by="weather")
    result = audit(log)
    assert np.allclose([each.total for each in result.regret.values()], with_pandas(log))
    savings = [result.out_of_sample_fixed.mean, result.out_of_sample.mean]
    assert np.allclose(savings, with_pandas_out_of_sample(log)[3:5], atol=1e-3)  # ties are broken in another way

    work = f"`audit` of {ROWS:,} rows of CSV"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        log.to_csv(path, index=False)
        ours, _ = timed(lambda: audit(path))
        yield work, "pandas, totals only", ours, timed(lambda: with_pandas(pd.read_csv(path)))[0]
        theirs, _ = timed(lambda: with_pandas_out_of_sample(pd.read_csv(path)))
        yield work, "pandas, totals and savings out of sample", ours, theirs

        script = f"import pandas as pd\nROUTES = {ROUTES}\n{inspect.getsource(with_pandas)}"
        theirs = time_process("-c", f"{script}print(with_pandas(pd.read_csv({str(path)!r})))")
        ours = time_process("-m", "gamelang", "audit", str(path), "--chose=route", "--costs=A,B,C", "--by=weather")
        yield f"{work}, as a whole process", "pandas, totals only", ours, theirs
