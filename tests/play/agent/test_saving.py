"""A saved agent needs no other file, is checked when it is read, and opens in later releases."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import gamelang
from gamelang import GamelangError, UsageError
from gamelang.formats import archive
from gamelang.play.agent.sources import Sources
from gamelang.play.players import resolve
from gamelang.support import cache, files
from tests.play.agent.following import follow, simulated
from tests.playing import load

HERE = Path(__file__).parent

SHOP = {
    "specs/shop.game": """
import "../lib/rules.game"
param bonus = 0
param prices = [1, 1]
param file = "none.csv"
actions shop: low, high
actions buyer: buy, leave
state mood: calm, keen = calm
transition mood = if buyer == buy then keen else calm
reward shop = table(file)[shop][buyer] * prices[if shop == low then 0 else 1] + bonus
""",
    "specs/pay.csv": ",buy,leave\nlow,1,0\nhigh,2,-1\n",
    "lib/rules.game": """
param patience = 1
strategy recorded = replay("past.csv", "price")
strategy sulky = if t >= patience and last(reward, patience) < 1 then low else high
""",
    "lib/past.csv": "price\n" + "low\nhigh\nhigh\n" * 30,
}
SHOP_PARAMS = {"bonus": Fraction(1, 3), "prices": np.array([1.5, 1e-7]), "file": "pay.csv", "patience": 2}
SHOP_OPTIONS = {"experts": ("recorded", "sulky", "minimax", "pure"), "classifier": "order"}


def load_shop(folder):
    for name, text in SHOP.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return gamelang.load(folder / "specs/shop.game", discount=0.9, **SHOP_PARAMS)


def test_it_resumes_in_a_new_process_with_no_other_file(tmp_path):
    game = load_shop(tmp_path / "source")
    played = simulated(game, "exp3", "uniform", 80, **SHOP_OPTIONS)
    (tmp_path / "source/specs/pay.csv").unlink()  # the table that the game was compiled with is the one that counts
    (tmp_path / "source/lib/rules.game").write_text("edited")
    agent = gamelang.agent(game, "exp3", **SHOP_OPTIONS)
    shutil.rmtree(tmp_path / "source")
    follow(agent, played[:40])
    agent.save(tmp_path / "shop.npz")

    script = f"""
