"""The equilibria that `analyze` reports, prints, draws and writes."""

import numpy as np
import pytest

import gamelang
from gamelang.commands.shared.display import text

MEETING = """
actions ann: concert, football
actions bob: concert, football
reward ann = [[4, 1], [0, 2]]
reward bob = [[2, 1], [0, 5]]
"""


@pytest.fixture(scope="module")
def meeting():
    return gamelang.analyze(gamelang.parse(MEETING))


def analyze(first, second, **options):
    return gamelang.analyze(gamelang.Game.from_arrays(first, opponent_reward=second, **options))


def test_json_names_the_strategies_and_says_that_the_list_is_complete(meeting):
    document = meeting.to_json()
    assert document["equilibria_complete"] is True
    assert [each["rewards"] for each in document["equilibria"]] == [[2, 5], [4, 2], pytest.approx([8 / 5, 5 / 3])]
    assert document["equilibria"][2]["strategies"]["bob"] == {"concert": 0.2, "football": 0.8}
    assert document["correlated"]["best"]["distribution"] == {"football": {"football": 1}}


def test_the_plot_has_a_dot_for_each_equilibrium(meeting):
    (dots,) = [line for line in gamelang.plot(meeting).axes[0].lines if "Nash" in line.get_label()]
    assert dots.get_xydata().tolist() == [list(each.rewards) for each in meeting.equilibria]


def test_the_written_strategies_are_best_replies_to_each_other(meeting, tmp_path):
    gamelang.analyze(meeting.game, out=tmp_path / "found.game")
    (opponent,) = gamelang.analyze(tmp_path / "found.game", against="nash_3_bob").opponents
    assert opponent.best_response.middle == pytest.approx(8 / 5)
    rows = [row for row in meeting.policy() if row["strategy"] == "nash_3_ann"]
    assert [row["probability"] for row in rows] == [5 / 6, 1 / 6]


@pytest.mark.parametrize(("options", "scale"), [({"discount": 0.75}, 4), ({"duration": np.full((2, 2), 2)}, 0.5)])
def test_rewards_are_in_the_unit_of_the_value(options, scale):
    result = analyze([[3, 0], [5, 1]], [[3, 5], [0, 1]], **options)
    assert scale in result.value and 2 * scale in result.correlated["best"].total
    assert [each.rewards for each in result.equilibria] == [(scale, scale)]


def test_other_games_have_no_list():
    assert analyze(np.eye(2), 1 - np.eye(2)).to_json()["equilibria"] is None
    result = analyze(np.eye(2), np.eye(2), duration=[[1, 2], [1, 1]])
    assert result.equilibria is None and any("durations" in note for note in result.notes)


def test_a_long_list_is_cut_and_a_partial_one_says_so():
    shown = text(analyze(np.eye(5), np.eye(5)))
    assert "All 31 Nash equilibria" in shown and "11 of 31, by falling sum" in shown

    result = analyze(np.eye(80), np.eye(80))
    assert result.equilibria_complete is False and "80 Nash equilibria, of perhaps more" in text(result)


def test_correlated_equilibria_when_one_players_unit_is_huge():
    first = np.array([[3, 2, 2], [1, 2, 2]])
    second = np.array([[1, 2, 1], [2, 1, 3]])
    correlated = analyze(1e12 * first, second).correlated
    nearly_alone = analyze(1e6 * first, second).correlated  # no sum is clipped at this size
    for name, found in correlated.items():
        assert found.total.gap < 10
        assert found.total.lower / 1e12 == pytest.approx(nearly_alone[name].total.lower / 1e6, rel=1e-5)
