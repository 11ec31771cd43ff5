"""P1's best response to a known opponent, and the worth of a pair of stationary strategies."""

from dataclasses import dataclass

import numpy as np

from gamelang import jit, progress
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.progress import NEVER, Deadline
from gamelang.solvers.beliefs import Beliefs
from gamelang.solvers.problem import Problem, hold, is_small
from gamelang.solvers.product import Policy, Product
from gamelang.solvers.refine import solve_precisely
from gamelang.solvers.transients import with_best_route

# How many beliefs to explore, in turn, against a program whose node is hidden.
_BELIEFS = (16, 128, 1024, 8192)
_EPISODIC_BELIEFS = (*_BELIEFS, 65_536, 262_144)
_MOST_WEIGHTS = 10**6


@dataclass(frozen=True, eq=False)
class Response:
    """No strategy of P1 earns more than `bracket.upper`, and the one given here earns at least `bracket.lower`."""

    bracket: Bracket
    strategy: np.ndarray | None  # against a stationary opponent: pure, over P1's slots
    policy: Policy | None = None  # against a controller
    notes: tuple[str, ...] = ()


def best_response(
    game: Game, opponent: np.ndarray | Controller, tolerance: float = 1e-8, deadline: Deadline = NEVER
) -> Response:
    """`opponent` is P2's stationary strategy, over its slots, or its finite program."""
    with progress.task("finding the best response") as report:
        if isinstance(opponent, Controller):
            return _against_controller(Product(game, opponent), tolerance, deadline)
        with jit.interpreted(is_small(game.dynamics, once=True)):
            problem = hold(Problem.of(game), 1, opponent)
            found = solve_precisely(problem, tolerance, deadline, report=report)
            found = with_best_route(problem, found, tolerance, deadline)
    return Response(found.bracket, found.strategies[0])


def evaluate(game: Game, f: np.ndarray, g: np.ndarray, tolerance: float = 1e-8, deadline: Deadline = NEVER) -> Bracket:
    """P1's objective from the start, when both players are stationary."""
    with jit.interpreted(is_small(game.dynamics, once=True)):
        return solve_precisely(hold(hold(Problem.of(game), 0, f), 1, g), tolerance, deadline).bracket


def _against_controller(product: Product, tolerance: float, deadline: Deadline) -> Response:
    informed = product.solve(product.problem, tolerance / 2, deadline if product.visible else deadline.share(0.3))
    if product.visible:
        return Response(informed.bracket, None, product.follow(product.certain_tracker(), informed.strategies[0])[0])
    beliefs, stages = Beliefs(product), Problem.of(product.game).stages
    most = product.problem.rates[1] * stages
    lower, upper, policy = -np.inf, informed.bracket.upper, None
    for goal in _BELIEFS if product.game.horizon is None else _EPISODIC_BELIEFS:
        exploring = deadline.share(0.2)
        while beliefs.explore(goal) and not (exploring.passed and beliefs.explored >= beliefs.roots):
            pass
        optimistic, approximate, tracker = beliefs.close()
        complete = beliefs.explored == beliefs.count
        guide = product.solve(approximate, tolerance / 4, deadline.share(0.4))
        hope = guide if complete else product.solve(optimistic, tolerance / 4, deadline.share(0.6))
        # The beliefs' error is relative, so it scales what play falls short of the greatest reward.
        upper = min(upper, hope.bracket.upper + 2 * beliefs.error * abs(most - hope.bracket.upper))
        candidate, chain = product.follow(tracker, guide.strategies[0])
        earned = product.solve(chain, tolerance / 4, deadline)
        if earned.bracket.lower > lower:
            lower, policy = earned.bracket.lower, candidate
        if upper - lower <= 4 * max(earned.allowance, hope.allowance):
            return Response(Bracket(lower, upper), None, policy)
        if complete or exploring.passed or len(beliefs.weight) > _MOST_WEIGHTS:
            break
    first, second = product.game.players
    note = (
        f"{first} cannot tell which node {second}'s program is in: "
        f"the lower end is what a strategy that guesses earns, and the upper end allows {first} some hints"
    )
    return Response(Bracket(lower, upper, False), None, policy, (note,))
