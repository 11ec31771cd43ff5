"""Prints the strategies of an analysis: state by state if there are few states, and otherwise as rules."""

import math
from collections.abc import Sequence

import numpy as np

from gamelang.commands.analyze.found import FoundStrategy, minimax_strategies, reply_heading, stationary_reply
from gamelang.commands.analyze.result import Analysis, Opponent
from gamelang.commands.analyze.rules import Summary, mixed_action_text, summarise, summarise_with_memory
from gamelang.commands.shared import terminal
from gamelang.support.errors import printable

_FEW_STATES = 4  # up to here, a table is as short as rules
_MOST_STATES = 12  # in a table of all the states
_MOST_STATES_FOR_RULES = 500_000  # the search for rules would take longer than the solution did
_MOST_VISITED_STATES = 5
_MOST_ACTIONS = 12
_DIGITS = 6
_DIGITS_OF_EXCERPT = 3
_WIDEST_ENTRY = 50
_WIDEST_LINE = 100
_NEVER = 1e-9  # a smaller share of the stages counts as none
_RIVALS = ("the worst opponent", "the safe policy")  # against which each minimax strategy's visits are counted


class StrategyText:
    """The parts of the output that say how to play.

    Attributes:
        minimax: Paragraphs on the strategies that prove the value.
        reply_entries: For each opponent, its entry in the column "best reply".
        replies: Paragraphs on the best replies that are too long for that column.
        notes: Where to find what is left out.
    """

    def __init__(self, result: Analysis) -> None:
        self._game = result.game
        dynamics = result.game.dynamics
        self._states = np.flatnonzero((dynamics.rows > 1) | (dynamics.columns > 1))
        self._omits_states = False
        self._omits_memory = False

        self.minimax = [] if result.value_only else self._minimax(minimax_strategies(result))
        self.replies: list[str] = []
        self.reply_entries = [self._add_reply(opponent) for opponent in result.opponents]

        hints = []
        if self._omits_states:
            hints.append("--out FILE.csv writes the strategies state by state")
        if self._omits_memory:
            hints.append("--out FILE.game writes the replies that have memory")
        self.notes = [", and ".join(hints)] if hints and not result.out else []

    def _minimax(self, strategies: list[FoundStrategy]) -> list[str]:
        if not strategies:
            return []
        are_narrow = all(_largest_support(found) <= _MOST_ACTIONS for found in strategies)
        if are_narrow and len(self._states) <= _FEW_STATES:
            return [self._table(strategies, self._states)]

        if self._game.states > _MOST_STATES_FOR_RULES:
            self._omits_states = True
            return []

        has_table = are_narrow and len(self._states) <= _MOST_STATES
        summaries = [_summary(found, exact=has_table) if are_narrow else None for found in strategies]
        if not all(map(_is_complete, summaries)):
            if has_table:
                return [self._table(strategies, self._states)]
            self._omits_states = True

        paragraphs = [
            _paragraph(found.heading, summary, _RIVALS[found.seat])
            for found, summary in zip(strategies, summaries, strict=True)
            if summary
        ]
        if all("\n" not in paragraph for paragraph in paragraphs):
            paragraphs = ["\n".join(paragraphs)]
        if are_narrow and not (summaries[0] and summaries[0].has_all_probabilities):
            paragraphs.append(self._most_visited_table(strategies))
        return paragraphs

    def _add_reply(self, opponent: Opponent) -> str:
        """Returns the entry for an opponent's best reply, and adds a paragraph if the reply needs one."""
        found = stationary_reply(self._game, opponent)
        policy = opponent.response.policy
        has_table = len(self._states) <= _MOST_STATES
        if found:
            summary = _summary(found, exact=has_table)
        elif policy and self._game.actions[0].width > 1:
            summary = summarise_with_memory(self._game, policy)
        else:
            return ""

        if summary and _is_complete(summary) and len(_line(summary)) <= _WIDEST_ENTRY:
            return _line(summary)
        if summary:
            self._omits_states |= not _is_complete(summary)
            self.replies.append(_paragraph(reply_heading(opponent), summary, opponent.name))
            return "(below)"
        if not found:
            self._omits_memory = True
            return "(no short rule)"
        if has_table:
            self.replies.append(self._table([found], self._states))
            return "(below)"
        self._omits_states = True
        return "(no short rule)"

    def _table(self, strategies: Sequence[FoundStrategy], states: np.ndarray, visits: np.ndarray | None = None) -> str:
        """Lays out a row for each of some states, and a column for each strategy."""
        game = self._game
        digits = _DIGITS if visits is None else _DIGITS_OF_EXCERPT
        columns = {found.heading: [_entry(found, state, digits) for state in states] for found in strategies}
        if visits is not None:
            columns["stages"] = [f"{terminal.number(100 * visits[state], _DIGITS_OF_EXCERPT)}%" for state in states]
        header = list(columns)
        entries = list(columns.values())
        if game.states > 1:
            names = list(game.assignment(0))
            header.insert(0, names[0] if len(names) == 1 else "state")
            write = game.state_name if len(names) == 1 else game.state_text
            entries.insert(0, [write(state) for state in states])
        return terminal.table(header, list(zip(*entries, strict=True)), text_columns=len(strategies) + 1)

    def _most_visited_table(self, strategies: Sequence[FoundStrategy]) -> str:
        visits = strategies[0].visits
        if visits is None:
            return ""
        visited = self._states[visits[self._states] > _NEVER]
        if len(visited) == 0:
            return ""
        states = visited[np.argsort(-visits[visited].round(12), kind="stable")[:_MOST_VISITED_STATES]]
        rival = _RIVALS[strategies[0].seat]
        return f"In the states that are visited most, against {rival}:\n" + self._table(strategies, states, visits)


