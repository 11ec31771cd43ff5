"""What `analyze` prints."""

import math

import numpy as np

from gamelang.commands.analyze.columns import guarantee_name, slice_columns, unit
from gamelang.commands.analyze.coordinates import Coordinates
from gamelang.commands.analyze.equilibrium_text import equilibrium_tables
from gamelang.commands.analyze.result import UNKNOWN_LEVEL, Analysis, Answer, Answers, Point
from gamelang.commands.analyze.strategy_text import StrategyText
from gamelang.commands.shared import terminal
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.model import digits
from gamelang.model.bracket import Bracket
from gamelang.model.wording import value_name
from gamelang.solvers.structure import controller
from gamelang.support.errors import comma_list, printable

# Larger slices and table entries are left to `--json`.
_MOST_SLICE_ROWS = 25
_WIDEST_ENTRY = 60


def text(result: Analysis | Answers) -> str:
    """Returns the value, then the strategies, equilibria, opponents, points and slice, then the notes."""
    if isinstance(result, Answers):
        return _answers(result)
    spread = digits.reward_spread(result.game)  # which sets how many digits a bracket shows
    strategies = StrategyText(result)
    parts = [
        printable(result.game.title),
        _summary(result, spread),
        *strategies.minimax,
        *equilibrium_tables(result),
        _opponents(result, strategies.reply_entries, spread),
        *strategies.replies,
        _single_points(result, spread),
        _slice(result, spread),
        terminal.notes([*result.notes, *strategies.notes]),
    ]
    if result.out:
        parts.append(printable(f"wrote {result.out}: {comma_list(result.written) or 'nobody has a choice'}"))
    return terminal.paragraphs(*parts)


def _summary(result: Analysis, spread: float) -> str:
    game = result.game
    facts = [(value_name(game), terminal.bracket(result.value, f"{unit(result)}, for {game.players[0]}", spread))]
    if result.answer:
        facts = _answer_facts(result.answer)
    if game.states > 1:
        steering = terminal.describe_controller(controller(game), game.players)
        facts.append(("states", f"{game.states:,}, {steering}"))
        if result.objective in ("average", "rate") and not result.answer:
            facts.append(("structure", _long_run_structure(result)))
    for name, attainability in result.envelopes.items():
        verdict = "attainable" if attainability.attainable else "not a guarantee"
        facts.append((name, f"{verdict}: {attainability.rests_on}"))
    return terminal.facts(facts)


def _answer_facts(answer: Answer) -> list[tuple[str, str]]:
    """Returns a PRISM property with its value and, for a threshold, its verdict."""
    facts = [("property", f'"{answer.name}": {answer.property}' if answer.name else answer.property)]
    if answer.value is None:
        return [*facts, ("not answered", answer.error or "")]
    if answer.has_threshold:
        facts.append(("holds", {True: "true", False: "false", None: "undecided"}[answer.holds]))
    return [*facts, ("value", terminal.bracket(answer.value))]


def _answers(result: Answers) -> str:
    paragraphs = []
    for answer in result.properties:
        paragraphs.append(terminal.facts([*_answer_facts(answer), *(("note", note) for note in answer.notes)]))
    return terminal.paragraphs(printable(result.model), *paragraphs)


def _long_run_structure(result: Analysis) -> str:
    if result.structure.irreducible:
        return "irreducible"
    if result.structure.anchor is None:
        return "not irreducible; Assumption 1 fails"
    return f"not irreducible; each player can force state {result.game.state_text(result.structure.anchor)}"


def _opponents(result: Analysis, replies: list[str], spread: float) -> str:
    """Lays out what the safe policy earns against each opponent, what a learner is sure of, and the most possible."""
    if not result.opponents:
        return ""
    guarantees = [guarantee_name(result, name) for name in result.envelopes]
    header = ["opponent", "best reply", "safe policy", *guarantees, "best response"]
    rows = []
    for opponent, reply in zip(result.opponents, replies, strict=True):
        row = [opponent.name, reply, terminal.bracket(opponent.safe, spread=spread)]
        row += [_level(level, spread) for level in opponent.guarantees.values()]
        row.append(_level(EnvelopeValue(True, opponent.best_response), spread))
        rows.append(row)
    return terminal.table(header, rows, text_columns=2)


def _single_points(result: Analysis, spread: float) -> str:
    points = [point for point in result.points if point.position is None]
    if not points:
        return ""
    coordinates = Coordinates(Frequencies(result.game, result.counts))
    rows = []
    for point in points:
        rows.append([_frequencies(point, coordinates), *(_level(level, spread) for level in point.levels.values())])
    return terminal.table(["frequencies", *result.envelopes], rows)


def _frequencies(point: Point, coordinates: Coordinates) -> str:
    """Writes a point as `--at` takes it, cut short if it is long."""
    if point.frequencies is None:
        return "…"
    first_nonzero = np.flatnonzero(point.frequencies)[:_WIDEST_ENTRY].tolist()
    whole = ",".join(
        f"{coordinates.text(index)}={terminal.number(point.frequencies[index])}" for index in first_nonzero
    )
    return whole if len(whole) <= _WIDEST_ENTRY else whole[: _WIDEST_ENTRY - 1] + "…"


def _slice(result: Analysis, spread: float) -> str:
    points = [point for point in result.points if point.position is not None]
    if not points:
        return ""
    positions = [point.position or () for point in points]
    columns = slice_columns(result, points)
    shown = _rows_to_show(positions)

    rows = []
    for index in shown:
        coordinates = [terminal.number(coordinate, 4) for coordinate in positions[index]]
        rows.append(coordinates + [_level(levels[index], spread) for levels in columns.values()])
    table = terminal.table([*result.axes, *columns], rows, text_columns=0)
    if len(shown) < len(points):
        table += f"\n{len(shown)} of {len(points):,} points; --json has all"
    return table


def _rows_to_show(positions: list[tuple[float, ...]]) -> list[int]:
    """Returns the indices of all the points or, if there are many, of a coarser grid that has the same ends."""
    if len(positions) <= _MOST_SLICE_ROWS:
        return list(range(len(positions)))
    steps = sorted({position[0] for position in positions})
    intervals = 10 if len(positions[0]) == 1 else 2
    stride = math.ceil((len(steps) - 1) / intervals)
    coarse_steps = {*steps[::stride], steps[-1]}
    return [index for index, position in enumerate(positions) if coarse_steps.issuperset(position)]


def _level(level: EnvelopeValue, spread: float) -> str:
    if level.bracket is None:
        return "outside the domain"
    if level.bracket is UNKNOWN_LEVEL.bracket:
        return "no time"
    if level.in_domain is None:
        return f"{terminal.bracket(Bracket(level.bracket.lower, np.inf), spread=spread)} or outside"
    bracket = terminal.bracket(level.bracket, spread=spread)
    return bracket if level.moved_to is None else f"{bracket} nearby"
