"""Every spec, command and test that docs/reference/papers.md names exists."""

import re
import shlex
from pathlib import Path

import click
import pytest

from gamelang.cli.main import group
from gamelang.support import files

TESTS = Path(__file__).parent
PAGE = (TESTS.parent / "docs" / "reference" / "papers.md").read_text(encoding="utf-8")
ROWS = [line.strip("| ").split(" | ") for line in PAGE.splitlines() if re.match(r"\| (?!Result )", line)]


def test_each_paper_has_a_table():
    assert PAGE.count("| Result | Spec | Command | Test |") == 5 < len(ROWS)


@pytest.mark.parametrize("result, spec, command, tests", ROWS, ids=[row[0] for row in ROWS])
def test_what_a_row_names_exists(result, spec, command, tests):
    assert spec.strip("`") in files.bundled_specs()
    name, *flags = shlex.split(command.strip("`"))
    group.get_command(click.Context(group), name).make_context(name, [spec.strip("`"), *flags])
    for test in tests.split("<br>"):
        path, function = test.strip("`").split("::")
        assert f"\ndef {function}(" in (TESTS / path).read_text(encoding="utf-8")
