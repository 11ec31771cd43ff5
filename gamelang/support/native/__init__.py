"""Turns the functions that `jit` decorates into machine code. docs/internals/compilation.md gives the overview.

- `store`: finds a function's machine code in the cache, or has it compiled. Start reading here.
- `values`: how Python's values go into that code and come back.
- `entry`, `translation`, `inference`, `ownership`, `lowering`, `primitives` and `linking`: from Python to an LLVM
  module. Only these import Numba, and only a miss in the cache imports them.
- `optimisation` and `machine`: from that module to machine code. The code generator uses `machine` too.
"""
