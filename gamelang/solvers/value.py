"""Computes the value of a game under its own objective, with optimal stationary strategies."""

from dataclasses import dataclass

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.wording import value_name
from gamelang.solvers.absorbing import absorbing_value
from gamelang.solvers.problem import PreciseSolution, Problem, Strategies, both_players_choose, is_small, take_turns
from gamelang.solvers.refine import NEAREST_DISCOUNT, solve_precisely
from gamelang.solvers.structure import structure
from gamelang.solvers.total.play import endless_state
from gamelang.solvers.total.solve import TotalSolution
from gamelang.solvers.transients import with_best_route
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class Value:
    """The most that one player can guarantee of its own reward, from the start distribution.

    Attributes:
        bracket: Contains the value.
        strategies: P1's and P2's, each over its state-action pairs.
        guarantees: That player's strategy guarantees the lower end, and the other's holds it to the upper end. This is
            `bracket`, except where the value is known and a stationary strategy falls short of it.
        optimal: For each seat, whether its strategy is proved to attain the value, within the tolerance.
        notes: Sentences for the user, such as why the bracket is wide.
    """

    bracket: Bracket
    strategies: Strategies
    guarantees: Bracket
    optimal: tuple[bool, bool]
    notes: tuple[str, ...] = ()


def game_value(
    game: Game, tolerance: float = 1e-8, deadline: Deadline = NEVER, *, seat: int = 0, remark_on_ending: bool = True
) -> Value:
    """Computes what one player can guarantee of its own reward.

    Args:
        game: It sets the objective: long-run reward per stage or unit of time, discounted total, an episode's total,
            or the total until play ends.
        tolerance: The gap to aim for, as a share of how much the reward varies under optimal play.
        deadline: When it passes, the bracket is wider but still true.
        seat: The player, 0 for P1 or 1 for P2.
        remark_on_ending: Whether to find out if optimal play may not end, and say so in a note.
    """
    problem = Problem.of(game, seat)
    deadline = deadline.share(1)  # so that `cut_short` speaks of this solve alone
    with jit.interpreted(is_small(game.dynamics, once=True)), progress.task("solving for the value") as report:
        found = solve_precisely(problem, tolerance, deadline, report=report)
        found = with_best_route(problem, found, tolerance, deadline)
        notes = _notes_on_structure(game, problem, found) if remark_on_ending or problem.is_long_run else []
        bracket, allowance = _value_beyond_stationary(problem, found, tolerance, deadline)

    guarantees = found.bracket if bracket is found.bracket else _within_signs(found.bracket, problem)
    if isinstance(found, TotalSolution):
        guarantees = found.guarantees
    optimal = (
        _attains(guarantees.lower, bracket.lower, allowance, bracket),
        _attains(guarantees.upper, bracket.upper, allowance, bracket),
    )
    if not bracket.converged:
        reason = _why_wide(game, found, deadline.cut_short)
        ends = ", and the strategies guarantee its ends" if guarantees == bracket else ""
        notes.append(f"{reason}; the {value_name(game)} lies in the bracket{ends}")
    elif not all(optimal):
        player = game.players[optimal.index(False)]
        notes.append(
            f"no stationary strategy of {player} was found that attains the {value_name(game)}; "
            "to come close, it may need a strategy that changes as play goes on"
        )
    if seat:
        return Value(bracket.negated(), found.strategies, guarantees.negated(), optimal, tuple(notes))
    return Value(bracket, found.strategies, guarantees, optimal, tuple(notes))


def _value_beyond_stationary(
    problem: Problem, found: PreciseSolution, tolerance: float, deadline: Deadline
) -> tuple[Bracket, float]:
    """Narrows the bracket of an absorbing game. Returns it, with the widest gap that counts as converged."""
    bracket = found.bracket
    limit = None
    if problem.is_long_run and not bracket.converged and not take_turns(problem.dynamics):
        limit = absorbing_value(problem, tolerance, deadline)
    if limit is None or limit.gap >= bracket.gap / 2:
        return bracket, found.allowance

    lower = max(limit.lower, bracket.lower)
    upper = min(limit.upper, bracket.upper)
    allowance = max(found.allowance, tolerance * bracket.gap)
    return Bracket(lower, upper, upper - lower <= allowance), allowance


def _within_signs(bracket: Bracket, problem: Problem) -> Bracket:
    """Removes the margin for rounding that takes an end past 0, where no reward lies on that side of 0."""
    least, greatest = problem.rates
    lower = max(bracket.lower, 0.0) if least >= 0 else bracket.lower
    upper = min(bracket.upper, 0.0) if greatest <= 0 else bracket.upper
    return Bracket(lower, upper, bracket.converged)


def _attains(guarantee: float, end: float, allowance: float, bracket: Bracket) -> bool:
    """Returns whether a strategy's guarantee is as good as its end of a bracket that has converged."""
    return bool(bracket.converged and (guarantee == end or abs(guarantee - end) <= allowance))


def _notes_on_structure(game: Game, problem: Problem, found: PreciseSolution) -> list[str]:
    """Says whether the value may depend on the state in the long run, or whether play may not reach its goal."""
    if problem.is_long_run and (unreachable := structure(game).unreachable):
        return [f"{unreachable.sentence}; so the {value_name(game)} may depend on the state, and is for the start"]
    if problem.ended is None or not problem.ended.any():
        return []

    state = endless_state(problem, *found.strategies)
    if state is None:
        return []
    worth = "what it has earned on the way" if game.unending_reward is None else f"{game.unending_reward:g}"
    where = f" once it is in {game.state_text(state, enclosed=True)}" if game.states > 1 else ""
    play = "optimal play" if found.bracket.converged else "the play that was found"
    return [f"{play} may not end: it never does{where}, and is then worth {worth}"]


def _why_wide(game: Game, found: PreciseSolution, out_of_time: bool) -> str:
    value = value_name(game)
    if isinstance(found, TotalSolution) and found.may_not_settle:
        return "gains and losses may both go on without end, so that the partial sums oscillate or have no expectation"
    if out_of_time:
        return "time ran out"
    if game.discount is not None and 1 - game.discount < NEAREST_DISCOUNT:
        return f"the discount is so near 1 that its rounding moves the {value} (`discount = none` gives the average)"
    if both_players_choose(game.dynamics) and _may_need_memory(game):
        if game.objective == "total" and take_turns(game.dynamics):
            return "the player who must end play may gain by putting that off, which no stationary strategy can do"
        return f"stationary strategies may be unable to guarantee the {value}, as in the Big Match"
    return "the bracket stopped narrowing, as it can where very small probabilities matter"


def _may_need_memory(game: Game) -> bool:
    if game.objective == "total":
        return game.unending_reward is not None or not take_turns(game.dynamics)
    return game.objective in ("average", "rate") and not structure(game).reachable
