"""Turns LLVM source into callable machine code, and reads the errors that it reports."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from llvmlite import binding

from gamelang.language.ir.folding import failure
from gamelang.language.ir.terms import MOST_SHOWN, Fail
from gamelang.language.ir.types import REAL
from gamelang.support.errors import SpecError
from gamelang.support.jit import Call

# An exception cannot cross a function pointer, so native code reports through an array of words, its `status`.
FAILURE = 0  # 1 + the number of the `Fail` that was reached
FAILED_ROW = 1
STOP = 2  # set from outside, to end a long call early
VALUES = 3  # those in the failure's message
STATUS_WORDS = VALUES + MOST_SHOWN

_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class CompiledCode:
    """Compiled functions. All take the same words: an address or a number for each of `arguments`."""

    engine: Any
    arguments: Sequence[str | np.ndarray]  # the name of one that the caller gives, or constant data
    failures: Sequence[Fail]
    recurses: bool  # then it needs the stack of `threads.in_background`

    def bind(self, function: str, **given: np.ndarray | int) -> Call:
        """Arguments that the function does not use may be left out."""
        values = [given.get(each, 0) if isinstance(each, str) else each for each in self.arguments]
        words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in values]
        with _lock:
            # The arrays go last as well, which keeps them alive.
            return Call(self.engine.get_function_address(function), *words, *values, owner=self)

    def error(self, status: np.ndarray, *notes: str) -> SpecError:
        fail = self.failures[status[FAILURE] - 1]
        words = zip(fail.parts(), status[VALUES:], strict=False)
        return failure(
            fail, [(word.view(np.float64) if part.type is REAL else word).item() for part, word in words], *notes
        )


@lru_cache(maxsize=512)
def machine_code(source: str, effort: int) -> Any:
    """`effort` is LLVM's optimisation level. Code that runs briefly is quickest with none."""
    with _lock:
        target, features = _target()
        machine = target.create_target_machine(binding.get_host_cpu_name(), features, opt=effort, jit=True)
        module = binding.parse_assembly(source)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if effort:
            options = binding.create_pipeline_tuning_options(speed_level=effort)
            options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = effort > 1
            passes = binding.create_pass_builder(machine, options)
            manager = passes.getModulePassManager()
            manager.run(module, passes)
            # llvmlite's own `close` frees nothing here, which would leak 50 KB a compilation.
            binding.newpassmanagers.NewPassManager._dispose(manager)
            manager.detach()
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        return engine


@cache
def _target() -> tuple[Any, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, features = binding.get_process_triple(), binding.get_host_cpu_features().flatten()
    if triple.startswith("x86_64"):
        features += ",+prefer-no-gather,+prefer-no-scatter"  # LLVM overrates them: they made learners 4 times slower
    return binding.Target.from_triple(triple), features
