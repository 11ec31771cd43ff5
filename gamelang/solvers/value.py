"""Computes the value of a game under its own objective, with optimal stationary strategies."""

from dataclasses import dataclass, replace

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.wording import value_name
from gamelang.solvers.problem import Problem, Strategies, both_players_choose, is_small
from gamelang.solvers.refine import NEAREST_DISCOUNT, solve_precisely
from gamelang.solvers.structure import structure
from gamelang.solvers.transients import with_best_route
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class Value:
    """The most that one player can guarantee of its own reward, from the start distribution.

    Attributes:
        bracket: That player's strategy guarantees the lower end, and the other's holds it to the upper end.
        strategies: P1's and P2's, each over its state-action pairs.
        notes: Sentences for the user, such as why the bracket is wide.
    """

    bracket: Bracket
    strategies: Strategies
    notes: tuple[str, ...] = ()


def game_value(game: Game, tolerance: float = 1e-8, deadline: Deadline = NEVER, *, seat: int = 0) -> Value:
    """Computes what one player can guarantee of its own reward.

    Args:
        game: It sets the objective: long-run reward per stage or unit of time, discounted total, or an episode's total.
        tolerance: The gap to aim for, as a share of how much the reward varies under optimal play.
        deadline: When it passes, the bracket is wider but still true.
        seat: The player, 0 for P1 or 1 for P2.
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


def _notes(game: Game, bracket: Bracket, out_of_time: bool) -> tuple[str, ...]:
    """Says whether the value may depend on the state, and why the bracket is wide if it is."""
    value = value_name(game)
    notes = []

    is_long_run = game.discount is None and game.horizon is None
    unreachable = structure(game).unreachable if is_long_run else None
    if unreachable is not None:
        notes.append(f"{unreachable.sentence}; so the {value} may depend on the state, and is for the start")
    if bracket.converged:
        return tuple(notes)

    if out_of_time:
        reason = "time ran out"
    elif game.discount is not None and 1 - game.discount < NEAREST_DISCOUNT:
        reason = f"the discount is so near 1 that its rounding moves the {value} (`discount = none` gives the average)"
    elif unreachable is not None and both_players_choose(game.dynamics):
        reason = f"stationary strategies may be unable to guarantee the {value}, as in the Big Match"
    else:
        reason = "the bracket stopped narrowing, as it can where very small probabilities matter"
    notes.append(f"{reason}; the {value} lies in the bracket, and the strategies guarantee its ends")
    return tuple(notes)
