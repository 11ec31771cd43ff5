"""The decorators that compile Python functions to machine code, with Numba.

- A `kernel` is called from Python or from other compiled code, like any function.
- A `routine` is a step of the play loop. Calling it gives a `Call`, which the loop runs through a function pointer.
- An `emitted` function is written as LLVM instructions, and only compiled code can call it.

Numba is imported, and a function is compiled or read from the cache, only on first use.

`in_place_kernel`, `helper` and `inlined` are kinds of `kernel` that keep a kernel quick when it is split into many
small functions.
"""

import ctypes
import functools
import itertools
import threading
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Annotated, Any, ClassVar, Generic, NoReturn, ParamSpec, TypeVar

import numpy as np

from gamelang.support.numba_setup import cache_for, load_numba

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

_NUMBA_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_NATIVE_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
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

    On a small input, plain Python is quicker than importing Numba.
    """
    was_interpreted = _mode.interpreted
    _mode.interpreted = when
    try:
        with np.errstate(all="ignore"):  # compiled code does not warn of overflow either
            yield
    finally:
        _mode.interpreted = was_interpreted


class kernel(Generic[P, R]):
    """Decorates a function that Numba compiles on first use. Kernels can call each other.

    Attributes:
        function: The plain Python function.
    """

    targetoptions: ClassVar[dict[str, Any]] = _NUMBA_OPTIONS  # Numba reads this name, to see whether to inline

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        functools.update_wrapper(self, function)
        self._compiled: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _mode.interpreted:
            return self.function(*args, **kwargs)
        return self._dispatcher(*args, **kwargs)

    @property
    def _dispatcher(self) -> Any:
        """Numba's wrapper of the function, which compiles it once for each set of argument types."""
        if self._compiled is None:
            with cache_for(self.function) as cached:
                if self._compiled is None:  # another thread may have been first to the lock
                    self._compiled = load_numba().njit(cache=cached, **self.targetoptions)(self.function)
        return self._compiled

    @property
    def _numba_type_(self) -> Any:
        """Numba reads this attribute when it compiles a function that calls this kernel."""
        return load_numba().types.Dispatcher(self._dispatcher)


class in_place_kernel(kernel[P, R]):
    """Decorates a kernel that neither creates nor returns an array.

    It counts no references to arrays. Where arrays are passed to many small helpers, that saves a third of the time.
    """

    targetoptions: ClassVar[dict[str, Any]] = {**kernel.targetoptions, "_nrt": False}


class helper(in_place_kernel[P, R]):
    """Decorates an in-place kernel that only kernels call. Having no wrapper for Python, it compiles sooner."""

    targetoptions: ClassVar[dict[str, Any]] = {**in_place_kernel.targetoptions, "no_cpython_wrapper": True}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs the helper as plain Python, which lets a test call it."""
        return self.function(*args, **kwargs)


class inlined(helper[P, R]):
    """Decorates a helper whose body is copied into its caller.

    Numba optimises a function again at each level of calls above it. So a helper that itself calls helpers, and has one
    caller, compiles sooner this way.
    """

    targetoptions: ClassVar[dict[str, Any]] = {**helper.targetoptions, "inline": "always"}

    @property
    def py_func(self) -> Callable[P, R]:
        """Numba reads the body to copy from this attribute."""
        return self.function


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

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """Numba reads this attribute when it compiles a function that calls this one."""
        numba = load_numba()

        def infer(typing_context: Any, *argument_types: Any) -> Any:
            return_type = getattr(numba.types, self.returns)
            signature = return_type(numba.types.StarArgTuple.from_types(argument_types))
            return signature, self._generate

        self._intrinsic = numba.extending.intrinsic(infer)  # Numba holds it only weakly
        typing_context = numba.core.registry.cpu_target.typing_context
        typing_context.refresh()
        return typing_context.resolve_value_type(self._intrinsic)

    def _generate(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Writes the instructions of one call. Numba passes all the call's arguments as one tuple."""
        numba = load_numba()
        given = numba.core.cgutils.unpack_tuple(builder, arguments[0])
        values = []
        for numba_type, value in zip(signature.args[0], given, strict=True):
            if isinstance(numba_type, numba.types.Array):
                value = context.make_array(numba_type)(context, builder, value).data
            values.append(value)
        return self.emit(builder, *values)


