"""Writing an output never loses a user's file."""

import os
import subprocess
import sys

import pytest

import gamelang
from gamelang.support import files

POSIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="needs the links, modes or shell of POSIX")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["mine.game", "mine.csv", "mine.png"])
def test_only_what_the_user_wrote_or_edited_is_copied(tmp_path, notices, name):
    path = tmp_path / name
    path.write_text("the user's")
    for text in ("first", "second", "second"):
        files.write_text(path, text)
    path.write_text("second, edited")
    for text in ("third", "fourth"):
        files.write_text(path, text)
    assert contents(tmp_path) == {name: "fourth", f"{name}.1": "the user's", f"{name}.2": "second, edited"}
    assert notices == [f"the earlier {name} is kept as {name}.{number}" for number in (1, 2)]


def test_an_output_that_the_user_renamed_is_theirs(tmp_path):
    files.write_text(tmp_path / "out.csv", "a good run")
    (tmp_path / "out.csv").rename(tmp_path / "best.csv")
    files.write_text(tmp_path / "best.csv", "another")
    assert contents(tmp_path) == {"best.csv": "another", "best.csv.1": "a good run"}


def test_without_a_cache_every_different_file_is_copied(tmp_path, monkeypatch):
    monkeypatch.setenv("GAMELANG_CACHE", os.devnull)
    for text in ("first", "first", "second"):
        files.write_text(tmp_path / "out.csv", text)
    assert contents(tmp_path) == {"out.csv": "second", "out.csv.1": "first"}


def test_a_file_is_an_input_only_of_the_games_that_came_from_it(tmp_path):
    path = tmp_path / "game.npz"
    gamelang.convert("rain", path)
    with pytest.raises(gamelang.UsageError, match="is an input"):
        gamelang.convert(gamelang.load(path), path)
    gamelang.convert("admission", path)
    assert gamelang.load(path).states == 11


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=POSIX_ONLY)])
def test_an_input_is_known_through_a_link(tmp_path, link):
    source = "actions p: a, b  actions q: a, b  reward p = p == q"
    spec = tmp_path / "spec.game"
    spec.write_text(source)
    other = tmp_path / "other.csv"
    link(spec, other)
    with files.job(), pytest.raises(gamelang.GamelangError, match="is an input"):
        gamelang.simulate(spec, out=other)
    assert spec.read_text() == source


@POSIX_ONLY
def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    files.write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@POSIX_ONLY
def test_a_full_disk_leaves_the_old_file(tmp_path):
    out = tmp_path / "out.npz"
    out.write_text("old")
    command = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", sys.executable, "-m", "gamelang", "convert", "soccer", out]
    cold = {**os.environ, "GAMELANG_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=cold)
    assert (done.returncode, done.stderr) == (1, f"error: cannot write {out}: file too large\n")
    assert out.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "out.npz"]


@pytest.mark.parametrize(
    "command",
    [
        "simulate rock-paper-scissors --steps 10 --out mine.csv",
        "simulate rock-paper-scissors --steps 10 --trace mine.csv",
        "simulate rock-paper-scissors --steps 10 --plot mine.pdf",
        "analyze rock-paper-scissors --out mine.game",
        "tournament rock-paper-scissors --entrant hedge --entrant uniform --steps 10 --out mine.csv",
        "convert rock-paper-scissors mine.npz",
        "convert rock-paper-scissors mine.nfg",
    ],
)
def test_a_command_keeps_the_users_file_once(cli, tmp_path, command):
    name = command.split()[-1]
    (tmp_path / name).write_text("the user's")
    for game in ("rock-paper-scissors", "shapley"):
        assert cli(*command.replace("rock-paper-scissors", game).split()).exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, f"{name}.1"]
    assert (tmp_path / f"{name}.1").read_text() == "the user's"


def test_lines_end_alike_on_every_system(tmp_path):
    files.write_text(tmp_path / "a.game", "é\nb\n")
    assert (tmp_path / "a.game").read_bytes() == b"\xc3\xa9\nb\n"


def test_a_file_that_windows_would_not_replace_is_refused_before_the_work(tmp_path, monkeypatch):
    path = tmp_path / "out.csv"
    path.write_text("in a spreadsheet")

    def refuse(*paths):
        raise PermissionError

    with path.open(), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(sys, "platform", "win32")
            patch.setattr(os, "rename", refuse)
        with pytest.raises(gamelang.GamelangError, match="open in another program"):
            files.check_outputs([path])
    files.check_outputs([path])
    assert contents(tmp_path) == {"out.csv": "in a spreadsheet"}


def test_a_path_whose_backslashes_became_escapes_gets_a_hint():
    with pytest.raises(gamelang.GamelangError, match="write the path with /"):
        gamelang.parse(r'actions a: x, y  reward a = table("C:\temp\new.csv")[a][0]')
