"""Calls whose instructions are written in place, and the memory management of the arrays that kernels allocate.

Numba has its own `min`, `max`, `int`, `np.empty` and `np.zeros`, but compiles them anew in each process, for each set
of argument types. That takes longer than compiling most kernels. Those here behave in the same way.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import cgutils, types, typing
from numba.core.registry import cpu_target
from numba.np import arrayobj

_ALIGNMENT = 64  # bytes: a cache line

# Stands in for Numba's runtime library, so that cached code runs without Numba. An allocation starts with a header
# (Numba's `MemInfo`), of which word 0 counts the references and word 3 points to the data. No other thread sees an
# array while a kernel has it, so the counts need not be atomic.
RUNTIME = f"""
declare ptr @malloc(i64)
declare void @free(ptr)

define ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) noinline {{
  %total = add i64 %size, {2 * _ALIGNMENT}
  %header = call ptr @malloc(i64 %total)
  %failed = icmp eq ptr %header, null
  br i1 %failed, label %done, label %fill
fill:
  %beyond = getelementptr i8, ptr %header, i64 {2 * _ALIGNMENT}
  %data = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -{_ALIGNMENT})
  %field = getelementptr i64, ptr %header, i64 3
  store i64 1, ptr %header
  store ptr %data, ptr %field
  br label %done
done:
  ret ptr %header
}}

define ptr @NRT_MemInfo_data_fast(ptr %header) {{
  %field = getelementptr i64, ptr %header, i64 3
  %data = load ptr, ptr %field
  ret ptr %data
}}

define void @NRT_incref(ptr %header) noinline {{
  %borrowed = icmp eq ptr %header, null
  br i1 %borrowed, label %done, label %count
count:
  %old = load i64, ptr %header
  %new = add i64 %old, 1
  store i64 %new, ptr %header
  br label %done
done:
  ret void
}}

define void @NRT_decref(ptr %header) noinline {{
  %borrowed = icmp eq ptr %header, null
  br i1 %borrowed, label %done, label %count
count:
  %old = load i64, ptr %header
  %new = sub i64 %old, 1
  store i64 %new, ptr %header
  %unused = icmp eq i64 %new, 0
  br i1 %unused, label %release, label %done
release:
  call void @free(ptr %header)
  br label %done
done:
  ret void
}}

declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
"""

Generate = Callable[[Any, Any, Any, list[Any]], Any]
"""Takes Numba's target context, an llvmlite builder, the signature and the arguments; returns the result's value."""


class DirectSignature(typing.Signature):
    """The signature of a call, with the function that writes its instructions."""

    def __init__(self, returns: Any, arguments: tuple[Any, ...], generate: Generate, parameters: Any = None) -> None:
        super().__init__(returns, arguments, None, parameters)
        self.generate = generate


def direct_signature(callee: Any, arguments: tuple[Any, ...]) -> DirectSignature | None:
    """Returns the signature of a call of a primitive, or None if the call is left to Numba."""
    function = callee.typing_key if isinstance(callee, types.Function) else None
    arguments = tuple(types.unliteral(argument) for argument in arguments)
    are_numbers = all(isinstance(argument, types.Integer | types.Float) for argument in arguments)
    if function in (min, max) and len(arguments) > 1 and are_numbers:
        return _extreme(function, arguments)
    if function is int and len(arguments) == 1 and (are_numbers or arguments[0] == types.boolean):
        return _integer(arguments[0])
    if function in (np.empty, np.zeros):
        return _allocation(function is np.zeros, *arguments)
    return None


def _extreme(function: Callable[..., Any], arguments: tuple[Any, ...]) -> DirectSignature:
    """`min` or `max`. As in Python, a later argument wins only if it is strictly beyond the earlier ones."""
    common = cpu_target.typing_context.unify_types(*arguments)
    beyond = "<" if function is min else ">"

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        compare = builder.fcmp_ordered
        if isinstance(common, types.Integer):
            compare = builder.icmp_signed if common.signed else builder.icmp_unsigned
        return functools.reduce(lambda best, value: builder.select(compare(beyond, value, best), value, best), values)

    return DirectSignature(common, (common,) * len(arguments), generate)


def _integer(argument: Any) -> DirectSignature:
    """`int`, which keeps the type of an integer. Converting the argument to the signature's type does all the work."""
    result = argument if isinstance(argument, types.Integer) else types.int64
    return DirectSignature(result, (result,), lambda context, builder, signature, values: values[0])


