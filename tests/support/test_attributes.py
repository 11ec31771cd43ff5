"""Attributes that are written into LLVM assembly reach the function, whichever llvmlite is installed."""

from gamelang.support.native import machine

ASSEMBLY = """
define i32 @"first"(ptr dereferenceable(8) %p) local_unnamed_addr nounwind {
  ret i32 0
}
define i32 @first.other() {
  ret i32 0
}
"""


def functions_with_noinline(assembly):
    module = machine.parse(assembly, machine.target_machine(effort=0))
    return [function.name for function in module.functions if b"noinline" in b" ".join(function.attributes)]


def test_one_function_or_all_get_an_attribute():
    assert functions_with_noinline(machine.with_attribute(ASSEMBLY, "noinline", "first")) == ["first"]
    assert functions_with_noinline(machine.with_attribute(ASSEMBLY, "noinline")) == ["first", "first.other"]