class Call:
    """A native `void function(int64 *words)` together with its arguments, which the call keeps alive.

    Attributes:
        address: The function's address.
        words: int64 [word], the arguments. An array takes one word for its address and one for each extent. A number
            takes one word, which for a float holds its bits.
        owner: If the function can fail, the object that explains the failure.
    """

    def __init__(self, address: int, *arguments: Any, owner: Any = None) -> None:
        words: list[Any] = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                words += [argument.ctypes.data, *argument.shape]
            elif isinstance(argument, float):
                words.append(np.float64(argument).view(np.int64))
            else:
                words.append(argument)
        self.address = address
        self.words = np.array(words, np.int64)
        self.owner = owner
        self._kept_alive = arguments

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
        self._parameter_types = _declared_types(function)
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Call:
        flat_arguments = list(self._flatten(self._parameter_types, arguments))
        if self._compiled is None:
            with cache_for(self.function) as cached:
                if self._compiled is None:  # another thread may have been first to the lock
                    self._compiled = self._compile(cached)
        return Call(self._compiled.address, *flat_arguments)

    def _flatten(self, declared_types: dict[str, Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
        """Checks arguments against their declared types, and yields them with each NamedTuple spread out."""
        for (name, declared), argument in zip(declared_types.items(), arguments, strict=True):
            if _is_named_tuple(declared):
                yield from self._flatten(_declared_types(declared), argument)
            elif declared in (int, float):
                yield declared(argument)
            else:
                dtype, rank = declared
                if not (argument.dtype == dtype and argument.ndim == rank and argument.flags.c_contiguous):
                    raise TypeError(f"{self.function.__name__}: `{name}` must be a C-ordered array of {declared}")
                yield argument

    def _compile(self, cached: bool) -> Any:
        """Compiles a C function that unpacks the words of a `Call` and runs the routine."""
        numba = load_numba()
        # Each routine gets its own copy of `_entry`, under its own name, so that Numba can cache it.
        entry_globals = {
            "__name__": __name__,
            "_body": numba.njit(forceinline=True, no_cpython_wrapper=True, **_NUMBA_OPTIONS)(self.function),
            "_unpack": _make_unpacker(list(self._parameter_types.values())),
        }
        entry = FunctionType(_entry.__code__, entry_globals)
        entry.__qualname__ = f"{self.function.__module__}.{self.function.__qualname__}"
        signature = numba.types.void(numba.types.CPointer(numba.types.int64))
        return numba.cfunc(signature, cache=cached, error_model="numpy")(entry)


_body: Any
_unpack: Any


def _entry(words: Any) -> None:
    """The template of a routine's entry point. `routine._compile` supplies `_body` and `_unpack`."""
    _body(*_unpack(words))  # noqa: F821


@functools.cache
def _declared_types(annotated: Any) -> dict[str, Any]:
    """The type of each parameter of a routine, or field of a NamedTuple. An array's is a pair (dtype, rank)."""
    hints = typing.get_type_hints(annotated, include_extras=True)
    return {name: getattr(hint, "__metadata__", hint) for name, hint in hints.items() if name != "return"}


def _is_named_tuple(declared: Any) -> bool:
    return hasattr(declared, "_fields")


def _to_numba_type(declared: Any) -> Any:
    types = load_numba().types
    if _is_named_tuple(declared):
        field_types = [_to_numba_type(field) for field in _declared_types(declared).values()]
        return types.BaseTuple.from_types(field_types, declared)
    if declared is int:
        return types.int64
    if declared is float:
        return types.float64
    dtype, rank = declared
    return types.Array(getattr(types, dtype), rank, "C")


def _make_unpacker(declared_types: list[Any]) -> Any:
    """Returns a Numba intrinsic that turns the words of a `Call` back into a tuple of arguments."""
    numba = load_numba()
    tuple_type = numba.types.Tuple([_to_numba_type(declared) for declared in declared_types])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        indices = (context.get_constant(numba.types.intp, index) for index in itertools.count())
        words = (builder.load(builder.gep(arguments[0], [index])) for index in indices)
        return _read_value(context, builder, words, tuple_type)

    return numba.extending.intrinsic(lambda typing_context, words: (tuple_type(words), generate))


def _read_value(context: Any, builder: Any, words: Iterator[Any], numba_type: Any) -> Any:
    """Writes the instructions that build a value of a Numba type from the next words."""
    types = load_numba().types
    if isinstance(numba_type, types.BaseTuple):
        items = [_read_value(context, builder, words, item_type) for item_type in numba_type]
        return context.make_tuple(builder, numba_type, items)
    if not isinstance(numba_type, types.Array):
        return builder.bitcast(next(words), context.get_value_type(numba_type))

    array = context.make_array(numba_type)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(numba_type.ndim)]
    item_size = context.get_constant(types.intp, numba_type.dtype.bitwidth // 8)
    strides = [item_size]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    # With no `meminfo`, Numba counts no references to the array. The `Call` keeps it alive.
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
    return array._getvalue()
