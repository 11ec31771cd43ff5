"""Turns the intermediate representation into machine code, through llvmlite.

Start with `program`, which compiles a strategy or learner. The code of its terms comes from `values`, `distributions`
and `statements`, each of which extends the one before. They write into a `unit`, with the helpers of `emitter` and
`numerics`, and `native` has LLVM compile the result.
"""
