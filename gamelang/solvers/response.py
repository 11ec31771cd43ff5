"""Computes P1's best response to a known opponent, and what a given stationary strategy earns against one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import concatenated_ranges, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.beliefs import Beliefs
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem, fix_strategy, is_small
from gamelang.solvers.product import Policy, Product
from gamelang.solvers.refine import PreciseSolution, solve_precisely
from gamelang.solvers.transients import with_best_route
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline

# How many beliefs to explore, in turn, against a program whose node is hidden.
_BELIEFS = (16, 128, 1024, 8192)
_EPISODIC_BELIEFS = (*_BELIEFS, 65_536, 262_144)
_MOST_WEIGHTS = 10**6  # in all beliefs together
_SPARE_MOVES = 2 * 10**6  # in the chain of a strategy that guesses, for the pairs in which its guess is wrong


@dataclass(frozen=True, eq=False)
class Response:
    """A best response of P1, with bounds on what it earns.

    Attributes:
        bracket: This response earns at least the lower end, and no strategy of P1 earns more than the upper end.
        strategy: The response to a stationary opponent: pure, over P1's state-action pairs. Otherwise None.
        policy: The response to a finite program. Otherwise None.
        notes: Sentences for the user, such as why the bracket is wide.
    """

    bracket: Bracket
    strategy: np.ndarray | None
    policy: Policy | None = None
    notes: tuple[str, ...] = ()


def best_response(
    game: Game, opponent: np.ndarray | Controller, tolerance: float = 1e-8, deadline: Deadline = NEVER
) -> Response:
    """Computes the most that P1 can earn against a known opponent, and a strategy that earns it.

    Args:
        game: The game, which sets the objective.
        opponent: P2's stationary strategy, over its state-action pairs, or its finite program.
        tolerance: The gap to aim for, as a share of how much the reward varies under the best response.
        deadline: When it passes, the bracket is wider but still true.
    """
    with progress.task("finding the best response") as report:
        if isinstance(opponent, Controller):
            return _respond_to_program(Product(game, opponent), tolerance, deadline)
        with jit.interpreted(is_small(game.dynamics, once=True)):
            problem = fix_strategy(Problem.of(game), 1, opponent)
            found = solve_precisely(problem, tolerance, deadline, report=report)
            found = with_best_route(problem, found, tolerance, deadline)
    return Response(found.bracket, found.strategies[0])


def evaluate(
    game: Game, f: np.ndarray, g: np.ndarray | Controller, tolerance: float = 1e-8, deadline: Deadline = NEVER
) -> Bracket:
    """Bounds P1's objective from the start, when P1 plays the stationary strategy `f` and P2 plays `g`.

    P2's strategy is stationary too, or else a finite program.
    """
    if isinstance(g, Controller):
        product = Product(game, g)
        dynamics = game.dynamics
        f_by_position = f[concatenated_ranges(dynamics.row_start[g.state], dynamics.rows[g.state])]
        return product.solve(fix_strategy(product.problem, 0, f_by_position), tolerance, deadline).bracket

    with jit.interpreted(is_small(game.dynamics, once=True)):
        against_f = fix_strategy(Problem.of(game), 0, f)
        chain = fix_strategy(against_f, 1, g)
        return solve_precisely(chain, tolerance, deadline).bracket


def _respond_to_program(product: Product, tolerance: float, deadline: Deadline) -> Response:
    """Solves the problem in which P1 sees the program's node. That is the answer, or else an upper bound on it."""
    if not product.is_observable:
        informed = product.solve(product.problem, tolerance / 2, deadline.share(0.4))
        return _respond_to_hidden_node(product, informed.bracket.upper, tolerance, deadline)

    informed = product.solve(product.problem, tolerance / 2, deadline)
    followed = product.follow(product.position_tracker(), informed.strategies[0])
    assert followed is not None
    policy, _ = followed
    return Response(informed.bracket, None, policy)


