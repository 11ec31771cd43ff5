from typing import TYPE_CHECKING

from gamelang.commands.attack.api import Attack, Dominance
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, per
from gamelang.commands.shared.terminal import counted
from gamelang.model.bracket import Bracket
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LINES = 16


def text(result: Attack) -> str:
    game = result.simulation.meetings.game
    confirmed = f"{counted(result.runs, 'fresh run')}, seed {result.seed}"
    certainty = "exact" if result.opponent.kind == "sequences" else "the lower end of the interval"
    discounted = game.discount is not None and result.baseline.replace("_", "-") in BY_OBJECTIVE
    unit = "in discounted return" if discounted else per(game)
    summary = [
        ("learner", result.learner),
        (
            f"regret: {result.baseline}",
            f"{estimate(result.regret)} {unit}, at {game.run_unit} {result.step:,} ({confirmed})",
        ),
        ("worst case", f"at least {_down(result.lower_bound)} ({certainty})"),
    ]
    if result.command:
        summary.append(("to repeat it", result.command))
    parts = [terminal.facts(summary), _shortened(result.opponent.source), _classes(result)]
    if result.exact:
        parts.append(_exact(result))
    if result.dominance:
        parts.append(_dominance(result.learner, result.dominance))
    return terminal.paragraphs(printable(game.title), *parts, terminal.notes(result.notes))


def draw(result: Attack, figure: "Figure") -> None:
    from gamelang.commands.simulate.text import draw as draw_simulation

    draw_simulation(result.simulation, figure)
    for axes in figure.axes:
        axes.set_xscale("linear")


def _down(value: float) -> str:
    return terminal.bracket(Bracket(value, float("inf"))).lstrip("[").partition(",")[0]


def _shortened(source: str) -> str:
    lines = [printable(line) for line in source.splitlines()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 :] = [f"  … {len(lines) - _MOST_LINES // 2:,} more lines; --out writes them all"]
    return "\n".join(lines)


def _classes(result: Attack) -> str:
    rows = [
        [
            each.name,
            each.covers + ("" if each.finished else " (time ran out)"),
            f"{each.tried:,}",
            "" if each.regret is None else terminal.number(each.regret, 3),
            "" if each.step is None else f"{each.step:,}",
        ]
        for each in result.classes
    ]
    return terminal.table(["class", "opponents", "tried", "unconfirmed regret", "at"], rows, text_columns=2)


def _exact(result: Attack) -> str:
    rows = [
        [each.steps, " ".join(map(str, each.sequence)), terminal.number(each.mean)]
        + ([] if each.total is None else [terminal.number(each.total)])
        for each in result.exact
    ]
    header = ["stages", "worst sequence", "expected regret", "in total"]
    return terminal.table(header[: len(rows[0])], rows, text_columns=2)


def _dominance(learner: str, dominance: Dominance) -> str:
    promised = f"at least {terminal.number(dominance.least_gain)} in theory"
    if dominance.least_gain < 1e-12:
        promised = "none is promised, since one action is always a best reply"
    gains = [
        ("gain against the path", f"{estimate(dominance.gain)} ({promised})"),
        ("gain against uniform", estimate(dominance.gain_against_uniform)),
        ("loss against any oblivious opponent", f"at most {terminal.number(dominance.greatest_loss)}"),
    ]
    heading = (
        f"`{dominance.strategy}` best-replies while the opponent follows the greedy path, then plays as {learner}."
    )
    sources = filter(None, [dominance.path.source, dominance.source])
    return "\n\n".join([f"{printable(heading)}\n{terminal.facts(gains)}", *map(_shortened, sources)])
