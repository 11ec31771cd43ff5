"""Numbers, labels and names as .game source."""

from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from gamelang.formats import source

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def test_pieces_are_tidy():
    assert [source.number(x) for x in (2.0, -0.0, 0.25, -1 / 3, 1e-9)] == ["2", "0", "0.25", "-1/3", "1e-09"]
    assert [source.label(x, ["row"]) for x in ("é", "t", "row", "5", -5)] == ["é", '"t"', '"row"', '"5"', "-5"]
    assert [source.name(x, ["a"]) for x in ("Player 1", "1st", "?", "a")] == ["Player_1", "x_1st", "x", "a_2"]
    assert source.distribution([("a", 1 / 3), ("b", 0), ("c d", 2 / 3)]) == '{a: 1/3, "c d": 2/3}'
    assert source.distribution([("a", 0), ("b", 1)]) == "b"


@quick
@given(st.floats(allow_nan=False, allow_infinity=False) | st.fractions(-9, 9, max_denominator=50).map(float))
def test_numbers_read_back_exactly(value):
    assert float(Fraction(source.number(value))) == value
