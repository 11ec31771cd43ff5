"""Imports Numba on first use, and adapts it in two ways for `jit`.

Time spent compiling is taken off the caller's clock, so that it does not count against a time limit. And compiled code
is stored in gamelang's cache, under a fingerprint of its sources.
"""

import functools
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from gamelang.support import cache, progress
from gamelang.support.errors import GamelangError

_setup_lock = threading.Lock()
_prune_once = functools.cache(cache.prune)


def load_numba() -> ModuleType:
    """Returns the module `numba`. The first call imports it, which is slow."""
    with _setup_lock:
        return _import_numba()


@functools.cache
def _import_numba() -> ModuleType:
    import numba
    import numba.extending
    from numba.core import event

    if numba.config.DISABLE_JIT:
        raise GamelangError("gamelang's kernels work only when compiled; unset NUMBA_DISABLE_JIT")

    # Numba accepts only subclasses of its own `Listener`, which is not available until here.
    class CompileListener(_CompileTimer, event.Listener):
        pass

    class LockListener(_LockTimer, event.Listener):
        pass

    timer = CompileListener()
    # Under the lock, so that no compilation of the user's own is half way through.
    with numba.core.compiler_lock.global_compiler_lock:
        event.register("numba:run_pass", timer)
        event.register("numba:compiler_lock", LockListener(timer))
    return numba


class _CompileTimer:
    """Adds up the time that all threads spend in Numba's passes. Passes nest, and one thread runs them at a time."""

    def __init__(self) -> None:
        self._depth = 0
        self._started_at = 0.0
        self._finished_seconds = 0.0

    def on_start(self, event: Any) -> None:
        if not self._started_at:
            progress.delay("compiling kernels; later runs start faster")
        if self._depth == 0:
            self._started_at = time.monotonic()
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._finished_seconds += time.monotonic() - self._started_at

    def total_seconds(self) -> float:
        """Returns the time so far, including that of a pass that is still running."""
        running_seconds = time.monotonic() - self._started_at if self._depth else 0.0
        return self._finished_seconds + running_seconds


class _LockTimer(threading.local):
    """Takes off a thread's clock the compiling that went on while the thread held Numba's lock, or waited for it."""

    def __init__(self, timer: _CompileTimer) -> None:
        self._timer = timer
        self._depth = 0
        self._seconds_at_start = 0.0

    def on_start(self, event: Any) -> None:
        if self._depth == 0:
            self._seconds_at_start = self._timer.total_seconds()
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth = max(0, self._depth - 1)  # the lock is already held when this listener is registered
        if self._depth == 0:
            progress.discount_compile_time(self._timer.total_seconds() - self._seconds_at_start)


@contextmanager
def cache_for(function: Callable[..., Any]) -> Iterator[bool]:
    """Points Numba at the cache folder of a function, and holds Numba's lock, inside a `with` block.

    Numba's own cache goes stale when a helper in another file changes. So the folder is named by the fingerprint of the
    function's module, which covers its helpers.

    Yields:
        Whether the function can be cached: it is part of gamelang, and the folder can be written.
    """
    numba = load_numba()
    folder = None
    if function.__module__.startswith("gamelang."):
        folder = cache.folder(f"kernels/{cache.fingerprint(function.__module__)}")

    # Compiling one kernel looks up others, so any lock but Numba's own could deadlock with it.
    with numba.core.compiler_lock.global_compiler_lock:
        usual_folder = numba.config.CACHE_DIR
        usual_files = numba.core.caching.IndexDataCacheFile
        numba.config.CACHE_DIR = str(folder)
        numba.core.caching.IndexDataCacheFile = _CacheFiles
        try:
            yield folder is not None
        finally:
            numba.config.CACHE_DIR = usual_folder
            numba.core.caching.IndexDataCacheFile = usual_files


class _CacheFiles:
    """Replaces Numba's `IndexDataCacheFile`, and stores each compilation of a function in a file with a checksum.

    Numba's own files fail on a full disk or when damaged, and their index can pair one process's signature with
    another's code.
    """

    def __init__(self, cache_path: str, filename_base: str, source_stamp: Any) -> None:
        self._folder = Path(cache_path)
        self._name = filename_base

    def load(self, key: Any) -> Any:
        """Returns the compiled code for a key, which includes the signature, or None if it is not stored."""
        data = cache.read(self._path(key))
        return None if data is None else pickle.loads(data)

    def save(self, key: Any, compiled: Any) -> None:
        """Stores compiled code under a key."""
        cache.write(self._path(key), load_numba().core.serialize.dumps(compiled))
        _prune_once()

    def _path(self, key: Any) -> Path:
        versioned_key = repr((load_numba().__version__, key))
        return self._folder / f"{self._name}.{cache.entry_name(versioned_key.encode())}"
