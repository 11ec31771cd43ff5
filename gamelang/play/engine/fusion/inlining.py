"""Joins the calls of a layout into one LLVM function, `i1 stage(…)`, which returns whether a call has failed.

It takes a pointer to each buffer, and then the layout's variables.
"""

import functools
import re
from typing import Any

from llvmlite import binding

from gamelang.language.codegen.native import FAILURE, STATUS_WORDS
from gamelang.play.engine.fusion.layout import STATUS, CannotFuse, Layout, Pointer
from gamelang.support.jit import Source
from gamelang.support.native import machine

FAIL = "fail"  # in lanes, a function that is called in place of returning true

_LONGEST_SOURCES = 1_000_000  # characters in all, beyond which compiling takes many seconds
_MOST_DEREFERENCEABLE = 2**14  # bytes
_OPAQUE = re.compile(r'call i64 asm "", "=r,0"\(i64 ([^)]+)\).*')


def buffer_parameters(layout: Layout) -> list[str]:
    """Returns the declaration of each buffer as a parameter."""
    parameters = []
    for number, buffer in enumerate(layout.buffers):
        size = min(buffer.size or 0, _MOST_DEREFERENCEABLE)
        extent = f"dereferenceable({size})" if size else ""
        parameters.append(f"ptr noalias {extent} %buffer{number}")
    return parameters


def variable_parameters(layout: Layout) -> list[str]:
    """Returns the declaration of each variable as a parameter."""
    return [f"i64 %variable{number}" for number in range(layout.count_variables())]


def stage_module(layout: Layout, target: Any) -> Any:
    """Returns a module with the function `stage`, in which every call is inlined.

    Raises:
        CannotFuse: If a call may touch memory that is in none of its arguments, or round differently once inlined.
    """
    if sum(len(source.module) for source in layout.sources) > _LONGEST_SOURCES:
        raise CannotFuse("the programs are too long")
    module = machine.parse(_write_stage(layout), target)
    for index, source in enumerate(layout.sources):
        module.link_in(_module_of_call(source, index, target))
    for function in module.functions:
        if not function.is_declaration and function.name != "stage":
            function.linkage = "internal"

    manager = binding.create_new_module_pass_manager()
    manager.add_always_inliner_pass()
    machine.run_passes(manager, module, machine.pass_builder(target, 0))
    return module


def _module_of_call(source: Source, index: int, target: Any) -> Any:
    """Returns a module whose only public function is that of a call, under the name by which the stage calls it."""
    is_program = isinstance(source.module, str)
    module = binding.parse_assembly(source.module) if is_program else binding.parse_bitcode(source.module)
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name != source.name:
            value.linkage = "internal"
    manager = binding.create_new_module_pass_manager()
    manager.add_global_dead_code_eliminate_pass()
    machine.run_passes(manager, module, machine.pass_builder(target, 0))

    assembly = str(module)
    if not is_program and "inttoptr" in assembly:  # a program does that only for lists on its own stack
        raise CannotFuse("a call makes an address from a number")
    if is_program and "llvm.pow" in assembly:
        raise CannotFuse("given a new constant, LLVM may round a power differently")
    if is_program and _inlined_length(assembly, source.name) > _LONGEST_SOURCES:
        raise CannotFuse("a program is too long once its functions are inlined")
    assembly = _OPAQUE.sub(r"add i64 \1, 0", assembly)
    assembly = re.sub(r" noinline\b", "", assembly)

    # A program says that arrays with different names never overlap, but another program may know them by other names.
    assembly = assembly.replace('!{!"gamelang"}', f'!{{!"call {index}"}}')

    module = machine.parse(machine.with_attribute(assembly, "alwaysinline"), target)
    module.get_function(source.name).name = f"call{index}"
    return module


def _inlined_length(assembly: str, name: str) -> int:
    """Returns the characters of a function that does not recurse, once all that it calls is inlined."""
    bodies = dict(re.findall(r'^define [^@]*@"?([^"(]+)(.*\n(?:.*\n)*?)\}', assembly, re.MULTILINE))

    @functools.cache
    def length(function: str) -> int:
        body = bodies.get(function, "")
        return len(body) + sum(map(length, re.findall(r'call [^@\n]*@"?([^"(]+)', body)))

    return length(name)


def _write_stage(layout: Layout) -> str:
    """Returns the LLVM assembly of `stage`, with each call declared but not defined."""
    # The calls report into a status of the stage's own, which LLVM can see that no other thread writes.
    lines = [f"%status = alloca [{STATUS_WORDS} x i64]", f"store [{STATUS_WORDS} x i64] zeroinitializer, ptr %status"]
    lines.append(f"%failure = getelementptr i64, ptr %status, i64 {FAILURE}")
    lines += [f"%words{call} = alloca [{len(each)} x i64]" for call, each in enumerate(layout.arguments)]

    variables = iter(variable_parameters(layout))
    for call, arguments in enumerate(layout.arguments):
        for index, argument in enumerate(arguments):
            word = f"%word{call}.{index}"
            if isinstance(argument, Pointer):
                buffer = "%status" if argument.buffer == STATUS else f"%buffer{argument.buffer}"
                lines.append(f"{word}.array = getelementptr i8, ptr {buffer}, i64 {argument.offset}")
                value = f"ptr {word}.array"
            else:
                value = next(variables) if argument is None else f"i64 {argument}"
            lines += [f"{word} = getelementptr i64, ptr %words{call}, i64 {index}", f"store {value}, ptr {word}"]
        lines += [
            f"call void @call{call}(ptr %words{call})",
            f"%failure{call} = load i64, ptr %failure",
            f"%failed{call} = icmp ne i64 %failure{call}, 0",
            f"br i1 %failed{call}, label %failed, label %after{call}, !prof !0",
            f"after{call}:",
        ]
    lines += ["ret i1 false", "failed:"]
    lines += [f"call void @{FAIL}()", "unreachable"] if layout.in_lanes else ["ret i1 true"]

    parameters = ", ".join(buffer_parameters(layout) + variable_parameters(layout))
    attributes = '"no-builtins"'  # keeps short loops from becoming calls of `memset`
    lines = [f"define i1 @stage({parameters}) {attributes} {{", "start:", *lines, "}"]
    lines += [f"declare void @call{call}(ptr)" for call in range(len(layout.arguments))]
    lines += [f"declare void @{FAIL}() noreturn nounwind", '!0 = !{!"branch_weights", i32 1, i32 100000}']
    return "\n".join(lines)
