"""Turns LLVM source into machine code that can be called, and reads the errors that such code reports."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gamelang.language.ir.folding import failure
from gamelang.language.ir.shapes import MemberSpans
from gamelang.language.ir.terms import MOST_SHOWN, Fail
from gamelang.language.ir.types import REAL
from gamelang.support import cache, threads
from gamelang.support.errors import SpecError
from gamelang.support.jit import Call, Source
from gamelang.support.native import machine

# An exception cannot cross a function pointer, so generated code reports through its argument `status`, an array of
# int64 with these entries.
FAILURE = 0  # 1 + the number of the `Fail` that was reached, or 0
FAILED_ROW = 1  # the run or state at which it was reached
STOP = 2  # set from outside, to end a long call early
MEMBER = 3  # if the failure is in a template, the member that has failed
VALUES = 4  # the first of the values in the failure's message
STATUS_WORDS = VALUES + MOST_SHOWN

_llvm_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class CompiledCode:
    """The compiled functions of one unit. All take one array of words, with an address or a number for each argument.

    Attributes:
        engine: The engine that owns the machine code.
        source: The module, as LLVM assembly.
        arguments: For each word, the name under which the caller gives it, or else an array of constant data.
        failures: The errors that the code can report, in the order of their numbers.
        recurses: Whether the code recurses, or has large arrays. It then needs the stack of `threads.in_background`.
    """

    engine: Any
    source: str
    arguments: Sequence[str | np.ndarray]
    failures: Sequence[Fail]
    recurses: bool

    def bind(self, function: str, **given: np.ndarray | int) -> Call:
        """Returns a call of one function with these arguments. Those that it does not use may be left out."""
        values = [given.get(argument, 0) if isinstance(argument, str) else argument for argument in self.arguments]
        with _llvm_lock:
            address = self.engine.get_function_address(function)
        return Call(address, *values, owner=self, source=Source(self.source, function))

    def error(self, status: np.ndarray, *notes: str) -> SpecError:
        """Returns the error that a failed call has reported in `status`, with further notes for the user."""
        fail = self.failures[status[FAILURE] - 1]
        if isinstance(fail.span, MemberSpans):
            fail = replace(fail, span=fail.span.each[status[MEMBER]])
        values = []
        for part, word in zip(fail.parts(), status[VALUES:], strict=False):
            value = word.view(np.float64) if part.type is REAL else word
            values.append(value.item())
        return failure(fail, values, *notes)


@lru_cache(maxsize=512)
def machine_code(source: str, effort: int, keep: bool = False) -> Any:
    """Compiles a module for this processor, and returns its execution engine.

    Args:
        source: The module, as LLVM assembly.
        effort: LLVM's level of optimisation. Code that runs only briefly is quickest with 0.
        keep: Whether optimised code is kept in the cache, for later processes. That is for gamelang's own learners.
    """
    return threads.uninterrupted(lambda: _load(source, effort, keep))


def _load(source: str, effort: int, keep: bool) -> Any:
    with _llvm_lock:
        if keep and effort > 0:
            key = repr((source, effort, machine.host(), cache.fingerprint(__name__)))
            return machine.load(cache.fetch("learners", key, lambda: _object_code(source, effort)))
        return machine.load(_object_code(source, effort))


def _object_code(source: str, effort: int) -> bytes:
    target = machine.target_machine(effort)
    module = machine.parse(source, target)
    if effort > 0:
        builder = machine.pass_builder(target, effort, thorough=effort > 1)
        machine.run_passes(builder.getModulePassManager(), module, builder)
    return target.emit_object(module)