import json, sys, gamelang
from tests.play.agent.following import PlayedStage, follow
follow(gamelang.load_agent({str(tmp_path / "shop.npz")!r}), [PlayedStage(*each) for each in json.load(sys.stdin)])
"""
    subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(played[40:]), text=True, check=True, cwd=HERE.parents[2]
    )


def test_tables_that_were_named_as_on_windows_are_found_on_any_system():
    game = gamelang.parse("actions a: x, y  actions b: x, y  reward a = 0")
    saved = replace(Sources.of(game), tables={"C:/data/pay.csv": b"1", "0/data/pay.csv": b"2"}, originals=[])
    with saved.in_use(game):
        for name, text in {"C:/data/pay.csv": "1", "C:\\data\\pay.csv": "1", "data\\pay.csv": "2"}.items():
            assert files.read_text(Path("0", name)) == text


def test_a_game_from_arrays_and_the_bundled_learner_travel_in_the_file(tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    transition = generator.dirichlet(np.ones(3), (3, 2, 2))
    game = gamelang.Game.from_arrays(generator.random((3, 2, 2)), transition, start=[0.2, 0.3, 0.5])
    played = simulated(game, "hedge", "uniform", 20)
    gamelang.agent(game, "hedge").save(tmp_path / "agent.npz")

    monkeypatch.setattr(resolve, "_bundled_library", None)
    follow(gamelang.load_agent(tmp_path / "agent.npz"), played)


@pytest.mark.parametrize("name", ["shop", "approach", "blackwell", "calibrated", "op-exp3", "adaptive-op-exp3"])
def test_a_version_1_file_plays_on_as_it_did_when_it_was_saved(name):
    """The files must never be made again. If this fails, teach `saving.py` or `set_state` to read the old layout."""
    agent = gamelang.load_agent(HERE / "version-1" / f"{name}.npz")
    for state, action, probabilities, report in json.loads((HERE / "version-1" / f"{name}.json").read_text()):
        assert (agent.pending or agent.act(state)) == action
        assert agent.probabilities() == pytest.approx(probabilities, abs=1e-9)
        agent.observe(**report)


@pytest.fixture
def agent():
    agent = gamelang.agent(load("admission"), "regret-matching")
    agent.act({"queue": 3})
    return agent


def test_saving_again_keeps_no_copy_but_a_foreign_file_is_kept(agent, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda name: None)  # so nothing remembers what was last written
    path = tmp_path / "gate.npz"
    np.savez(path, mine=[1])
    for _ in range(3):
        agent.save(path)
        agent.observe(other="slow")
        agent.act({"queue": 3})
    assert sorted(each.name for each in tmp_path.iterdir()) == ["gate.npz", "gate.npz.1"]
    assert gamelang.load_agent(path).t == 2


def test_a_failed_save_leaves_the_earlier_file(agent, tmp_path, monkeypatch):
    path = tmp_path / "gate.npz"
    agent.save(path)
    before = path.read_bytes()
    agent.observe(other="slow")

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(archive.os, "fsync", fail)
    with pytest.raises(GamelangError, match="no space left"):
        agent.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_files_of_the_wrong_kind(agent, tmp_path):
    with pytest.raises(UsageError, match=r"must end in \.npz"):
        agent.save(tmp_path / "gate.pkl")
    agent.save(tmp_path / "gate.npz")
    with pytest.raises(GamelangError, match="is a saved agent"):
        gamelang.load(tmp_path / "gate.npz")
    gamelang.convert(agent.game, tmp_path / "game.npz")
    with pytest.raises(GamelangError, match="not a saved agent"):
        gamelang.load_agent(tmp_path / "game.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "gate.npz").read_bytes()[:-100])
    with pytest.raises(GamelangError, match="damaged"):
        gamelang.load_agent(tmp_path / "cut.npz")


def arrays_of(name):
    with np.load(HERE / "version-1" / f"{name}.npz", allow_pickle=False) as file:
        return dict(file)


def test_any_edit_is_noticed(tmp_path):
    arrays = arrays_of("calibrated")
    for name, array in arrays.items():
        edits = [{key: value for key, value in arrays.items() if key != name}]
        if array.size and array.dtype.kind != "S":
            edits.append({**arrays, name: array + 1})
        for edited in edits:
            np.savez(tmp_path / "edited.npz", **edited)
            with pytest.raises(GamelangError, match=r"checksum|not a saved agent"):
                gamelang.load_agent(tmp_path / "edited.npz")


def in_header(*keys_and_value):
    *keys, last, value = keys_and_value

    def edit(arrays):
        header = json.loads(arrays["agent"].item())
        inner = header
        for key in keys:
            inner = inner[key]
        inner[last] = value
        arrays["agent"] = np.array(json.dumps(header).encode())

    return edit


def in_memory(name, value):
    def edit(arrays):
        arrays[f"memory/player/{name}"] = np.full_like(arrays[f"memory/player/{name}"], value)

    return edit


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("calibrated", in_header("version", 2), "upgrade gamelang"),
        ("calibrated", in_header("position", "state", 10**6), "`state` is out of range"),
        ("calibrated", in_header("position", "action", 3), "`action` is out of range"),
        ("calibrated", in_header("settings", "seat", 2), "seat"),
        ("calibrated", in_header("libraries", {}), "missing"),
        ("calibrated", in_memory("counts", 10**6), "outside its range"),
        ("op-exp3", in_memory("hedges/_picks", 10**12), "`picks` is outside"),
        ("adaptive-op-exp3", in_memory("learners/0/belief", 10**12), "`belief` is outside"),
        ("shop", in_memory("chosen", 99), "`chosen` is outside"),
        ("shop", in_memory("bound_program/banks", 10**12), "wrong size"),
        ("shop", in_memory("categories/bound_program/memory", 10**9), "outside its range"),
    ],
)
def test_an_edit_with_a_new_checksum_is_still_checked(name, edit, message, tmp_path):
    arrays = arrays_of(name)
    del arrays["checksum"]
    edit(arrays)
    np.savez(tmp_path / "edited.npz", checksum=archive.checksum(arrays).encode(), **arrays)
    with pytest.raises(GamelangError, match=message):
        gamelang.load_agent(tmp_path / "edited.npz")
