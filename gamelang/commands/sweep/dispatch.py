"""Hands out a sweep's tasks, on this machine or on a Dask cluster, and yields the answers as they come.

The plan, which all the grid points share, each point's task, and each answer are JSON, as bytes.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

from gamelang.commands.sweep.processes import ProcessPool
from gamelang.support import progress
from gamelang.support.errors import GamelangError

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 0.5
_POLL_SECONDS = 0.2
_QUEUED_ON_CLUSTER = 2000


class Workers(NamedTuple):
    """Somewhere to run tasks.

    Attributes:
        submit: Starts a task, and returns the future of its answer.
        most_in_flight: How many tasks to have submitted and unanswered at a time.
        check_alive: Raises an error if no answer can come any more.
        on_idle: Called when no answer has come for a moment.
        explain: Says why a task got no answer, given what its future raised.
    """

    submit: Callable[[bytes], Future[bytes]]
    most_in_flight: int
    check_alive: Callable[[], None] = lambda: None
    on_idle: Callable[[], None] = lambda: None
    explain: Callable[[Exception], str] = repr


def run_tasks(workers: Workers, tasks: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Runs tasks, each given with a key.

    Yields:
        Each key with its answer, in the order in which they finish. An answer has `rows` and `notes`, or an `error`.
    """
    waiting = iter(tasks)
    in_flight: dict[Future[bytes], str] = {}
    while True:
        workers.check_alive()
        for key, task in islice(waiting, workers.most_in_flight - len(in_flight)):
            in_flight[workers.submit(task)] = key
        if not in_flight:
            return

        done, _ = wait(in_flight, _POLL_SECONDS, FIRST_COMPLETED)
        if not done:
            workers.on_idle()
        for future in done:
            try:
                answer = json.loads(future.result())
            except Exception as error:
                workers.check_alive()
                answer = {"error": f"its worker failed: {workers.explain(error)}"}
            yield in_flight.pop(future), answer


@contextmanager
def on_this_machine(plan: bytes, count: int) -> Iterator[Workers]:
    """Provides up to `count` worker processes, and ends them when the block is left."""
    processes = ProcessPool()
    threads = ThreadPoolExecutor(count)
    try:
        yield Workers(submit=lambda task: threads.submit(processes.answer, plan, task), most_in_flight=2 * count)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.close()


@contextmanager
def on_cluster(plan: bytes, address: str) -> Iterator[Workers]:
    """Provides the workers of the Dask scheduler at an address, and disconnects when the block is left.

    Raises:
        GamelangError: If Dask is not installed, or the scheduler cannot be reached.
    """
    cluster = _Cluster(address)

    def answer(plan: bytes, task: bytes) -> bytes:
        # This is nested so that Dask sends its code. A task that a worker cannot import is never answered.
        from distributed import get_worker

        try:
            from gamelang.commands.sweep.processes import answer_on_worker
        except ImportError as error:
            problem = f"the worker at {get_worker().address} cannot load gamelang ({error}); install it there"
            return json.dumps({"error": problem}).encode()
        return answer_on_worker(plan, task)

    try:
        # As a task, rather than scattered data, the plan is sent once and yet outlives the worker that holds it.
        shared_plan = cluster.client.submit(bytes, plan, pure=False)
        executor = cluster.client.get_executor(pure=False)
        yield Workers(
            submit=lambda task: executor.submit(answer, shared_plan, task),
            most_in_flight=_QUEUED_ON_CLUSTER,
            check_alive=cluster.check_alive,
            on_idle=cluster.report_missing_workers,
            explain=cluster.explain,
        )
    finally:
        cluster.close()


class _Cluster:
    """A connection to a Dask scheduler, which explains its failures in the user's terms."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise GamelangError("--cluster needs Dask; install it with: pip install 'gamelang[cluster]'") from None
        try:
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise GamelangError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._address = address
        self._had_workers = True

    def check_alive(self) -> None:
        if self.client.status != "running":
            raise GamelangError(f"lost the Dask scheduler at {self._address}")

    def report_missing_workers(self) -> None:
        """Gives one notice each time that the cluster is left without workers."""
        try:
            has_workers = bool(self.client.nthreads())
        except Exception:  # a client that loses its scheduler fails in several ways, and `check_alive` reports that
            return
        if self._had_workers and not has_workers:
            progress.notice(f"waiting for a worker; start one with: dask worker {self._address}")
        self._had_workers = has_workers

    def explain(self, error: Exception) -> str:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return f"{error.allowed_failures + 1} workers in turn died while they had this cell; is memory short?"
        return repr(error)

    def close(self) -> None:
        # Closing a client that is trying to reconnect logs a traceback, which says less than our error.
        log = logging.getLogger("distributed.client")
        silence = logging.Filter("no logger has this name")
        log.addFilter(silence)
        with suppress(TimeoutError):
            self.client.close(timeout=_CLOSE_SECONDS)
        log.removeFilter(silence)
