"""Chooses the baselines of a study, and solves its best responses before play.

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
    """The baselines of one study."""

    shared: list[Baseline] = field(default_factory=list)  # for every opponent
    leading: dict[PlayerFactory, Baseline] = field(
        default_factory=dict
    )  # for some opponents, one that comes before those
    trailing: dict[PlayerFactory, Baseline] = field(default_factory=dict)  # or after them
    notes: list[str] = field(default_factory=list)

    def against(self, opponent: PlayerFactory) -> list[Baseline]:
        """The baselines of one opponent, in the order in which they are shown."""
        baselines = [self.leading.get(opponent), *self.shared, self.trailing.get(opponent)]
        return [each for each in baselines if each is not None]


def default_baselines(context: Context, opponents: Sequence[PlayerFactory], deadline: Deadline) -> Choice:
    """For a user who named none. The deadline is for tabulating the opponents and solving the best responses."""
    game = context.game
    found = Choice()
    found.shared = _classical(context, opponents, found.notes)
    wanting = [each for each in opponents if not found.shared or _may_react(game, each)]
    for index, opponent in enumerate(wanting):
        baseline = _by_objective(context, opponent, deadline.share(1 / (len(wanting) - index)), found)
        if baseline is None:
            continue
        if not _reacts_within_episodes_only(opponent, found.shared):
            found.leading[opponent] = baseline
            if isinstance(baseline, BestResponse) and _is_loose(context, baseline.response(opponent, deadline).bracket):
                found.trailing[opponent] = registry.make_baseline("fixed-policies", context)
        elif isinstance(baseline, BestResponse):
            found.trailing[opponent] = baseline
    if found.shared and found.leading:
        found.notes.append(
            f"{comma_list(each.name for each in found.leading)} can react to {game.players[0]}, so low "
            f"`{found.shared[0].name}` regret does not mean high reward; the other regret allows for the reactions"
        )
    advisers = {"experts": context.experts, "categories": context.classifier}
    found.shared += [registry.make_baseline(name, context) for name, given in advisers.items() if given is not None]
    return found


def named_baselines(
    names: Sequence[str], context: Context, opponents: Sequence[PlayerFactory], deadline: Deadline
) -> Choice:
    """The baselines that the user named. The deadline is for solving the best responses."""
    game = context.game
    found = Choice([registry.make_baseline(name, context) for name in names])
    for baseline in found.shared:
        if isinstance(baseline, BestResponse):
            finite = [each for each in opponents if baseline.obstacle(each) is None]
            for index, opponent in enumerate(finite):
                _solve(baseline, opponent, deadline.share(1 / (len(finite) - index)), found.notes)
    in_hindsight = any(each.name not in registry.BY_OBJECTIVE for each in found.shared)
    reacting = [each.name for each in opponents if _may_react(game, each)]
    if in_hindsight and reacting:
        found.notes.append(
            f"{comma_list(reacting)} can react to {game.players[0]}, so low regret does not mean high reward"
        )
    return found


def _solve(baseline: BestResponse, opponent: PlayerFactory, deadline: Deadline, notes: list[str]) -> None:
    if not baseline.response(opponent, deadline).bracket.converged and deadline.cut_short:
        notes.append(f"time ran out while working out the best response to {opponent.name}; raise --time-limit")


def _classical(context: Context, opponents: Sequence[PlayerFactory], notes: list[str]) -> list[Baseline]:
    """The first of the game's classical baselines that applies to every opponent, if any does."""
    for name in registry.classical(context.game):
        baseline = registry.make_baseline(name, context)
        obstacle = next(filter(None, map(baseline.obstacle, opponents)), None)
        if obstacle is None:
            return [baseline]
        notes.append(f"regret is not against `{name}`, because {obstacle}")
    return []


def _by_objective(context: Context, opponent: PlayerFactory, deadline: Deadline, found: Choice) -> Baseline | None:
    """The baseline that follows the objective; None if tabulating shows that the classical one already does."""
    response = BestResponse("best-response", context)
    try:
        with progress.within(deadline.share(_SHARE_FOR_TABULATING)):
            if opponent.stationary() is not None and found.shared:
                return None
            is_finite = response.obstacle(opponent) is None
        if is_finite:
            _solve(response, opponent, deadline, found.notes)
            return response
    except progress.OutOfTime:
        found.notes.append(f"time ran out before the best response to {opponent.name} was found")
    except GamelangError as error:  # such as a table that is too large, which need not stop the play
        found.notes.append(f"the best response to {opponent.name} was not found: {error}")
    return registry.make_baseline("fixed-policies", context)


def _is_loose(context: Context, level: Bracket) -> bool:
    """Whether the bracket on a best response is too wide to tell the user much."""
    if level.converged:
        return False
    problem = Problem.of(context.scored)
    least, most = earnable_range(problem)
    return level.gap > _LOOSE * (most - least) * problem.stages


def _may_react(game: Game, opponent: PlayerFactory) -> bool:
    """A strategy that goes by the state alone is part of the game, and does not count."""
    remembers = opponent.bytes_per_run > 0 or "clock" in opponent.sees
    return remembers and is_reactive(game, opponent, 1)


def _reacts_within_episodes_only(opponent: PlayerFactory, classical: Sequence[Baseline]) -> bool:
    """Whether `markov-policies` is in use and allows for all of the opponent's reactions."""
    if not any(each.name == "markov-policies" for each in classical):
        return False
    from gamelang.play.episodic.revealing import traits_of

    return traits_of(opponent).fixed
