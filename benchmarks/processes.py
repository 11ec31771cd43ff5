"""Every command of the README and the tutorial, from the start of Python to its exit: on an empty cache, and again."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Comparison, timed

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "docs/guide/tutorial.md"]
OTHER_COMMANDS = ["--help", "check admission"]

# A named spec, which may continue an earlier block, or a command.
STEP = re.compile(
    r"^```game(?P<more> more)?\n(?P<spec># (?P<file>\S+\.game).*?)^```|^\$ gamelang (?P<words>.*?[^\\])$", re.M | re.S
)


def follow(page: str, folder: Path) -> Iterator[str]:
    """Writes a page's specs to a folder as a reader would, and yields each command when the page reaches it."""
    for step in STEP.finditer((ROOT / page).read_text(encoding="utf-8")):
        if step["words"]:
            yield " ".join(step["words"].replace("\\\n", "").split())
        else:
            with (folder / step["file"]).open("a" if step["more"] else "w", encoding="utf-8") as file:
                file.write(step["spec"])


def run(command: str, folder: Path, cache: str) -> None:
    # An installed package has its bytecode, which a checkout may not be allowed to write.
    settings = {"GAMELANG_CACHE": cache, "PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    arguments = [sys.executable, "-m", "gamelang", *shlex.split(command)]
    subprocess.run(arguments, env=os.environ | settings, cwd=folder, check=True, capture_output=True)


def time_command(command: str, folder: Path) -> Iterator[Comparison]:
    # The later runs go first, since they also write Python's bytecode.
    run_again = partial(run, command, folder, str(folder / "cache"))
    run_again()
    later, _ = timed(run_again, time.perf_counter)

    started = time.perf_counter()
    run(command, folder, tempfile.mkdtemp(dir=folder))
    yield f"`gamelang {command}`, first run", None, time.perf_counter() - started, None
    yield f"`gamelang {command}`", None, later, None


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for command in OTHER_COMMANDS:
            yield from time_command(command, folder)
        for page in PAGES:
            for command in follow(page, folder):
                yield from time_command(command, folder)
