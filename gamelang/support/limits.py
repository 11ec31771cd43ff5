"""The sizes past which gamelang refuses a job. Work a size out before allocating it, then call `require`."""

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

# The changes made by each open `with_limits` block, outermost first.
_own_blocks: ContextVar[tuple[dict[str, int], ...]] = ContextVar("limits", default=())
_main_thread_blocks: list[dict[str, int]] = []


class LimitError(GamelangError):
    """A job that is larger than a limit."""


def limit(name: str) -> int:
    for changes in reversed((*_main_thread_blocks, *_own_blocks.get())):
        if name in changes:
            return changes[name]
    return DEFAULTS[name]


def current() -> dict[str, int]:
    return {name: limit(name) for name in DEFAULTS}


def how_to_raise(name: str) -> str:
    return f"the limit is {limit(name):,}; raise it with --limit {name}=N"


def caused_by_limit(error: SpecError) -> bool:
    texts = [text for each in error.diagnostics for text in (each.message, *each.notes)]
    return any(how_to_raise(name) in text for name in DEFAULTS for text in texts)


def format_count(size: int) -> str:
    """A count for a message, however large."""
    return f"{size:,}" if size < 10**15 else f"about 10^{log10(size):.0f}"


def require(name: str, size: int, what: str, way_forward: str = "") -> None:
    """Refuse a `size` past the limit. `what` has a `{}` for the size: "the grid has {} points"."""
    if size > limit(name):
        parts = (what.replace("{}", format_count(int(size)), 1), how_to_raise(name), way_forward)
        raise LimitError("; ".join(part for part in parts if part))


@contextmanager
def with_limits(**changes: int) -> Iterator[None]:
    """Changes limits inside a `with` block.

    A block in the main thread holds for the whole process. One in another thread holds for that thread's calls alone.
    """
    for name, value in changes.items():
        if name not in DEFAULTS:
            hint = did_you_mean(name, DEFAULTS) or f"the limits are {comma_list(DEFAULTS, 99)}"
            raise UsageError(f"there is no limit `{name}`; {hint}")
        if not 1 <= value < 2**62:
            raise UsageError(f"the limit `{name}` must be between 1 and 2^62, not {value}")
    changes = {name: int(value) for name, value in changes.items()}
    before = _own_blocks.get()
    _own_blocks.set((*before, changes))
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread:
        _main_thread_blocks.append(changes)
    try:
        yield
    finally:
        _own_blocks.set(before)
        if in_main_thread:
            _main_thread_blocks[:] = [each for each in _main_thread_blocks if each is not changes]
