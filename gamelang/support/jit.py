"""The decorators that compile Python functions to machine code, with Numba.

- A `kernel` is called from Python or from other compiled code, like any function.
- A `routine` is a step of the play loop. Calling it gives a `Call`, which the loop runs through a function pointer.
- An `emitted` function is written as LLVM instructions, and only compiled code can call it.

A function is read from the cache, or compiled, only on first use; `native` does that. It may use numbers, arrays and
tuples of them, in the part of Python that docs/internals/compilation.md describes.
"""

import ctypes
import functools
import inspect
import threading
import time
import typing
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Generic, NamedTuple, NoReturn, ParamSpec, TypeVar

import numpy as np

from gamelang.support.native import store
from gamelang.support.native.values import ArrayType, KernelCaller, TupleType, Type, flatten, type_of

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

# `ByRun[F2]` marks an array whose first axis is the run. A routine with such arguments treats each run on its own, so
# the play loop may give it one run's rows alone. If that axis has another length, all the runs share the array.
ByRun = Annotated[R, "by run"]

_NATIVE_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_MOST_SECONDS_IN_DRAFTS = 0.2  # then the kernel is optimised, once, which takes up to a second
_WORD_BYTES = 8
_WORDS_PER_CACHE_LINE = 8


def aligned(shape: int | tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Returns an array of zeros that starts on a cache line, so that no vector load straddles two lines.

    Args:
        shape: The array's shape.
        dtype: A type of 8 bytes.
    """
    size = int(np.prod(shape))
    block: np.ndarray = np.zeros(size + _WORDS_PER_CACHE_LINE - 1, dtype)
    skipped = -block.ctypes.data // _WORD_BYTES % _WORDS_PER_CACHE_LINE
    return block[skipped : skipped + size].reshape(shape)


class _Mode(threading.local):
    """Whether this thread runs kernels as plain Python."""

    interpreted = False


_mode = _Mode()


@contextmanager
def interpreted(when: bool = True) -> Iterator[None]:
    """Runs kernels as plain Python inside a `with` block, if `when` is true, and compiled if it is false.

    On a small input, plain Python is quicker than compiling, or even than loading compiled code.
    """
    was_interpreted = _mode.interpreted
    _mode.interpreted = when
    try:
        with np.errstate(all="ignore"):  # compiled code does not warn of overflow either
            yield
    finally:
        _mode.interpreted = was_interpreted


class kernel(Generic[P, R]):
    """Decorates a function that is compiled on first use, once for each set of argument types.

    Kernels can call each other, but not themselves. A long kernel is optimised only when it has proved to be busy.

    Attributes:
        function: The plain Python function.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        functools.update_wrapper(self, function)
        self._parameter_count = function.__code__.co_argcount
        self._callers: dict[tuple[Any, ...], KernelCaller] = {}
        self._seconds_in_drafts = 0.0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _mode.interpreted:
            return self.function(*args, **kwargs)

        arguments: tuple[Any, ...] = args
        if kwargs or len(args) != self._parameter_count:
            bound = inspect.signature(self.function).bind(*args, **kwargs)
            bound.apply_defaults()
            arguments = bound.args

        key: list[Any] = []
        words: list[Any] = []
        flatten(arguments, key, words)
        caller = self._callers.get(tuple(key))
        if caller is None:
            caller = self._load(tuple(key), arguments)
        if not caller.is_draft:
            return caller(arguments, words)

        started = time.thread_time()
        result = caller(arguments, words)
        self._seconds_in_drafts += time.thread_time() - started
        if self._seconds_in_drafts > _MOST_SECONDS_IN_DRAFTS:
            self._load(tuple(key), arguments, is_busy=True)
        return result

    def _load(self, key: tuple[Any, ...], arguments: tuple[Any, ...], is_busy: bool = False) -> KernelCaller:
        """Loads the code for the types of these arguments, and keeps it for later calls with the same key."""
        types = TupleType(tuple, tuple(type_of(argument) for argument in arguments))
        code = store.load(self.function, types, is_routine=False, is_busy=is_busy)
        _, _, returns, is_draft = code.compiled
        self._callers[key] = KernelCaller(code.address("entry"), code.address("release"), types, returns, is_draft)
        return self._callers[key]

    @property
    def _numba_type_(self) -> Any:
        """Numba reads this attribute when it compiles a function that calls this kernel."""
        from gamelang.support.native.translation import KernelType

        return KernelType(self.function)


class helper(kernel[P, R]):
    """Decorates a kernel that only kernels call."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs the helper as plain Python, which lets a test call it."""
        return self.function(*args, **kwargs)


class emitted:
    """Wraps a function that writes LLVM instructions, so that compiled kernels can call those instructions.

    Attributes:
        returns: The name of the result's Numba type, such as "float64".
        emit: Takes an llvmlite builder and the arguments as LLVM values, and returns the result's LLVM value. An array
            arrives as a pointer to its data.
    """

    def __init__(self, returns: str, emit: Callable[..., Any]) -> None:
        self.returns = returns
        self.emit = emit

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("only compiled code can call this")

    @property
    def _numba_type_(self) -> Any:
        """Numba reads this attribute when it compiles a function that calls this one."""
        from gamelang.support.native.translation import EmittedType

        return EmittedType(self.emit, self.returns)


class Source(NamedTuple):
    """What a native function was compiled from: an LLVM module, as bitcode or assembly, and its name there."""

    module: bytes | str
    name: str


class Call:
    """A native `void function(int64 *words)` together with its arguments, which the call keeps alive.

    Attributes:
        address: The function's address.
        arguments: Its arrays and numbers.
        words: int64 [argument]: the address of an array, an integer, or the bits of a float.
        owner: If the function can fail, the object that explains the failure.
        source: What the function was compiled from, if the play loop may compile it again together with others.
        by_run: The positions of the arguments that are `ByRun` arrays, or else their number of runs.
        times: If the call does nothing except at certain stages of play, their times, as int64 in ascending order.
    """

    by_run: Collection[int] = ()
    times: np.ndarray | None = None

    def __init__(self, address: int, *arguments: Any, owner: Any = None, source: Source | None = None) -> None:
        words: list[Any] = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                words.append(argument.ctypes.data)
            elif isinstance(argument, float):
                words.append(np.float64(argument).view(np.int64))
            else:
                words.append(argument)
        self.address = address
        self.words = np.array(words, np.int64)
        self.arguments = arguments
        self.owner = owner
        self.source = source
        self._kept_alive: tuple[object, ...] = ()

    @classmethod
    def to_python(cls, function: Callable[[], None], owner: Any = None) -> "Call":
        """Returns a call of a Python function. The function must not raise: exceptions cannot cross native code."""
        native = _NATIVE_FUNCTION(lambda words: function())
        address = ctypes.cast(native, ctypes.c_void_p).value
        assert address is not None
        return cls(address).owned_by(owner, native)

    def owned_by(self, owner: Any, *keep_alive: object) -> "Call":
        """Sets the owner and returns this call. `keep_alive` are objects that the call reaches only by address."""
        self.owner = owner
        self._kept_alive = (self._kept_alive, keep_alive)
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a native call holds addresses, so it cannot be copied or pickled")

    def __call__(self) -> None:
        """Runs the function once."""
        _NATIVE_FUNCTION(self.address)(self.words.ctypes.data)


class routine:
    """Decorates a step of the play loop. Calling the routine does not run it, but binds its arguments into a `Call`.

    Each parameter is annotated with `int`, `float`, an array type such as `F1`, or a NamedTuple of those. A routine
    returns nothing and cannot raise.

    Attributes:
        function: The plain Python function.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        functools.update_wrapper(self, function)
        self._address = 0
        self._source: Source | None = None

    def __call__(self, *arguments: Any) -> Call:
        flat_arguments = list(self._flatten(_declared_types(self.function), arguments))
        if not self._address:
            code = self.code()
            self._source = Source(code.compiled.bitcode, "entry")
            self._address = code.address("entry")
        call = Call(self._address, *flat_arguments, source=self._source)
        call.by_run = _positions_by_run(self.function)
        return call

    def code(self) -> store.Loaded:
        """Returns the routine's machine code, with the LLVM module from which it was made."""
        types = TupleType(tuple, tuple(_declared_types(self.function).values()))
        return store.load(self.function, types, is_routine=True)

    def _flatten(self, declared_types: dict[str, Type], arguments: tuple[Any, ...]) -> Iterator[Any]:
        """Checks arguments against their declared types, and yields them flat, each array followed by its extents."""
        for (name, declared), argument in zip(declared_types.items(), arguments, strict=True):
            if isinstance(declared, TupleType):
                yield from self._flatten(_declared_types(declared.kind), argument)
            elif isinstance(declared, ArrayType):
                dtype, rank, _, _ = declared
                if not (argument.dtype == dtype and argument.ndim == rank and argument.flags.c_contiguous):
                    raise TypeError(f"{self.function.__name__}: `{name}` must be a C-ordered array of {dtype, rank}")
                yield argument
                yield from argument.shape
            else:
                yield int(argument) if declared == "int64" else float(argument)


@functools.cache
def _declared_types(annotated: Any) -> dict[str, Type]:
    """Returns the type of each parameter of a routine, or field of a NamedTuple."""
    hints = typing.get_type_hints(annotated, include_extras=True)
    return {name: _declared_type(hint) for name, hint in hints.items() if name != "return"}


@functools.cache
def _positions_by_run(function: Callable[..., None]) -> frozenset[int]:
    """Returns the positions, among a routine's flat arguments, of each `ByRun` array and of its first extent."""
    hints = typing.get_type_hints(function, include_extras=True)
    positions = set()
    position = 0
    for name, declared in _declared_types(function).items():
        if "by run" in getattr(hints[name], "__metadata__", ()):
            positions |= {position, position + 1}
        position += _count_words(declared)
    return frozenset(positions)


def _count_words(declared: Type) -> int:
    if isinstance(declared, TupleType):
        return sum(map(_count_words, declared.items))
    return 1 + declared.rank if isinstance(declared, ArrayType) else 1


def _declared_type(hint: Any) -> Type:
    if hasattr(hint, "_fields"):
        return TupleType(hint, tuple(_declared_types(hint).values()))
    if hasattr(hint, "__metadata__"):
        return ArrayType(*hint.__metadata__[:2])
    return {int: "int64", float: "float64"}[hint]
