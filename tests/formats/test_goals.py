"""Games with a goal, in each format."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from gamelang import Game, GamelangError, parse
from gamelang.formats import npz
from gamelang.formats.game_source import game_source
from gamelang.formats.registry import read_game
from tests.formats.games import assert_same, round_trip

CLIMB = """\
state height: 0..3 = 0

actions climber: creep, leap

until height == 3 else -inf

transition height = match climber { creep -> height + 1, leap -> {0: 0.75, 3: 0.25} }

reward climber = [[-2], [-1]]
"""


def games():
    yield parse(CLIMB)
    yield parse(CLIMB, horizon=3)
    yield parse(CLIMB, discount=0.5)
    yield parse(CLIMB.replace("height == 3", "true"))
    rng = np.random.default_rng(0)
    reward = rng.normal(size=(5, 3, 2))
    reward[1, 0] = -math.inf
    yield Game.from_arrays(reward, rng.dirichlet(np.ones(5), (5, 3, 2)), terminal=[2, 4])


def assert_same_goal(game, other):
    assert_same(game, other)
    assert game.unending_reward == other.unending_reward
    first, second = ({each.state_name(state) for state in np.flatnonzero(each.terminal)} for each in (game, other))
    assert first == second


@pytest.mark.parametrize("most_arms", [10_000, -1], ids=["match", "tables"])
def test_source_compiles_back_to_the_game(monkeypatch, most_arms):
    monkeypatch.setattr("gamelang.formats.game_source._MOST_ARMS", most_arms)
    for game in games():
        assert_same_goal(game, parse(game_source(game)[0]))


def test_source_says_nothing_of_what_follows_the_goal():
    text, _ = game_source(parse(CLIMB))
    assert "\nactions climber: creep, leap\n\nuntil height == 3 else -inf\n" in text
    assert "pass" not in text


def test_npz_keeps_the_goal(tmp_path):
    for game in games():
        assert_same_goal(game, round_trip(game, tmp_path / "g.npz")[0])


@pytest.mark.parametrize(
    ("spec", "terminal", "message"),
    [
        (CLIMB, [True, False, False, True], "more than one cell"),
        ("actions p: a  state s: bool  transition s = not s  reward p = 0", [False, True], "can leave"),
        ("actions p: a  state s: bool  transition s = true  reward p = 1", [False, True], "pays a reward"),
    ],
)
def test_a_file_whose_terminal_states_go_on_is_refused(tmp_path, spec, terminal, message):
    with pytest.raises(GamelangError, match=message):
        round_trip(replace(parse(spec), terminal=np.array(terminal)), tmp_path / "g.npz")


def test_an_unknown_unending_reward_is_refused(tmp_path):
    arrays = npz.to_arrays(parse(CLIMB))
    header = json.loads(arrays["header"].item()) | {"unending_reward": "5"}
    np.savez(tmp_path / "g.npz", **arrays | {"header": json.dumps(header).encode()})
    with pytest.raises(GamelangError, match="unending_reward"):
        read_game(tmp_path / "g.npz")


def test_a_table_of_payoffs_cannot_hold_a_goal(tmp_path):
    with pytest.raises(GamelangError, match="has a goal"):
        round_trip(parse("actions p: a, b  reward p = 1  until false"), tmp_path / "g.nfg")
