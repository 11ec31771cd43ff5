"""`analyze` and `evaluate` on games that are played until a goal."""

import json
import math

import pytest

import gamelang
from gamelang.support.errors import GamelangError

DOORS = """
state found: bool
actions seeker: left, right
actions hider: left, right
transition found = seeker == hider
until found
reward seeker = -1

strategy always_left = left
strategy always_right = right
strategy mostly_left for hider = {left: 0.8, right: 0.2}
strategy alternate {
  memory odd = false
  play if odd then right else left
  update { odd = not odd }
}
strategy committed for hider {
  memory side = {left: 0.25, right: 0.75}
  play side
}
"""


@pytest.fixture(scope="module")
def doors():
    return gamelang.parse(DOORS)


def test_responses_to_stationary_finite_and_hidden_opponents(doors):
    result = gamelang.analyze(doors, against=["mostly_left", "alternate", "committed"])
    assert result.objective == "total" and -2 in result.value and result.value.converged
    for opponent, best in zip(result.opponents, (-1.25, -1, -1.25), strict=True):
        assert best in opponent.best_response and opponent.best_response.converged
        assert opponent.safe.middle == pytest.approx(-2)


@pytest.mark.parametrize(
    ("policy", "opponent", "total"),
    [
        ("always_left", "mostly_left", -1.25),
        ("always_left", "always_right", -math.inf),
        ("alternate", "committed", -1.75),
        ("alternate", "mostly_left", -1.2 / 0.84),
        ("always_right", "alternate", -2),
    ],
)
def test_evaluate(doors, policy, opponent, total):
    found = gamelang.evaluate(doors, policy, opponent)
    assert (found.reward, found.opponent_reward) == pytest.approx((total, -total))


def test_what_has_no_total_is_refused_by_name(doors):
    with pytest.raises(GamelangError, match="until"):
        gamelang.analyze(doors, "cbe")
    with pytest.raises(GamelangError, match="finite automaton, unlike `hedge`"):
        gamelang.evaluate(doors, "hedge", "always_left")


def test_the_policy_has_each_open_states_value_and_no_terminal_state():
    rows = [row for row in gamelang.analyze("route").policy() if row["strategy"] == "optimal_courier"]
    values = {row["at"]: row["value"] for row in rows}
    assert set(values) == {"depot", "centre", "ring"}
    assert values["ring"] == pytest.approx(-22) and values["depot"] == pytest.approx(values["centre"] - 6)


def test_an_infinite_value_is_printed_and_is_valid_json(cli, tmp_path):
    source = (
        "state at: start, home, pit\nactions p: go\ntransition at = if at == pit then pit else {home: 0.5, pit: 0.5}\n"
    )
    (tmp_path / "pit.game").write_text(source + "until at == home\nreward p = -1\n")
    text = cli("analyze", "pit.game").stdout
    assert "-inf in total" in text and "optimal play may not end" in text
    value = json.loads(cli("analyze", "pit.game", "--json").stdout)["value"]
    assert value == {"lower": None, "upper": None, "converged": True, "infinite": "-inf"}


def test_the_value_alone(doors):
    result = gamelang.analyze(doors, value_only=True)
    assert -2 in result.value and not result.opponents
    assert result.to_json()["strategies"] is None and "optimal" not in repr(result)


def test_evaluate_names_both_kinds_of_game_that_it_takes():
    with pytest.raises(gamelang.GamelangError, match="a horizon, or with a goal"):
        gamelang.evaluate("admission", "uniform", "outages")
