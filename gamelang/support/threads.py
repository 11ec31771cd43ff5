"""Runs native code on other threads, so that this one can show progress and hear Ctrl-C."""

import threading
import time
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue

from gamelang.support import progress
from gamelang.support.errors import GamelangError

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 0.5
_STACK_BYTES = 16 * 2**20  # a program's recursion may take 4 MB, more than some systems give a thread

_stack_size_lock = threading.Lock()  # the setting belongs to the whole process


Job = Callable[[], None]


class _DeepThread(threading.Thread):
    """One with a stack of `_STACK_BYTES`."""


def with_deep_stack(job: Job) -> None:
    if isinstance(threading.current_thread(), _DeepThread):
        job()
    else:
        in_background([job])


def in_background(jobs: Sequence[Job], watch: Job = lambda: None, stop: Job = lambda: None) -> None:
    """Runs each job on a thread of its own, calling `watch` now and then. After any failure, calls `stop`.

    The jobs have the caller's listener, clock and limits.
    """
    ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(job: Job) -> None:
        try:
            job()
        except BaseException as error:
            ended.put(error)
        else:
            ended.put(None)

    threads = [_DeepThread(target=progress.context_for_worker().run, args=(run, job), daemon=True) for job in jobs]
    try:
        _start(threads)
        for _ in threads:
            while True:
                try:
                    error = ended.get(timeout=_POLL_SECONDS)
                    break
                except Empty:
                    watch()
            if error:
                raise error
    except BaseException:
        stop()
        end = time.monotonic() + _GRACE_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, end - time.monotonic()))
        raise


def _start(threads: Sequence[threading.Thread]) -> None:
    with _stack_size_lock:
        before = threading.stack_size(_STACK_BYTES)
        try:
            for thread in threads:
                thread.start()
        except RuntimeError:
            raise GamelangError(f"the system cannot start {len(threads):,} threads; try fewer --jobs") from None
        finally:
            threading.stack_size(before)
