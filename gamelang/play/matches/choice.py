"""Chooses the baselines for a set of matches, and solves their best responses before play.

By default, the first regret against each opponent ranks learners as the game's objective does. The game's classical
baseline does so unless the opponent reacts. Where it reacts, or the game has no such baseline, the best response comes
first; and where that cannot be found, the best of a few fixed policies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import is_reactive
from gamelang.play.regret import registry
from gamelang.play.regret.baseline import Baseline, Context
from gamelang.play.regret.response import BestResponse
from gamelang.solvers.problem import Problem
from gamelang.solvers.scale import earnable_range
from gamelang.support import progress
from gamelang.support.errors import GamelangError, comma_list
from gamelang.support.progress import Deadline

_SHARE_FOR_TABULATING = 0.5
_LOOSE = 0.01  # of what a best response can earn


@dataclass
class Choice:
    """The baselines that were chosen.

    Attributes:
        shared: Those for every opponent.
        leading: For some opponents, a baseline that is shown before the shared ones.
        trailing: For some opponents, a baseline that is shown after them.
        notes: What the user should know about the choice.
    """

    shared: list[Baseline] = field(default_factory=list)
    leading: dict[PlayerFactory, Baseline] = field(default_factory=dict)
    trailing: dict[PlayerFactory, Baseline] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def against(self, opponent: PlayerFactory) -> list[Baseline]:
        """Returns the baselines for one opponent, in the order in which they are shown."""
        baselines = [self.leading.get(opponent), *self.shared, self.trailing.get(opponent)]
        return [each for each in baselines if each is not None]


def default_baselines(context: Context, opponents: Sequence[PlayerFactory], deadline: Deadline) -> Choice:
    """Chooses baselines for a user who named none. The deadline is for tabulating opponents and for best responses."""
    game = context.game
    choice = Choice()
    choice.shared = _classical(context, opponents, choice.notes)

    needing_more = [each for each in opponents if not choice.shared or _may_react(game, each)]
    for index, opponent in enumerate(needing_more):
        baseline = _by_objective(context, opponent, deadline.share(1 / (len(needing_more) - index)), choice)
        if baseline is None:
            continue
        if not _reacts_within_episodes_only(opponent, choice.shared):
            choice.leading[opponent] = baseline
            if isinstance(baseline, BestResponse) and _is_loose(context, baseline.response(opponent, deadline).bracket):
                choice.trailing[opponent] = registry.make_baseline("fixed-policies", context)
        elif isinstance(baseline, BestResponse):
            choice.trailing[opponent] = baseline

    if choice.shared and choice.leading:
        choice.notes.append(
            f"{comma_list(each.name for each in choice.leading)} can react to {game.players[0]}, so low "
            f"`{choice.shared[0].name}` regret does not mean high reward; the other regret allows for the reactions"
        )
    if game.restarts_at_goal:  # the other baselines are per stage
        return choice
    if context.experts is not None:
        choice.shared.append(registry.make_baseline("experts", context))
    if context.classifier is not None and not context.mixed:
        choice.shared.append(registry.make_baseline("categories", context))
    return choice


def named_baselines(
    names: Sequence[str], context: Context, opponents: Sequence[PlayerFactory], deadline: Deadline
) -> Choice:
    """Makes the baselines that the user named. The deadline is for solving the best responses."""
    game = context.game
    choice = Choice([registry.make_baseline(name, context) for name in names])
    for baseline in choice.shared:
        if isinstance(baseline, BestResponse):
            finite = [each for each in opponents if baseline.obstacle(each) is None]
            for index, opponent in enumerate(finite):
                _solve(baseline, opponent, deadline.share(1 / (len(finite) - index)), choice.notes)
    in_hindsight = any(each.name not in registry.BY_OBJECTIVE for each in choice.shared)
    reacting = [each.name for each in opponents if _may_react(game, each)]
    if in_hindsight and reacting:
        choice.notes.append(
            f"{comma_list(reacting)} can react to {game.players[0]}, so low regret does not mean high reward"
        )
    return choice


def _solve(baseline: BestResponse, opponent: PlayerFactory, deadline: Deadline, notes: list[str]) -> None:
    """Solves the best response to an opponent, which the baseline remembers, and notes if time ran out."""
    if not baseline.response(opponent, deadline).bracket.converged and deadline.cut_short:
        notes.append(f"time ran out while working out the best response to {opponent.name}; raise --time-limit")


def _classical(context: Context, opponents: Sequence[PlayerFactory], notes: list[str]) -> list[Baseline]:
    """Returns a list of the first classical baseline that applies to every opponent, or an empty one."""
    for name in registry.classical(context.game):
        if registry.refusal(name, context):
            continue
        baseline = registry.make_baseline(name, context)
        obstacle = next(filter(None, map(baseline.obstacle, opponents)), None)
        if obstacle is None:
            return [baseline]
        notes.append(f"regret is not against `{name}`, because {obstacle}")
    return []


def _by_objective(context: Context, opponent: PlayerFactory, deadline: Deadline, choice: Choice) -> Baseline | None:
    """Returns a baseline that follows the objective, or None if the opponent turns out not to react after all."""
    response = BestResponse("best-response", context)
    try:
        with progress.within(deadline.share(_SHARE_FOR_TABULATING)):
            if opponent.stationary() is not None and choice.shared:
                return None
            is_finite = response.obstacle(opponent) is None
        if is_finite:
            _solve(response, opponent, deadline, choice.notes)
            return response
    except progress.OutOfTime:
        choice.notes.append(f"time ran out before the best response to {opponent.name} was found")
    except GamelangError as error:  # such as a table that is too large, which need not stop the play
        choice.notes.append(f"the best response to {opponent.name} was not found: {error}")
    return registry.make_baseline("fixed-policies", context)


def _is_loose(context: Context, value: Bracket) -> bool:
    """Returns whether the bracket on a best response is too wide to tell the user much."""
    if value.converged:
        return False
    problem = Problem.of(context.scored)
    least, most = earnable_range(problem)
    return value.gap > _LOOSE * (most - least) * problem.stages


def _may_react(game: Game, opponent: PlayerFactory) -> bool:
    """Returns whether the opponent may react to P1. One that goes by the state alone is part of the game."""
    remembers = opponent.bytes_per_run > 0 or "clock" in opponent.sees
    return remembers and is_reactive(game, opponent, 1)


def _reacts_within_episodes_only(opponent: PlayerFactory, classical: Sequence[Baseline]) -> bool:
    """Returns whether `markov-policies` is in use and allows for all of the opponent's reactions."""
    if not any(each.name == "markov-policies" for each in classical):
        return False
    from gamelang.play.episodic.revealing import traits_of

    return traits_of(opponent).fixed
