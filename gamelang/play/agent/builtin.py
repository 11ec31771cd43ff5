"""Wraps a native call as a built-in Python function, the kind that a C extension defines.

An agent makes two native calls a stage. Through ctypes, with the arguments written to arrays from Python, they would
take several times as long as a simple learner does.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from gamelang.language.codegen.native import machine_code
from gamelang.support.jit import Call

_METH_FASTCALL = 0x80  # CPython's flag for a function that takes an array of arguments

# The words of a wrapper's table, which are all addresses.
_FUNCTION = 0
_WORDS = 1
_RESULT = 2
_FIRST_INPUT = 3

# For each NumPy kind of input: its LLVM type, and the function of CPython's that converts an argument to it.
_CONVERSIONS = {"i": ("i64", "PyLong_AsLongLong"), "f": ("double", "PyFloat_AsDouble")}


class _MethodDefinition(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def as_builtin(call: Call, inputs: Sequence[np.ndarray], result: np.ndarray) -> Callable[..., int]:
    """Returns a function that stores its arguments in `inputs`, makes the call, and returns what is in `result`.

    It holds the interpreter's lock throughout. It does not check its arguments: give it exactly one for each input, an
    int that fits in 64 bits for an int64, and such an int or a float for a float64.

    Args:
        call: The call.
        inputs: Arrays of one int64 or float64 each, which the call reads.
        result: An array of one int64, which the call writes.
    """
    arrays = [call.words, result, *inputs]
    table = np.array([call.address, *(array.ctypes.data for array in arrays)], np.int64)
    definition, _ = _wrapper("".join(array.dtype.kind for array in inputs))

    # The wrapper gets this tuple as `self`, which also keeps everything alive for as long as the function is.
    context = (table.ctypes.data, table, call, arrays)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new_function = prototype(_address_of("PyCFunction_NewEx"))
    return new_function(ctypes.addressof(definition), context, None)


@cache
def _wrapper(kinds: str) -> tuple[_MethodDefinition, Any]:
    """Compiles the wrapper for inputs of these kinds. Returns its definition, and the engine that owns its code."""
    lines = [
        "define ptr @wrapper(ptr %context, ptr %arguments, i64 %count) {",
        f"%address = call ptr {_callee('PyTuple_GetItem')}(ptr %context, i64 0)",
        f"%table = call ptr {_callee('PyLong_AsVoidPtr')}(ptr %address)",
    ]
    for index, kind in enumerate(kinds):
        machine_type, convert = _CONVERSIONS[kind]
        lines += [
            *_load_pointer(f"argument{index}", "arguments", index),
            *_load_pointer(f"input{index}", "table", _FIRST_INPUT + index),
            f"%value{index} = call {machine_type} {_callee(convert)}(ptr %argument{index})",
            f"store {machine_type} %value{index}, ptr %input{index}",
        ]
    lines += [
        *_load_pointer("function", "table", _FUNCTION),
        *_load_pointer("words", "table", _WORDS),
        *_load_pointer("result", "table", _RESULT),
        "call void %function(ptr %words)",
        "%number = load i64, ptr %result",
        f"%object = call ptr {_callee('PyLong_FromLongLong')}(i64 %number)",
        "ret ptr %object",
        "}",
    ]
    engine = machine_code("\n".join(lines), 1)
    return _MethodDefinition(b"native_call", engine.get_function_address("wrapper"), _METH_FASTCALL, None), engine


def _load_pointer(name: str, array: str, index: int) -> list[str]:
    return [f"%{name}.at = getelementptr ptr, ptr %{array}, i64 {index}", f"%{name} = load ptr, ptr %{name}.at"]


def _callee(name: str) -> str:
    """Names a function of CPython's by its address, since not every build lets LLVM look it up."""
    return f"inttoptr (i64 {_address_of(name)} to ptr)"


def _address_of(name: str) -> int:
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    assert address is not None
    return address
