"""What a pair of stationary strategies does in a game with a goal: what it earns, and whether play ends."""

import numpy as np

from gamelang.model.dynamics import cell_state_actions
from gamelang.solvers.graphs import reachable_states
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.solvers.total.qualitative import Backwards
from gamelang.solvers.total.solve import solve_total
from gamelang.support.progress import Deadline

_SECONDS_FOR_VALUES = 60.0
_CLOSE = 1e-6  # bounds on a state's value that are further apart than this, relatively, give no estimate


def _chain(problem: Problem, f: np.ndarray, g: np.ndarray) -> Problem:
    return fix_strategy(fix_strategy(problem, 0, f), 1, g)


def totals_by_state(problem: Problem, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    """Returns [state], the expected total from there on. It may be infinite, and is NaN where it is not known."""
    found = solve_total(_chain(problem, f, g), deadline=Deadline(_SECONDS_FOR_VALUES))
    scale = np.abs(problem.reward).max() if problem.reward.min() < 0 < problem.reward.max() else 1e-250
    return np.where(np.isclose(found.lower, found.upper, rtol=_CLOSE, atol=_CLOSE * scale), found.bias, np.nan)


def endless_state(problem: Problem, f: np.ndarray, g: np.ndarray) -> int | None:
    """Returns a state that play may reach from the start and then never end from, or None if there is none."""
    row, column = cell_state_actions(problem.dynamics)
    can_end, _ = Backwards(problem.dynamics).reaching(problem.terminal, (f[row] > 0) & (g[column] > 0))
    if can_end.all():
        return None
    is_endless = reachable_states(_chain(problem, f, g).dynamics, problem.start > 0) & ~can_end
    return int(is_endless.argmax()) if is_endless.any() else None
