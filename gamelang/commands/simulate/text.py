"""What `simulate` prints."""

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, per_unit
from gamelang.commands.shared.terminal import count_of
from gamelang.commands.simulate.result import Simulation
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum, value_name
from gamelang.play.matches.summary import Scores
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

_REGRET_PREFIX = "regret_"


def text(result: Simulation) -> str:
    """Returns a heading, a table of the pairings, a table of the differences between learners, and the notes."""
    game = result.meetings.game
    notes = list(result.notes)
    if not result.value.converged:
        notes.append(f"the {value_name(game)} is only bracketed; `gamelang analyze` gives it longer")
    return terminal.paragraphs(_heading(result, game), _pairings(result), _differences(result), terminal.notes(notes))


def _heading(result: Simulation, game: Game) -> str:
    sizes = f"{count_of(result.runs, 'run')} of {count_of(result.steps, game.run_unit)}, seed {result.seed}"
    first_line = f"{game.title}: {sizes}" if game.title else sizes

    units = f"Means {per_unit(game)}, with 95% intervals."
    quantity = value_name(game)
    if game.discount is not None:
        quantity = f"discounted {quantity}"
        totals = [name for name in BY_OBJECTIVE if any(name in pairing.regret for pairing in result.results)]
        if totals:
            units += f" The {' and '.join(totals)} regret is a discounted total."

    subject = f"The {quantity} of {game.players[0]}" if is_general_sum(game) else f"The game's {quantity}"
    value = terminal.bracket(result.value).removesuffix(" not converged")  # a note says that
    return f"{printable(first_line)}\n{units} {printable(f'{subject} is {value}.')}"


def _pairings(result: Simulation) -> str:
    has_checkpoints = any(pairing.checkpoints for pairing in result.results)
    header = ["learner", "opponent", "step"] if has_checkpoints else ["learner", "opponent"]
    rows = []
    for pairing in result.results:
        for step, scores in result.scores_by_step(pairing).items():
            labels = [pairing.learner, pairing.opponent]
            if has_checkpoints:
                labels.append(f"{step:,}")
            rows.append((labels, scores))
    return _score_table(header, rows)


def _differences(result: Simulation) -> str:
    if not result.differences:
        return ""
    rows = [
        ([each.learner, each.opponent], Scores(reward=each.reward, regret=each.regret)) for each in result.differences
    ]
    title = printable(f"Difference from {result.differences[0].minus}, run by run:")
    return f"{title}\n{_score_table(['learner', 'opponent'], rows)}"


def _score_table(label_header: list[str], rows: list[tuple[list[str], Scores]]) -> str:
    """Lays out each row's labels, followed by a column for each measure that any row has."""
    measures = [scores.measures() for _, scores in rows]
    names = list(dict.fromkeys(name for row in measures for name in row))
    names.sort(key=_column_order)

    lines = []
    for (labels, _), row in zip(rows, measures, strict=True):
        lines.append(labels + [estimate(row[name]) if name in row else "" for name in names])
    return terminal.table(label_header + [_column_title(name) for name in names], lines, text_columns=2)


def _column_title(name: str) -> str:
    if name.startswith(_REGRET_PREFIX):
        return f"regret: {name.removeprefix(_REGRET_PREFIX)}"
    return name.replace("_", " ")


def _column_order(name: str) -> int:
    """A sort key that puts the reward first, then the regrets, then the rest."""
    if name == "reward":
        return 0
    return 1 if name.startswith(_REGRET_PREFIX) else 2
