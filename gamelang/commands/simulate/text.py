from typing import TYPE_CHECKING, Any

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, per
from gamelang.commands.shared.terminal import counted
from gamelang.commands.simulate.api import Simulation
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum, value_name
from gamelang.play.matches.summary import Scores
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def text(result: Simulation) -> str:
    game, staged = result.meetings.game, any(each.checkpoints for each in result.results)
    rows = [
        ([each.learner, each.opponent, *([f"{step:,}"] if staged else [])], scores)
        for each in result.results
        for step, scores in {**{at.step: at for at in each.checkpoints}, result.steps: each}.items()
    ]
    parts = [_heading(result, game), _table(["learner", "opponent", *(["step"] if staged else [])], rows)]
    if result.differences:
        differences = [
            ([each.learner, each.opponent], Scores(reward=each.reward, regret=each.regret))
            for each in result.differences
        ]
        title = printable(f"Difference from {result.differences[0].minus}, run by run:")
        parts.append(f"{title}\n{_table(['learner', 'opponent'], differences)}")
    notes = list(result.notes)
    if not result.value.converged:
        notes.append(f"the {value_name(game)} is only bracketed; `gamelang analyze` gives it longer")
    return terminal.paragraphs(*parts, terminal.notes(notes))


def draw(result: Simulation, figure: "Figure") -> None:
    from gamelang.commands.shared.learning_curves import draw_courses

    meetings = result.meetings
    value = result.value.middle if result.value.converged else None
    draw_courses(figure, meetings.game, meetings.courses, value)


def _heading(result: Simulation, game: Game) -> str:
    length = counted(result.steps, game.run_unit)
    value = terminal.bracket(result.value).removesuffix(" not converged")
    first = f"{game.title + ': ' if game.title else ''}{counted(result.runs, 'run')} of {length}, seed {result.seed}"
    units = f"Means {per(game)}, with 95% intervals."
    kind = value_name(game)
    if game.discount is not None:
        kind = f"discounted {kind}"
        if totals := [name for name in BY_OBJECTIVE if any(name in each.regret for each in result.results)]:
            units += f" The {' and '.join(totals)} regret is a discounted total."
    worth = f"The {kind} of {game.players[0]}" if is_general_sum(game) else f"The game's {kind}"
    return f"{printable(first)}\n{units} {printable(f'{worth} is {value}.')}"


def _table(header: list[str], rows: list[tuple[list[str], Any]]) -> str:
    measured = [scores.measures() for _, scores in rows]
    names = list(dict.fromkeys(name for each in measured for name in each))
    names.sort(key=_place)
    titles = [f"regret: {name[7:]}" if name.startswith("regret_") else name.replace("_", " ") for name in names]
    cells = [
        [*labels, *(estimate(measures[name]) if name in measures else "" for name in names)]
        for (labels, _), measures in zip(rows, measured, strict=True)
    ]
    return terminal.table([*header, *titles], cells, text_columns=2)


def _place(column: str) -> int:
    """The reward comes first, then the regrets, whichever pairing has them, then the rest."""
    return 0 if column == "reward" else 1 if column.startswith("regret_") else 2
