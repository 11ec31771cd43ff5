"""The digits with which estimates and their margins are printed."""

import numpy as np
import pytest

from gamelang.commands.shared.estimates import estimate
from gamelang.play.matches.estimate import Estimate


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Estimate(3, (3, 3)), "3"),
        (Estimate(0.3, (0.2999595, 0.30002)), "0.300000 ± 0.000041"),
        (Estimate(0.2971, (0.28, 0.301)), "0.297 ± 0.017"),
        (Estimate(12345.6, (12000, 12400)), "12350 ± 350"),
        (Estimate(2e-15, (1e-15, 3.05e-15)), "2e-15 ± 1.1e-15"),
        (Estimate(1e9, (1e9 - 10, 1e9 + 10)), "1000000000 ± 10"),
        (Estimate(0.5, (-np.inf, np.inf)), "0.5 ± ?"),
    ],
)
def test_what_is_shown_holds_the_interval(value, shown):
    assert estimate(value) == shown


def test_a_margin_may_be_the_least_double():
    assert estimate(Estimate(0.0, (-5e-324, 5e-324))) == "0 ± 1e-307"
