"""Checks the newest version of each open file, one at a time, in a worker process."""

import asyncio
import json
import time
from collections.abc import Callable

from gamelang.commands.lsp.document import Document
from gamelang.commands.lsp.report import Problem, Report
from gamelang.support import pipes

_PATIENCE_SECONDS = 0.7  # after which an outdated check is not worth waiting for, since a new worker starts as quickly
_POLL_SECONDS = 0.1
_LONGEST_REPORT = 2**28  # bytes
_DIED = Problem(0, 0, "note", "the check of this file stopped unexpectedly; `gamelang check` may say why")


class Checker:
    """A queue of files to check, and the worker that checks them."""

    def __init__(self, deliver: Callable[[Document, Report], None]) -> None:
        """Makes an empty queue. `deliver` is called with each report, and the version that it is about."""
        self._deliver = deliver
        self._waiting: dict[str, Document] = {}
        self._has_work = asyncio.Event()
        self._patience = _PATIENCE_SECONDS
        self._worker: asyncio.subprocess.Process | None = None

    def request(self, document: Document) -> None:
        """Queues a file, in place of any earlier version of it."""
        self._waiting[document.uri] = document
        self._has_work.set()

    async def run(self) -> None:
        """Works through the queue until it is cancelled."""
        try:
            while True:
                self._worker = self._worker or await _start_worker()
                await self._has_work.wait()
                document = self._waiting.pop(next(iter(self._waiting)))
                if not self._waiting:
                    self._has_work.clear()
                if await self._check(self._worker, document):
                    self._patience = _PATIENCE_SECONDS
                else:
                    await self._stop_worker()
                    # The time may have gone on compiling a kernel, which must be allowed to finish once.
                    self._patience *= 2
        finally:
            await self._stop_worker()

    async def _check(self, worker: asyncio.subprocess.Process, document: Document) -> bool:
        """Delivers the reports on one file. Returns whether the worker is then ready for another."""
        assert worker.stdin and worker.stdout
        worker.stdin.write(json.dumps([str(document.path), document.text]).encode() + b"\n")
        started = time.monotonic()
        while True:
            try:
                line = await asyncio.wait_for(worker.stdout.readline(), _POLL_SECONDS)
            except TimeoutError:
                if document.uri in self._waiting and time.monotonic() - started > self._patience:
                    return False
                continue
            if not line.endswith(b"\n"):
                self._deliver(document, Report([_DIED], {}, complete=True, last=True))
                return False
            report = Report.from_line(line)
            self._deliver(document, report)
            if report.last:
                return True

    async def _stop_worker(self) -> None:
        worker = self._worker
        self._worker = None
        if worker and worker.returncode is None:
            worker.kill()
            await worker.wait()


async def _start_worker() -> asyncio.subprocess.Process:
    """Starts a worker, and waits until it is ready."""
    command = pipes.child_command("gamelang.commands.lsp.worker")
    worker = await asyncio.create_subprocess_exec(*command, limit=_LONGEST_REPORT, **pipes.child_options())
    assert worker.stdout
    await worker.stdout.readline()
    return worker
