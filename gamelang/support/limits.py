"""The sizes past which gamelang refuses a job, so that it fails at once instead of running out of time or memory.

Work a size out before allocating it, then call `require`. docs/reference/running.md says what each limit counts.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import log10

from gamelang.support.errors import GamelangError, SpecError, UsageError, comma_list, did_you_mean

DEFAULTS = {
    "states": 5 * 10**6,
    "cells": 10**8,
    "transitions": 2 * 10**8,
    "outcomes": 2**20,
    "combinations": 5 * 10**7,
    "actions": 10**6,
    "variables": 10**5,
    "source": 64 * 2**20,
    "imports": 32,
    "bits": 65_536,
    "steps": 10**7,
    "memory": 10**7,
    "bytes": 4 * 2**30,
    "nodes": 10**6,
    "members": 10**6,
    "policies": 2**20,
    "histories": 10**6,
    "revealed": 64,
}

_LARGEST_COUNT_IN_FULL = 10**15  # a message gives a larger count as a power of ten

# The changes made by each open `with_limits` block, outermost first: this caller's, and the main thread's.
_own_blocks: ContextVar[tuple[dict[str, int], ...]] = ContextVar("limits", default=())
_main_thread_blocks: list[dict[str, int]] = []


class LimitError(GamelangError):
    """A job that is larger than a limit."""


def limit(name: str) -> int:
    """Returns the value of a limit: that of the innermost `with_limits` block that sets it, or else the default."""
    for changes in reversed((*_main_thread_blocks, *_own_blocks.get())):
        if name in changes:
            return changes[name]
    return DEFAULTS[name]


def current() -> dict[str, int]:
    """Returns the value of every limit, by name."""
    return {name: limit(name) for name in DEFAULTS}


def how_to_raise(name: str) -> str:
    """Returns the part of a message that gives a limit's value and says how to raise it."""
    return f"the limit is {limit(name):,}; raise it with --limit {name}=N"


def caused_by_limit(error: SpecError) -> bool:
    """Returns whether an error in a spec says that a limit was passed."""
    hints = [how_to_raise(name) for name in DEFAULTS]
    for diagnostic in error.diagnostics:
        for text in (diagnostic.message, *diagnostic.notes):
            if any(hint in text for hint in hints):
                return True
    return False


def format_count(size: int) -> str:
    """Writes a count for a message, as `12,345` or, if it is huge, as `about 10^40`."""
    if size < _LARGEST_COUNT_IN_FULL:
        return f"{size:,}"
    return f"about 10^{log10(size):.0f}"


def require(name: str, size: int, what: str, way_forward: str = "") -> None:
    """Raises a `LimitError` if a size is past a limit.

    Args:
        name: The limit, a key of `DEFAULTS`.
        size: The size that the job needs.
        what: The start of the message, with `{}` for the size, as in "the grid has {} points".
        way_forward: What the user can do apart from raising the limit, if anything.
    """
    if size > limit(name):
        parts = (what.replace("{}", format_count(int(size)), 1), how_to_raise(name), way_forward)
        raise LimitError("; ".join(part for part in parts if part))


@contextmanager
def with_limits(**changes: int) -> Iterator[None]:
    """Changes limits inside a `with` block.

    A block in the main thread holds for the whole process. One in another thread holds for that thread's calls alone.

    Args:
        changes: The new value of each limit to change, as in `with_limits(states=10**7)`.
    """
    changes = {name: _check_limit(name, value) for name, value in changes.items()}
    outer_blocks = _own_blocks.get()
    _own_blocks.set((*outer_blocks, changes))
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread:
        _main_thread_blocks.append(changes)
    try:
        yield
    finally:
        _own_blocks.set(outer_blocks)
        if in_main_thread:
            _main_thread_blocks[:] = [block for block in _main_thread_blocks if block is not changes]


def _check_limit(name: str, value: int) -> int:
    if name not in DEFAULTS:
        hint = did_you_mean(name, DEFAULTS) or f"the limits are {comma_list(DEFAULTS, len(DEFAULTS))}"
        raise UsageError(f"there is no limit `{name}`; {hint}")
    if not 1 <= value < 2**62:
        raise UsageError(f"the limit `{name}` must be between 1 and 2^62, not {value}")
    return int(value)
