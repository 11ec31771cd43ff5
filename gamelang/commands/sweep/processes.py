"""Runs each grid point of a sweep in a child process, whether on this machine or inside a Dask worker.

A child works on one grid point at a time, so a point that runs out of memory takes no other with it, and the size
limits and the current folder are the sweep's own. Messages are lines of JSON: the child first gets the plan, and then
answers each task. It ends when its input does.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

from gamelang.support import pipes

_TRIES = 2
_IDLE_SECONDS = 3  # how long a Dask worker keeps a process that has no task
_WATCH_SECONDS = 0.1


class ProcessPool:
    """Child processes, started on demand and reused for later tasks of the same plan. It is thread-safe."""

    def __init__(self) -> None:
        self._busy: set[_Process] = set()
        self._idle_since: dict[_Process, float] = {}
        self._lock = threading.Lock()
        self._closed = False

    def answer(self, plan: bytes, task: bytes) -> bytes:
        """Runs a task, and waits for its answer. If the process dies, the task is tried once more in another."""
        for _ in range(_TRIES):
            process = self._take(plan)
            answer = process.answer(task)
            with self._lock:
                self._busy.discard(process)
                if answer:
                    self._idle_since[process] = time.monotonic()
                    return answer
        return json.dumps({"error": process.cause_of_death}).encode()

    def close(self) -> None:
        """Ends all the processes, busy or not, and refuses further tasks."""
        with self._lock:
            self._closed = True
            for process in (*self._busy, *self._idle_since):
                process.end()

    def end_idle(self, seconds: float) -> None:
        """Ends the processes that have had no task for so long."""
        with self._lock:
            for process, since in list(self._idle_since.items()):
                if time.monotonic() - since >= seconds:
                    del self._idle_since[process]
                    process.end()

    def keep_within(self, memory_limit: int) -> None:
        """Ends the idle children, or else the largest, if this process and its children hold too many bytes."""
        with self._lock:
            sizes = {process: process.resident_bytes() for process in (*self._busy, *self._idle_since)}
            if not sizes or _resident_bytes(os.getpid()) + sum(sizes.values()) <= memory_limit:
                return
            if not self._idle_since:
                cause = f"this cell does not fit in its Dask worker's --memory-limit, {memory_limit / 1e6:,.0f} MB"
                largest = max(sizes, key=sizes.__getitem__)
                largest.kill(cause)
        self.end_idle(0)

    def _take(self, plan: bytes) -> "_Process":
        """Returns an idle process that has this plan, or a new one, and marks it as busy."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the sweep has ended")
            process = next((each for each in self._idle_since if each.plan == plan), None) or _Process(plan)
            self._idle_since.pop(process, None)
            self._busy.add(process)
        return process


class _Process:
    """One child, which runs `worker.py` for one plan."""

    def __init__(self, plan: bytes) -> None:
        self.plan = plan
        self.cause_of_death = "its process died twice; is memory short?"
        self._unsent = [plan]
        self._folder = tempfile.mkdtemp(prefix="gamelang-")  # parent or child removes it, whichever lives longer
        command = [*pipes.child_command("gamelang.commands.sweep.worker"), self._folder]
        self._child = subprocess.Popen(command, **pipes.child_options())

    def answer(self, task: bytes) -> bytes | None:
        """Sends a task and returns its answer, or None if the process has died."""
        child = self._child
        lines = [*self._unsent, task]
        self._unsent = []
        assert child.stdin and child.stdout
        with suppress(OSError, ValueError):
            child.stdin.writelines(line + b"\n" for line in lines)
            child.stdin.flush()
            answer = child.stdout.readline()
            if answer.endswith(b"\n"):
                return answer
        self.end()
        return None

    def resident_bytes(self) -> int:
        """Returns the memory that the child holds."""
        # In a virtual environment on Windows, the child is a small launcher, and Python is its child.
        return _resident_bytes(self._child.pid, with_children=sys.platform == "win32")

    def kill(self, cause: str) -> None:
        """Kills the child from another thread. The thread that waits for its answer then cleans up."""
        self.cause_of_death = cause
        self._child.kill()

    def end(self) -> None:
        """Kills the child, and removes its folder."""
        with suppress(OSError), self._child:  # which closes the pipes, and waits
            self._child.kill()
        shutil.rmtree(self._folder, ignore_errors=True)


def _resident_bytes(process_id: int, with_children: bool = False) -> int:
    import psutil  # comes with the extra `cluster`

    try:
        process = psutil.Process(process_id)
        children = process.children() if with_children else []
        return sum(each.memory_info().rss for each in [process, *children])
    except psutil.Error:
        return 0


_worker_lock = threading.Lock()


@functools.cache
def _pool_of_dask_worker(memory_limit: int | None) -> ProcessPool:
    """Returns this Dask worker's one pool, with a thread that limits and ends its children, since Dask does not."""
    processes = ProcessPool()

    def watch() -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            processes.end_idle(_IDLE_SECONDS)
            if memory_limit:
                processes.keep_within(memory_limit)

    threading.Thread(target=watch, daemon=True).start()
    return processes


def answer_on_worker(plan: bytes, task: bytes) -> bytes:
    """Runs a task from inside a Dask worker, and returns its answer."""
    from distributed import get_worker

    with _worker_lock:
        processes = _pool_of_dask_worker(get_worker().memory_manager.memory_limit)
    return processes.answer(plan, task)
