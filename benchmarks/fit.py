"""A fit of three params to a million rows, beside two scripts whose likelihood is written by hand for this one model.

Both scripts find only the estimates, with no intervals and no test of the fit.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import gamelang
from benchmarks.timing import Comparison, timed

ROWS = 10**6
PARAMS = ["load", "quick", "sluggish"]
SPEC = """
param load = 0.5  param quick = 0.5  param sluggish = 0.5
actions gate: reject  actions gate: admit when queue < 50  actions server: fast, slow
state queue: 0..50
chance arrives = bernoulli(load)
chance serves = bernoulli(if server == fast then quick else sluggish)
transition queue = max(0, queue + (arrives and gate == admit) - serves)
reward gate = -queue
"""


def with_scipy(path: Path, counts_first: bool) -> np.ndarray:
    log = pd.read_csv(path)
    log = log.assign(change=log.queue.diff().shift(-1), count=1).dropna()
    if counts_first:
        log = log.groupby(["queue", "gate", "server", "change"], as_index=False)["count"].sum()
    admits = (log.gate == "admit").to_numpy()
    is_fast = (log.server == "fast").to_numpy()
    is_busy = (log.queue > 0).to_numpy()
    change = log.change.to_numpy()
    count = log["count"].to_numpy()

    def loss(values: np.ndarray) -> float:
        enters = values[0] * admits
        serves = np.where(is_fast, values[1], values[2])
        up = enters * (1 - serves)
        down = (1 - enters) * serves * is_busy
        return -count @ np.log(np.where(change > 0, up, np.where(change < 0, down, 1 - up - down))) / ROWS

    return minimize(loss, [0.5] * 3, bounds=[(0.001, 0.999)] * 3).x


def comparisons() -> Iterator[Comparison]:
    truth = gamelang.parse(SPEC, load=0.8, quick=0.7, sluggish=0.2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        gamelang.simulate(truth, "uniform", "uniform", steps=ROWS, runs=1, baseline="none", trace=path)
        pd.read_csv(path)[["queue", "gate", "server"]].to_csv(path, index=False)
        ours, result = timed(lambda: gamelang.fit(gamelang.parse(SPEC), path, param=PARAMS))
        for peer, counts_first in ("SciPy on the rows", False), ("SciPy on pandas' counts", True):
            theirs, values = timed(partial(with_scipy, path, counts_first))
            assert np.allclose([each.estimate for each in result.params.values()], values, atol=1e-3)
            yield f"`fit` of 3 params to {ROWS:,} rows of CSV", f"{peer}, estimates only", ours, theirs
