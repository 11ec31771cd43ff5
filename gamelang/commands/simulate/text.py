"""What `simulate` prints."""

from collections.abc import Callable
from dataclasses import replace

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, objective_name, per_unit
from gamelang.commands.shared.terminal import count_of
from gamelang.commands.simulate.result import Simulation
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum, value_name
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.summary import Scores
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

_REGRET_PREFIX = "regret_"


def text(result: Simulation) -> str:
    """Returns a heading, tables of the pairings and of the differences between learners, and the notes."""
    game = result.meetings.game
    notes = list(result.notes)
    if not result.value.converged:
        notes.append(f"the {value_name(game)} is only bracketed; `gamelang analyze` gives it longer")
    tables = [_pairings(result), _opponent_regrets(result, game), _gaps(result, game), _differences(result)]
    return terminal.paragraphs(_heading(result, game), *tables, terminal.notes(notes))


def _heading(result: Simulation, game: Game) -> str:
    sizes = f"{count_of(result.runs, 'run')} of {count_of(result.steps, game.run_unit)}, seed {result.seed}"
    is_exact = result.meetings.options.mixed and result.meetings.is_certain
    if is_exact:
        sizes = count_of(result.steps, game.run_unit)
    if result.meetings.options.mixed:
        sizes += ", with mixed feedback"
    first_line = f"{game.title}: {sizes}" if game.title else sizes

    units = f"Means {per_unit(game)}, with 95% intervals."
    if is_exact:
        units = f"Means {per_unit(game)}. Every run is the same, so there are no intervals."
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
    return _table_by_step(result, lambda scores: replace(scores, opponent_regret=None, gaps=None).measures())


def _opponent_regrets(result: Simulation, game: Game) -> str:
    def regrets(scores: Scores) -> dict[str, Estimate]:
        return {_REGRET_PREFIX + name: regret for name, regret in (scores.opponent_regret or {}).items()}

    table = _table_by_step(result, regrets)
    return table and f"{printable(f'The regret of {game.players[1]}, the opponent:')}\n{table}"


def _gaps(result: Simulation, game: Game) -> str:
    title = "Gaps from equilibrium, of the average play and of the last mixed actions"
    if game.states > 1:
        title = f"Gaps from equilibrium in {objective_name(game)}, of the average strategies and of the last"
    table = _table_by_step(result, lambda scores: scores.gaps or {})
    return table and f"{title}:\n{table}"


def _table_by_step(result: Simulation, measures_of: Callable[[Scores], dict[str, Estimate]]) -> str:
    """Returns a table with a row for each pairing and reported step that has some of these measures, if any has."""
    has_checkpoints = any(pairing.checkpoints for pairing in result.results)
    header = ["learner", "opponent", "step"] if has_checkpoints else ["learner", "opponent"]
    rows = []
    for pairing in result.results:
        for step, scores in result.scores_by_step(pairing).items():
            labels = [pairing.learner, pairing.opponent]
            if has_checkpoints:
                labels.append(f"{step:,}")
            rows.append((labels, measures_of(scores)))
    rows = [(labels, measures) for labels, measures in rows if measures]
    return _score_table(header, rows) if rows else ""


def _differences(result: Simulation) -> str:
    if not result.differences:
        return ""
    rows = [
        ([each.learner, each.opponent], Scores(reward=each.reward, regret=each.regret).measures())
        for each in result.differences
    ]
    title = printable(f"Difference from {result.differences[0].minus}, run by run:")
    return f"{title}\n{_score_table(['learner', 'opponent'], rows)}"


def _score_table(label_header: list[str], rows: list[tuple[list[str], dict[str, Estimate]]]) -> str:
    """Lays out each row's labels, followed by a column for each measure that any row has."""
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    names.sort(key=_column_order)

    lines = []
    for labels, row in rows:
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
