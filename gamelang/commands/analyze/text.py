"""What `analyze` prints."""

from collections.abc import Sequence

import numpy as np

from gamelang.commands.analyze.answers import UNANSWERED, UNASKED, Opponent, Point
from gamelang.commands.analyze.api import Analysis
from gamelang.commands.analyze.naming import Naming
from gamelang.commands.analyze.plot import curves_along, guarantee_name, unit
from gamelang.commands.analyze.plot import draw as draw
from gamelang.commands.shared import terminal
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.model import digits
from gamelang.model.bracket import Bracket
from gamelang.model.wording import strategy_name, value_name
from gamelang.support.errors import comma_list, printable

_MOST_STATES, _MOST_ACTIONS, _MOST_ROWS, _WIDEST_CELL = 12, 12, 25, 60


def text(result: Analysis) -> str:
    naming = Naming(result.game, result.counts)
    given = [point for point in result.points if point.position is None]
    spread = digits.reward_spread(result.game)
    parts = [
        printable(result.game.title),
        _summary(result, spread),
        _strategies(result, spread),
        _opponents(result, naming, spread),
        _points(result, given, naming, spread),
        _slice(result, spread),
        terminal.notes(result.notes),
        printable(f"wrote {result.out}: {comma_list(result.written) or 'nobody has a choice'}") if result.out else "",
    ]
    return terminal.paragraphs(*parts)


def _summary(result: Analysis, spread: float) -> str:
    game, found = result.game, result.structure
    facts = [(value_name(game), terminal.bracket(result.value, f"{unit(result)}, for {game.players[0]}", spread))]
    if game.states > 1:
        facts.append(("states", f"{game.states:,}, {terminal.steered_by(found.controller, game.players)}"))
    if game.states > 1 and result.objective in ("average", "rate"):
        reach = (
            "Assumption 1 fails"
            if found.anchor is None
            else f"each player can force state {game.state_name(found.anchor)}"
        )
        facts.append(("structure", "irreducible" if found.irreducible else f"not irreducible; {reach}"))
    for name, promise in result.envelopes.items():
        facts.append((name, f"{'attainable' if promise.attainable else 'not a guarantee'}: {promise.rests_on}"))
    return terminal.facts(facts)


def _strategies(result: Analysis, spread: float) -> str:
    game = result.game
    seats = [seat for seat in (0, 1) if game.actions[seat].width > 1]
    states = np.flatnonzero((game.dynamics.rows > 1) | (game.dynamics.columns > 1)).tolist()
    played = (
        np.add.reduceat(result.strategies[seat] > 0, game.state_action_start(seat)[:-1], dtype=int).max()
        for seat in seats
    )
    if len(states) > _MOST_STATES or max(played, default=0) > _MOST_ACTIONS:
        return "" if result.out else "The strategies are too large to print; --out FILE.game writes them."

    def mixed(seat: int, state: int) -> str:
        chances = result.strategies[seat][slice(*game.state_action_start(seat)[state : state + 2])]
        used = [(label, p) for label, p in zip(game.actions[seat].available(state), chances, strict=True) if p > 0]
        if len(used) == 1:
            return str(used[0][0]) if len(chances) > 1 else ""
        return ", ".join(f"{label}: {terminal.number(p)}" for label, p in used)

    header = [":".join(game.assignment(0)), *(_heading(result, seat, spread) for seat in seats)]
    rows = [[game.state_name(state), *(mixed(seat, state) for seat in seats)] for state in states]
    first = int(game.states == 1)
    return terminal.table(header[first:], [row[first:] for row in rows], text_columns=3) if rows else ""


def _heading(result: Analysis, seat: int, spread: float) -> str:
    """A strategy that is not proved best is headed by what it is proved to do."""
    if result.value.converged:
        return strategy_name(result.game, seat)
    first, second = result.game.players
    lower, upper = digits.ends(result.value, spread)
    return f"{second}: holds {first} to at most {upper}" if seat else f"{first}: guarantees at least {lower}"


def _opponents(result: Analysis, naming: Naming, spread: float) -> str:
    def reply(opponent: Opponent) -> str:
        if opponent.response is UNANSWERED:
            return ""
        policy, strategy = opponent.response.policy, opponent.response.strategy
        if policy is not None:
            actions = {result.game.actions[0].available(s)[a] for s, a in zip(policy.state, policy.action, strict=True)}
            return str(actions.pop()) if len(actions) == 1 else "(see --out)"
        named = None if strategy is None or result.states > _MOST_STATES else naming.strategy(0, strategy)
        return "(see --out)" if named is None or len(", ".join(named)) > _WIDEST_CELL else ", ".join(named)

    header = ["opponent", "best reply", "best response", *(guarantee_name(result, name) for name in result.envelopes)]
    rows = [
        [each.name, reply(each), _level(EnvelopeValue(True, each.best_response), spread)]
        + [_level(each.guarantees[name], spread) if each.guarantees else "not stationary" for name in result.envelopes]
        for each in result.opponents
    ]
    return terminal.table(header, rows, text_columns=2) if rows else ""


def _points(result: Analysis, points: Sequence[Point], naming: Naming, spread: float) -> str:
    def place(point: Point) -> str:
        named = None if point.frequencies is None else naming.frequencies(point.frequencies)
        whole = ",".join(f"{name}={terminal.number(share)}" for name, share in (named or {}).items())
        return whole if named and len(whole) <= _WIDEST_CELL else whole[: _WIDEST_CELL - 1] + "…"

    rows = [[place(point), *(_level(level, spread) for level in point.levels.values())] for point in points]
    return terminal.table(["frequencies", *result.envelopes], rows) if rows else ""


def _slice(result: Analysis, spread: float) -> str:
    points = [point for point in result.points if point.position is not None]
    if not points:
        return ""
    curves = curves_along(result, points)
    shown = list(range(len(points)))
    if len(points) > _MOST_ROWS:  # the nodes of a coarser grid, with both its ends
        ticks = sorted({point.position[0] for point in points if point.position})
        stride = -(-(len(ticks) - 1) // (10 if len(result.axes) == 1 else 2))
        kept = {*ticks[::stride], ticks[-1]}
        shown = [index for index in shown if kept.issuperset(points[index].position or ())]
    rows = [
        [*(terminal.number(each, 4) for each in points[index].position or ())]
        + [_level(levels[index], spread) for levels in curves.values()]
        for index in shown
    ]
    table = terminal.table([*result.axes, *curves], rows, text_columns=0)
    return table if len(shown) == len(points) else f"{table}\n{len(shown)} of {len(points):,} points; --json has all"


def _level(level: EnvelopeValue, spread: float) -> str:
    if level.bracket is None:
        return "outside the domain"
    if level.bracket is UNASKED.bracket:
        return "no time"
    if level.in_domain is None:
        return f"{terminal.bracket(Bracket(level.bracket.lower, np.inf), spread=spread)} or outside"
    return terminal.bracket(level.bracket, spread=spread) + (" nearby" if level.moved_to is not None else "")
