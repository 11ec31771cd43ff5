"""The command takes and gives the same text on every system."""

import os
import subprocess
import sys

from gamelang.support import files

# Click expands arguments where `os.name` is "nt".
_AS_ON_WINDOWS = """
import os, types
import click.core
from gamelang.cli.main import main

click.core.os = types.SimpleNamespace(**{**vars(os), "name": "nt"})
main()
"""


def test_output_to_a_pipe_is_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "a.game").write_text("actions a: größe, 日本  reward a = größer", encoding="utf-8")
    environment = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    environment.pop("PYTHONIOENCODING", None)

    def run(*words):
        return subprocess.run([sys.executable, "-m", "gamelang", *words], env=environment, capture_output=True)

    assert files.read_text(files.bundled_specs()["alternating"]).splitlines() == (
        run("examples", "alternating").stdout.decode().splitlines()
    )
    assert "größe, 日本" in run("check", tmp_path / "a.game").stderr.decode()


def test_arguments_are_not_taken_for_patterns_of_file_names(tmp_path):
    (tmp_path / "rain").touch()
    command = [sys.executable, "-c", _AS_ON_WINDOWS, "examples", "r[a]in"]
    assert b"r[a]in" in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([sys.executable, "-m", "gamelang", "examples"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")
