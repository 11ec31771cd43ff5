"""Finds the fused loop of a layout: in this process, in the cache, or else by compiling it."""

import functools
import hashlib
import pickle
import threading
from pathlib import Path

from gamelang.play.engine.fusion.binding import LoadedLoop
from gamelang.play.engine.fusion.layout import Layout
from gamelang.support import cache
from gamelang.support.native import machine

_COMPILER = "gamelang.play.engine.fusion.compiler"
_MOST_IN_MEMORY = 64

_lock = threading.Lock()
_loops: dict[Layout, LoadedLoop | None] = {}


def load(layout: Layout, may_compile: bool) -> LoadedLoop | None:
    """Returns a layout's loop. It is None if there can be none, or if it would have to be compiled and may not be."""
    with _lock:
        if layout not in _loops:
            path = _path(layout)
            stored = cache.read(path)
            if not (stored or may_compile):
                return None
            if not stored:
                stored = _compile(layout)
                cache.write(path, stored)

            if len(_loops) >= _MOST_IN_MEMORY:
                del _loops[next(iter(_loops))]
            object_code, arrangement = pickle.loads(stored)
            _loops[layout] = LoadedLoop(machine.load(object_code), arrangement) if object_code else None
        return _loops[layout]


def _compile(layout: Layout) -> bytes:
    """Returns the cache's entry for a layout. That it has no loop is worth keeping too."""
    from gamelang.play.engine.fusion import compiler

    try:
        return pickle.dumps(compiler.compile_loop(layout))
    except Exception:  # mostly `CannotFuse`, but no trouble in saving time is a reason to end the user's match
        return pickle.dumps((b"", None))


def _path(layout: Layout) -> Path:
    """Returns where a layout's loop is kept."""
    functions = [(_digest(module), name) for module, name in layout.sources]
    key = repr((functions, layout.arguments, layout.buffers, layout.most_lanes, machine.host()))
    return cache.path_of("kernels", cache.fingerprint(_COMPILER), f"stage.{cache.entry_name(key.encode())}")


@functools.lru_cache(maxsize=512)
def _digest(module: bytes | str) -> str:
    return hashlib.sha256(module.encode() if isinstance(module, str) else module).hexdigest()
