"""Where a pair of stationary strategies spends its time, and what it earns from each state.

These are solutions of linear equations, for summaries and tables. They are not brackets.
"""

from itertools import pairwise

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.chain import LEAST_ITERATIVE_LEAK, Equations, WarmStart, chain_graph, state_occupation
from gamelang.solvers.elimination import Chain, induced_chain
from gamelang.solvers.graphs import closed_components
from gamelang.solvers.problem import Problem, is_small
from gamelang.solvers.total.play import totals_by_state
from gamelang.solvers.total.qualitative import Backwards
from gamelang.support import jit
from gamelang.support.progress import NEVER, Deadline

_ACCURACY = 1e-12  # of an iterative solution, as a share of the right-hand side


def state_visits(game: Game, f: np.ndarray, g: np.ndarray, deadline: Deadline = NEVER) -> np.ndarray | None:
    """Computes the share of the stages that play spends in each state, weighted as the objective weights them.

    Args:
        game: The game, which sets the start and the objective.
        f: P1's strategy, over its state-action pairs.
        g: P2's strategy.
        deadline: When to give up on a chain that is too wide to eliminate.

    Returns:
        [state], the shares. None if time runs out, or the chain mixes too slowly.
    """
    if game.objective == "total":
        return _visits_until_the_end(game, f, g, deadline)
    if game.discount is None:
        return state_occupation(game.dynamics, f, g, game.start, deadline)
    with jit.interpreted(is_small(game.dynamics, once=True)):
        chain, _ = _chain(game, f, g)
        equations = Equations(chain, np.full(game.states, 1 - game.discount), WarmStart(), transposed=True)
        visits = _solve(equations, game.start, deadline)
    if visits is None:
        return None
    visits = np.maximum(visits, 0)
    return visits / visits.sum()


def _visits_until_the_end(game: Game, f: np.ndarray, g: np.ndarray, deadline: Deadline) -> np.ndarray | None:
    """Returns the shares of the stages before play ends.

    A play that never ends counts for a great many stages, unless no choice can make it end or earn any more.
    """
    assert game.terminal is not None
    with jit.interpreted(is_small(game.dynamics, once=True)):
        earns = np.logical_or.reduceat(game.reward.mean != 0, game.dynamics.cell_start[:-1])
        is_open, _ = Backwards(game.dynamics).reaching(game.terminal | earns, np.ones(game.cells, bool))
        is_over = game.terminal | ~is_open
        chain, _ = _chain(game, f, g)
        leak = np.where(is_over, 1.0, LEAST_ITERATIVE_LEAK)
        visits = _solve(Equations(chain, leak, WarmStart(), transposed=True), game.start, deadline)
    if visits is None:
        return None
    visits = np.where(is_over, 0.0, np.maximum(visits, 0))
    return visits / visits.sum() if visits.any() else None


def state_values(game: Game, f: np.ndarray, g: np.ndarray) -> np.ndarray | None:
    """Computes what each state is worth to P1 when P1 plays `f` and P2 plays `g`.

    With a goal, a discount or a horizon, that is the expected total from the state on. In the long run it is the
    bias: the expected total of the rewards less the gain, which averages 0 over the stages of play.

    Returns:
        [state], the values. None if the chain is too wide to eliminate, and mixes too slowly for iteration.
    """
    dynamics = game.dynamics
    if game.objective == "total":
        with jit.interpreted(is_small(dynamics, once=True)):
            return totals_by_state(Problem.of(game), f, g)

    row, column = cell_state_actions(dynamics)
    reward = np.add.reduceat(f[row] * g[column] * game.reward.mean, dynamics.cell_start[:-1])
    with jit.interpreted(is_small(dynamics, once=True)):
        chain, time = _chain(game, f, g)
        if game.step is not None:
            return _episode_totals(chain, reward, game.step)
        if game.discount is not None:
            return _solve(Equations(chain, np.full(game.states, 1 - game.discount), WarmStart()), reward)
        mass = state_occupation(dynamics, f, g, np.ones(game.states))
        return None if mass is None else _bias(chain, reward, time, mass)


def _chain(game: Game, f: np.ndarray, g: np.ndarray) -> tuple[Chain, np.ndarray]:
    """Returns the chain of two strategies, with any discount in its rates, and each state's mean duration."""
    duration = np.empty(0) if game.duration is None else np.array(game.duration.mean)
    discount = 1.0 if game.discount is None else game.discount
    return induced_chain(game.dynamics, np.array(f, np.float64), np.array(g, np.float64), duration, discount)


def _solve(equations: Equations, b: np.ndarray, deadline: Deadline = NEVER) -> np.ndarray | None:
    if not b.any():
        return np.zeros(len(b))
    x = equations.solve(np.array(b), _ACCURACY, deadline)
    return x if equations.converged else None


def _episode_totals(chain: Chain, reward: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Adds up the rewards backwards from the last step, whose moves to the next episode do not count."""
    totals = reward.copy()
    source = group_of_items(chain.start)
    step_start = np.flatnonzero(np.diff(step, prepend=-1))
    for last, first in pairwise(reversed(step_start.tolist())):
        moves = slice(chain.start[first], chain.start[last])
        later = chain.rate[moves] * totals[chain.target[moves]]
        totals[first:last] += np.bincount(source[moves] - first, later, last - first)
    return totals


def _bias(chain: Chain, reward: np.ndarray, time: np.ndarray, mass: np.ndarray) -> np.ndarray | None:
    """Solves the Poisson equation (I − P) bias = reward − gain × time, for any number of recurrent classes.

    A leak at one *reference* state of each class makes the equations regular. It does not change the solution whose
    bias is 0 at those states.

    Args:
        chain: The moves.
        reward: [state], the mean reward of a stage.
        time: [state], its mean duration.
        mass: [state], in proportion to the stationary distribution within each recurrent class.
    """
    states = len(reward)
    component, is_closed = closed_components(chain_graph(chain))
    by_mass = np.lexsort((-mass, component))
    _, first_in_component = np.unique(component[by_mass], return_index=True)
    most_visited = by_mass[first_in_component]
    references = most_visited[is_closed[component[most_visited]]]

    leak = np.zeros(states)
    leak[references] = 1
    equations = Equations(chain, leak, WarmStart())

    def long_run_ratio(amount: np.ndarray, per: np.ndarray) -> np.ndarray | None:
        """[state]: the ratio of two means in each class, averaged over the classes in which play ends up."""
        numerators = np.bincount(component, mass * amount)[component[references]]
        denominators = np.bincount(component, mass * per)[component[references]]
        ratios = np.zeros(states)
        ratios[references] = numerators / denominators
        if len(references) == 1:
            return np.full(states, ratios[references[0]])
        return _solve(equations, ratios)

    # An offset that all rewards share would waste digits.
    reward = reward - reward[references[0]] / time[references[0]] * time
    gain = long_run_ratio(reward, time)
    bias = None if gain is None else _solve(equations, reward - gain * time)
    if bias is None:
        return None
    mean_bias = long_run_ratio(bias, np.ones(states))
    return None if mean_bias is None else bias - mean_bias
