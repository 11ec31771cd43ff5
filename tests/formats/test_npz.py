"""Games in .npz files: round trips, stored files, and damage."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gamelang
from gamelang import Game
from gamelang.formats.registry import read_game
from gamelang.model.rearrange import with_states
from gamelang.support.errors import GamelangError
from gamelang.support.limits import LimitError, with_limits
from tests.formats.fuzz import fuzz_npz
from tests.formats.games import assert_same, random_game, round_trip

STORED = Path(__file__).with_name("version-1.npz")


def arrays_of(game):
    arrays = [game.start, game.valuation, game.step, *game.dynamics]
    for quantity in filter(None, [game.reward, game.opponent_reward, game.duration]):
        arrays += [quantity.mean, quantity.realised]
    return arrays


def test_round_trips_are_exact(tmp_path):
    for seed in range(60):
        game = random_game(seed)
        back, notes = round_trip(game, tmp_path / "g.npz")
        assert_same(game, back)
        np.testing.assert_equal(arrays_of(game), arrays_of(back))
        assert (notes, back.variables) == ([], game.variables)


def test_version_1_still_opens():
    game = read_game(STORED)
    assert (game.title, game.players, game.horizon) == ("Stall", ("seller", "buyer"), 2)
    assert [game.state_name(state) for state in range(game.states)] == ["0:1:false", "1:0:true", "1:1:false"]
    assert [game.actions[0].available(state) for state in range(3)] == [(2, 3), ("pass",), (2, 3)]
    assert game.reward.mean.tolist() == [1, 0.75, 0, 1, 0.75]
    assert game.reward.realised.tolist() == [2, 0, 3, 0, 0, 2, 0, 3, 0]
    assert game.opponent_reward.mean.tolist() == [1, 0.25, 0, 1, 0.25]
    assert [game.signal.labels[index] for index in game.signal.index[:2]] == ["sold", "kept"]
    assert game.dynamics.successor.tolist() == [1, 2, 1, 2, 0, 0, 0, 0, 0]


def save_altered(path, header=(), **changes):
    """Saves the stored game with some fields of its header replaced, and a function applied to some arrays."""
    with np.load(STORED) as stored:
        arrays = {**stored, "header": json.dumps(json.loads(stored["header"].item()) | dict(header)).encode()}
    for name, change in changes.items():
        arrays[name] = change(arrays.get(name))
    np.savez(path, **arrays)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 3}}, "version 3.*upgrade gamelang"),
        ({"header": {"horizon": 3}}, "does not lead to the next step"),
        ({"header": {"arrays": ["start", "duration"]}}, "has lost duration"),
        ({"header": {"discount": 0.5}}, "more than one"),
        ({"successor": lambda old: old + 1}, "`successor` names a state that does not exist"),
        ({"successor": lambda old: old - 1}, "`successor` names a state that does not exist"),
        ({"outcome_start": lambda old: old[::-1]}, "does not rise"),
        ({"probability": lambda old: old / 2}, "sum to 1"),
        ({"reward": lambda old: old + 1}, "not the mean"),
        ({"reward": lambda old: old * np.nan}, "not finite"),
        ({"reward": lambda old: old[1:]}, r"the shape \[4\], not \[5\]"),
        ({"reward": lambda old: old.astype(object)}, "holds object"),
        ({"menus_1": lambda old: old[:, ::-1]}, "ascending"),
        ({"menu_of_2": lambda old: old + 1}, "a menu that does not exist"),
        ({"valuation": lambda old: old + 1}, "out of its values"),
        ({"valuation": lambda old: old[[0, 1, 1]]}, "two states have the same `valuation`"),
        ({"duration": lambda old: np.zeros(5)}, "a duration is not positive"),
        ({"signal": lambda old: old + 1}, "a signal that does not exist"),
        ({"rewards": lambda old: np.zeros(1)}, "no part of the game: rewards"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, changes, message):
    with pytest.raises(GamelangError, match=message):
        read_game(save_altered(tmp_path / "g.npz", **changes))


@pytest.mark.parametrize(("length", "message"), [(10**13, "the limit is"), (10**6, "bytes, not 8,000,128")])
def test_a_claimed_size_is_checked_before_it_is_allocated(tmp_path, length, message):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (length,)})
    with zipfile.ZipFile(STORED) as stored, zipfile.ZipFile(tmp_path / "g.npz", "w") as forged:
        for name in stored.namelist():
            forged.writestr(name, claim.getvalue() if name == "start.npy" else stored.read(name))
    with pytest.raises(GamelangError, match=message):
        read_game(tmp_path / "g.npz")


def test_the_unpacked_size_is_limited():
    with with_limits(bytes=1000), pytest.raises(LimitError, match="unpacks to"):
        read_game(STORED)


def test_other_arrays_are_pointed_to_from_arrays(tmp_path):
    np.savez(tmp_path / "g.npz", reward=np.eye(2))
    with pytest.raises(GamelangError, match="from_arrays"):
        read_game(tmp_path / "g.npz")


def test_mutated_files_are_read_or_refused(tmp_path):
    tally = fuzz_npz(300, tmp_path)
    assert min(tally["read"], tally["refused"]) > 20


def test_an_episode_whose_steps_are_out_of_order_is_refused(tmp_path):
    game = Game.from_arrays([[1, 0], [0, 1]], horizon=3)
    with pytest.raises(GamelangError, match="not in order of `step`"):
        round_trip(with_states(game, np.array([2, 1, 0])), tmp_path / "game.npz")


def test_an_episode_that_restarts_with_other_probabilities_is_refused(tmp_path):
    game = Game.from_arrays([[[1]], [[2]]], np.eye(2).reshape(2, 1, 1, 2), start=[0.25, 0.75], horizon=1)
    with pytest.raises(GamelangError, match="does not lead back to `start`"):
        round_trip(replace(game, start=np.array([0.5, 0.5])), tmp_path / "game.npz")


def test_a_stored_file_of_version_2_opens_with_its_goal():
    """The file must never be written again. Waiting is free, but play must end, which takes four steps on average."""
    game = gamelang.load(STORED.with_name("version-2.npz"))
    assert (game.terminal.tolist(), game.unending_reward) == ([False, False, True], -np.inf)
    assert gamelang.analyze(game).value.middle == pytest.approx(-4)
