"""Compiles the calls of a stage into one loop, for a match that is long enough to repay the wait.

No logic is written a second time: the calls' own LLVM code is inlined, with their sizes as constants. For a block of
many runs, the stage of a single run is then rewritten to play several at once, one in each lane of a vector.
docs/internals/compilation.md lists the steps.
"""
