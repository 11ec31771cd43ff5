"""The process that works on a sweep's grid points. `processes.py` starts it, and describes the messages."""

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
from gamelang.commands.shared.json_values import strict_json
from gamelang.commands.simulate.api import simulate
from gamelang.commands.sweep.inputs import Inputs
from gamelang.formats.load import load_with_property
from gamelang.support import limits, progress
from gamelang.support.errors import GamelangError, UsageError

COMMANDS: dict[str, Callable[..., Any]] = {"analyze": analyze, "simulate": simulate}


class _NoteCollector(progress.Listener):
    """Keeps the notices that a command would print, such as a spec's warnings, as one line each."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def notice(self, message: str) -> None:
        diagnostic_and_place = message.splitlines()[:2]
        self.notes.append(" ".join(line.strip() for line in diagnostic_and_place))


def answer(plan: dict[str, Any], task: dict[str, Any]) -> dict[str, Any]:
    """Runs the command at one grid point.

    Args:
        plan: What all the grid points share: the `command`, the `spec`, and the `options` and `limits`.
        task: This point's `params` and further `options`.

    Returns:
        The result's `rows` and `notes`; or an `error`, with `usage` true if an option was wrong.
    """
    collector = _NoteCollector()
    try:
        with limits.with_limits(**plan["limits"]), progress.listening(collector):
            options = dict(plan["options"])
            game = load_with_property(plan["spec"], task["params"], options.pop("property", None))
            result = COMMANDS[plan["command"]](game, **options, **task["options"])
            return strict_json({"rows": result.table(), "notes": [*collector.notes, *result.notes]})
    except GamelangError as error:
        return {"error": error.render().removeprefix("error: "), "usage": isinstance(error, UsageError)}
    except MemoryError:
        return {"error": "this cell needs more memory than is free"}
    except Exception as error:
        return {"error": f"unexpected {error!r}"}


def main(folder: str) -> None:
    """Reads the plan and then answers each task, until the input ends. `folder` is for the copies of the files."""
    # The answers get the real stdout. Whatever a library prints goes to stderr, so that it is not taken for one.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    messages: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_read_messages, args=(messages, folder), daemon=True).start()
    plan = json.loads(messages.get())
    Inputs(*plan["inputs"]).unpack(Path(folder))
    own_version = version("gamelang")

    while True:
        task = json.loads(messages.get())
        if own_version == plan["version"]:
            reply = answer(plan, task)
        else:
            reply = {"error": f"a worker has gamelang {own_version}, not {plan['version']}"}
        with suppress(BrokenPipeError):  # then `_read_messages` is about to end the process
            print(json.dumps(reply), file=answers, flush=True)


def _read_messages(messages: SimpleQueue[str], folder: str) -> None:
    """Queues the input's lines, then ends the process. On its own thread, it notices a killed sweep even mid-task."""
    for line in sys.stdin:
        messages.put(line)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
