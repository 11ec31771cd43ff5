"""Turns a linked LLVM module into machine code: fully optimised, or as a draft that is ten times quicker to make."""

from typing import Any, NamedTuple

from llvmlite import binding

from gamelang.support.native import machine
from gamelang.support.native.values import Type

_EFFORT = 2  # LLVM's level of optimisation


class Compiled(NamedTuple):
    """A function with all that it calls, compiled for one set of argument types.

    Attributes:
        object_code: The machine code.
        bitcode: The LLVM module from which that was made, before any optimisation.
        returns: The type of the result.
        is_draft: Whether the code is hardly optimised. It gives the same numbers, in two or three times as long.
    """

    object_code: bytes
    bitcode: bytes
    returns: Type
    is_draft: bool


def draft(module: Any, returns: Type) -> Compiled:
    """Compiles a module with only the cheapest optimisations."""
    bitcode = module.as_bitcode()
    target = machine.target_machine(effort=0)
    manager = binding.create_new_module_pass_manager()
    manager.add_sroa_pass()
    manager.add_instruction_combine_pass()
    manager.add_simplify_cfg_pass()
    manager.add_dead_arg_elimination_pass()
    manager.add_refprune_pass()
    machine.run_passes(manager, module, machine.pass_builder(target, effort=0))
    return Compiled(target.emit_object(module), bitcode, returns, is_draft=True)


def optimise(module: Any, returns: Type) -> Compiled:
    """Compiles a module to the quickest code."""
    bitcode = module.as_bitcode()
    target = machine.target_machine(_EFFORT)
    builder = machine.pass_builder(target, _EFFORT)
    manager = builder.getModulePassManager()
    manager.add_refprune_pass()
    machine.run_passes(manager, module, builder)
    return Compiled(target.emit_object(module), bitcode, returns, is_draft=False)


def revise(compiled: Compiled) -> Compiled:
    """Optimises a draft. That takes no Numba."""
    return optimise(binding.parse_bitcode(compiled.bitcode), compiled.returns)
