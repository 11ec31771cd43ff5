"""Joins a function and all that it calls into one LLVM module, which is optimised and compiled once."""

import functools
from typing import Any

from llvmlite import binding
from numba.core.runtime import rtsys

from gamelang.support.native import machine
from gamelang.support.native.lowering import Library
from gamelang.support.native.primitives import RUNTIME

_EFFORT = 2  # LLVM's level of optimisation
_EXPORTED = ("entry", "release")


def link(entry: Library, name: str) -> tuple[bytes, bytes]:
    """Returns the machine code and the optimised bitcode of an entry point. `name` is for error messages."""
    target = machine.target_machine(_EFFORT)
    module = machine.parse(RUNTIME, target)
    for library in _with_callees(entry):
        module.link_in(_module_of(library), preserve=True)
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name not in _EXPORTED:
            value.linkage = "internal"

    builder = machine.pass_builder(target, _EFFORT)
    manager = builder.getModulePassManager()
    manager.add_refprune_pass()
    machine.run_passes(manager, module, builder)
    _refuse_numba_helpers(module, name)
    bitcode = module.as_bitcode()
    return target.emit_object(module), bitcode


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
def _module_of(library: Any) -> Any:
    if not isinstance(library, Library):
        return library._get_module_for_linking()

    target = machine.target_machine(_EFFORT)
    module = machine.parse(library.source, target)
    if "NRT_incref" in library.source:  # cancel each count that is soon undone, while it is still easy to see
        manager = binding.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
        manager.add_simplify_cfg_pass()
        manager.add_refprune_pass()
        machine.run_passes(manager, module, machine.pass_builder(target, _EFFORT))
    return module


def _refuse_numba_helpers(module: Any, name: str) -> None:
    """Checks that a module calls no C function of Numba's, which a process that finds it in the cache would lack."""
    for value in [*module.functions, *module.global_variables]:
        if value.is_declaration and value.name.startswith(("numba", "NRT_", "_ZN", "Py", "_Py")):
            raise TypeError(f"the kernel `{name}` needs Numba's `{value.name}`; keep to arrays, tuples and numbers")