def _allocation(zeroed: bool, shape: Any, *dtype: Any) -> DirectSignature | None:
    """`np.zeros` or `np.empty`."""
    rank = typing.npydecl.parse_shape(shape)
    element = typing.npydecl.parse_dtype(dtype[0]) if dtype else types.float64
    if not rank or element is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        extents = [values[0]] if isinstance(shape, types.Integer) else cgutils.unpack_tuple(builder, values[0])
        return _allocate(context, builder, signature.return_type, extents, zeroed)

    extents = types.int64 if isinstance(shape, types.Integer) else types.UniTuple(types.int64, rank)
    return DirectSignature(types.Array(element, rank, "C"), (extents, *dtype), generate)


def _allocate(context: Any, builder: Any, array_type: Any, extents: list[Any], zeroed: bool) -> Any:
    """Writes the instructions that allocate an array. A negative or vast extent fails as a lack of memory does."""
    size = cgutils.intp_t(arrayobj.get_itemsize(context, array_type))
    is_invalid = cgutils.false_bit
    for extent in extents:
        product = builder.smul_with_overflow(size, extent)
        size = builder.extract_value(product, 0)
        is_invalid = builder.or_(is_invalid, builder.extract_value(product, 1))
        is_invalid = builder.or_(is_invalid, cgutils.is_neg_int(builder, extent))
    size = builder.select(is_invalid, size.type(2**63 - 1), size)

    header = context.nrt.meminfo_alloc_aligned(builder, size, _ALIGNMENT)
    data = context.nrt.meminfo_data(builder, header)
    if zeroed:
        cgutils.memset(builder, data, size, 0)
    return make_array(context, builder, array_type, data, extents, header=header)


def make_array(
    context: Any, builder: Any, array_type: Any, data: Any, extents: list[Any], strides: Any = None, header: Any = None
) -> Any:
    """Writes the instructions that build an array's value.

    Args:
        context: Numba's target context.
        builder: An llvmlite builder.
        array_type: The array's Numba type.
        data: A pointer to the first element.
        extents: The shape.
        strides: The bytes from one element to the next along each axis. By default, the array is C-ordered.
        header: The allocation that holds the reference count. Without one, Python keeps the array alive.
    """
    item_size = cgutils.intp_t(arrayobj.get_itemsize(context, array_type))
    if strides is None:
        strides = [item_size]
        for extent in reversed(extents[1:]):
            strides.insert(0, builder.mul(strides[0], extent))
    count = functools.reduce(builder.mul, extents, cgutils.intp_t(1))

    fields = {
        "nitems": count,
        "itemsize": item_size,
        "data": builder.bitcast(data, context.get_data_type(array_type.dtype).as_pointer()),
        "shape": cgutils.pack_array(builder, extents, cgutils.intp_t),
        "strides": cgutils.pack_array(builder, strides, cgutils.intp_t),
    }
    if header is not None:
        fields["meminfo"] = header
    return make_struct(context, builder, array_type, fields)


def make_struct(context: Any, builder: Any, numba_type: Any, fields: dict[str, Any]) -> Any:
    """Writes the instructions that build a value from its fields, by Numba's names for them. The others are null."""
    model = context.data_model_manager[numba_type]
    struct = model.get_value_type()(None)
    for name, value in fields.items():
        struct = model.set(builder, struct, value, name)
    return struct
