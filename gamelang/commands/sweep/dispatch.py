"""Hands out cells, on this machine or on a Dask cluster, and gives the answers as they come."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

from gamelang.commands.sweep.processes import Processes
from gamelang.support import progress
from gamelang.support.errors import GamelangError

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 0.5
_POLL_SECONDS = 0.2
_QUEUED_ON_CLUSTER = 2000


class Workers(NamedTuple):
    submit: Callable[[bytes], Future[bytes]]
    window: int  # how many cells to have handed out at a time
    check: Callable[[], None] = lambda: None  # raises if no answer can come any more
    idle: Callable[[], None] = lambda: None  # called when no answer has come for a moment
    explain: Callable[[Exception], str] = repr  # why a cell got no answer


@contextmanager
def local(plan: bytes, count: int) -> Iterator[Workers]:
    processes, threads = Processes(), ThreadPoolExecutor(count)
    try:
        yield Workers(lambda cell: threads.submit(processes.answer, plan, cell), 2 * count)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.close()


@contextmanager
def on_cluster(plan: bytes, address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker, get_worker
    except ImportError:
        raise GamelangError("--cluster needs Dask; install it with: pip install 'gamelang[cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GamelangError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def check() -> None:
        if client.status != "running":
            raise GamelangError(f"lost the Dask scheduler at {address}")

    had_workers = True

    def idle() -> None:
        nonlocal had_workers
        try:
            has_workers = bool(client.nthreads())
        except Exception:  # a client that loses its scheduler fails in several ways, and `check` tells of that
            return
        if had_workers and not has_workers:
            progress.notice(f"waiting for a worker; start one with: dask worker {address}")
        had_workers = has_workers

    def explain(error: Exception) -> str:
        if isinstance(error, KilledWorker):
            return f"{error.allowed_failures + 1} workers in turn died while they had this cell; is memory short?"
        return repr(error)

    def answer(plan: bytes, cell: bytes) -> bytes:
        """Nested, so that Dask sends its code. A task that a worker cannot import is never answered."""
        try:
            from gamelang.commands.sweep.processes import answer_on_worker
        except ImportError as error:
            problem = f"the worker at {get_worker().address} cannot load gamelang ({error}); install it there"
            return json.dumps({"error": problem}).encode()
        return answer_on_worker(plan, cell)

    try:
        # As a task, not scattered data, the plan is sent once and yet outlives the worker that holds it.
        shared, executor = client.submit(bytes, plan, pure=False), client.get_executor(pure=False)
        yield Workers(lambda cell: executor.submit(answer, shared, cell), _QUEUED_ON_CLUSTER, check, idle, explain)
    finally:
        # Closing a client that is trying to reconnect logs a traceback, which says less than our error.
        log = logging.getLogger("distributed.client")
        silence = logging.Filter("no logger has this name")
        log.addFilter(silence)
        with suppress(TimeoutError):
            client.close(timeout=_CLOSE_SECONDS)
        log.removeFilter(silence)


def answers(workers: Workers, cells: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each cell's key with its `rows` and `notes`, or with its `error`."""
    waiting, running = iter(cells), dict[Future[bytes], str]()
    while True:
        workers.check()
        running.update((workers.submit(cell), key) for key, cell in islice(waiting, workers.window - len(running)))
        if not running:
            return
        done, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
        if not done:
            workers.idle()
        for future in done:
            try:
                answer = json.loads(future.result())
            except Exception as error:
                workers.check()
                answer = {"error": f"its worker failed: {workers.explain(error)}"}
            yield running.pop(future), answer
