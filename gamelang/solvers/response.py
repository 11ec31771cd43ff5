"""P1's best response to a known opponent, and the worth of a pair of stationary strategies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.solvers.beliefs import Beliefs
from gamelang.solvers.problem import Problem, fix_strategy, is_small
from gamelang.solvers.product import Policy, Product
from gamelang.solvers.refine import PreciseSolution, solve_precisely
from gamelang.solvers.transients import with_best_route
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline

# How many beliefs to explore, in turn, against a program whose node is hidden.
_BELIEFS = (16, 128, 1024, 8192)
_EPISODIC_BELIEFS = (*_BELIEFS, 65_536, 262_144)
_MOST_WEIGHTS = 10**6
_SPARE_MOVES = 2 * 10**6  # in the chain of a strategy that guesses, for the pairs in which its guess is wrong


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
            problem = fix_strategy(Problem.of(game), 1, opponent)
            found = solve_precisely(problem, tolerance, deadline, report=report)
            found = with_best_route(problem, found, tolerance, deadline)
    return Response(found.bracket, found.strategies[0])


def evaluate(game: Game, f: np.ndarray, g: np.ndarray, tolerance: float = 1e-8, deadline: Deadline = NEVER) -> Bracket:
    """P1's objective from the start, when both players are stationary."""
    with jit.interpreted(is_small(game.dynamics, once=True)):
        return solve_precisely(fix_strategy(fix_strategy(Problem.of(game), 0, f), 1, g), tolerance, deadline).bracket


def _against_controller(product: Product, tolerance: float, deadline: Deadline) -> Response:
    informed = product.solve(product.problem, tolerance / 2, deadline if product.visible else deadline.share(0.4))
    if not product.visible:
        return _against_hidden_node(product, informed.bracket.upper, tolerance, deadline)
    followed = product.follow(product.certain_tracker(), informed.strategies[0])
    assert followed is not None
    return Response(informed.bracket, None, followed[0])


def _against_hidden_node(product: Product, upper: float, tolerance: float, deadline: Deadline) -> Response:
    """Starts from a stationary strategy and `upper`, what P1 could earn if it saw the node, and narrows by beliefs."""
    most = product.problem.rates[1] * Problem.of(product.game).stages
    policy, earned = _stationary_reply(product, tolerance / 4, deadline.share(0.5))
    lower = earned.bracket.lower
    for beliefs in _growing_beliefs(product, deadline):
        optimistic, approximate, tracker = beliefs.close()
        complete = beliefs.explored == beliefs.count
        hope = product.solve(approximate if complete else optimistic, tolerance / 4, deadline.share(0.5))
        # The beliefs' error is relative, so it scales what play falls short of the greatest reward.
        upper = min(upper, hope.bracket.upper + 2 * beliefs.error * abs(most - hope.bracket.upper))
        if deadline.passed:
            break
        guide = hope if complete else product.solve(approximate, tolerance / 4, deadline.share(0.5))
        if followed := product.follow(tracker, guide.strategies[0], _SPARE_MOVES + beliefs.moves):
            candidate, chain = followed
            earned = product.solve(chain, tolerance / 4, deadline)
            if earned.bracket.lower > lower:
                lower = earned.bracket.lower
                policy = candidate
        if upper - lower <= 4 * max(earned.allowance, hope.allowance):
            return Response(Bracket(lower, upper), None, policy)
    first, second = product.game.players
    note = (
        f"{first} cannot tell which node {second}'s program is in: "
        f"the lower end is what a strategy that guesses earns, and the upper end allows {first} some hints"
    )
    return Response(Bracket(lower, upper, False), None, policy, (note,))


def _stationary_reply(product: Product, tolerance: float, deadline: Deadline) -> tuple[Policy, PreciseSolution]:
    """The best reply to the mean of the program's nodes, and what it earns against the program."""
    game = product.game
    reply = best_response(game, product.mean_strategy, tolerance, deadline.share(0.5)).strategy
    assert reply is not None
    # A solver that was cut short may not have chosen yet.
    chosen = np.lexsort((-reply, group_of_items(game.dynamics.row_start)))[game.dynamics.row_start[:-1]]
    followed = product.follow(product.state_tracker(), np.bincount(chosen, minlength=len(reply)))
    assert followed is not None
    policy, chain = followed
    return policy, product.solve(chain, tolerance, deadline)


def _growing_beliefs(product: Product, deadline: Deadline) -> Iterator[Beliefs]:
    """Explores ever more beliefs, and pauses at each goal for as long as there is time to solve what it has found."""
    if deadline.passed:
        return
    beliefs = Beliefs(product)
    solving_seconds = 0.0
    for goal in _BELIEFS if product.game.horizon is None else _EPISODIC_BELIEFS:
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
