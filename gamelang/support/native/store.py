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
from typing import TYPE_CHECKING, Any, NamedTuple

from gamelang.support import cache, progress, threads
from gamelang.support.native.values import TupleType

if TYPE_CHECKING:  # llvmlite is imported only when some code is needed
    from gamelang.support.native.optimisation import Compiled

_COMPILER = "gamelang.support.native.entry"
_lock = threading.Lock()


class Loaded(NamedTuple):
    """Compiled code that is ready to run. It stays in memory until the process ends."""

    compiled: "Compiled"
    engine: Any

    def address(self, name: str) -> int:
        """Returns the address of one of the functions that `entry` describes."""
        return self.engine.get_function_address(name)


def load(function: Callable[..., Any], arguments: TupleType, is_routine: bool, is_busy: bool = False) -> Loaded:
    """Returns the code of a kernel or a routine. The wait for it does not count against the caller's time limit.

    Args:
        function: The plain Python function.
        arguments: The types of its arguments.
        is_routine: Whether it is a routine, rather than a kernel.
        is_busy: Whether the kernel has proved to do so much work that a draft will not do.
    """

    def load_alone() -> Loaded:
        with _lock:
            return _load(function, arguments, is_routine, is_busy)

    started = time.monotonic()
    try:
        return threads.uninterrupted(load_alone)
    finally:
        progress.discount_compile_time(time.monotonic() - started)


@functools.cache
def _load(function: Callable[..., Any], arguments: TupleType, is_routine: bool, is_busy: bool) -> Loaded:
    from gamelang.support.native import machine, optimisation

    path = _path(function, (arguments, is_routine, machine.host()))
    data = cache.read(path) if path else None
    stored = pickle.loads(data) if data else None
    compiled = stored or _compile(function, arguments, is_routine)
    if is_busy and compiled.is_draft:
        compiled = optimisation.revise(compiled)
    if path and compiled is not stored:
        cache.write(path, pickle.dumps(compiled))
    return Loaded(compiled, machine.load(compiled.object_code))


def _path(function: Callable[..., Any], variant: tuple[Any, ...]) -> Path | None:
    """Returns where a function's code is kept, or None if it is not gamelang's own."""
    if not function.__module__.startswith("gamelang."):
        return None
    # The layout of a NumPy object depends on the build of Python.
    key = (variant, cache.fingerprint(_COMPILER), sys.implementation.cache_tag, object.__basicsize__)
    name = f"{function.__name__}.{cache.entry_name(repr(key).encode())}"
    return cache.path_of("kernels", cache.fingerprint(function.__module__), name)


def _compile(function: Callable[..., Any], arguments: TupleType, is_routine: bool) -> "Compiled":
    _explain_delay_once()
    with _without_garbage_collection():
        from gamelang.support.native import entry

        return entry.compile_function(function, arguments, is_routine)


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
def _explain_delay_once() -> None:
    progress.delay("compiling kernels; later runs start faster")
