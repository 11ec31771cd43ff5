"""What a pair of stationary strategies does in a game with a goal: what it earns, and whether play ends."""

import numpy as np

from gamelang.solvers.chain import chain_graph
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.graphs import reachable_states
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.solvers.total.qualitative import Backwards
from gamelang.solvers.total.solve import solve_total
from gamelang.support.progress import Deadline

_SECONDS_FOR_VALUES = 60.0
_CLOSE = 1e-6  # bounds on a state's value that are further apart than this, relatively, give no estimate


def totals_by_state(problem: Problem, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    """Returns [state], the expected total from there on. It may be infinite, and is NaN where it is not known."""
    chain = fix_strategy(fix_strategy(problem, 0, f), 1, g)
    found = solve_total(chain, deadline=Deadline(_SECONDS_FOR_VALUES))
    scale = np.abs(problem.reward).max() if problem.reward.min() < 0 < problem.reward.max() else 1e-250
    return np.where(np.isclose(found.lower, found.upper, rtol=_CLOSE, atol=_CLOSE * scale), found.bias, np.nan)


def endless_state(problem: Problem, f: np.ndarray, g: np.ndarray) -> int | None:
    """Returns a state that play may reach from the start and then never end from, or None if there is none."""
    chain, _ = induced_chain(problem.dynamics, f, g, np.empty(0), 1.0)
    graph = chain_graph(chain)
    is_endless = reachable_states(graph, problem.start > 0) & ~Backwards(graph).reaching(problem.terminal)[0]
    return int(is_endless.argmax()) if is_endless.any() else None
