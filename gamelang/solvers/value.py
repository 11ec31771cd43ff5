"""The value of a game under its own objective, with optimal stationary strategies."""

from dataclasses import dataclass, replace

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.wording import value_name
from gamelang.solvers.problem import Problem, Strategies, is_small
from gamelang.solvers.refine import NEAREST_DISCOUNT, solve_precisely
from gamelang.solvers.structure import structure
from gamelang.solvers.transients import with_best_route
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class Value:
    """The strategy of the seat that was asked about guarantees `bracket.lower`; the other holds it to `upper`."""

    bracket: Bracket  # from the start distribution
    strategies: Strategies  # P1's and P2's, over their slots
    notes: tuple[str, ...] = ()


def game_value(game: Game, tolerance: float = 1e-8, deadline: Deadline = NEVER, *, seat: int = 0) -> Value:
    """What the player in `seat` can guarantee of its own reward.

    The objective is the game's: long-run reward per stage or unit of time, discounted total, or an episode's total.
    `tolerance` is a share of how much the reward varies under optimal play.
    """
    problem = Problem.of(game)
    if seat:
        problem = replace(problem, reward=-game.reward_of(1).mean)
    deadline = deadline.share(1)  # so that `cut_short` speaks of this solve alone
    with jit.interpreted(is_small(game.dynamics, once=True)), progress.task("solving for the value") as report:
        found = solve_precisely(problem, tolerance, deadline, report=report)
        found = with_best_route(problem, found, tolerance, deadline)
    bracket = found.bracket
    if seat:
        bracket = Bracket(-bracket.upper, -bracket.lower, bracket.converged)
    return Value(bracket, found.strategies, _notes(game, bracket, deadline.cut_short))


def _notes(game: Game, bracket: Bracket, hurried: bool) -> tuple[str, ...]:
    value = value_name(game)
    fault = structure(game).unreachable if game.discount is None and game.horizon is None else None
    notes = [] if fault is None else [f"{fault.sentence}; so the {value} may depend on the state, and is for the start"]
    if bracket.converged:
        return tuple(notes)
    if hurried:
        reason = "time ran out"
    elif game.discount is not None and 1 - game.discount < NEAREST_DISCOUNT:
        reason = f"the discount is so near 1 that its rounding moves the {value} (`discount = none` gives the average)"
    elif fault and min(game.dynamics.rows.max(), game.dynamics.columns.max()) > 1:
        reason = f"stationary strategies may be unable to guarantee the {value}, as in the Big Match"
    else:
        reason = "the bracket stopped narrowing, as it can where very small probabilities matter"
    return (*notes, f"{reason}; the {value} lies in the bracket, and the strategies guarantee its ends")
