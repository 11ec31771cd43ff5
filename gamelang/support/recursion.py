"""Raises Python's recursion limit while deeply nested source is being worked on."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_DEEPEST_PYTHON_STACK = 12_000
_recursion_lock = threading.Lock()
_earlier_recursion_limits: list[int] = []  # one for each block under way, in any thread


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Makes room for the deepest nesting that the language allows.

    Python's limit is shared by all threads, so it is put back only when the last of them leaves.
    """
    with _recursion_lock:
        _earlier_recursion_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_PYTHON_STACK))
    try:
        yield
    finally:
        with _recursion_lock:
            sys.setrecursionlimit(_earlier_recursion_limits.pop())
