"""The one way in to Numba: `kernel` for functions that Python calls, `routine` for steps of the play loop.

Numba is imported, and a function compiled or read from the cache, only on first use.
"""

import ctypes
import functools
import itertools
import pickle
import threading
import time
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Annotated, Any, Generic, NoReturn, ParamSpec, TypeVar

import numpy as np

from gamelang.support import cache, progress
from gamelang.support.errors import GamelangError

P = ParamSpec("P")
R = TypeVar("R")

# The argument types of routines, beside `int` and `float`: C-ordered arrays, by element type and rank.
F1 = Annotated[np.ndarray, "float64", 1]
F2 = Annotated[np.ndarray, "float64", 2]
F3 = Annotated[np.ndarray, "float64", 3]
I1 = Annotated[np.ndarray, "int64", 1]
I2 = Annotated[np.ndarray, "int64", 2]
I3 = Annotated[np.ndarray, "int64", 3]
N1 = Annotated[np.ndarray, "int32", 1]
U1 = Annotated[np.ndarray, "uint64", 1]  # unsigned indices spare Numba's check for negative ones

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_setup_lock = threading.Lock()


def aligned(shape: int | tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Zeros of 8 bytes each that start on a cache line, so that no vector that a routine loads straddles two."""
    size = int(np.prod(shape))
    block: np.ndarray = np.zeros(size + 7, dtype)
    return block[-block.ctypes.data // 8 % 8 :][:size].reshape(shape)


class _Mode(threading.local):
    interpreted = False


_mode = _Mode()


@contextmanager
def interpreted(when: bool = True) -> Iterator[None]:
    """Run kernels as plain Python: on a small input that is quicker than importing Numba."""
    before, _mode.interpreted = _mode.interpreted, when
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _mode.interpreted = before


class kernel(Generic[P, R]):
    """Decorates a function that Numba compiles. Kernels call each other freely."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        functools.update_wrapper(self, function)
        self._made: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self.function if _mode.interpreted else self._dispatcher)(*args, **kwargs)

    @property
    def _dispatcher(self) -> Any:
        if self._made is None:
            with _cache_for(self.function) as cached:
                if self._made is None:
                    self._made = _numba().njit(cache=cached, **_OPTIONS)(self.function)
        return self._made

    @property
    def _numba_type_(self) -> Any:
        return _numba().types.Dispatcher(self._dispatcher)


class emitted:
    """Decorates `emit(builder, *values)`, which writes LLVM instructions, so that compiled kernels can call it.

    Arrays arrive as pointers to their data. `returns` names the Numba type of the result.
    """

    def __init__(self, returns: str, emit: Callable[..., Any]) -> None:
        self.returns, self.emit = returns, emit

    @functools.cached_property
    def _numba_type_(self) -> Any:
        numba = _numba()

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = numba.core.cgutils.unpack_tuple(builder, arguments[0])
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, numba.types.Array) else value
                for kind, value in zip(signature.args[0], given, strict=True)
            ]
            return self.emit(builder, *values)

        def infer(typing_context: Any, *kinds: Any) -> Any:
            return getattr(numba.types, self.returns)(numba.types.StarArgTuple.from_types(kinds)), generate

        self._intrinsic = numba.extending.intrinsic(infer)  # Numba holds it only weakly
        typing_context = numba.core.registry.cpu_target.typing_context
        typing_context.refresh()
        return typing_context.resolve_value_type(self._intrinsic)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("only compiled code can call this")


class Call:
    """A native `void function(int64 *words)` together with its arguments, which it keeps alive.

    An array takes a word for its address and one for each extent; a number takes one word. A function that can fail
    has an `owner` that explains the failure.
    """

    def __init__(self, address: int, *arguments: Any, owner: Any = None) -> None:
        words: list[Any] = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                words += [argument.ctypes.data, *argument.shape]
            else:
                words.append(np.float64(argument).view(np.int64) if isinstance(argument, float) else argument)
        self.address = address
        self.words = np.array(words, np.int64)
        self.owner, self._alive = owner, arguments

    @classmethod
    def to_python(cls, function: Callable[[], None], owner: Any = None) -> "Call":
        """`function` must not raise, since an exception cannot cross native code."""
        native = _NATIVE(lambda words: function())
        return cls(ctypes.cast(native, ctypes.c_void_p).value or 0).owned_by(owner, native)

    def owned_by(self, owner: Any, *keep_alive: object) -> "Call":
        """This call, which now also keeps alive what it reaches only by address."""
        self.owner, self._alive = owner, (self._alive, keep_alive)
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a native call holds addresses, so it cannot be copied or pickled")

    def __call__(self) -> None:
        _NATIVE(self.address)(self.words.ctypes.data)


