"""Prepares Python for work on large or deeply nested source."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_DEEPEST_PYTHON_STACK = 12_000
_recursion_lock = threading.Lock()
_earlier_settings: list[tuple[int, bool]] = []  # one for each block under way, in any thread


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Makes room for the deepest nesting that the language allows, and pauses the collector of cyclic garbage.

    That collector would scan a large tree again and again as it grows, which doubles the time to compile it. Both
    settings are shared by all threads, so they are put back only when the last of them leaves.
    """
    with _recursion_lock:
        _earlier_settings.append((sys.getrecursionlimit(), gc.isenabled()))
        gc.disable()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_PYTHON_STACK))
    try:
        yield
    finally:
        with _recursion_lock:
            recursion_limit, was_collecting = _earlier_settings.pop()
            sys.setrecursionlimit(recursion_limit)
            if was_collecting:
                gc.enable()
