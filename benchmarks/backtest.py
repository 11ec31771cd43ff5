"""A family of restocking rules against a series of demand, beside loops that are written for that one model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numba
import numpy as np

import gamelang
from benchmarks.timing import Comparison, timed

RULES = [(low, high) for low in range(10) for high in range(10, 22)]
SPEC = """
actions shop: 0..30 - stock
state stock: 0..30 = 10
chance demand = binomial(20, 0.2)
let sold = min(stock + shop, demand)
transition stock = stock + shop - sold
reward shop = 3 * sold - shop - 5 * (shop > 0) - 0.2 * next(stock)
family threshold(low in 0..9, high in 10..21) for shop = if stock <= low then high - stock else 0
"""


def total_reward(low: int, high: int, demands: Sequence[int]) -> float:
    stock = 10
    total = 0.0
    for demand in demands:
        order = high - stock if stock <= low else 0
        sold = min(stock + order, demand)
        stock += order - sold
        total += 3 * sold - order - 5 * (order > 0) - 0.2 * stock
    return total


def ranked_totals(loop: Callable[..., float], demands: Sequence[int] | np.ndarray) -> list[float]:
    return sorted((loop(low, high, demands) for low, high in RULES), reverse=True)


def compile_and_rank(demands: np.ndarray) -> list[float]:
    return ranked_totals(numba.njit(total_reward), demands)


def comparisons() -> Iterator[Comparison]:
    yield from compare(days=100_000, with_python=True)
    yield from compare(days=2_000_000, with_python=False)


def compare(days: int, with_python: bool) -> Iterator[Comparison]:
    """Our time includes compiling the family, and compiling the spec again to tell its draws apart."""
    random = np.random.default_rng(0)
    demands = random.binomial(20, np.repeat(random.choice([0.08, 0.7], days // 10, p=[0.8, 0.2]), 10))
    ours, result = timed(partial(gamelang.audit, gamelang.parse(SPEC), {"demand": demands}, learner="threshold"))
    peers = {
        "a Numba loop, already compiled": partial(ranked_totals, numba.njit(total_reward), demands),
        "a Numba loop, with its compilation": partial(compile_and_rank, demands),
    }
    if with_python:
        peers["a Python loop"] = partial(ranked_totals, total_reward, demands.tolist())
    for peer, work in peers.items():
        theirs, totals = timed(work)
        assert np.allclose([each.total_reward.mean for each in result.learners], totals)
        yield f"`audit` of {len(RULES)} rules on {days:,} days of demand", peer, ours, theirs
