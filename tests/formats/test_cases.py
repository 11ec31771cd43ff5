"""Tables of cases as .game expressions."""

import itertools
import random

from gamelang.formats import cases


def test_a_condition_holds_in_exactly_the_true_cases():
    """With these subjects and values, a condition is also a Python expression."""
    points = list(itertools.product(range(3), repeat=3))
    rng = random.Random(0)
    for _ in range(30):
        truths = [rng.random() < 0.5 for _ in points]
        table = [(tuple(map(str, point)), str(truth).lower()) for point, truth in zip(points, truths, strict=True)]
        condition = cases.condition(["x", "y", "z"], table)
        assert [eval(f"({condition})", {"x": x, "y": y, "z": z}) for x, y, z in points] == truths
