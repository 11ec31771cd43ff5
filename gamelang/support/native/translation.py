"""Lets compiled code call kernels and emitted functions, and translates each kernel once for each set of types."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.datamodel import models, register_default

from gamelang.support.native import lowering
from gamelang.support.native.inference import infer
from gamelang.support.native.primitives import DirectSignature


class Specialisation:
    """A function for one set of argument types. Its instructions are written only if some call needs them."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._typed = infer(function, arguments)
        self._descriptor = lowering.describe(self._typed)
        self.signature = DirectSignature(self._typed.returns, arguments, self._call, inspect.signature(function))

    @functools.cached_property
    def library(self) -> lowering.Library:
        """The function's LLVM assembly."""
        return lowering.lower(self._typed, self._descriptor)

    def call(self, context: Any, builder: Any, arguments: list[Any]) -> tuple[Any, Any]:
        """Writes a call of the function, and returns Numba's status and the result."""
        context.add_linking_libs([self.library])
        return context.call_internal_no_propagate(builder, self._descriptor, self.signature, arguments)

    def _call(self, context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
        """Writes a call of the function that passes any exception on."""
        context.add_linking_libs([self.library])
        return context.call_internal(builder, self._descriptor, signature, arguments)


specialise = functools.cache(Specialisation)


class _FunctionType(types.Callable, types.Dummy):
    """The Numba type of one function of gamelang's. Its calls have a `DirectSignature`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        super().__init__(function.__name__)

    @property
    def key(self) -> Any:
        return self.function

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.function


class KernelType(_FunctionType):
    """The Numba type of a kernel."""

    def get_call_type(self, context: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DirectSignature:
        bound = inspect.signature(self.function).bind(*arguments, **keywords)
        bound.apply_defaults()
        given = [each if isinstance(each, types.Type) else context.resolve_value_type(each) for each in bound.args]
        return specialise(self.function, tuple(types.unliteral(each) for each in given)).signature


class EmittedType(_FunctionType):
    """The Numba type of a function that writes its own instructions, as `jit.emitted` describes."""

    def __init__(self, emit: Callable[..., Any], returns: str) -> None:
        super().__init__(emit)
        self._returns = getattr(types, returns)

    def get_call_type(self, context: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DirectSignature:
        return DirectSignature(self._returns, tuple(types.unliteral(each) for each in arguments), self._generate)

    def _generate(self, context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
        values = []
        for numba_type, value in zip(signature.args, arguments, strict=True):
            if isinstance(numba_type, types.Array):
                value = context.data_model_manager[numba_type].get(builder, value, "data")
            values.append(value)
        return self.function(builder, *values)


register_default(KernelType)(models.OpaqueModel)
register_default(EmittedType)(models.OpaqueModel)
