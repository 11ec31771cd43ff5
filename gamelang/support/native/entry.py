"""Compiles a function, with all that it calls, behind an entry point that takes words, as `values` lays them out.

A routine's module has `void entry(int64 *arguments)`. A kernel's has two functions:

- `void *entry(int64 *arguments, int64 *result)` returns null, or else Numba's record of an exception.
- `void release(void *reference)` gives up an array that `entry` returned.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, compiler, targetconfig, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np import numpy_support

from gamelang.support.native.linking import link
from gamelang.support.native.lowering import Library, target_context
from gamelang.support.native.optimisation import Compiled
from gamelang.support.native.primitives import make_array
from gamelang.support.native.translation import Specialisation, specialise
from gamelang.support.native.values import ROUTINE_FAILED, ArrayType, TupleType, Type, word_type

_WORD = ir.IntType(64)
_WORDS = _WORD.as_pointer()
_TAKES_POINTER = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])

# A NumPy object is Python's header followed by these words, as NumPy's C interface promises.
_DATA, _RANK, _EXTENTS, _STRIDES = range(object.__basicsize__ // 8, object.__basicsize__ // 8 + 4)


def compile_function(function: Callable[..., Any], arguments: TupleType, is_routine: bool) -> Compiled:
    """Compiles a kernel or a routine. The code of a long kernel is a draft."""
    flags = compiler.Flags()
    flags.nrt = True
    flags.error_model = "numpy"
    with global_compiler_lock, targetconfig.ConfigStack().enter(flags):
        cpu_target.target_context.refresh()
        body = specialise(function, tuple(_to_numba(item) for item in arguments.items))
        library = _EntryWriter(body, is_routine).write(arguments)
        return link(library, function.__name__, _from_numba(body.signature.return_type), may_draft=not is_routine)


class _EntryWriter:
    """Writes the entry point of a function."""

    def __init__(self, body: Specialisation, is_routine: bool) -> None:
        self._body = body
        self._is_routine = is_routine
        self._context = target_context(counts_references=False)
        self._library = Library("entry")
        self._module = self._library.create_ir_module("entry")
        signature = ir.FunctionType(cgutils.voidptr_t, [_WORDS, _WORDS])
        if is_routine:
            signature = ir.FunctionType(ir.VoidType(), [_WORDS])
        self._function = ir.Function(self._module, signature, "entry")
        self._builder = ir.IRBuilder(self._function.append_basic_block())

    def write(self, arguments: TupleType) -> Library:
        builder = self._builder
        words = self._words_at(self._function.args[0])
        values = [self._read(item, words) for item in arguments.items]
        with self._context.push_code_library(self._library):
            status, result = self._body.call(self._context, builder, values)

        exception = builder.bitcast(status.excinfoptr, cgutils.voidptr_t)
        if self._is_routine:
            with cgutils.if_unlikely(builder, status.is_error):
                builder.call(ir.Function(self._module, _TAKES_POINTER, ROUTINE_FAILED), [exception])
            builder.ret_void()
        else:
            with cgutils.if_unlikely(builder, status.is_error):
                builder.ret(exception)
            self._write(self._body.signature.return_type, result, self._words_at(self._function.args[1]))
            builder.ret(cgutils.voidptr_t(None))
            self._write_release()
        self._library.add_ir_module(self._module)
        return self._library

    def _words_at(self, pointer: Any) -> Iterator[Any]:
        """Yields a pointer to each word in turn."""
        return (self._builder.gep(pointer, [_WORD(index)]) for index in itertools.count())

    def _read(self, value_type: Type, words: Iterator[Any]) -> Any:
        """Writes the instructions that build an argument from the next words."""
        context = self._context
        builder = self._builder
        numba_type = _to_numba(value_type)
        if value_type is None:
            return context.get_dummy_value()
        if isinstance(value_type, TupleType):
            return context.make_tuple(builder, numba_type, [self._read(item, words) for item in value_type.items])
        if isinstance(value_type, ArrayType):
            return self._read_array(numba_type, words)

        held_as = _to_numba(word_type(value_type))
        pointer = builder.bitcast(next(words), context.get_data_type(held_as).as_pointer())
        return context.cast(builder, context.unpack_value(builder, held_as, pointer), held_as, numba_type)

    def _read_array(self, array_type: Any, words: Iterator[Any]) -> Any:
        builder = self._builder

        def follow(pointer: Any) -> Any:
            return builder.load(builder.bitcast(pointer, _WORDS.as_pointer()))

        def read_axes(pointers: Iterator[Any]) -> list[Any]:
            return [builder.load(pointer) for pointer in itertools.islice(pointers, array_type.ndim)]

        start = follow(next(words))
        if self._is_routine:
            return make_array(self._context, builder, array_type, start, read_axes(words))

        data, extents, strides = (follow(builder.gep(start, [_WORD(field)])) for field in (_DATA, _EXTENTS, _STRIDES))
        is_c_ordered = array_type.layout == "C" and array_type.ndim > 0
        steps = None if is_c_ordered else read_axes(self._words_at(strides))
        return make_array(self._context, builder, array_type, data, read_axes(self._words_at(extents)), steps)

    def _write(self, numba_type: Any, value: Any, words: Iterator[Any]) -> None:
        """Writes the instructions that store a result in the next words."""
        context = self._context
        builder = self._builder
        if isinstance(numba_type, types.BaseTuple):
            for item_type, item in zip(numba_type, cgutils.unpack_tuple(builder, value), strict=True):
                self._write(item_type, item, words)
        elif isinstance(numba_type, types.Array):
            array = context.make_array(numba_type)(context, builder, value)
            addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (array.meminfo, array.data)]
            axes = [*cgutils.unpack_tuple(builder, array.shape), *cgutils.unpack_tuple(builder, array.strides)]
            for word in addresses + axes:
                builder.store(word, next(words))
        elif numba_type != types.none:
            held_as = _to_numba(word_type(_dtype_of(numba_type)))
            pointer = builder.bitcast(next(words), context.get_data_type(held_as).as_pointer())
            context.pack_value(builder, held_as, context.cast(builder, value, numba_type, held_as), pointer)

    def _write_release(self) -> None:
        release = ir.Function(self._module, _TAKES_POINTER, "release")
        builder = ir.IRBuilder(release.append_basic_block())
        builder.call(ir.Function(self._module, _TAKES_POINTER, "NRT_decref"), release.args)
        builder.ret_void()


def _to_numba(value_type: Type) -> Any:
    if value_type is None:
        return types.none
    if isinstance(value_type, TupleType):
        return types.BaseTuple.from_types([_to_numba(item) for item in value_type.items], value_type.kind)
    if isinstance(value_type, ArrayType):
        dtype, rank, layout, readonly = value_type
        return types.Array(_to_numba(dtype), rank, layout, readonly=readonly)
    return numpy_support.from_dtype(np.dtype(value_type))


def _from_numba(numba_type: Any) -> Type:
    if numba_type == types.none:
        return None
    if isinstance(numba_type, types.BaseTuple):
        return TupleType(getattr(numba_type, "instance_class", tuple), tuple(map(_from_numba, numba_type)))
    if isinstance(numba_type, types.Array):
        return ArrayType(_dtype_of(numba_type.dtype), numba_type.ndim, numba_type.layout, not numba_type.mutable)
    return _dtype_of(numba_type)


def _dtype_of(numba_type: Any) -> str:
    return numpy_support.as_dtype(numba_type).name
