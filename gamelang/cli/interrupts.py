"""Ends the command soon after Ctrl-C, whatever it is doing.

Python hears the signal only between its own instructions, and some libraries swallow the exception or turn it into
another. So the command has a moment to unwind, and then a second thread ends it.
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

STATUS = 130
heard = threading.Event()
_GRACE_SECONDS = 0.7
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"
_leaving = threading.Lock()


@contextmanager
def heeded() -> Iterator[None]:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a shell has its background jobs ignore it
        signal.signal(signal.SIGINT, _interrupt)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=_watch, args=(reader,), daemon=True).start()
    try:
        yield
    finally:
        if heard.is_set():
            leave()


def leave() -> NoReturn:
    """At once: native code may still be running, and must not see Python shut down."""
    _leaving.acquire()
    try:
        files.discard_unfinished()
        os.write(2, f"{_CLEAR_LINE_AND_SHOW_CURSOR * os.isatty(2)}interrupted\n".encode())
    finally:
        os._exit(STATUS)


def _interrupt(number: int, frame: Any) -> None:
    if not heard.is_set():
        heard.set()
        sys.unraisablehook = lambda swallowed: None
        raise KeyboardInterrupt


def _watch(signals: socket.socket) -> None:
    while signals.recv(1)[0] != signal.SIGINT:
        pass
    time.sleep(_GRACE_SECONDS)
    leave()