def _respond_to_hidden_node(product: Product, upper: float, tolerance: float, deadline: Deadline) -> Response:
    """Starts from a stationary strategy and the bound `upper`, and narrows the bracket with ever more beliefs."""
    policy, earned = _stationary_response(product, tolerance / 4, deadline.share(0.5))
    lower = earned.bracket.lower

    for beliefs in _growing_beliefs(product, deadline):
        optimistic_problem, approximate_problem, tracker = beliefs.decision_problems()
        is_exact = beliefs.explored == beliefs.count
        if is_exact:
            optimistic_problem = approximate_problem

        optimistic, most = _solve_beliefs(
            product, optimistic_problem, beliefs.error, tolerance / 4, deadline.share(0.5)
        )
        upper = min(upper, most)
        if deadline.passed:
            break

        approximate = optimistic if is_exact else product.solve(approximate_problem, tolerance / 4, deadline.share(0.5))
        followed = product.follow(tracker, approximate.strategies[0], _SPARE_MOVES + beliefs.moves)
        if followed is not None:
            candidate, chain = followed
            earned = product.solve(chain, tolerance / 4, deadline)
            if earned.bracket.lower > lower:
                lower = earned.bracket.lower
                policy = candidate
        if upper == lower or upper - lower <= 4 * max(earned.allowance, optimistic.allowance):
            return Response(Bracket(lower, upper), None, policy)

    p1, p2 = product.game.players
    note = (
        f"{p1} cannot tell which node {p2}'s program is in: "
        f"the lower end is what a strategy that guesses earns, and the upper end allows {p1} some hints"
    )
    return Response(Bracket(lower, upper, False), None, policy, (note,))


def _solve_beliefs(
    product: Product, problem: Problem, error: float, tolerance: float, deadline: Deadline
) -> tuple[PreciseSolution, float]:
    """Solves a problem on beliefs. Returns its solution, and an upper bound that allows for their relative `error`."""
    if problem.ended is not None:
        # The error scales the total of the rewards' sizes, to which their rounding errors are in proportion.
        assert problem.rounding_error is not None
        widened = replace(problem, rounding_error=problem.rounding_error * (1 + error / EPSILON))
        found = product.solve(widened, tolerance, deadline)
        return found, found.bracket.upper

    # The error scales what play falls short of the greatest reward.
    _, greatest_rate = product.problem.rates
    greatest_total = greatest_rate * Problem.of(product.game).stages
    found = product.solve(problem, tolerance, deadline)
    return found, found.bracket.upper + 2 * error * abs(greatest_total - found.bracket.upper)


def _stationary_response(product: Product, tolerance: float, deadline: Deadline) -> tuple[Policy, PreciseSolution]:
    """Returns the best response to the mean of the program's nodes, and what it earns against the program."""
    game = product.game
    strategy = best_response(game, product.mean_strategy, tolerance, deadline.share(0.5)).strategy
    assert strategy is not None

    # A solver that was cut short may not have chosen yet, so take each state's likeliest action.
    row_start = game.dynamics.row_start
    likeliest = np.lexsort((-strategy, group_of_items(row_start)))[row_start[:-1]]
    followed = product.follow(product.state_tracker(), np.bincount(likeliest, minlength=len(strategy)))
    assert followed is not None
    policy, chain = followed
    return policy, product.solve(chain, tolerance, deadline)


def _growing_beliefs(product: Product, deadline: Deadline) -> Iterator[Beliefs]:
    """Explores ever more beliefs, and yields them at each goal for as long as there is time to solve them."""
    if deadline.passed:
        return
    beliefs = Beliefs(product)
    goals = _BELIEFS if product.game.horizon is None else _EPISODIC_BELIEFS
    solving_seconds = 0.0
    for goal in goals:
        # Solving takes longer than exploring, and no less than it did for fewer beliefs.
        exploring = deadline.share(0.3)
        explored_before = beliefs.explored
        while beliefs.explore(goal) and not exploring.passed:
            pass
        if beliefs.explored < beliefs.roots or beliefs.explored == explored_before:
            return
        if not deadline.allows(solving_seconds):
            return

        began = progress.now()
        yield beliefs
        solving_seconds = progress.now() - began
        if beliefs.explored == beliefs.count or len(beliefs.weight) > _MOST_WEIGHTS:
            return
