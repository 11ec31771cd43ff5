"""Starts gamelang's child processes, and gives a process that talks over standard input and output its two pipes."""

import os
import subprocess
import sys
from typing import Any, BinaryIO


def child_command(module: str) -> list[str]:
    """Returns the command that runs a module. With -P, it imports nothing from the current folder."""
    return [sys.executable, "-P", "-m", module]


def child_options() -> dict[str, Any]:
    """Returns the keywords of `Popen` for a child on pipes. Ctrl-C reaches only the parent, which must end it."""
    options: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "env": {"OPENBLAS_NUM_THREADS": "1", **os.environ},
    }
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["start_new_session"] = True
    return options


def take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Returns standard input and output, and puts them out of the reach of libraries.

    Whatever a library prints then goes to stderr, where it is not taken for a message, and its input is empty. On
    Windows, NumPy and SciPy look at standard input as they load, and would hang while another thread is reading it.
    """
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return incoming, outgoing
