"""`check --state` and `check --plot`."""

import json
from itertools import combinations

import pytest

import gamelang
from gamelang.commands.check import diagrams
from gamelang.commands.check.plot import _chosen_diagrams

LAMP = """
actions hand: push, wait
state lamp: off, "on, $1$"
state wear[i in 1..2]: 0..3
chance tip = uniform(1..3)
transition lamp = if hand == push then {"on, $1$": 0.9, off: 0.1} else lamp
transition wear[i in 1..1] = min(2, wear[i] + 1)
reward hand = tip
"""


def test_a_state_lists_its_rewards_and_successors(cli):
    (state,) = json.loads(cli("check", "admission", "--state", "queue=3", "--json").stdout)["shown_states"]
    cell = next(cell for cell in state["cells"] if cell["actions"] == {"gate": "admit", "server": "slow"})
    assert cell["reward"] == pytest.approx(2 * 0.6 - 0.3)
    chances = {each["state"]["queue"]: each["probability"] for each in cell["successors"]}
    assert chances == pytest.approx({4: 0.6 * 0.8, 3: 0.6 * 0.2 + 0.4 * 0.8, 2: 0.4 * 0.2})
    assert "0.44         no change" in cli("check", "admission", "--state", "3").stdout


@pytest.mark.parametrize(
    ("state", "count"),
    [("start", 1), ('lamp="on, $1$"', 2), ("(lamp = off, wear[1]=2)", 1), ({"wear[2]": 0}, 5), ("wear[1]==1", 2)],
)
def test_some_variables_choose_the_states(state, count):
    shown = gamelang.check(gamelang.parse(LAMP), state=state).shown_states
    assert len(shown) == count
    # The three tips are outcomes with the same successor.
    assert [each["probability"] for each in shown[0].cells[0].successors] == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("lmap=off", "did you mean `lamp`"),
        ("lamp=of", "did you mean `off`"),
        ("wear[1]=4", r"integer in 0\.\.3"),
        ("wear[1]=3", r"never reaches a state with wear\[1\]=3"),
        ("lamp=off, wear", "NAME=VALUE"),
        ("lamp=off, lamp=off", "given twice"),
        ("off", "takes `start`, or values"),
    ],
)
def test_a_bad_state_is_explained(state, message):
    with pytest.raises(gamelang.UsageError, match=message):
        gamelang.check(gamelang.parse(LAMP), state=state)


def test_the_diagram_of_a_game_names_only_the_actions_that_matter():
    game, automaton = _chosen_diagrams(gamelang.check(gamelang.load("admission", capacity=2)))
    assert game.boxes[2] == "queue=2\nreward -0.2"
    assert game.arrows[2, 1] == "fast: 0.7\nslow: 0.2"
    assert game.arrows[1, 2] == "admit, fast: 0.18\nadmit, slow: 0.48"
    assert automaton.arrows == {(0, 1): "0.02", (1, 0): "0.1"}


def test_a_strategy_is_drawn_as_its_smallest_automaton():
    source = "actions a: c, d actions b: c, d reward a = 0 strategy copy = if t == 0 then c else last(other)"
    (diagram,) = _chosen_diagrams(gamelang.check(gamelang.parse(source), program="copy"))
    moves = {(diagram.boxes[source], text): diagram.boxes[target] for (source, target), text in diagram.arrows.items()}
    assert moves == {("c", "d"): "d", ("d", "c"): "c"}


def test_no_text_of_a_plot_overlaps():
    figure = gamelang.plot(gamelang.check("admission"))
    figure.draw_without_rendering()
    extents = [text.get_window_extent() for axes in figure.axes for text in axes.texts]
    assert len(extents) > 30
    assert not any(first.overlaps(second) for first, second in combinations(extents, 2))


def test_a_large_game_is_refused_but_one_of_its_states_is_drawn(cli, tmp_path):
    assert f"room for {diagrams.MOST_BOXES} states, not 121" in cli("check", "battery", "--plot", "a.png").stderr
    assert cli("check", "battery", "--state", "level=50", "--plot", "a.svg").exit_code == 0
    assert "level=54" in (tmp_path / "a.svg").read_text(encoding="utf-8")
