"""Solvers for the expected total reward until play ends. Start with `solve`.

`games` proposes strategies for two players, and `mdp` bounds what each guarantees. `reduction` removes a decision
problem's end components and infinite values, `iteration` searches for bounds on what is left, and `bellman` proves
them. docs/concepts/values.md has the proofs, under "Total reward".

Throughout, a *side* is -1 for a lower bound and 1 for an upper bound.
"""
