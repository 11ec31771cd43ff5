"""Each thread of a sweep, here or in a Dask worker, hands its cell to a process that works on nothing else.

So a cell that runs out of memory takes no other with it, and the limits and the current folder are the sweep's own.
They talk in lines of JSON: first the plan, then each cell and its answer. The process ends when its input does.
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

_TRIES = 2
_IDLE_SECONDS = 3  # how long a Dask worker keeps a process that has no cell
_WATCH_SECONDS = 0.1


class Processes:
    def __init__(self) -> None:
        self._busy: set[_Process] = set()
        self._idle_since: dict[_Process, float] = {}
        self._lock = threading.Lock()
        self._closed = False

    def answer(self, plan: bytes, cell: bytes) -> bytes:
        for _ in range(_TRIES):
            process = self._take(plan)
            answer = process.answer(cell)
            with self._lock:
                self._busy.discard(process)
                if answer:
                    self._idle_since[process] = time.monotonic()
                    return answer
        return json.dumps({"error": process.cause_of_death}).encode()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in (*self._busy, *self._idle_since):
                process.end()

    def end_idle(self, seconds: float) -> None:
        """Ends the processes that have had no cell for so long."""
        with self._lock:
            for process, since in list(self._idle_since.items()):
                if time.monotonic() - since >= seconds:
                    del self._idle_since[process]
                    process.end()

    def keep_within(self, memory_limit: int) -> None:
        """If this process and its children hold more bytes than the limit, ends the idle ones, or else the largest."""
        with self._lock:
            sizes = {process: _resident_bytes(process.id) for process in (*self._busy, *self._idle_since)}
            if not sizes or _resident_bytes(os.getpid()) + sum(sizes.values()) <= memory_limit:
                return
            if not self._idle_since:
                cause = f"this cell does not fit in its Dask worker's --memory-limit, {memory_limit / 1e6:,.0f} MB"
                max(sizes, key=sizes.__getitem__).kill(cause)
        self.end_idle(0)

    def _take(self, plan: bytes) -> "_Process":
        with self._lock:
            if self._closed:
                raise RuntimeError("the sweep has ended")
            process = next((each for each in self._idle_since if each.plan == plan), None) or _Process(plan)
            self._idle_since.pop(process, None)
            self._busy.add(process)
        return process


class _Process:
    def __init__(self, plan: bytes) -> None:
        self.plan = plan
        self.cause_of_death = "its process died twice; is memory short?"
        self._unsent = [plan]
        self._folder = tempfile.mkdtemp(prefix="gamelang-")  # whichever of the two outlives the other removes it
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "gamelang.commands.sweep.worker", self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            start_new_session=True,  # Ctrl-C is for the sweep to hear
        )
        self.id = self._child.pid

    def answer(self, cell: bytes) -> bytes | None:
        """None if the process has died."""
        child, lines, self._unsent = self._child, [*self._unsent, cell], []
        assert child.stdin and child.stdout
        with suppress(OSError, ValueError):
            child.stdin.writelines(line + b"\n" for line in lines)
            child.stdin.flush()
            if (answer := child.stdout.readline()).endswith(b"\n"):
                return answer
        self.end()
        return None

    def kill(self, cause: str) -> None:
        """For another thread than the one that waits for the answer."""
        self.cause_of_death = cause
        self._child.kill()

    def end(self) -> None:
        with suppress(OSError), self._child:  # which closes the pipes, and waits
            self._child.kill()
        shutil.rmtree(self._folder, ignore_errors=True)


def _resident_bytes(process_id: int) -> int:
    import psutil  # comes with the extra `cluster`

    try:
        return psutil.Process(process_id).memory_info().rss
    except psutil.Error:
        return 0


_worker_lock = threading.Lock()


@functools.cache
def _watched_processes(memory_limit: int | None) -> Processes:
    """Dask neither counts the memory of a worker's children nor ends them, so a thread does both."""
    processes = Processes()

    def watch() -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            processes.end_idle(_IDLE_SECONDS)
            if memory_limit:
                processes.keep_within(memory_limit)

    threading.Thread(target=watch, daemon=True).start()
    return processes


def answer_on_worker(plan: bytes, cell: bytes) -> bytes:
    from distributed import get_worker

    with _worker_lock:
        processes = _watched_processes(get_worker().memory_manager.memory_limit)
    return processes.answer(plan, cell)
