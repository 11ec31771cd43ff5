"""Writes a typed function as LLVM instructions.

Numba's own lowering does that. The commonest steps (indexing, arithmetic and loops over a range) take a shorter way
here, to the same effect, because the time to compile grows with the number of instructions.
"""

import functools
import operator
from typing import Any

from numba.core import callconv, cgutils, funcdesc, ir, lowering, postproc, types, typing
from numba.core.registry import cpu_target
from numba.cpython import numbers

from gamelang.support.native.inference import INDEXING, TypedFunction, axes_of, index_of, resolve
from gamelang.support.native.ownership import find_owners, holds_arrays
from gamelang.support.native.primitives import DirectSignature, make_struct

_POWERS = (operator.pow, operator.ipow)


class Library:
    """Takes the place of Numba's `CodeLibrary`, which would optimise and compile each function on its own.

    Attributes:
        name: The function's name in LLVM.
        source: Its LLVM assembly.
        linked: The libraries of the functions that it calls: others of this class, or Numba's own.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.source = ""
        self.linked: list[Any] = []

    def create_ir_module(self, name: str) -> Any:
        """Returns an empty llvmlite module."""
        return cpu_target.target_context.create_module(name)

    def add_ir_module(self, module: Any) -> None:
        """Receives the finished module."""
        self.source = str(module)

    def add_linking_library(self, library: Any) -> None:
        """Receives the library of a function that this one calls."""
        self.linked.append(library)


def target_context(counts_references: bool) -> Any:
    """Returns a copy of Numba's target context, in which division by zero is as in NumPy."""
    context = cpu_target.target_context
    return context.subtarget(
        enable_nrt=counts_references,
        error_model=callconv.create_error_model("numpy", context),
        allow_dynamic_globals=False,  # an address in this process must not go into the cache
        get_abi_sizeof=_size_of,
    )


@functools.cache
def _size_of(llvm_type: Any) -> int:
    return cpu_target.target_context.get_abi_sizeof(llvm_type)  # which builds an LLVM module each time


def describe(typed: TypedFunction) -> Any:
    """Returns Numba's descriptor of a function, which gives its name and types to its callers."""
    return funcdesc.PythonFunctionDescriptor.from_specialized_function(
        typed.code, typed.variables, typed.returns, typed.calls, mangler=None, inline=False, noalias=False, abi_tags=()
    )


def lower(typed: TypedFunction, descriptor: Any) -> Library:
    """Returns the LLVM assembly of a function."""
    code = typed.code.copy()
    owners = find_owners(typed)
    if owners:
        postproc.PostProcessor(code).run(emit_dels=True)  # marks where each variable is last used

    library = Library(descriptor.mangled_name)
    context = target_context(counts_references=True)
    with context.push_code_library(library):
        _Lowering(context, library, descriptor, code, owners).lower()
    return library


