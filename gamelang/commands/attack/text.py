"""What `attack` prints."""

import math

from gamelang.commands.attack.result import Attack, Dominance
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate, per_unit
from gamelang.commands.shared.terminal import count_of
from gamelang.model import digits
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

_MOST_SOURCE_LINES = 16
_NO_GAIN = 1e-12


def text(result: Attack) -> str:
    """Returns the confirmed regret, the opponent's source, a table of the classes, and whatever else was found."""
    game = result.simulation.meetings.game
    parts = [printable(game.title), _summary(result, game), _excerpt(result.opponent.source), _classes(result)]
    if result.exact:
        parts.append(_worst_sequences(result))
    if result.dominance:
        parts.append(_dominance(result.learner, result.dominance))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def _summary(result: Attack, game: Game) -> str:
    is_discounted = game.discount is not None and result.baseline.replace("_", "-") in BY_OBJECTIVE
    unit = "in discounted return" if is_discounted else per_unit(game)
    confirmation = f"{count_of(result.runs, 'fresh run')}, seed {result.seed}"
    regret = f"{estimate(result.regret)} {unit}, at {game.run_unit} {result.step:,} ({confirmation})"

    lower_bound, _ = digits.format_ends(Bracket(result.lower_bound, math.inf), 0.0)  # which rounds it down
    certainty = "exact" if result.opponent.kind == "sequences" else "the lower end of the interval"
    facts = [
        ("learner", result.learner),
        (f"regret: {result.baseline}", regret),
        ("worst case", f"at least {lower_bound} ({certainty})"),
    ]
    if result.command:
        facts.append(("to repeat it", result.command))
    return terminal.facts(facts)


def _excerpt(source: str) -> str:
    """Returns a short program whole, and the start of a long one."""
    lines = [printable(line) for line in source.splitlines()]
    if len(lines) > _MOST_SOURCE_LINES:
        shown = _MOST_SOURCE_LINES // 2
        lines[shown:] = [f"  … {len(lines) - shown:,} more lines; --out writes them all"]
    return "\n".join(lines)


def _classes(result: Attack) -> str:
    rows = [
        [
            each.name,
            each.covers if each.finished else f"{each.covers} (time ran out)",
            f"{each.tried:,}",
            "" if each.regret is None else terminal.number(each.regret, 3),
            "" if each.step is None else f"{each.step:,}",
        ]
        for each in result.classes
    ]
    return terminal.table(["class", "opponents", "tried", "unconfirmed regret", "at"], rows, text_columns=2)


def _worst_sequences(result: Attack) -> str:
    header = ["stages", "worst sequence", "expected regret"]
    if result.exact[0].total is not None:
        header.append("in total")
    rows = []
    for worst in result.exact:
        row = [str(worst.steps), " ".join(map(str, worst.sequence)), terminal.number(worst.mean)]
        if worst.total is not None:
            row.append(terminal.number(worst.total))
        rows.append(row)
    return terminal.table(header, rows, text_columns=2)


def _dominance(learner: str, dominance: Dominance) -> str:
    heading = (
        f"`{dominance.strategy}` best-replies while the opponent follows the greedy path, then plays as {learner}."
    )
    if dominance.least_gain < _NO_GAIN:
        promise = "none is promised, since one action is always a best reply"
    else:
        promise = f"at least {terminal.number(dominance.least_gain)} in theory"
    gains = [
        ("gain against the path", f"{estimate(dominance.gain)} ({promise})"),
        ("gain against uniform", estimate(dominance.gain_against_uniform)),
        ("loss against any oblivious opponent", f"at most {terminal.number(dominance.greatest_loss)}"),
    ]
    return terminal.paragraphs(
        f"{printable(heading)}\n{terminal.facts(gains)}",
        _excerpt(dominance.path.source),
        _excerpt(dominance.source or ""),
    )
