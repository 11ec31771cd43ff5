"""Policy iteration in decimal arithmetic, for problems in which play lasts too long for doubles to prove anything.

A policy's equations are solved by eliminating states without subtraction, so each value keeps its digits however rare
the way out is. Decimals also have the range for a chance such as 2⁻¹⁰⁰⁰⁰⁰.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.total.reduction import FinitePart
from gamelang.support.progress import Deadline

_DIGITS = (80, 320, 1280, 5120)  # tried in turn
_SPARE_DIGITS = 12  # by which the margin must exceed the rounding error of the largest value
_NEGLIGIBLE = Decimal("1e-15")  # as a share of a value
_NEGLIGIBLE_REWARD = Decimal("1e-30")  # as a share of the smallest reward
_MOST_OUTCOMES = 2 * 10**6
_MOST_FILL = 5 * 10**6  # moves that one elimination may update, beyond a few for each state
_MOST_ROUNDS = 200
_STATES_PER_CHECK = 256
_ZERO = Decimal(0)


class _GiveUp(Exception):
    """The equations are too large, time has run out, or a policy does not end play."""


@dataclass
class _Row:
    """The equation of one state under one cell: (leak + Σ rates) x = b + Σ rate x′.

    Attributes:
        rates: The probability of each other open state.
        leak: The probability of ending play.
        reward: The right-hand side b for the total reward.
        time: The right-hand side b for the number of stages.
    """

    rates: dict[int, Decimal]
    leak: Decimal
    reward: Decimal
    time: Decimal

    @property
    def outflow(self) -> Decimal:
        return sum(self.rates.values(), self.leak)

    def solve(self, b: Decimal, x: dict[int, Decimal]) -> Decimal:
        return sum((rate * x[state] for state, rate in self.rates.items()), b) / self.outflow


def bound_in_decimals(
    dynamics: Dynamics, part: FinitePart, idle_worth: float, side: int, choice: np.ndarray, deadline: Deadline
) -> np.ndarray | None:
    """Bounds the values of the open states of a decision problem for P1.

    Claim: by the matrix-tree theorem, moving every probability by a relative δ moves a policy's total of gains, and its
    total of losses, by a relative 2δ for each state. The rewards are moved by that much first, which covers the
    rounding of the probabilities and of the decimals.

    Args:
        dynamics: The actions and the transitions.
        part: The open states and the rewards.
        idle_worth: The worth of a cell that pays nothing and never leaves its state.
        side: -1 for a lower bound, and 1 for an upper bound.
        choice: int [state], the cells of a policy that ends play. They become those that attain the lower bound.
        deadline: When to give up.

    Returns:
        [state], the bounds, or None if none were proved.
    """
    if len(dynamics.successor) > _MOST_OUTCOMES or not part.is_open.any():
        return None
    rounding = 8 * EPSILON * (int(part.is_open.sum()) + 1)
    reward = part.reward * (1 + side * rounding * np.sign(part.reward))
    try:
        for digits in _DIGITS:
            with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)):
                options = _read_options(dynamics, reward, part.is_open, idle_worth, deadline)
                found = _iterate(options, choice, side, digits, deadline)
            if found is not None:
                values = np.zeros(len(choice))
                values[list(found)] = [_round_outwards(value, side) for value in found.values()]
                return values
    except _GiveUp:
        pass
    return None


def _round_outwards(value: Decimal, side: int) -> float:
    return float(np.nextafter(float(value), side * np.inf)) if value else 0.0


def _read_options(
    dynamics: Dynamics, reward: np.ndarray, is_open: np.ndarray, idle_worth: float, deadline: Deadline
) -> dict[int, dict[int, _Row]]:
    """Returns the equation of each open state under each cell that it may play."""
    cell_start = dynamics.cell_start.tolist()
    outcome_start = dynamics.outcome_start.tolist()
    successor = np.where(is_open[dynamics.successor], dynamics.successor, -1).tolist()
    probability = dynamics.probability.tolist()
    rewards = reward.tolist()

    options: dict[int, dict[int, _Row]] = {}
    for state in np.flatnonzero(is_open).tolist():
        if len(options) % _STATES_PER_CHECK == 0 and deadline.passed:
            raise _GiveUp
        options[state] = {}
        for cell in range(cell_start[state], cell_start[state + 1]):
            rates: dict[int, Decimal] = {}
            for outcome in range(outcome_start[cell], outcome_start[cell + 1]):
                if successor[outcome] != state:
                    rates[successor[outcome]] = rates.get(successor[outcome], _ZERO) + Decimal(probability[outcome])
            if not rates and rewards[cell] == 0 == idle_worth:
                rates[-1] = Decimal(1)  # to stay for ever is as good as to end play
            if rates and rewards[cell] > -np.inf:
                leak = rates.pop(-1, _ZERO)
                options[state][cell] = _Row(rates, leak, Decimal(rewards[cell]), Decimal(1))
    return options


def _iterate(
    options: dict[int, dict[int, _Row]], choice: np.ndarray, side: int, digits: int, deadline: Deadline
) -> dict[int, Decimal] | None:
    """Improves `choice` in place, with a margin paid in each stage. Returns bounds, or None if they need more digits.

    Claim: a policy's own values are a lower bound. With the margins they are an upper bound, once no cell improves on
    them by half a margin.
    """
    sizes = [abs(row.reward) for rows in options.values() for row in rows.values() if row.reward]
    unit = min(sizes, default=Decimal(1))
    margin = unit.scaleb(-digits // 2)
    has_choices = any(len(rows) > 1 for rows in options.values())
    for _ in range(_MOST_ROUNDS):
        total, time = _evaluate({state: rows[int(choice[state])] for state, rows in options.items()}, deadline)
        if not has_choices:
            return total

        values = {state: total[state] + margin * time[state] for state in options}
        if max(map(abs, values.values())).scaleb(_SPARE_DIGITS - digits) > margin:
            return None
        if not _improve(options, values, margin, choice):
            least = _NEGLIGIBLE_REWARD * unit
            if any(margin * time[state] > _NEGLIGIBLE * abs(total[state]) + least for state in options):
                return None
            return values if side > 0 else total
    raise _GiveUp


def _improve(
    options: dict[int, dict[int, _Row]], values: dict[int, Decimal], margin: Decimal, choice: np.ndarray
) -> bool:
    """Switches each state to its best cell, if that gains half a margin. Returns whether any did."""
    improved = False
    for state, rows in options.items():
        best = margin / 2
        for cell, row in rows.items():
            moves = sum((rate * values[target] for target, rate in row.rates.items()), _ZERO)
            advantage = row.reward + margin + moves - row.outflow * values[state]
            if advantage > best:
                best = advantage
                choice[state] = cell
                improved = True
    return improved


def _evaluate(policy: dict[int, _Row], deadline: Deadline) -> tuple[dict[int, Decimal], dict[int, Decimal]]:
    """Returns each state's expected total reward and number of stages. The cheapest state is eliminated first."""
    rows = {state: _Row(dict(row.rates), row.leak, row.reward, row.time) for state, row in policy.items()}
    sources: dict[int, set[int]] = defaultdict(set)
    for state, row in rows.items():
        for target in row.rates:
            sources[target].add(state)

    def cost(state: int) -> int:
        return len(sources[state]) * len(rows[state].rates)

    queue = [(cost(state), -state) for state in rows]
    heapq.heapify(queue)
    order: list[int] = []
    fill_left = _MOST_FILL + 10 * len(rows)
    while queue:
        old_cost, negated = heapq.heappop(queue)
        state = -negated
        if cost(state) > old_cost:
            heapq.heappush(queue, (cost(state), negated))
            continue
        fill_left -= cost(state)
        is_check_due = len(order) % _STATES_PER_CHECK == 0 or cost(state) > _STATES_PER_CHECK
        if fill_left < 0 or not rows[state].outflow or (is_check_due and deadline.passed):
            raise _GiveUp
        _eliminate(state, rows, sources)
        order.append(state)

    total: dict[int, Decimal] = {}
    time: dict[int, Decimal] = {}
    for state in reversed(order):
        total[state] = rows[state].solve(rows[state].reward, total)
        time[state] = rows[state].solve(rows[state].time, time)
    return total, time


def _eliminate(state: int, rows: dict[int, _Row], sources: dict[int, set[int]]) -> None:
    """Sends each move into a state on to where that state leads."""
    row = rows[state]
    outflow = row.outflow
    for source in sources.pop(state, ()):
        source_row = rows[source]
        share = source_row.rates.pop(state) / outflow
        source_row.leak += share * row.leak
        source_row.reward += share * row.reward
        source_row.time += share * row.time
        for target, rate in row.rates.items():
            if target != source:
                source_row.rates[target] = source_row.rates.get(target, _ZERO) + share * rate
                sources[target].add(source)
    for target in row.rates:
        sources[target].discard(state)
