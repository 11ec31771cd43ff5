"""Optimises LLVM modules for this processor, and loads their machine code.

Call these functions under `threads.uninterrupted`, as anything that uses `llvmlite.binding`.
"""

import ctypes
import functools
import re
import sys
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding

from gamelang.support.native.values import ROUTINE_FAILED, routine_failed
from gamelang.support.threads import uninterrupted

# The functions of the C library that compiled code may call, and whose last digit can differ between libraries.
_MATH_FUNCTIONS = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "fmod", "ldexp"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
)


class Processor(NamedTuple):
    """What machine code is made for, and by which version of llvmlite."""

    triple: str
    name: str
    features: str
    version: str


@functools.cache
def host() -> Processor:
    """Initialises LLVM, and describes the processor that this process runs on."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    _add_symbol(ROUTINE_FAILED, routine_failed)
    if sys.platform == "win32":
        # A process has several C libraries there. LLVM would take Python's only if Numba happened to be imported.
        for name in _MATH_FUNCTIONS:
            _add_symbol(name, getattr(ctypes.cdll.ucrtbase, name))
    triple = binding.get_process_triple()
    features = binding.get_host_cpu_features().flatten()
    if triple.startswith("x86_64"):
        features += ",+prefer-no-gather,+prefer-no-scatter"  # LLVM overrates them: they make learners 4 times slower
    return Processor(triple, binding.get_host_cpu_name(), features, llvmlite.__version__)


def _add_symbol(name: str, function: Any) -> None:
    """Makes a name in compiled code stand for a ctypes function."""
    binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)


def target_machine(effort: int) -> Any:
    """Returns a new LLVM target machine for this processor. `effort` is LLVM's level of optimisation, from 0 to 3."""
    triple, name, features, _ = host()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=effort, jit=True)


def parse(source: str, machine: Any) -> Any:
    """Returns the module that some LLVM assembly describes, set up for a target machine."""
    module = binding.parse_assembly(source)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    return module


def with_attribute(assembly: str, attribute: str, name: str | None = None) -> str:
    """Gives an attribute to the function of a name that some LLVM assembly defines, or to all that it defines.

    Older versions of llvmlite's `add_function_attribute` give it to the return value instead, on which LLVM may abort.
    """
    wanted = '[^"(]+' if name is None else re.escape(name)
    heading = rf'^define [^@\n]*@"?{wanted}"?\(.*\)(?: (?:local_)?unnamed_addr)?'
    return re.sub(heading, lambda found: f"{found[0]} {attribute}", assembly, flags=re.MULTILINE)


def pass_builder(machine: Any, effort: int, thorough: bool = False) -> Any:
    """Returns LLVM's builder of passes. `thorough` also unrolls loops, and vectorises code outside them."""
    options = binding.create_pipeline_tuning_options(speed_level=effort)
    options.loop_vectorization = effort > 1
    options.slp_vectorization = thorough
    options.loop_unrolling = thorough
    return binding.create_pass_builder(machine, options)


def run_passes(manager: Any, module: Any, builder: Any) -> None:
    """Runs a manager's passes on a module, and frees the manager."""
    manager.run(module, builder)

    # llvmlite's own `close` frees nothing here, which would leak 50 KB a compilation.
    binding.newpassmanagers.NewPassManager._dispose(manager)
    manager.detach()


class Engine:
    """Owns some machine code that is loaded, and frees it when nothing refers to the engine."""

    def __init__(self, llvm_engine: Any) -> None:
        self._llvm_engine = llvm_engine
        self._addresses: dict[str, int] = {}

    def get_function_address(self, name: str) -> int:
        """Returns the address of a function that the code exports."""
        if name not in self._addresses:
            self._addresses[name] = uninterrupted(lambda: self._llvm_engine.get_function_address(name))
        return self._addresses[name]


def load(object_code: bytes) -> Engine:
    """Loads machine code."""
    machine = target_machine(effort=0)
    engine = binding.create_mcjit_compiler(parse("", machine), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return Engine(engine)
