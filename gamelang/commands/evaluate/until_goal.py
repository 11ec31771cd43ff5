"""What two policies expect in a game that is played until a goal."""

from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.solvers.problem import Problem, is_small
from gamelang.solvers.total.programs import as_controller, joint_chain
from gamelang.solvers.total.solve import solve_total
from gamelang.support import jit
from gamelang.support.errors import GamelangError, UsageError


def expected_totals(game: Game, first: PlayerFactory, second: PlayerFactory) -> tuple[float, float]:
    """Returns each player's expected total reward until play ends. It may be infinite."""
    programs = (_controller(game, first, 0), _controller(game, second, 1))
    reward = _expected_total(game, Problem.of(game), programs)
    if game.opponent_reward is None:
        return reward, 0.0 - reward
    return reward, 0.0 - _expected_total(game, Problem.of(game, seat=1), programs)


def _controller(game: Game, factory: PlayerFactory, seat: int) -> Controller:
    stationary = factory.stationary()
    controller = factory.controller() if stationary is None else as_controller(game, seat, stationary)
    if controller is None:
        raise UsageError(
            f"an exact total until a goal needs a stationary strategy or a finite automaton, unlike `{factory.name}`; "
            "simulate it"
        )
    return controller


def _expected_total(game: Game, problem: Problem, programs: tuple[Controller, Controller]) -> float:
    chain = joint_chain(game, problem, *programs)
    with jit.interpreted(is_small(chain.dynamics, once=True)):
        found = solve_total(chain)
    bracket = found.bracket
    if found.may_not_settle:
        raise GamelangError("these policies have no expected total: gains and losses may both go on without end")
    if not bracket.converged:
        raise GamelangError(
            f"the expected total could only be bounded, between {bracket.lower:g} and {bracket.upper:g}"
        )
    return bracket.middle
