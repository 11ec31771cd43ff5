"""Turns the functions that `jit` decorates into machine code. docs/internals/compilation.md gives the overview.

- `store`: finds a function's machine code in the cache, or has it compiled. Start reading here.
- `values`: how Python's values go into that code and come back.
- `machine`: optimises LLVM modules and loads machine code. The code generator uses it too.
- `entry`, `linking`, `translation`, `inference`, `ownership`, `lowering` and `primitives`: from Python to machine code.
  Only these import Numba, and only a miss in the cache imports them.
"""
