"""A goal that only the far tail of a distribution reaches."""

import pytest
from scipy.stats import poisson

import gamelang

SPEC = """
param most = 5
actions p: wait
state flooded: bool
chance n = poisson(1)
transition flooded = n > most
until flooded
reward p = 1
"""


def test_a_rare_goal_has_its_true_waiting_time():
    value = gamelang.analyze(gamelang.parse(SPEC, most=14)).value
    assert value.lower == pytest.approx(1 / poisson.sf(14, 1), rel=1e-7)


@pytest.mark.parametrize("most", [23, 30])
def test_a_goal_near_the_cut_or_beyond_it_is_refused_unless_there_is_a_horizon(most):
    with pytest.raises(gamelang.SpecError, match="never reached, unless by a step"):
        gamelang.parse(SPEC, most=most)
    assert gamelang.analyze(gamelang.parse(SPEC, most=most, horizon=3)).value.upper == pytest.approx(3)
