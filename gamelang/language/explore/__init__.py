"""Runs generated code to find a game's reachable states, and a program's reachable memories.

Start with `game`, which turns a checked spec into a `Game` by running the code that `exploration` generates.
`tabulation` does the like for a program. Both build on the breadth-first `search`.

A stage's draws are combined by the nested loops of `enumeration` or, if they are many, by variable elimination: `steps`
breaks the formulas up, `elimination` orders the steps, and `factors` generates their code.
"""
