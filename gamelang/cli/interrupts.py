"""Ends the command soon after Ctrl-C, whatever it is doing.

Python handles a signal only between its own instructions, so not during native code, and some libraries swallow the
`KeyboardInterrupt` or turn it into another exception. So the command gets a moment to unwind by itself, and then a
second thread ends the process.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from gamelang.support import files

EXIT_STATUS = 130  # by convention, 128 + SIGINT
interrupted = threading.Event()  # set once Python has handled a Ctrl-C

_GRACE_SECONDS = 0.7
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"
_exit_lock = threading.Lock()


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """Makes Ctrl-C end the process promptly. Enter it once, in the main thread."""
    # A shell makes its background jobs ignore the signal, and that choice must stand.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _on_interrupt)

    # Python writes each signal's number to this socket at once, even while native code is running.
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=_exit_after_interrupt, args=(reader,), daemon=True).start()

    try:
        yield
    finally:
        if interrupted.is_set():
            exit_now()


def exit_now() -> NoReturn:
    """Removes half-written files and ends the process.

    It skips Python's own shutdown, which would free memory that native code may still be using.
    """
    _exit_lock.acquire()  # never released, so that only one thread prints the message
    try:
        files.discard_unfinished()
        reset_terminal = _CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(2) else ""
        os.write(2, f"{reset_terminal}interrupted\n".encode())
    finally:
        os._exit(EXIT_STATUS)


def _on_interrupt(number: int, frame: Any) -> None:
    if interrupted.is_set():
        return
    interrupted.set()
    sys.unraisablehook = lambda swallowed: None  # no traceback if the exception lands in a callback or a finalizer
    raise KeyboardInterrupt


def _exit_after_interrupt(signals: socket.socket) -> None:
    while signals.recv(1)[0] != signal.SIGINT:
        pass
    time.sleep(_GRACE_SECONDS)
    exit_now()
