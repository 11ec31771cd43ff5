"""Heavy libraries are imported only by the commands that need them."""

import subprocess
import sys

import pytest

_LIST_MODULES = """
import sys
from gamelang.cli.main import group
group(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "numba", "lark", "rich", "matplotlib"}),
        (["analyze", "rock-paper-scissors", "--grid", "2"], {"matplotlib"}),
    ],
)
def test_a_command_imports_only_what_it_needs(words, unwanted):
    process = subprocess.run([sys.executable, "-c", _LIST_MODULES, *words], capture_output=True, text=True, check=True)
    modules = set(process.stderr.split())
    assert "click" in modules
    assert not unwanted & modules
