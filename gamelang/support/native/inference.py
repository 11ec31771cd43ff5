"""Reads a Python function into Numba's intermediate representation, and infers the type of each variable.

Only the passes that plain loops need are run. So a kernel can have no closures, comprehensions or `with` blocks.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core import bytecode, compiler, errors, interpreter, ir, ir_utils, ssa, typeinfer, types
from numba.core.registry import cpu_target
from numba.core.rewrites import static_getitem, static_raise
from numba.core.typed_passes import PreLowerStripPhis

from gamelang.support.native.primitives import direct_signature

INDEXING = ("getitem", "static_getitem")  # the operations that read an item

# These put constants into the instructions that use them, such as the index of a tuple's item.
_REWRITES = (
    static_getitem.RewriteConstGetitems,
    static_getitem.RewriteConstSetitems,
    static_raise.RewriteConstRaises,
)


class TypedFunction(NamedTuple):
    """A function in Numba's intermediate representation, with its types.

    Attributes:
        code: The representation.
        variables: The type of each variable.
        returns: The type of the result.
        calls: The signature of each call and operation.
    """

    code: Any
    variables: dict[str, Any]
    returns: Any
    calls: dict[Any, Any]


def infer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> TypedFunction:
    """Infers the types in a function from the Numba types of its arguments."""
    code = _read(function)
    context = _typing_context()
    warnings = errors.WarningsFixer(errors.NumbaWarning)
    inferer = _Inferer(context, code, warnings)
    with context.callstack.register(cpu_target.target_context.target, inferer, code.func_id, arguments), warnings:
        for index, (name, argument) in enumerate(zip(code.arg_names, arguments, strict=True)):
            inferer.seed_argument(name, index, argument)
        inferer.build_constraint()
        inferer.propagate()
        variables, returns, calls = inferer.unify()

    code = PreLowerStripPhis()._strip_phi_nodes(code)
    code._definitions = ir_utils.build_definitions(code.blocks)
    return TypedFunction(code, variables, types.unliteral(returns), calls)


@functools.cache
def _typing_context() -> Any:
    """Returns a view of Numba's typing context that remembers the assignments to items that it has resolved."""
    context = copy.copy(cpu_target.typing_context)
    context.resolve_setitem = functools.cache(context.resolve_setitem)
    return context


def _read(function: Callable[..., Any]) -> Any:
    """Returns the representation of a function, in which each variable is assigned once."""
    identity = bytecode.FunctionIdentity.from_function(function)
    code = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    state = compiler.StateDict(func_ir=code)
    for rewrite_class in _REWRITES:
        rewrite = rewrite_class(state)
        for label, block in code.blocks.items():
            if rewrite.match(code, block, None, None):
                code.blocks[label] = rewrite.apply()
    return ssa.reconstruct_ssa(code)


class _Inferer(typeinfer.TypeInferer):
    """Numba's type inference, which here knows the primitives and remembers the calls that it has resolved."""

    def resolve_call(self, callee: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        if keywords:
            return super().resolve_call(callee, arguments, keywords)
        return resolve(callee, tuple(arguments))


@functools.cache
def resolve(callee: Any, arguments: tuple[Any, ...]) -> Any:
    """Returns the signature of a call. Numba finds it by trying every function of that name, which is slow."""
    signature = direct_signature(callee, arguments)
    return signature or cpu_target.typing_context.resolve_function_type(callee, arguments, {})


def index_of(instruction: Any) -> Any:
    """Returns the variable that holds the index of an instruction that reads or writes an item, if there is one."""
    is_static = isinstance(instruction, ir.StaticSetItem) or getattr(instruction, "op", "") == "static_getitem"
    return instruction.index_var if is_static else instruction.index


def axes_of(index_type: Any) -> tuple[Any, ...]:
    """Returns the type of an index along each axis."""
    return tuple(index_type) if isinstance(index_type, types.BaseTuple) else (index_type,)
