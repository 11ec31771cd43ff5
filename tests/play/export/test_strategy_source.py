"""What `analyze` writes must earn, when simulated, what it promised."""

import numpy as np
import pytest

import gamelang
from gamelang import Game

DILEMMA = """
actions me1: cooperate, defect
actions you: cooperate, defect
reward me1 = [[3, 0], [5, 1]]
reward you = [[3, 5], [0, 1]]
automaton grim { node calm plays cooperate { other == defect -> angry }  node angry plays defect }
strategy lenient = if t >= 2 and last(other) == defect and last(other, 2) == defect then defect else cooperate
"""
SECRET = """
horizon = 3
state moved[i in 1..2]: bool = false
actions guess: left, right
actions hide: left, right
transition moved[i in 1..2] = if i == 1 then hide == left else moved[1]
reward guess = guess == hide
strategy secretive { memory side = uniform([left, right]) each episode  play side }
"""
LUCKY = """
param position = 1
actions a: "position", "go on"
actions b: x, y
chance luck = bernoulli(0.5)
reward a = luck / 3 + ((a == "position") == (b == x))
strategy follower for b {  # remembers the luck, which shows only in the reward
  memory lucky = false  play if lucky then x else y  update { lucky = abs(reward) % 1 > 0.1 }
}
"""


def earned(spec, learner, opponent, steps=4000):
    reward = gamelang.simulate(spec, learner, opponent, steps=steps, runs=16, baseline="none").to_json()["results"][0][
        "reward"
    ]
    return pytest.approx(reward["mean"], abs=reward["ci95"][1] - reward["ci95"][0] + 10 / steps)


@pytest.mark.parametrize(
    ("source", "truths"),
    [(DILEMMA, {"grim": 3, "lenient": 4}), (SECRET, {"secretive": 2.5}), (LUCKY, {"follower": 1 + 1 / 6})],
    ids=["dilemma", "secret", "lucky"],
)
def test_best_responses_to_automata(source, truths, tmp_path):
    out = tmp_path / "best.game"
    result = gamelang.analyze(gamelang.parse(source), out=out)
    assert {each.name: each.best_response.middle for each in result.opponents} == pytest.approx(truths)
    for name, truth in truths.items():
        assert truth == earned(out, f"best_against_{name}", name)
        earned(out, f"best_against_{name}", "uniform", 50)  # it must have an answer to anything


def test_the_file_keeps_settings_and_serves_as_spec_and_import(tmp_path):
    game = gamelang.load("admission", capacity=3, load="4/5")
    result = gamelang.analyze(game, out=tmp_path / "best.game")
    again = gamelang.load(tmp_path / "best.game")
    assert np.array_equal(again.dynamics.probability, game.dynamics.probability)
    assert result.value.middle == earned(again, "optimal_gate", "optimal_server")
    (tmp_path / "user.game").write_text(gamelang.examples("admission").specs[0].source + 'import "best.game"')
    user = gamelang.load(tmp_path / "user.game", capacity=3, load=0.8)
    assert result.opponents[1].best_response.middle == earned(user, "best_against_outages", "outages")
    second = gamelang.analyze(again, against="optimal_server", out=tmp_path / "second.game")
    assert second.written[0] == "optimal_gate_2" and second.opponents[0].best_response.middle == pytest.approx(
        result.value.middle
    )


def test_paths_and_objectives_follow_the_file(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "in/pay.csv").write_text("1,0\n0,2\n")
    (tmp_path / "in/lib.game").write_text("param bias = 1/2  strategy leaning = {0: bias, 1: 1 - bias}")
    (tmp_path / "in/spec.game").write_text(
        'import "lib.game" param extra = [0, 0] horizon = 2 actions a: 0, 1 actions b: 0, 1\n'
        'let pay = table("pay.csv") reward a = pay[a][b] + extra[a]  # no newline'
    )
    game = gamelang.load(tmp_path / "in/spec.game", horizon=None, discount=0.5, extra=[0.25, 0], bias=0.1)
    result = gamelang.analyze(game, out=tmp_path / "out/best.game")
    again = gamelang.load(tmp_path / "out/best.game")
    assert (again.horizon, again.discount, again.reward.mean.tolist()) == (None, 0.5, [1.25, 0.25, 0, 2])
    assert '"../in/pay.csv"' in (tmp_path / "out/best.game").read_text() and "`bias` is a param of" in result.notes[-1]


def test_a_game_from_arrays_is_written_whole(tmp_path):
    random = np.random.default_rng(0)
    labels = {"actions": [["if", "s"], ["a b", 7, "t"]], "states": ["x", "p", "# z"], "players": ("state", "p")}
    game = Game.from_arrays(random.random((3, 2, 3)), random.dirichlet(np.ones(3), (3, 2, 3)), **labels)
    result = gamelang.analyze(game, out=tmp_path / "best.game")
    assert result.value.middle == earned(tmp_path / "best.game", *result.written[:2])
    assert result.opponents[0].best_response.middle == earned(tmp_path / "best.game", "best_against_uniform", "uniform")
