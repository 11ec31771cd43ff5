"""Pruning the cache, and recovering from damage to it."""

import os
import time

import pytest

import gamelang
from gamelang.language.syntax import parser
from gamelang.support import cache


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
