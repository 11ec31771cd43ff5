"""Prints the Nash and correlated equilibria of an analysis."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamelang.commands.analyze.result import Analysis
from gamelang.commands.shared import terminal
from gamelang.model.digits import reward_spread
from gamelang.model.game import format_label
from gamelang.solvers.equilibria.nash import Equilibrium

_MOST_ROWS = 12
_WIDEST_ENTRY = 44
_PROBABILITY_DIGITS = 4
_REWARD_DIGITS = 6
_MOST_DIGITS = 15


def equilibrium_tables(result: Analysis) -> list[str]:
    """Returns a paragraph on the Nash equilibria and one on the correlated ones, for those that the analysis has."""
    if result.equilibria is None:
        return []
    game = result.game
    spreads = [reward_spread(replace(game, reward=game.reward_of(seat))) for seat in (0, 1)]
    return [_nash(result, spreads), _correlated(result, spreads)]


def _nash(result: Analysis, spreads: list[float]) -> str:
    """Tabulates the equilibria. Of a long list it shows the first few and the last, which has the least sum."""
    equilibria = result.equilibria
    if not equilibria:
        return ""
    game = result.game
    labels = [[format_label(label) for label in actions.available(0)] for actions in game.actions]
    components = {each.component for each in equilibria}
    has_sets = 1 < len(components) < len(equilibria)

    def row(number: int, equilibrium: Equilibrium) -> list[object]:
        strategies = [_mix(names, strategy) for names, strategy in zip(labels, equilibrium.strategies, strict=True)]
        numbers = [number, equilibrium.component] if has_sets else [number]
        return [*numbers, *strategies, *_rewards(equilibrium.rewards, spreads), terminal.number(equilibrium.gap, 1)]

    header = ["#", "set"] if has_sets else ["#"]
    header += [*game.players, *(f"{player} earns" for player in game.players), "gap"]
    count = len(equilibria)
    shown = range(count) if count <= _MOST_ROWS else [*range(_MOST_ROWS - 2), count - 1]
    table = terminal.table(header, [row(index + 1, equilibria[index]) for index in shown], len(header) - 3)

    lines = [_heading(result, count, len(components)), table]
    if len(shown) < count:
        lines.append(f"{len(shown)} of {count:,}, by falling sum of rewards; --json has all")
    return "\n".join(lines)


def _heading(result: Analysis, count: int, components: int) -> str:
    if not result.equilibria_complete:
        return (
            "One Nash equilibrium, of perhaps more:" if count == 1 else f"{count:,} Nash equilibria, of perhaps more:"
        )
    if count == 1:
        return "The only Nash equilibrium:"
    if components == count:
        return f"All {count:,} Nash equilibria:"
    sets = "one connected set" if components == 1 else f"{components:,} connected sets"
    return f"All {count:,} extreme Nash equilibria, which are the corners of {sets}:"


def _correlated(result: Analysis, spreads: list[float]) -> str:
    if not result.correlated:
        return ""
    game = result.game
    first, second = (actions.available(0) for actions in game.actions)
    rows = []
    for name, equilibrium in result.correlated.items():
        cells = np.argwhere(equilibrium.distribution)
        names = [f"({format_label(first[row])}, {format_label(second[column])})" for row, column in cells]
        play = _mix(names, equilibrium.distribution[tuple(cells.T)], 2 * _WIDEST_ENTRY - 20)
        rows.append(
            [
                name,
                play,
                *_rewards(equilibrium.rewards, spreads),
                terminal.bracket(equilibrium.total, spread=max(spreads)),
            ]
        )
    header = ["", f"({', '.join(game.players)})", *(f"{player} earns" for player in game.players), "sum"]
    return "Correlated equilibria, by the sum of rewards:\n" + terminal.table(header, rows, text_columns=2)


def _mix(names: Sequence[str], probabilities: np.ndarray, widest: int = _WIDEST_ENTRY) -> str:
    """Writes a distribution. If it is long, the likeliest outcomes stand for it, and the others are counted."""
    played: list[int] = np.flatnonzero(probabilities).tolist()
    if len(played) == 1:
        return names[played[0]]
    entries = {
        index: f"{names[index]}: {terminal.number(probabilities[index], _PROBABILITY_DIGITS)}" for index in played
    }
    whole = ", ".join(entries.values())
    if len(whole) <= widest or len(played) == 2:
        return whole

    likeliest = [entries[index] for index in sorted(played, key=lambda index: -probabilities[index])]
    ends = np.cumsum([len(entry) + 2 for entry in likeliest])
    count = max(1, int((ends <= widest - len("and 10 more")).sum()))
    return f"{', '.join(likeliest[:count])} and {len(played) - count:,} more"


def _rewards(rewards: tuple[float, float], spreads: list[float]) -> list[str]:
    """Writes rewards to six digits, not counting those of an offset. What is 0 but for rounding is written as 0."""
    texts = []
    for reward, spread in zip(rewards, spreads, strict=True):
        size = abs(reward) / spread if spread else 1.0
        offset_digits = int(math.log10(size)) if size >= 1000 else 0
        digits = min(_REWARD_DIGITS + offset_digits, _MOST_DIGITS)
        texts.append(terminal.number(reward if size > 10.0**-_MOST_DIGITS else 0.0, digits))
    return texts
