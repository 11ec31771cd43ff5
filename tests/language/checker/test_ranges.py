"""A range holds integers, and is never silently taken for an interval of reals."""

import pytest

import gamelang


@pytest.mark.parametrize(
    "source",
    [
        "actions p: go  chance u = uniform(0.0..1.0)  reward p = u",
        "actions p: go  chance u = uniform(-2.0..2)  reward p = u",
        "param mean = 5.0  param spread = 2  actions p: go  chance u = uniform(mean - spread..mean + spread)  reward p = u",
        "param top = 3.0  let band = 0..top  actions p: go  chance u = uniform(band)  reward p = u",
        "actions p: go  chance u = uniform(x for x in 0..1.0)  reward p = u",
        "actions price: 0.0..1.0  reward price = price * (1 - price)",
        "actions p: go  state level: 0.0..2.0  reward p = level",
        "actions p: go  reward p = 0.5 in 0.0..1.0",
        "actions p: a, b  reward p = 1  family mix(q in 0.0..1.0) = {a: q, b: 1 - q}",
        "actions p: 1..4  reward p = match p / 2 { 0..1 -> 10, _ -> 0 }",
    ],
)
def test_an_interval_of_reals_is_refused(source):
    with pytest.raises(gamelang.SpecError, match="integers"):
        gamelang.parse(source)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("param n = 8  actions p: go  chance u = uniform(0..n / 2)  reward p = u", 2),
        ("param load = 0.45  actions p: go  chance u = uniform(0..floor(10 * load))  reward p = u", 2),
        ("param top = 4.0  actions p: 0..top  reward p = p", 4),
        ("actions p: go  chance u = uniform((k + 0.5) / 100 for k in 0..99)  reward p = u * u", 1 / 3 - 1 / 120_000),
        ("actions p: 2, 7  reward p = p * (p / 2 in 0..2)", 2),
    ],
)
def test_whole_reals_still_make_ranges(source, value):
    assert gamelang.analyze(gamelang.parse(source)).value.middle == pytest.approx(value)


def test_a_param_may_be_set_to_a_whole_float(tmp_path):
    spec = tmp_path / "die.game"
    spec.write_text("param sides = 6  actions p: go  chance u = uniform(1..sides)  reward p = u")
    assert gamelang.analyze(gamelang.load(spec, sides=4.0)).value.middle == pytest.approx(2.5)
