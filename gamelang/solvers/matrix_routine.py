"""The simplex of `matrix.py` as a native function, for the code that is generated from a program to call."""

import numpy as np

from gamelang.solvers.matrix import simplex
from gamelang.support.jit import F1, F2, I1, routine


def solver_address() -> int:
    """Returns the address of `_solve`, which takes its arguments as the words of a `Call`."""
    reals = np.zeros(1)
    return _solve(reals, reals, reals, reals, np.zeros((1, 1)), np.zeros(1, np.int64)).address


@routine
def _solve(payoff: F1, value: F1, f: F1, g: F1, tableau: F2, labels: I1) -> None:
    """Does what `simplex` does, and writes into `value[0]` what the two strategies earn together."""
    simplex(payoff, f, g, tableau, labels)
    total = 0.0
    for a in range(len(f)):
        for b in range(len(g)):
            total += f[a] * g[b] * payoff[a * len(g) + b]
    value[0] = total
