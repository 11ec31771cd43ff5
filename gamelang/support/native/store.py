"""Finds the machine code of a kernel or routine: in this process, in the cache, or else by compiling it."""

import functools
import gc
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from gamelang.support import cache, progress
from gamelang.support.native.values import TupleType, Type

_COMPILER = "gamelang.support.native.entry"
_lock = threading.RLock()


class Compiled(NamedTuple):
    """A function with all that it calls, compiled for one set of argument types.

    Attributes:
        object_code: The machine code.
        bitcode: The optimised LLVM module from which that was made.
        returns: The type of the result.
    """

    object_code: bytes
    bitcode: bytes
    returns: Type


class Loaded(NamedTuple):
    """Compiled code that is ready to run. It stays in memory until the process ends."""

    compiled: Compiled
    engine: Any

    def address(self, name: str) -> int:
        """Returns the address of one of the functions that `entry` describes."""
        return self.engine.get_function_address(name)


def load(function: Callable[..., Any], arguments: TupleType, is_routine: bool) -> Loaded:
    """Returns the code of a kernel or a routine. The wait for it does not count against the caller's time limit."""
    started = time.monotonic()
    try:
        with _lock:
            return _load(function, arguments, is_routine)
    finally:
        progress.discount_compile_time(time.monotonic() - started)


@functools.cache
def _load(function: Callable[..., Any], arguments: TupleType, is_routine: bool) -> Loaded:
    from gamelang.support.native import machine

    path = _path(function, (arguments, is_routine, machine.host()))
    stored = cache.read(path) if path else None
    if stored:
        compiled = pickle.loads(stored)
    else:
        compiled = _compile(function, arguments, is_routine)
        if path:
            cache.write(path, pickle.dumps(compiled))
    return Loaded(compiled, machine.load(compiled.object_code))


def _path(function: Callable[..., Any], variant: tuple[Any, ...]) -> Path | None:
    """Returns where a function's code is kept, or None if it is not gamelang's own or the cache cannot be written."""
    if not function.__module__.startswith("gamelang."):
        return None
    folder = cache.folder(f"kernels/{cache.fingerprint(function.__module__)}")
    if folder is None:
        return None
    # The layout of a NumPy object depends on the build of Python.
    key = (variant, cache.fingerprint(_COMPILER), sys.implementation.cache_tag, object.__basicsize__)
    return folder / f"{function.__name__}.{cache.entry_name(repr(key).encode())}"


def _compile(function: Callable[..., Any], arguments: TupleType, is_routine: bool) -> Compiled:
    _before_first_compilation()
    with _without_garbage_collection():
        from gamelang.support.native import entry

        return Compiled(*entry.compile_function(function, arguments, is_routine))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the collector, which would scan the compiler's many small objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _before_first_compilation() -> None:
    progress.delay("compiling kernels; later runs start faster")
    cache.prune()
