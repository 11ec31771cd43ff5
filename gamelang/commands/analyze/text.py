"""What `analyze` prints."""

import math

import numpy as np

from gamelang.commands.analyze.columns import guarantee_name, slice_columns, unit
from gamelang.commands.analyze.naming import Namer
from gamelang.commands.analyze.result import UNKNOWN_LEVEL, UNKNOWN_RESPONSE, Analysis, Opponent, Point
from gamelang.commands.shared import terminal
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.model import digits
from gamelang.model.bracket import Bracket
from gamelang.model.wording import strategy_name, value_name
from gamelang.support.errors import comma_list, printable

# Larger strategies, slices and table entries are left to `--out` and `--json`.
_MOST_STATES = 12
_MOST_ACTIONS = 12
_MOST_SLICE_ROWS = 25
_WIDEST_ENTRY = 60


def text(result: Analysis) -> str:
    """Returns the value, then tables of the strategies, the opponents, the points and the slice, then the notes."""
    namer = Namer(result.game, result.counts)
    spread = digits.reward_spread(result.game)  # which sets how many digits a bracket shows
    parts = [
        printable(result.game.title),
        _summary(result, spread),
        _strategies(result, spread),
        _opponents(result, namer, spread),
        _single_points(result, namer, spread),
        _slice(result, spread),
        terminal.notes(result.notes),
    ]
    if result.out:
        parts.append(printable(f"wrote {result.out}: {comma_list(result.written) or 'nobody has a choice'}"))
    return terminal.paragraphs(*parts)


def _summary(result: Analysis, spread: float) -> str:
    game = result.game
    facts = [(value_name(game), terminal.bracket(result.value, f"{unit(result)}, for {game.players[0]}", spread))]
    if game.states > 1:
        controller = terminal.describe_controller(result.structure.controller, game.players)
        facts.append(("states", f"{game.states:,}, {controller}"))
        if result.objective in ("average", "rate"):
            facts.append(("structure", _long_run_structure(result)))
    for name, attainability in result.envelopes.items():
        verdict = "attainable" if attainability.attainable else "not a guarantee"
        facts.append((name, f"{verdict}: {attainability.rests_on}"))
    return terminal.facts(facts)


def _long_run_structure(result: Analysis) -> str:
    if result.structure.irreducible:
        return "irreducible"
    if result.structure.anchor is None:
        return "not irreducible; Assumption 1 fails"
    return f"not irreducible; each player can force state {result.game.state_name(result.structure.anchor)}"


def _strategies(result: Analysis, spread: float) -> str:
    """Lays out a row for each state with a choice, and a column for each player that has one."""
    game = result.game
    seats = [seat for seat in (0, 1) if game.actions[seat].width > 1]
    states = np.flatnonzero((game.dynamics.rows > 1) | (game.dynamics.columns > 1)).tolist()
    if len(states) > _MOST_STATES or any(_largest_support(result, seat) > _MOST_ACTIONS for seat in seats):
        return "" if result.out else "The strategies are too large to print; --out FILE.game writes them."
    if not states:
        return ""

    header = [_strategy_heading(result, seat, spread) for seat in seats]
    rows = [[_mixed_action(result, seat, state) for seat in seats] for state in states]
    if game.states > 1:
        header.insert(0, ":".join(game.assignment(0)))
        for row, state in zip(rows, states, strict=True):
            row.insert(0, game.state_name(state))
    return terminal.table(header, rows, text_columns=3)


def _largest_support(result: Analysis, seat: int) -> int:
    """Returns the most actions that a player's strategy uses in any one state."""
    start = result.game.state_action_start(seat)
    return np.add.reduceat(result.strategies[seat] > 0, start[:-1], dtype=int).max()


def _strategy_heading(result: Analysis, seat: int, spread: float) -> str:
    """Names a player's strategy. One that is not proved best is headed by what it is proved to do."""
    if result.value.converged:
        return strategy_name(result.game, seat)
    first, second = result.game.players
    lower, upper = digits.format_ends(result.value, spread)
    if seat == 0:
        return f"{first}: guarantees at least {lower}"
    return f"{second}: holds {first} to at most {upper}"


def _mixed_action(result: Analysis, seat: int, state: int) -> str:
    """Says what a player's strategy does in a state. It is empty if the player has no choice there."""
    start = result.game.state_action_start(seat)
    probabilities = result.strategies[seat][start[state] : start[state + 1]]
    if len(probabilities) == 1:
        return ""
    labels = result.game.actions[seat].available(state)
    support = [(label, p) for label, p in zip(labels, probabilities, strict=True) if p > 0]
    if len(support) == 1:
        return str(support[0][0])
    return ", ".join(f"{label}: {terminal.number(p)}" for label, p in support)


def _opponents(result: Analysis, namer: Namer, spread: float) -> str:
    if not result.opponents:
        return ""
    header = ["opponent", "best reply", "best response", *(guarantee_name(result, name) for name in result.envelopes)]
    rows = []
    for opponent in result.opponents:
        earned = _level(EnvelopeValue(True, opponent.best_response), spread)
        row = [opponent.name, _response_actions(result, opponent, namer), earned]
        for name in result.envelopes:
            row.append(_level(opponent.guarantees[name], spread) if opponent.guarantees else "not stationary")
        rows.append(row)
    return terminal.table(header, rows, text_columns=2)


def _response_actions(result: Analysis, opponent: Opponent, namer: Namer) -> str:
    """Names the actions of the best response, if they fit in a table."""
    too_large = "(see --out)"
    response = opponent.response
    if response is UNKNOWN_RESPONSE:
        return ""

    if response.policy is not None:
        choices = zip(response.policy.state, response.policy.action, strict=True)
        actions = {result.game.actions[0].available(state)[action] for state, action in choices}
        return str(actions.pop()) if len(actions) == 1 else too_large

    if response.strategy is None or result.states > _MOST_STATES:
        return too_large
    names = namer.strategy(0, response.strategy)
    if names is None or len(", ".join(names)) > _WIDEST_ENTRY:
        return too_large
    return ", ".join(names)


def _single_points(result: Analysis, namer: Namer, spread: float) -> str:
    rows = []
    for point in result.points:
        if point.position is None:
            rows.append([_frequencies(point, namer), *(_level(level, spread) for level in point.levels.values())])
    return terminal.table(["frequencies", *result.envelopes], rows) if rows else ""


def _frequencies(point: Point, namer: Namer) -> str:
    """Writes a point as `--at` takes it, cut short if it is long."""
    shares = None if point.frequencies is None else namer.frequencies(point.frequencies)
    if not shares:
        return "…"
    whole = ",".join(f"{name}={terminal.number(share)}" for name, share in shares.items())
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
