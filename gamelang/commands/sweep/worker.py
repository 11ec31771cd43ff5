"""The process that works on a sweep's cells. `commands/sweep/processes.py` starts it, and says how they talk."""

import json
import os
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from gamelang.commands.analyze.api import analyze
from gamelang.commands.shared.result import strict_json
from gamelang.commands.simulate.api import simulate
from gamelang.commands.sweep.inputs import Inputs
from gamelang.formats.load import load
from gamelang.support import limits, progress
from gamelang.support.errors import GamelangError, UsageError

COMMANDS: dict[str, Callable[..., Any]] = {"analyze": analyze, "simulate": simulate}


class _Notes(progress.Listener):
    def __init__(self) -> None:
        self.notes: list[str] = []

    def notice(self, message: str) -> None:
        self.notes.append(" ".join(line.strip() for line in message.splitlines()[:2]))  # a diagnostic and its place


def answer(plan: dict[str, Any], cell: dict[str, Any]) -> dict[str, Any]:
    try:
        with limits.with_limits(**plan["limits"]), progress.listening(heard := _Notes()):
            game = load(plan["spec"], **cell["params"])
            result = COMMANDS[plan["command"]](game, **plan["options"], **cell["options"])
            return strict_json({"rows": result.table(), "notes": [*heard.notes, *result.notes]})
    except GamelangError as error:
        return {"error": error.render().removeprefix("error: "), "usage": isinstance(error, UsageError)}
    except MemoryError:
        return {"error": "this cell needs more memory than is free"}
    except Exception as error:
        return {"error": f"unexpected {error!r}"}


def main(folder: str) -> None:
    answers, lines = os.fdopen(os.dup(1), "w"), SimpleQueue[str]()
    os.dup2(2, 1)  # whatever a library prints is no answer

    def listen() -> None:
        """On a thread of its own, to notice in the middle of a cell that the sweep was killed."""
        for line in sys.stdin:
            lines.put(line)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    plan, own = json.loads(lines.get()), version("gamelang")
    Inputs(*plan["inputs"]).unpack(Path(folder))
    mismatch = own != plan["version"] and {"error": f"a worker has gamelang {own}, not {plan['version']}"}
    while True:
        cell = json.loads(lines.get())
        with suppress(BrokenPipeError):  # `listen` is about to end this
            print(json.dumps(mismatch or answer(plan, cell)), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
