"""The equilibria of a general-sum game of one state: finding them for an analysis, and naming them in its output."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gamelang.commands.analyze.found import FoundStrategy
from gamelang.commands.analyze.naming import Namer
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game, format_label
from gamelang.model.wording import is_general_sum
from gamelang.solvers.equilibria.bimatrix import Bimatrix
from gamelang.solvers.equilibria.correlated import CorrelatedEquilibrium, extreme_correlated
from gamelang.solvers.equilibria.nash import Equilibrium, NashEquilibria, nash_equilibria
from gamelang.support import progress
from gamelang.support.progress import Deadline

if TYPE_CHECKING:
    from gamelang.commands.analyze.result import Analysis

_DOMINANCE_SHARE = 0.2
_NASH_SHARE = 0.7
_MOST_IN_FILES = 100


class Findings(NamedTuple):
    """What becomes `equilibria`, `equilibria_complete` and `correlated` in an `Analysis`, and the notes on it."""

    nash: list[Equilibrium] | None = None
    complete: bool | None = None
    correlated: dict[str, CorrelatedEquilibrium] | None = None
    notes: Sequence[str] = ()


def has_equilibria(game: Game) -> bool:
    """Returns whether `analyze` finds a game's equilibria: if it is general-sum, with one state and equal durations."""
    return game.states == 1 and is_general_sum(game) and not _durations_vary(game)


def find_equilibria(game: Game, deadline: Deadline) -> Findings:
    """Finds the Nash equilibria, and the best and the worst correlated one. Rewards are in the unit of the value."""
    if not has_equilibria(game):
        is_matrix_game = game.states == 1 and is_general_sum(game)
        notes = ["equilibria are left out, since the stages' durations depend on the actions"] if is_matrix_game else []
        return Findings(notes=notes)

    with progress.task("equilibria") as report:
        bimatrix = Bimatrix.of(*_stage_rewards(game), deadline.share(_DOMINANCE_SHARE))
        nash = nash_equilibria(bimatrix, deadline.share(_NASH_SHARE))
        report(_NASH_SHARE)
        correlated = extreme_correlated(bimatrix, nash.found, deadline)

    scale = _stages_per_unit(game)
    found = [_scaled(each, scale) for each in nash.found]
    correlated = {
        name: replace(_scaled(each, scale), total=_scaled_bracket(each.total, scale))
        for name, each in correlated.items()
    }
    return Findings(found, nash.complete, correlated, _notes(nash, correlated))


def reward_matrices(game: Game) -> list[np.ndarray]:
    """Returns each player's rewards as [P1's action, P2's action], in the unit of the value."""
    return [_stages_per_unit(game) * rewards for rewards in _stage_rewards(game)]


def _stage_rewards(game: Game) -> tuple[np.ndarray, np.ndarray]:
    first, second = (game.reward_of(seat).mean.reshape(len(game.actions[0].available(0)), -1) for seat in (0, 1))
    return first, second


def _durations_vary(game: Game) -> bool:
    return game.duration is not None and bool(np.ptp(game.duration.mean) > 0)


def _stages_per_unit(game: Game) -> float:
    """Returns the factor from a stage's reward to the objective: a discounted total, or a rate."""
    if game.duration is not None:
        return 1 / float(game.duration.mean[0])
    return 1 / (1 - (game.discount or 0))


def _scaled(equilibrium: Any, scale: float) -> Any:
    first, second = equilibrium.rewards
    return replace(equilibrium, rewards=(scale * first, scale * second), gap=scale * equilibrium.gap)


def _scaled_bracket(bracket: Bracket, scale: float) -> Bracket:
    """Multiplies a bracket by a factor that was itself rounded, and rounds it outwards."""
    if scale == 1:
        return bracket
    lower = scale * bracket.lower
    upper = scale * bracket.upper
    return Bracket(lower - 4 * math.ulp(lower), upper + 4 * math.ulp(upper), bracket.converged)


def _notes(nash: NashEquilibria, correlated: dict[str, CorrelatedEquilibrium]) -> list[str]:
    notes = []
    if not nash.found:
        notes.append("time ran out before a Nash equilibrium was found; raise --time-limit")
    elif nash.wants_time:
        notes.append("there may be other Nash equilibria; raise --time-limit to list them all")
    elif not nash.complete:
        notes.append("there may be other Nash equilibria; the game is too large to list them all")
    if not all(each.total.converged for each in correlated.values()):
        notes.append(
            "where the sum has not converged, the correlated equilibrium is only the nearest that was found; "
            "a longer --time-limit helps up to about 50 actions each"
        )
    return notes


def equilibrium_strategies(result: "Analysis") -> list[FoundStrategy]:
    """Returns the strategies of the first Nash equilibria, for a file, named as in `nash_1_ann`."""
    game = result.game
    strategies = []
    for number, equilibrium in enumerate((result.equilibria or [])[:_MOST_IN_FILES], start=1):
        for seat, player in enumerate(game.players):
            if game.actions[seat].width > 1:
                heading = f"{player}'s part in Nash equilibrium {number}"
                strategies.append(FoundStrategy(game, f"nash_{number}_{player}", heading, seat, equilibrium.strategies))
    return strategies


def notes_on_file(result: "Analysis") -> list[str]:
    """Says if a file lacks some of the equilibria."""
    count = len(result.equilibria or [])
    return [f"the file has the first {_MOST_IN_FILES} of {count:,} equilibria"] if count > _MOST_IN_FILES else []


def equilibria_json(result: "Analysis") -> dict[str, Any]:
    """Returns the keys `equilibria`, `equilibria_complete` and `correlated` of what `--json` prints."""
    if result.equilibria is None or result.correlated is None:
        return dict.fromkeys(["equilibria", "equilibria_complete", "correlated"])
    game = result.game
    namer = Namer(game)
    nash = []
    for each in result.equilibria:
        strategies = {player: namer.strategy(seat, each.strategies[seat]) for seat, player in enumerate(game.players)}
        nash.append(vars(each) | {"strategies": strategies})
    correlated = {
        name: vars(each) | {"distribution": _named_cells(game, each.distribution)}
        for name, each in result.correlated.items()
    }
    return {"equilibria": nash, "equilibria_complete": result.equilibria_complete, "correlated": correlated}


def _named_cells(game: Game, distribution: np.ndarray) -> dict[str, dict[str, float]]:
    """Returns the probabilities that are not 0, by P1's action and then P2's."""
    first, second = ([format_label(label) for label in actions.available(0)] for actions in game.actions)
    named: dict[str, dict[str, float]] = {}
    for row, column in np.argwhere(distribution):
        named.setdefault(first[row], {})[second[column]] = float(distribution[row, column])
    return named
