import os
import subprocess
import sys

import pytest

import gamelang
from gamelang import files


def test_a_game_file_that_is_replaced_is_kept(tmp_path):
    for text in ("first", "second", "second", "third"):
        files.write_text(tmp_path / "mine.game", text)
    kept = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert kept == {"mine.game": "third", "mine.game.1": "first", "mine.game.2": "second"}


def test_a_file_is_an_input_only_of_the_games_that_came_from_it(tmp_path):
    path = tmp_path / "game.npz"
    gamelang.convert("rain", path)
    with pytest.raises(gamelang.UsageError, match="is an input"):
        gamelang.convert(gamelang.load(path), path)
    gamelang.convert("admission", path)
    assert gamelang.load(path).states == 11


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_through_a_link(tmp_path, link):
    spec, other = tmp_path / "spec.game", tmp_path / "other.csv"
    spec.write_text(source := "actions p: a, b  actions q: a, b  reward p = p == q")
    link(spec, other)
    with files.job(), pytest.raises(gamelang.GamelangError, match="is an input"):
        gamelang.simulate(spec, out=other)
    assert spec.read_text() == source


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    files.write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_full_disk_leaves_the_old_file(tmp_path):
    (out := tmp_path / "out.npz").write_text("old")
    command = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", sys.executable, "-m", "gamelang", "convert", "soccer", out]
    cold = {**os.environ, "GAMELANG_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=cold)
    assert (done.returncode, done.stderr) == (1, f"error: cannot write {out}: file too large\n")
    assert out.read_text() == "old" and sorted(each.name for each in tmp_path.iterdir()) == ["cache", "out.npz"]
