"""What `tournament` prints."""

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, objective_name
from gamelang.commands.shared.terminal import count_of
from gamelang.commands.tournament.result import Standing, Tournament
from gamelang.support.errors import printable


def text(result: Tournament) -> str:
    """Returns a heading, a table for each ranking, the regrets if any were measured, and the notes."""
    parts = [f"{heading(result)}\nEach entrant's own mean {objective_name(result.game)}, with 95% intervals."]
    for player, standings in rankings(result).items():
        header = ["rank", f"as {player}" if player else "entrant", "reward"]
        rows = [[each.rank, each.entrant, estimate(each.reward)] for each in standings]
        parts.append(terminal.table(header, rows, text_columns=2))

    baselines = list(result.matches[0].regret)
    if baselines:
        header = [*result.game.players, *(f"regret: {name}" for name in baselines)]
        rows = [[each.entrant, each.opponent, *map(estimate, each.regret.values())] for each in result.matches]
        parts.append(terminal.table(header, rows, text_columns=2))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def heading(result: Tournament) -> str:
    """Returns a line with the game's title and the tournament's sizes."""
    game = result.game
    parts = [
        count_of(len(result.matches), "match", "es"),
        f"{count_of(result.runs, 'run')} of {count_of(result.steps, game.run_unit)}",
    ]
    if result.noise:
        parts.append(f"noise {result.noise:g}")
    parts.append(f"seed {result.seed}")
    sizes = ", ".join(parts)
    return printable(f"{game.title}: {sizes}" if game.title else sizes)


def rankings(result: Tournament) -> dict[str | None, list[Standing]]:
    """Splits the standings by the player in whose seat they are ranked. The key None stands for both seats."""
    by_player: dict[str | None, list[Standing]] = {}
    for standing in result.ranking:
        by_player.setdefault(standing.player, []).append(standing)
    return by_player