_NATIVE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class routine:
    """Decorates a step of the play loop. Calling it binds the arguments and gives a `Call`.

    Arguments are annotated `int`, `float`, with the array types above, or with a NamedTuple of those. A routine cannot
    raise.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        functools.update_wrapper(self, function)
        self._kinds = _kinds_of(function)
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Call:
        checked = list(self._flattened(self._kinds, arguments))
        if self._compiled is None:
            with _cache_for(self.function) as cached:
                if self._compiled is None:
                    self._compiled = self._compile(cached)
        return Call(self._compiled.address, *checked)

    def _flattened(self, kinds: dict[str, Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
        for (name, kind), argument in zip(kinds.items(), arguments, strict=True):
            if hasattr(kind, "_fields"):
                yield from self._flattened(_kinds_of(kind), argument)
            elif not isinstance(kind, tuple):
                yield kind(argument)
            elif argument.dtype == kind[0] and argument.ndim == kind[1] and argument.flags.c_contiguous:
                yield argument
            else:
                raise TypeError(f"{self.function.__name__}: `{name}` must be a C-ordered array of {kind}")

    def _compile(self, cached: bool) -> Any:
        numba = _numba()
        # Each routine gets its own copy of `_entry`, under its own name, so that Numba can cache it.
        names = {
            "__name__": __name__,
            "_body": numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(self.function),
            "_unpack": _unpacker(list(self._kinds.values())),
        }
        entry = FunctionType(_entry.__code__, names)
        entry.__qualname__ = f"{self.function.__module__}.{self.function.__qualname__}"
        signature = numba.types.void(numba.types.CPointer(numba.types.int64))
        return numba.cfunc(signature, cache=cached, error_model="numpy")(entry)


@functools.cache
def _kinds_of(annotated: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(annotated, include_extras=True)
    return {name: getattr(hint, "__metadata__", hint) for name, hint in hints.items() if name != "return"}


_body: Any
_unpack: Any


def _entry(words: Any) -> None:
    _body(*_unpack(words))  # noqa: F821


def _unpacker(kinds: list[Any]) -> Any:
    """An intrinsic that turns the words of a `Call` back into a tuple of arguments."""
    numba = _numba()
    types = numba.types

    def type_of(kind: Any) -> Any:
        if hasattr(kind, "_fields"):
            return types.BaseTuple.from_types([type_of(each) for each in _kinds_of(kind).values()], kind)
        return {int: types.int64, float: types.float64}.get(kind) or types.Array(getattr(types, kind[0]), kind[1], "C")

    result = types.Tuple([type_of(kind) for kind in kinds])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = functools.partial(context.get_constant, types.intp)
        words = (builder.load(builder.gep(arguments[0], [word(index)])) for index in itertools.count())

        def read(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [read(each) for each in kind])
            if not isinstance(kind, types.Array):
                return builder.bitcast(next(words), context.get_value_type(kind))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(next(words), array.data.type)
            shape = [next(words) for _ in range(kind.ndim)]
            strides = [word(kind.dtype.bitwidth // 8)]
            for extent in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], extent))
            context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
            return array._getvalue()

        return read(result)

    return numba.extending.intrinsic(lambda typing_context, words: (result(words), generate))


def _numba() -> ModuleType:
    with _setup_lock:
        return _set_up_numba()


@functools.cache
def _set_up_numba() -> ModuleType:
    import numba
    import numba.extending
    from numba.core import event

    if numba.config.DISABLE_JIT:
        raise GamelangError("gamelang's kernels work only when compiled; unset NUMBA_DISABLE_JIT")

    class Passes(event.Listener):
        """Adds up the time spent compiling, by any thread. Passes nest, and only one thread runs them at a time."""

        depth = 0
        began = 0.0
        seconds = 0.0

        def on_start(self, happening: Any) -> None:
            if not self.began:
                progress.delay("compiling kernels; later runs start faster")
            if self.depth == 0:
                self.began = time.monotonic()
            self.depth += 1

        def on_end(self, happening: Any) -> None:
            self.depth -= 1
            if self.depth == 0:
                self.seconds += time.monotonic() - self.began

        def seconds_so_far(self) -> float:
            return self.seconds + (time.monotonic() - self.began if self.depth else 0.0)

    passes = Passes()

    class Waits(event.Listener, threading.local):
        """Excuses a thread the compiling that went on while it held the compiler's lock, or waited for it."""

        depth = 0
        seconds_before = 0.0

        def on_start(self, happening: Any) -> None:
            if self.depth == 0:
                self.seconds_before = passes.seconds_so_far()
            self.depth += 1

        def on_end(self, happening: Any) -> None:
            self.depth = max(0, self.depth - 1)
            if self.depth == 0:
                progress.discount_compile_time(passes.seconds_so_far() - self.seconds_before)

    # Under the lock, so that no compilation of the user's own is half way through.
    with numba.core.compiler_lock.global_compiler_lock:
        event.register("numba:run_pass", passes)
        event.register("numba:compiler_lock", Waits())
    return numba


@contextmanager
def _cache_for(function: Callable[..., Any]) -> Iterator[bool]:
    """Numba's own cache goes stale when a helper in another file changes, so the folder is named by the sources."""
    config, caching = _numba().config, _numba().core.caching
    ours = function.__module__.startswith("gamelang.")
    folder = cache.folder(f"kernels/{cache.fingerprint(function.__module__)}") if ours else None
    # Compiling one kernel looks up others, so any lock but Numba's own could deadlock with it.
    with _numba().core.compiler_lock.global_compiler_lock:
        before = config.CACHE_DIR, caching.IndexDataCacheFile
        config.CACHE_DIR, caching.IndexDataCacheFile = str(folder), _CacheFiles
        try:
            yield folder is not None
        finally:
            config.CACHE_DIR, caching.IndexDataCacheFile = before


class _CacheFiles:
    """One checked file for each compilation of a function.

    Numba's own files fail on a full disk or when damaged, and their index can pair one process's signature with
    another's code.
    """

    def __init__(self, cache_path: str, filename_base: str, source_stamp: Any) -> None:
        self._folder, self._name = Path(cache_path), filename_base

    def _path(self, key: Any) -> Path:
        entry = cache.entry_name(repr((_numba().__version__, key)).encode())
        return self._folder / f"{self._name}.{entry}"

    def load(self, key: Any) -> Any:
        data = cache.read(self._path(key))
        return data and pickle.loads(data)

    def save(self, key: Any, compiled: Any) -> None:
        cache.write(self._path(key), _numba().core.serialize.dumps(compiled))
        _prune_once()


_prune_once = functools.cache(cache.prune)
