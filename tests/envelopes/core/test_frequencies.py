"""What the coordinates of y count, and their names."""

import numpy as np
import pytest

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.formats.load import load, parse


@pytest.mark.parametrize(
    ("name", "counts", "names"),
    [
        ("example-1", "actions", "s1.heads s1.tails s2 s3"),
        ("example-2", "joint", "s1.rest s1.fight s2 s3.heads.heads s3.heads.tails s3.tails.heads s3.tails.tails"),
        ("duration", "actions", "left right"),
        ("duration", "joint", "quick.left quick.right slow.left slow.right"),
    ],
)
def test_names(name, counts, names):
    assert Frequencies(load(name), counts).names == names.split()


def test_a_noisy_signal_is_counted_by_its_probability():
    game = parse("""
        actions p1: a, b
        actions p2: x, y
        chance heard = bernoulli(if p2 == x then 0.9 else 0.2)
        signal = if heard then 1 else 0
        reward p1 = [[1, 0], [0, 1]]
    """)
    frequencies = Frequencies(game, "signals")
    counted = dict(zip(frequencies.names, frequencies.of(np.array([0.5, 0, 0, 0.5])), strict=True))
    assert counted == pytest.approx({"0": 0.45, "1": 0.55})
    assert frequencies.per_cell(1.0 * (np.array(frequencies.names) == "1")) == pytest.approx([0.9, 0.2, 0.9, 0.2])