def _summary(found: FoundStrategy, exact: bool) -> Summary | None:
    """Finds rules for a strategy. If `exact`, they must be true in every state."""
    return summarise(found.game, found.seat, found.strategy, lambda: None if exact else found.visits)


def _is_complete(summary: Summary | None) -> bool:
    return summary is not None and summary.exceptions == 0 and summary.has_all_probabilities


def _largest_support(found: FoundStrategy) -> int:
    """Returns the most actions that a strategy uses in any one state."""
    start = found.game.state_action_start(found.seat)
    return np.add.reduceat(found.strategy > 0, start[:-1], dtype=int).max()


def _entry(found: FoundStrategy, state: int, digits: int) -> str:
    """Says what a strategy does in a state. It is empty if the player has no choice there."""
    if len(found.game.actions[found.seat].available(state)) == 1:
        return ""
    return mixed_action_text(found.game, found.seat, found.strategy, state, digits)


def _line(summary: Summary) -> str:
    return ", else ".join(summary.rules)


def _paragraph(heading: str, summary: Summary, rival: str) -> str:
    """Writes rules under a heading. If they have exceptions, it says how much of play against `rival` they cover."""
    line = f"{heading}: {_line(summary)}"
    if len(summary.rules) <= 2 and len(line) <= _WIDEST_LINE and not summary.exceptions:
        return printable(line)

    first, *others = summary.rules
    lines = [f"{heading}:", f"  {first}", *(f"  else {rule}" for rule in others)]
    if summary.exceptions:
        share = _percentage(summary.share_of_play)
        states = f"{summary.states - summary.exceptions:,} of the {summary.states:,} states"
        lines.append(f"  (true in {states}, which make up {share} of play against {rival})")
    return "\n".join(map(printable, lines))


def _percentage(share: float) -> str:
    """Rounds a share down, so that it claims no more than is true."""
    if share > 0.999:
        return "over 99.9%"
    return f"{math.floor(1000 * share) / 10:g}%"
