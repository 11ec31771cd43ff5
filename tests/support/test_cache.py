"""Pruning the cache, and recovering from damage to it."""

import os
import time

import pytest

import gamelang
from gamelang.language.syntax import parser
from gamelang.language.syntax.bundled import parse_bundled
from gamelang.support import cache, files


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GAMELANG_CACHE", str(tmp_path))
    return tmp_path


def test_only_entries_that_have_long_been_unused_are_pruned(home):
    names = ["0" * 16 + "/unused/kernel", "1" * 16 + "/used/kernel", "1" * 16 + "/used/unused", "notes/mine"]
    for name in names:
        (home / "kernels" / name).parent.mkdir(parents=True, exist_ok=True)
        cache.write(home / "kernels" / name, b"code")
    for path in home.rglob("*"):
        os.utime(path, (time.time() - 31 * 24 * 3600,) * 2)
    assert cache.read(home / "kernels" / names[1]) == b"code"
    cache.prune()
    assert [(home / "kernels" / name).exists() for name in names] == [False, True, False, True]
    assert not (home / "kernels" / ("0" * 16)).exists()


def test_a_write_prunes_once_a_day(home):
    def is_pruned_by_a_write():
        old = home / "trees" / ("0" * 16)
        old.parent.mkdir(exist_ok=True)
        old.touch()
        os.utime(old, (0, 0))
        cache.write(home / "trees" / "new", b"tree")
        return not old.exists()

    assert is_pruned_by_a_write()
    assert not is_pruned_by_a_write()
    os.utime(home / "last-pruned", (time.time() - 25 * 3600,) * 2)
    assert is_pruned_by_a_write()


def test_an_entry_is_made_once_unless_it_cannot_be_stored(home):
    (home / "learners").write_text("a file where the folder should be")
    for section, second in ("trees", b"first"), ("learners", b"second"):
        assert cache.fetch(section, "key", lambda: b"first") == b"first"
        assert cache.fetch(section, "key", lambda: b"second") == second


def test_keys_that_share_a_file_get_their_own_data(home, monkeypatch):
    monkeypatch.setattr(cache, "_FILES_PER_SECTION", 2)
    for key in "abcdeabcde":
        assert cache.fetch("trees", key, key.encode) == key.encode()
    assert len(list(home.glob("trees/*"))) == 2


def test_a_library_from_the_cache_is_as_parsed(home):
    source = files.read_source(files.bundled_specs()["learners"])
    parsed = parser.parse_spec(source)
    parse_bundled(source)
    stored = parse_bundled(source)
    assert repr(stored) == repr(parsed)
    assert all(node.span.source is source for each in stored for node in each.descendants())


def test_only_the_code_of_bundled_learners_is_kept(home):
    game = gamelang.parse("""
        actions a: 1..13  actions b: 1..2  reward a = a * b
        learner mine { memory n = 0.5  play {1: n, 2: 1 - n}  update { n = 1 - n / 2 } }
    """)

    def entries_after(learner):
        gamelang.simulate(game, learner, "uniform", baseline="none", jobs=1)
        return len(list(home.glob("learners/*")))

    assert entries_after("mine") == 0
    assert entries_after("regret-matching") == 1


def test_damaged_parser_tables_are_rebuilt(home):
    def states():
        parser._parser.cache_clear()
        return gamelang.parse("actions a: x, y  state lit: bool  transition lit = a == x  reward a = lit").states

    assert states() == 2
    tables = home / "grammar" / "game"
    tables.write_bytes(tables.read_bytes().replace(b"transition", b"transitioo", 1))
    assert cache.read(tables) is None
    assert states() == 2
    assert cache.read(tables)
    assert list(tables.parent.iterdir()) == [tables]
