"""How a notebook shows a game: its players and sizes and, if it is a small matrix game, its rewards."""

from gamelang.model.game import Game, format_label
from gamelang.support import reprs
from gamelang.support.errors import comma_list

_MOST_ACTIONS_IN_MATRIX = 12


def game_html(game: Game) -> str:
    """Returns the game's title, its facts, and its matrix."""
    facts = [(actions.player, comma_list(map(format_label, actions.labels))) for actions in game.actions]
    variables = comma_list(variable.name for variable in game.variables)
    facts.append(("states", f"{game.states:,}, of {variables}" if variables else f"{game.states:,}"))
    facts.append(("objective", game.objective))
    if game.discount is not None:
        facts.append(("discount", str(game.discount)))
    if game.horizon:
        facts.append(("horizon", f"{game.horizon:,}"))

    is_small = game.states == 1 and max(actions.width for actions in game.actions) <= _MOST_ACTIONS_IN_MATRIX
    return reprs.page(reprs.heading(game.title or "Game"), reprs.facts(facts), _matrix(game) if is_small else "")


def _matrix(game: Game) -> str:
    """Tabulates P1's expected rewards, each with P2's if the game declares those."""
    row_labels, column_labels = ([format_label(label) for label in actions.available(0)] for actions in game.actions)
    seats = (0,) if game.opponent_reward is None else (0, 1)
    rows = []
    for row, label in enumerate(row_labels):
        cells = range(row * len(column_labels), (row + 1) * len(column_labels))
        entries = [", ".join(reprs.short(game.reward_of(seat).mean[cell] + 0.0) for seat in seats) for cell in cells]
        rows.append([label, *entries])
    caption = f"Rewards of {' and '.join(game.players[seat] for seat in seats)}:"
    return reprs.paragraph(caption) + reprs.table([" \\ ".join(game.players), *column_labels], rows)
