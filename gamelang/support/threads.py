"""Runs native code on other threads, so that the calling thread can show progress and respond to Ctrl-C."""

import threading
import time
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import TypeVar

from gamelang.support import progress
from gamelang.support.errors import GamelangError

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 0.5  # how long the other jobs get to stop after a failure
_STACK_BYTES = 16 * 2**20  # a program's recursion may take 4 MB, more than some systems give a thread

_stack_size_lock = threading.Lock()  # the setting belongs to the whole process

Job = Callable[[], None]
Result = TypeVar("Result")


class _DeepThread(threading.Thread):
    """A thread with a stack of `_STACK_BYTES`."""


def with_deep_stack(job: Job) -> None:
    """Runs a job on a thread whose stack is large enough for a program's recursion, and waits for it."""
    if isinstance(threading.current_thread(), _DeepThread):
        job()
    else:
        in_background([job])


def uninterrupted(compute: Callable[[], Result]) -> Result:
    """Returns what a function computes. Ctrl-C ends the wait, but the function runs on, on a thread of its own.

    That is for llvmlite, which frees an object twice, or keeps its lock, if an exception comes at the wrong moment.
    """
    results = []
    with_deep_stack(lambda: results.append(compute()))
    return results[0]


def in_background(jobs: Sequence[Job], watch: Job = lambda: None, stop: Job = lambda: None) -> None:
    """Runs each job on a thread of its own, and waits for them all. The first failure is raised in this thread.

    Args:
        jobs: The functions to run. They share the caller's listener, clock and limits.
        watch: Called on this thread about ten times a second, for example to report progress.
        stop: Called after a failure or Ctrl-C, to ask the jobs that are still running to end.
    """
    results: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(job: Job) -> None:
        try:
            job()
        except BaseException as error:
            results.put(error)
        else:
            results.put(None)

    threads = [_DeepThread(target=progress.context_for_worker().run, args=(run, job), daemon=True) for job in jobs]
    try:
        _start(threads)
        for _ in threads:
            error = _next_result(results, watch)
            if error:
                raise error
    except BaseException:
        stop()
        _join_briefly(threads)
        raise


def _start(threads: Sequence[threading.Thread]) -> None:
    with _stack_size_lock:
        usual_size = threading.stack_size(_STACK_BYTES)
        try:
            for thread in threads:
                thread.start()
        except RuntimeError:
            raise GamelangError(f"the system cannot start {len(threads):,} threads; try fewer --jobs") from None
        finally:
            threading.stack_size(usual_size)


def _next_result(results: SimpleQueue[BaseException | None], watch: Job) -> BaseException | None:
    """Waits for a job to end, and returns its exception or None."""
    while True:
        try:
            return results.get(timeout=_POLL_SECONDS)
        except Empty:
            watch()


def _join_briefly(threads: Sequence[threading.Thread]) -> None:
    """Waits for threads to end, for `_GRACE_SECONDS` in all."""
    end = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        if thread.is_alive():
            thread.join(max(0, end - time.monotonic()))
