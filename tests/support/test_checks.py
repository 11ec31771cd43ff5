"""The checks of numbers that users give."""

import math

import pytest

from gamelang import UsageError
from gamelang.support.checks import integer_argument, nonnegative_argument, number_up_to, whole_number


def test_numbers_at_the_ends_of_their_range_are_accepted():
    assert repr(whole_number("steps", 1e6, 1, 10**6)) == "1000000"
    assert number_up_to("noise", 1, 1, "a probability") == 1
    assert integer_argument("k", 0, least=0) == 0
    assert nonnegative_argument("rate", 0, "hedge") == 0


@pytest.mark.parametrize("value", [True, "1", None, -1, math.nan, math.inf])
def test_every_check_refuses_what_is_no_number_or_out_of_range(value):
    with pytest.raises(UsageError, match="steps must be a whole number of at least 0"):
        whole_number("steps", value, 0)
    with pytest.raises(UsageError, match="the noise must be a probability"):
        number_up_to("noise", value, 1, "a probability")
    with pytest.raises(UsageError, match="`k` must be a whole number, at least 0"):
        integer_argument("k", value, least=0)
    with pytest.raises(UsageError, match="cannot make `hedge`: `rate` must be a number"):
        nonnegative_argument("rate", value, "hedge")


def test_a_fraction_is_no_whole_number():
    with pytest.raises(UsageError, match=r"from 1 to 1,024, not 2\.5"):
        whole_number("jobs", 2.5, 1, 1024)
