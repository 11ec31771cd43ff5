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
from typing import Any, BinaryIO

from gamelang.commands.analyze.api import analyze
from gamelang.commands.shared.json_values import strict_json
from gamelang.commands.simulate.api import simulate
from gamelang.commands.sweep.inputs import Inputs
from gamelang.formats.load import load_with_property
from gamelang.support import limits, pipes, progress
from gamelang.support.errors import GamelangError, UsageError

COMMANDS: dict[str, Callable[..., Any]] = {"analyze": analyze, "simulate": simulate}
FILE_OPTIONS = ("at", "property")  # whose values may name files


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
    incoming, outgoing = pipes.take_standard_streams()
    messages: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_messages, args=(incoming, messages, folder), daemon=True).start()
    plan = json.loads(messages.get())
    problem = prepare(plan, Path(folder))

    while True:
        task = json.loads(messages.get())
        reply = {"error": problem} if problem else answer(plan, task)
        with suppress(OSError):  # then `_read_messages` is about to end the process
            outgoing.write(json.dumps(reply).encode() + b"\n")
            outgoing.flush()


def prepare(plan: dict[str, Any], folder: Path) -> str | None:
    """Unpacks a plan's files, and makes the plan name the copies. Returns why it cannot be run here, or None."""
    own_version = version("gamelang")
    if own_version != plan["version"]:
        return f"a worker has gamelang {own_version}, not {plan['version']}"

    inputs = Inputs(*plan["inputs"])
    try:
        inputs.unpack(folder)
    except OSError as error:
        return f"a worker cannot store its copy of the files: {error}"

    def for_copy(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(for_copy, value))
        return str(inputs.find_copy(Path(value))) if isinstance(value, str) and inputs.has(value) else value

    plan["spec"] = for_copy(plan["spec"])
    for name in plan["options"].keys() & FILE_OPTIONS:
        plan["options"][name] = for_copy(plan["options"][name])
    return None


def _read_messages(incoming: BinaryIO, messages: SimpleQueue[bytes], folder: str) -> None:
    """Queues the input's lines, then ends the process. On its own thread, it notices a killed sweep even mid-task."""
    for line in incoming:
        messages.put(line)
    os.chdir(os.path.dirname(folder))  # Windows does not remove a process's current folder
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
