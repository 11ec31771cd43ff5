"""Joins a function and all that it calls into one LLVM module, which is optimised and compiled once."""

import functools
from typing import Any

from llvmlite import binding
from numba.core.runtime import rtsys

from gamelang.support.native import machine, optimisation
from gamelang.support.native.lowering import Library
from gamelang.support.native.optimisation import Compiled
from gamelang.support.native.primitives import RUNTIME
from gamelang.support.native.values import Type

_EXPORTED = ("entry", "release")
_NUMBA_SYMBOLS = ("numba", "NRT_", "_ZN", "Py", "_Py")  # how the names start that only Numba supplies

# LLVM copies a function into its only caller however long it is, and then optimises it again. That would double the
# time to compile, to save a call.
_MOST_INLINED_LINES = 500

_MOST_LINES_OPTIMISED_AT_ONCE = 5000  # which takes about 0.2 s


def link(entry: Library, name: str, returns: Type, may_draft: bool) -> Compiled:
    """Compiles an entry point with all that it calls.

    Args:
        entry: The entry point.
        name: The function's name, for error messages.
        returns: The type of its result.
        may_draft: Whether a draft will do, if optimising would take long.
    """
    libraries = _with_callees(entry)
    module = machine.parse(RUNTIME, machine.target_machine(effort=0))
    for library in libraries:
        stays_apart = _lines(library) > _MOST_INLINED_LINES and library is not entry and library not in entry.linked
        module.link_in(_module_of(library, stays_apart), preserve=True)
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name not in _EXPORTED:
            value.linkage = "internal"

    is_long = sum(_lines(library) for library in libraries) > _MOST_LINES_OPTIMISED_AT_ONCE
    has_power = any("pow" in symbol for symbol in _undefined(module))  # whose last digit optimisation may change
    is_draft = may_draft and is_long and not has_power and not _numba_symbols(module)
    compiled = (optimisation.draft if is_draft else optimisation.optimise)(module, returns)

    # A process that found such code in the cache would lack these.
    if needed := _numba_symbols(module):
        raise TypeError(f"the kernel `{name}` needs Numba's `{needed[0]}`; keep to arrays, tuples and numbers")
    return compiled


def _lines(library: Any) -> int:
    return library.source.count("\n") if isinstance(library, Library) else 0


def _undefined(module: Any) -> list[str]:
    return [value.name for value in [*module.functions, *module.global_variables] if value.is_declaration]


def _numba_symbols(module: Any) -> list[str]:
    return [name for name in _undefined(module) if name.startswith(_NUMBA_SYMBOLS)]


def _with_callees(entry: Library) -> list[Any]:
    """Lists a library and those that it calls, directly or not."""
    libraries = [entry]
    for library in libraries:
        if isinstance(library, Library):  # Numba's own include their callees
            for callee in library.linked:
                if callee not in libraries and callee is not rtsys.library:
                    libraries.append(callee)
    return libraries


@functools.cache
def _module_of(library: Any, stays_apart: bool) -> Any:
    """Returns the LLVM module of one of our libraries, or of Numba's. One that `stays_apart` is never inlined."""
    if not isinstance(library, Library):
        return library._get_module_for_linking()

    target = machine.target_machine(effort=0)
    source = machine.with_attribute(library.source, "noinline", library.name) if stays_apart else library.source
    module = machine.parse(source, target)
    if "NRT_incref" in library.source:  # cancel each count that is soon undone, while it is still easy to see
        manager = binding.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
        manager.add_simplify_cfg_pass()
        manager.add_refprune_pass()
        machine.run_passes(manager, module, machine.pass_builder(target, effort=0))
    return module
