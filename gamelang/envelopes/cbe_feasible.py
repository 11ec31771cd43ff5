"""The convex hull of the intermediate envelope, (3.7) of Mannor and Shimkin (2002), attainable under Assumption 1.

Its points are the frequencies of *any* stationary pair (f, g), each credited with the best response to g. That is the
convex Bayes envelope of another game, in which P2 may also, unseen, add a payment to one action of P1's. Payments never
lower the best response, and by making up each action's disadvantage they turn any pure f into a best reply.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gamelang.envelopes.box import longest_times
from gamelang.envelopes.cbe import ConvexBayes
from gamelang.envelopes.ebe_feasible import Feasible
from gamelang.envelopes.envelope import OUTSIDE, Envelope, Level
from gamelang.envelopes.floor import Floor
from gamelang.envelopes.flows import Flows
from gamelang.envelopes.hull import Mixture
from gamelang.envelopes.passive import is_passive
from gamelang.envelopes.pricing import searchable
from gamelang.envelopes.replies import Pair, Replies
from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import cell_slots, make_dynamics, owners, spans, starts
from gamelang.model.game import Game, Quantity, Signal
from gamelang.model.rearrange import cells_of, outcomes_of
from gamelang.progress import Deadline

_GREATEST_PAYMENT = 1e4  # as a share of the range of rates; more would leave too few digits for the game's own rewards
_MODEST_PAYMENT = 10.0
_MOST_CELLS = 10**5
_MOST_HOMES = 16


class ConvexFeasible(Envelope):
    """A witness is a `hull.Mixture` of `replies.Pair`s, in which f need not be a best reply."""

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions") -> None:
        self._replies = replies = Replies(game, "all", counts)
        self._game, self.frequencies = game, replies.frequencies
        # Where P1 cannot move the frequencies, every pair has the point of a best reply.
        self._complete, payments = is_passive(replies), np.zeros(game.states)
        small = game.cells * game.actions[0].width <= _MOST_CELLS
        if not self._complete and small and searchable(_with_payments(replies, 1.0 * (game.dynamics.rows > 1))[0]):
            payments = _disadvantages(replies)
            self._complete = bool(payments.max() <= _GREATEST_PAYMENT)
            payments = payments if self._complete else np.minimum(payments, _MODEST_PAYMENT)
        paying, self._columns = (
            _with_payments(replies, payments) if payments.any() else (game, np.arange(game.dynamics.column_start[-1]))
        )
        self._paying = ConvexBayes(paying, counts="signals" if payments.any() else counts)
        self._scale, self._floor = 1 + float(payments.max()), Floor(replies)
        self._share = 0.8 if self._complete else 0.3  # of the time, for the search

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> Level:
        level = self._unpaid(self._paying.search_at(frequencies, tolerance / self._scale, deadline.share(self._share)))
        if level.in_domain is None and not self._complete and not deadline.passed:
            flows = Flows.of(self.frequencies)
            if flows.using(self._replies.recurrent[flows.state]).nearest(frequencies, deadline.share(0.3))[1]:
                return OUTSIDE
        if level.bracket is None or level.bracket.converged:
            return level
        where = frequencies if level.moved_to is None else level.moved_to
        level = self._capped(level, where, tolerance, deadline.share(0.4))
        return self._floor.under(level, lambda other: other.at(where, tolerance / 2, deadline), tolerance, deadline)

    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> Level:
        g = np.zeros(len(self._columns))
        g[np.unique(self._columns, return_index=True)[1]] = opponent
        level = self._unpaid(self._paying.search_guarantee(g, tolerance / self._scale, deadline.share(self._share)))
        short = level.bracket and not level.bracket.converged and self.frequencies.counts == "actions"
        if short and (least := self._feasible.guarantee(opponent, tolerance, deadline.share(0.3)).witness):
            produced = least.visits.repeat(self._game.dynamics.columns) * opponent
            level = self._capped(level, produced, tolerance, deadline.share(0.3))
        return self._floor.under(
            level, lambda other: other.guarantee(opponent, tolerance / 2, deadline), tolerance, deadline
        )

    def _unpaid(self, level: Level) -> Level:
        """A level of the other game in this one's terms. Unless the payments are complete, only its upper end holds."""
        if not self._complete:
            upper = level.bracket.upper if level.bracket else np.inf
            level = replace(level, in_domain=level.in_domain or None, bracket=Bracket(-np.inf, upper, False))
        if level.witness is None:
            return level
        pairs = [pair._replace(g=np.bincount(self._columns, pair.g)) for pair in level.witness.origins]
        return replace(level, witness=Mixture(level.witness.shares, pairs))

    def _capped(self, level: Level, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> Level:
        """Lowers the upper end to `ebe-feasible`: the level of one pair that has just these frequencies, if any."""
        if self.frequencies.counts == "signals" or deadline.passed:
            return level
        single = self._feasible.at(frequencies, tolerance, deadline)
        if (
            not (single.bracket and level.bracket and single.bracket.upper < level.bracket.upper)
            or single.moved_to is not None
        ):
            return level
        f, start, (_, g, _) = single.witness
        bracket = replace(level.bracket, upper=single.bracket.upper)
        return Level(True, bracket, Mixture(np.ones(1), [Pair(f, g, start)]), level.moved_to)

    @cached_property
    def _feasible(self) -> Envelope:
        return Feasible(self._game, counts=self.frequencies.counts)


def _disadvantages(replies: Replies) -> np.ndarray:
    """For each state, the most by which an action can trail the best, per unit of time, whatever P2's strategy."""
    game, units, dynamics = replies.game, replies.units, replies.game.dynamics
    recurrent, column = replies.recurrent, cell_slots(dynamics)[1]

    def extreme(choose: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Over P1's actions, for each of P2's slots."""
        order = np.argsort(column, kind="stable")
        return choose.reduceat(values[order], starts(np.bincount(column))[:-1])

    def spread(values: np.ndarray) -> np.ndarray:
        return extreme(np.maximum, values) - extreme(np.minimum, values)

    gap = np.maximum(spread(units.reward), spread(units.reward - units.duration))
    if replies.structure.p1_affects_transitions:
        transition = np.zeros((game.cells, game.states))
        np.add.at(transition, (owners(dynamics.outcome_start), dynamics.successor), dynamics.probability)
        # The bias varies by no more than the longest time that it can take to reach any one state.
        span, core = np.inf, np.flatnonzero(recurrent)
        for home in range(0, len(core), -(-len(core) // _MOST_HOMES)):
            states = np.roll(core, -home)
            cells = cells_of(dynamics, states)
            rows = owners(starts(np.diff(dynamics.cell_start)[states]))
            span = min(span, longest_times(transition[cells][:, states], units.duration[cells], rows).max())
        differing = spread(transition).any(axis=1)
        gap[differing] += span * (1 + 1e-9 - extreme(np.minimum, transition).sum(axis=1))[differing]
    return np.where(
        recurrent, np.maximum.reduceat(gap / extreme(np.minimum, units.duration), dynamics.column_start[:-1]), 0
    )


def _with_payments(replies: Replies, payments: np.ndarray) -> tuple[Game, np.ndarray]:
    """The game whose signal is what y counts, and in which P2 also picks nobody or an action of P1's to pay.

    Also gives P2's own slot for each of its new ones.
    """
    game, old, frequencies = replies.game, replies.game.dynamics, replies.frequencies
    columns = old.columns * np.where(payments > 0, old.rows + 1, 1)
    state = owners(starts(old.rows * columns))
    action, column = np.divmod(spans(np.zeros_like(columns), old.rows * columns), columns[state])
    payee, answer = np.divmod(column, old.columns[state])
    cells = old.cell_start[state] + action * old.columns[state] + answer
    outcomes, sizes = outcomes_of(old, cells), np.diff(old.outcome_start)[cells]
    duration = np.ones(len(cells)) if game.duration is None else game.duration.mean[cells]
    paid = (payee == action + 1) * payments[state] * replies.units.range * duration
    counted = frequencies.coordinate[outcomes if frequencies.counts == "signals" else cells.repeat(sizes)]
    paying = replace(
        game,
        dynamics=make_dynamics(old.rows, columns, starts(sizes), old.successor[outcomes], old.probability[outcomes]),
        reward=Quantity(game.reward.mean[cells] + paid),
        opponent_reward=None,
        duration=game.duration and Quantity(duration),
        signal=Signal(tuple(range(frequencies.size)), counted),
    )
    return paying, (old.column_start[state] + answer)[action == 0]
