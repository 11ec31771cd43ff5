"""The order of the test files, and fixtures that tests in several folders use."""

import gc
import signal

import pytest
from click.testing import CliRunner

from gamelang.cli.main import group
from gamelang.support import progress

# These start first, so that no worker is left alone with one of them at the end.
LONG_FILES = {"test_docs.py", "test_fuzzing.py", "test_processors.py", "test_sweep.py"}

# Python's default of 700 makes the collector scan the libraries' many objects again and again.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONG_FILES)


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