class _Lowering(lowering.Lower):
    """Numba's lowering, with the shorter ways. It counts references only for the owners."""

    context: Any

    def __init__(self, context: Any, library: Library, descriptor: Any, code: Any, owners: set[str]) -> None:
        super().__init__(context, library, descriptor, code, metadata={})
        self._owners = owners
        self._values: dict[str, Any] = {}  # of the variables that need no place in memory
        self._counting = self.context
        self._not_counting = self.context.subtarget(enable_nrt=False)

    def lower_inst(self, instruction: Any) -> None:
        """Writes one instruction of Numba's representation."""
        if isinstance(instruction, ir.Del) and instruction.value not in self._owners:
            return
        borrows = isinstance(instruction, ir.Assign) and self._borrows(instruction.target.name)
        self.context = self._not_counting if borrows else self._counting

        is_store = isinstance(instruction, ir.SetItem | ir.StaticSetItem)
        if is_store and self._is_element(instruction.target, index_of(instruction)):
            element_type = self.typeof(instruction.target.name).dtype
            address = self._address(instruction.target, index_of(instruction))
            element = self._cast_var(instruction.value, element_type)
            self.context.pack_value(self.builder, element_type, element, address)
        else:
            super().lower_inst(instruction)

    def _borrows(self, name: str) -> bool:
        return name not in self._owners and holds_arrays(self.typeof(name))

    def _find_singly_assigned_variable(self) -> None:
        """Skips Numba's search for variables that need no place in memory; `storevar` finds more of them."""
        self._singly_assigned_vars: set[str] = set()
        self._blk_local_varmap: dict[str, Any] = {}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """Assigns to a variable. One that has no other assignment, and no earlier use, just stands for the value."""
        if name in self._owners or name in self.varmap or len(self.func_ir._definitions[name]) > 1:
            super().storevar(value, name, argidx)
        else:
            self._values[name] = value

    def loadvar(self, name: str) -> Any:
        """Returns the value of a variable."""
        return self._values[name] if name in self._values else super().loadvar(name)

    def decref(self, numba_type: Any, value: Any) -> None:
        """Writes the release of a value's references."""
        if holds_arrays(numba_type):
            super().decref(numba_type, value)

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        """Writes the right side of an assignment, and returns its value."""
        if expression.op in INDEXING and self._is_element(expression.value, index_of(expression)):
            element_type = self.typeof(expression.value.name).dtype
            address = self._address(expression.value, index_of(expression))
            element = self.context.unpack_value(self.builder, element_type, address)
            return self.context.cast(self.builder, element, element_type, result_type)
        if expression.op == "getiter" and self._is_unit_range(expression.value):
            return self._start_range(result_type, self.loadvar(expression.value.name))
        return super().lower_expr(result_type, expression)

    def _lower_call_normal(self, callee: Any, call: Any, signature: Any) -> Any:
        if not isinstance(signature, DirectSignature):
            return super()._lower_call_normal(callee, call, signature)
        arguments = self.fold_call_args(callee, signature, call.args, call.vararg, call.kws)
        return signature.generate(self.context, self.builder, signature, list(arguments))

    def lower_binop(self, result_type: Any, operation: Any, function: Any) -> Any:
        """Writes a binary operation. A constant whole power is written as products."""
        context = self.context
        signature = self.fndesc.calltypes[operation]
        left = self._cast_var(operation.lhs, signature.args[0])
        right_type = self.typeof(operation.rhs.name)
        is_constant_power = function in _POWERS and isinstance(right_type, types.IntegerLiteral)
        if is_constant_power and isinstance(signature.args[0], types.Integer | types.Float):
            exponent = right_type.literal_value
            power = typing.signature(signature.return_type, signature.args[0], types.Omitted(exponent))
            result = numbers.static_power_impl(context, self.builder, power, (left, exponent))
        else:
            right = self._cast_var(operation.rhs, signature.args[1])
            callee = context.typing_context.resolve_value_type(function)
            result = context.get_function(callee, resolve(callee, signature.args))(self.builder, (left, right))
        return context.cast(self.builder, result, signature.return_type, result_type)

    def _is_element(self, array: Any, index: Any) -> bool:
        """Returns whether an index picks one element of a C-ordered array."""
        array_type = self.typeof(array.name)
        if index is None or not isinstance(array_type, types.Array) or array_type.layout != "C":
            return False
        if self.context.enable_boundscheck:  # by NUMBA_BOUNDSCHECK=1, for debugging
            return False
        axes = axes_of(self.typeof(index.name))
        return 0 < len(axes) == array_type.ndim and all(isinstance(axis, types.Integer) for axis in axes)

    def _address(self, array: Any, index: Any) -> Any:
        """Writes the instructions that find an element. A negative index counts from the end."""
        builder = self.builder
        model = self.context.data_model_manager[self.typeof(array.name)]
        fields = self.loadvar(array.name)
        index_type = self.typeof(index.name)
        positions = [self.loadvar(index.name)]
        if isinstance(index_type, types.BaseTuple):
            positions = cgutils.unpack_tuple(builder, positions[0], len(index_type))

        offset = None
        for axis, (position_type, position) in enumerate(zip(axes_of(index_type), positions, strict=True)):
            extent = builder.extract_value(fields, [model.get_field_position("shape"), axis])
            position = self.context.cast(builder, position, position_type, types.int64)
            if position_type.signed:
                is_negative = cgutils.is_neg_int(builder, position)
                position = builder.select(is_negative, builder.add(position, extent), position)
            offset = position if offset is None else builder.add(builder.mul(offset, extent), position)
        return builder.gep(model.get(builder, fields, "data"), [offset])

    def _is_unit_range(self, variable: Any) -> bool:
        """Returns whether a variable is always the result of `range` without a step."""
        call, *others = self.func_ir._definitions[variable.name]
        if others or not (isinstance(call, ir.Expr) and call.op == "call") or call.vararg or len(call.args) > 2:
            return False
        return getattr(self.typeof(call.func.name), "typing_key", None) is range

    def _start_range(self, iterator_type: Any, bounds: Any) -> Any:
        """Writes the instructions that make an iterator over a range, which counts down the steps that are left."""
        builder = self.builder
        start, stop, step = (builder.extract_value(bounds, field) for field in range(3))
        fields = {"stop": stop, "step": step}
        for name, value in ("iter", start), ("count", builder.sub(stop, start)):
            fields[name] = cgutils.alloca_once(builder, value.type)
            builder.store(value, fields[name])
        return make_struct(self.context, builder, iterator_type, fields)
