"""The types of the values that compiled code takes and returns, and their layout as 8-byte words.

A type is a dtype's name for a number, None for None, an `ArrayType` or a `TupleType`. A tuple is laid out as its items,
None takes no word, and a number takes one. The layout of an array depends on where it is going:

- To a routine: the address of its data, and its extents. It is C-ordered.
- To a kernel: the address of the NumPy object, which is the quickest thing for Python to find.
- From a kernel: the address of its reference count (0 if it is a view of an argument), the address of its data, its
  extents and its strides.
"""

import ctypes
import pickle
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

ROUTINE_FAILED = "gamelang_routine_failed"  # the name by which compiled code calls `routine_failed`

_LEAST_UNSIGNED = 2**63  # a Python integer from here on is passed as a uint64
_LAYOUT_FLAGS = 0x403  # of `ndarray.flags.num`: C-ordered, Fortran-ordered and writeable


class ArrayType(NamedTuple):
    """The type of an array. Its `layout` is "C" or "F" if it is contiguous in that order, and otherwise "A"."""

    dtype: str
    rank: int
    layout: str = "C"
    readonly: bool = False


class TupleType(NamedTuple):
    """The type of a tuple. Its `kind` is the class: `tuple` itself, or a NamedTuple."""

    kind: type
    items: tuple["Type", ...]


Type = str | ArrayType | TupleType | None


def type_of(value: Any) -> Type:
    """Returns the type of an argument.

    Raises:
        TypeError: If compiled code cannot take it.
    """
    if value is None:
        return None
    if isinstance(value, tuple):
        return TupleType(type(value), tuple(type_of(item) for item in value))

    array = np.asarray(value)
    is_array = isinstance(value, np.ndarray)
    if array.dtype.kind not in "biuf" or not array.dtype.isnative or (array.ndim and not is_array):
        raise TypeError(f"a kernel takes numbers, arrays of numbers and tuples, not {value!r}")
    if not is_array:
        return array.dtype.name
    layout = "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else "A"
    return ArrayType(array.dtype.name, array.ndim, layout, not array.flags.writeable)


def flatten(values: Iterable[Any], key: list[Any], words: list[Any]) -> None:
    """Lays out the arguments of a kernel. This runs at every call, so it avoids building their types.

    Args:
        values: The arguments.
        key: Receives entries that are equal for two calls only if the arguments' types are.
        words: Receives the words.
    """
    for value in values:
        if isinstance(value, np.ndarray):
            key += (value.dtype, value.ndim, value.flags.num & _LAYOUT_FLAGS)
            words.append(id(value))
        elif isinstance(value, tuple):
            key += (type(value), len(value))
            flatten(value, key, words)
        elif value is None:
            key.append(None)
        else:
            kind = type(value)
            key.append(np.uint64 if kind is int and value >= _LEAST_UNSIGNED else kind)
            words.append(value)


def word_type(dtype: str) -> str:
    """Returns the dtype in which a number is held in its word. A bool takes the word's first byte."""
    return {"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}[np.dtype(dtype).kind]


def _format(value_type: Type, is_result: bool) -> str:
    """Returns the format of a type's words, for the module `struct`."""
    if value_type is None:
        return ""
    if isinstance(value_type, TupleType):
        return "".join(_format(item, is_result) for item in value_type.items)
    if isinstance(value_type, ArrayType):
        return "QQ" + "qq" * value_type.rank if is_result else "Q"
    return {"bool": "?7x", "int64": "q", "uint64": "Q", "float64": "d"}[word_type(value_type)]


class KernelCaller:
    """Calls the machine code of a kernel, for one set of argument types. Other threads can run meanwhile.

    Args:
        entry: The address of the function of that name, which the module `entry` describes.
        release: The address of its other function.
        arguments: The types of the arguments.
        returns: The type of the result.
        is_draft: Whether the code is yet to be optimised.
    """

    def __init__(self, entry: int, release: int, arguments: TupleType, returns: Type, is_draft: bool) -> None:
        self.is_draft = is_draft
        self._entry = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(entry)
        self._release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(release)  # holds the GIL, which guards the counts
        self._pack = struct.Struct("=" + _format(arguments, is_result=False)).pack
        self._result = struct.Struct("=" + _format(returns, is_result=True))
        self._result_buffer = ctypes.c_int64 * (self._result.size // 8)
        self._returns = returns

    def __call__(self, arguments: tuple[Any, ...], words: list[Any]) -> Any:
        """Runs the kernel on arguments that `flatten` has turned into words, and returns its result."""
        result = self._result_buffer()
        failure = self._entry(self._pack(*words), result)
        if failure:
            raise _exception_at(failure)
        if self._returns is None:
            return None
        return self._read(self._returns, iter(self._result.unpack(result)), arguments)

    def _read(self, value_type: Type, words: Iterator[Any], arguments: tuple[Any, ...]) -> Any:
        """Builds a result from the next words."""
        if isinstance(value_type, TupleType):
            items = [self._read(item, words, arguments) for item in value_type.items]
            return tuple.__new__(value_type.kind, items)
        if isinstance(value_type, ArrayType):
            return np.asarray(_ReturnedArray(value_type, words, self._release, arguments))
        return None if value_type is None else next(words)


class _ReturnedArray:
    """Presents to NumPy an array that a kernel returned, and releases its memory when NumPy is done with it."""

    def __init__(
        self, array_type: ArrayType, words: Iterator[int], release: Callable[[int], None], arguments: tuple[Any, ...]
    ) -> None:
        self._release = release
        self._reference = next(words)
        self._kept_alive = None if self._reference else arguments
        self.__array_interface__ = {
            "version": 3,
            "typestr": np.dtype(array_type.dtype).str,
            "data": (next(words), array_type.readonly),
            "shape": tuple([next(words) for _ in range(array_type.rank)]),
            "strides": tuple([next(words) for _ in range(array_type.rank)]),
        }

    def __del__(self) -> None:
        self._release(self._reference)


class _ExceptionInfo(ctypes.Structure):
    """The start of the record by which Numba's code reports an exception: its class, arguments and place, pickled."""

    _fields_ = (("pickled", ctypes.c_void_p), ("size", ctypes.c_int32))


def _exception_at(address: int) -> Exception:
    info = _ExceptionInfo.from_address(address)
    exception_class, arguments, _ = pickle.loads(ctypes.string_at(info.pickled, info.size))
    return exception_class(*arguments)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def routine_failed(address: int) -> None:
    """Reports an exception in a routine. It cannot reach the caller, so ctypes gives it to `sys.unraisablehook`."""
    raise _exception_at(address)
