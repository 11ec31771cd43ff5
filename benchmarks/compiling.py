"""Times the compilation of a model, from source text to sparse arrays, beside the model checker Storm."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import gamelang
from benchmarks.prism_models import two_queues_in_prism
from benchmarks.timing import Comparison, timed

TWO_QUEUES = """
param size = 1000
actions server: first, second
state x: 0..size - 1
state y: 0..size - 1
chance event = {1: 0.15, 2: 0.15, 0: 0.7}
transition x = clamp(x + (event == 1) - (event == 0 and server == first), 0, size - 1)
transition y = clamp(y + (event == 2) - (event == 0 and server == second), 0, size - 1)
reward server = -(x + 2 * y)
"""


def comparisons() -> Iterator[Comparison]:
    """Yields the times for models with many draws or many lines, and then the comparison with Storm."""
    # A new number each time, so that no machine code is found in the cache.
    prices = itertools.count(10)
    seconds, _ = timed(lambda: gamelang.load("car-rental", price=next(prices)))
    yield "source to arrays, car rental, four Poisson draws", None, seconds, None

    for arms in (1_000, 10_000):
        seconds, _ = timed(partial(gamelang.parse, _long_match(arms)))
        yield f"source to arrays, a match of {arms:,} arms", None, seconds, None

    yield from _beside_storm()


def _long_match(count: int) -> str:
    arms = ", ".join(f"{arm} -> if p == 1 then {arm} else s / {arm + 1}" for arm in range(count))
    model = f"actions p: 0..1  state s: 0..{count - 1}  transition s = (s + 1) % {count}"
    return f"{model}  reward p = match s {{ {arms} }}"


def _beside_storm() -> Iterator[Comparison]:
    """Yields the time that each tool takes to build the same model, or nothing if Storm is not installed."""
    if not find_spec("stormpy"):
        return
    import stormpy

    # A new weight each time, so that no machine code is found in the cache.
    weights = itertools.count(2)
    ours, game = timed(lambda: gamelang.parse(TWO_QUEUES.replace("2 * y", f"{next(weights)} * y")))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "queues.prism")
        path.write_text(two_queues_in_prism(1000))
        theirs, model = timed(lambda: stormpy.build_model(stormpy.parse_prism_program(str(path))))

    assert (model.nr_states, model.nr_transitions) == (game.states, len(game.dynamics.successor))
    yield "source to arrays, two queues, 1,000,000 states", "Storm", ours, theirs
