"""What the shell is offered when the user presses Tab."""

import pytest
from click.testing import CliRunner

from gamelang.cli.main import group


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("si", ["plain,simulate"]),
        ("analyze adm", ["plain,admission"]),
        ("sweep simulate lower", [f"plain,lower-bound-{n}" for n in (1, 2, 3)]),
        ("analyze ra", ["file,ra"]),  # rates.game, though `rain` is bundled
        ("analyze games/", ["file,games/"]),
    ],
)
def test_bash_is_offered_names_or_files(line, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rates.game").touch()
    asked = {
        "_GAMELANG_COMPLETE": "bash_complete",
        "COMP_WORDS": f"gamelang {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    assert sorted(CliRunner().invoke(group, env=asked, prog_name="gamelang").output.split()) == offered
