from collections import defaultdict
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, per
from gamelang.commands.shared.terminal import counted
from gamelang.commands.tournament.api import Standing, Tournament
from gamelang.support.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

_MOST_DRAWN, _MOST_NUMBERED, _LONGEST_NAME = 60, 22, 32


def text(result: Tournament) -> str:
    parts = [f"{_heading(result)}\nEach entrant's own mean {_measure(result)}, with 95% intervals."]
    for player, standings in _rankings(result).items():
        rows = [[each.rank, each.entrant, estimate(each.reward)] for each in standings]
        parts.append(terminal.table(["rank", f"as {player}" if player else "entrant", "reward"], rows, text_columns=2))
    if baselines := list(result.matches[0].regret):
        rows = [[each.entrant, each.opponent, *map(estimate, each.regret.values())] for each in result.matches]
        header = [*result.game.players, *(f"regret: {name}" for name in baselines)]
        parts.append(terminal.table(header, rows, text_columns=2))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def draw(result: Tournament, figure: "Figure") -> None:
    """For each ranking, a heat map of what each entrant earns against each opponent, beside its mean."""
    rankings = _rankings(result)
    earned: dict[tuple[str | None, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in result.match_table():
        earned[None if None in rankings else row["player"], row["entrant"]][row["opponent"]].append(row["reward"])
    heights = [2 + 0.3 * min(len(each), _MOST_DRAWN) for each in rankings.values()]
    figure.set_size_inches(max(8, 5.5 + 0.36 * min(max(map(len, earned.values())), _MOST_DRAWN)), 0.8 + sum(heights))
    figure.suptitle(_heading(result))
    panels = figure.subfigures(len(rankings), height_ratios=heights, squeeze=False)[:, 0]
    for panel, (player, standings) in zip(panels, rankings.items(), strict=True):
        rank = {each.entrant: each.rank for each in result.ranking if player is None or each.player != player}
        opponents = sorted(earned[player, standings[0].entrant], key=lambda name: rank.get(name, 0))[:_MOST_DRAWN]
        shown = standings[:_MOST_DRAWN]
        means = np.array([[fmean(earned[player, each.entrant][name]) for name in opponents] for each in shown])
        cut = f", for the first {len(shown)} of {len(standings)}" if len(shown) < len(standings) else ""
        title = f"{_measure(result)}{f' as {player}' if player else ', in both seats'}{cut}"
        _heat_map(panel, means, shown, opponents, printable(title))


def _heat_map(panel: "SubFigure", means: np.ndarray, shown: list[Standing], opponents: list[str], title: str) -> None:
    grid, side = panel.subplots(1, 2, sharey=True, width_ratios=[max(len(opponents), 6), max(3, len(opponents) / 4)])
    image = grid.imshow(means, cmap="viridis", aspect="auto")
    grid.set_xticks(range(len(opponents)), map(_short, opponents), rotation=45, ha="right", rotation_mode="anchor")
    grid.set_yticks(range(len(shown)), [f"{_short(each.entrant)}  {each.rank:>2}" for each in shown])
    grid.set_title(title, loc="left")
    grid.set_xlabel("against")
    grid.grid(False)
    for (row, column), mean in np.ndenumerate(means) if max(means.shape) <= _MOST_NUMBERED else ():
        colour = "black" if image.norm(mean) > 0.6 else "white"
        label = f"{mean:z.2f}" if 0.1 <= np.abs(means).max() < 100 else f"{mean:.2g}"
        grid.text(column, row, label, ha="center", va="center", color=colour, fontsize=7)
    middle, ends = np.array([each.reward.mean for each in shown]), np.array([each.reward.ci95 for each in shown])
    side.errorbar(middle, range(len(shown)), xerr=np.nan_to_num(np.abs(ends.T - middle), posinf=0), fmt="o", ms=3)
    side.set_title("mean, with 95% interval", loc="left")
    panel.colorbar(image, ax=side, aspect=40)


def _measure(result: Tournament) -> str:
    return f"reward {per(result.game)}" if result.game.discount is None else "discounted return"


def _short(name: str) -> str:
    return printable(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…")


def _rankings(result: Tournament) -> dict[str | None, list[Standing]]:
    players = dict.fromkeys(each.player for each in result.ranking)
    return {player: [each for each in result.ranking if each.player == player] for player in players}


def _heading(result: Tournament) -> str:
    game, matches = result.game, len(result.matches)
    sizes = f"{counted(matches, 'match', 'es')}, {counted(result.runs, 'run')}"
    noise = f", noise {result.noise:g}" if result.noise else ""
    length = counted(result.steps, game.run_unit)
    return printable(f"{game.title}{': ' * bool(game.title)}{sizes} of {length}{noise}, seed {result.seed}")
