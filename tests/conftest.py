"""Fixtures that tests in several folders use."""

import signal

import pytest
from click.testing import CliRunner

from gamelang.cli.main import group
from gamelang.support import progress


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `gamelang` with some words, in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(group, words, catch_exceptions=False)


@pytest.fixture
def notices():
    """The list of the notices that the test causes."""
    heard = []
    listener = progress.Listener()
    listener.notice = heard.append
    with progress.listening(listener):
        yield heard


@pytest.fixture
def hears_ctrl_c():
    """Lets child processes get Ctrl-C. A shell makes its background jobs ignore it, and children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
