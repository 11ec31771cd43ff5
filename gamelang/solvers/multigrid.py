"""Solves a Markov chain's linear equations (see `chain`) by iteration, where the chain is too wide to eliminate.

The method is aggregation multigrid. Gauss–Seidel removes the local part of the error. The rest is found on a smaller
chain whose states are groups of linked states, and so on down. Within a group, states are weighted by how often the
chain visits them; with equal weights the method diverges wherever play drifts to a boundary, as it does in a queue. The
visits are estimated by the same descent that forms the groups.

No bound rests on these solutions. They only propose a bias, which a sweep then tests.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import group_of_items, group_starts
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, substitute
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline

_COARSEST_WORK = 4 * 10**6  # for eliminating the last level
_FREE_BANDWIDTH = 4  # a level this narrow is eliminated, however many states it has
_PAIRINGS_PER_LEVEL = 2
_STRONG_LINK = 0.6  # a move counts for pairing if its rate is this share of the state's greatest
_LEAST_KEPT_DIRECTIONS = 6
_KEPT_ENTRIES = 8 * 10**6  # more past directions are kept while they have no more entries than this
_LONGEST_BLAS_VECTOR = 10_000  # on longer vectors BLAS would start threads, which cost more than they save


class _Level(NamedTuple):
    """One chain of the hierarchy, and how its states are grouped into those of the next."""

    chain: Chain
    diagonal: np.ndarray  # [state]: the leak plus the rates of all moves
    group: np.ndarray  # uint32 [state]: its state on the next level
    share: np.ndarray  # [state]: its weight in that group
    groups: int


class _Direction(NamedTuple):
    """A search direction, the left-hand side that it gives, and the squared length of that."""

    step: np.ndarray
    image: np.ndarray
    squared_norm: float


class Multigrid:
    """A hierarchy of ever smaller chains, which solves the equations of the first.

    Args:
        chain: The moves.
        leak: [state].
        transposed: Whether to solve the transposed equations.
        visits: [state], an estimate of the visits to each state from a uniform start. It is improved in place. With
            None, all states form one group: that costs nothing to set up, and suffices where the chain mixes fast.
    """

    def __init__(self, chain: Chain, leak: np.ndarray, transposed: bool, visits: np.ndarray | None) -> None:
        states = len(leak)
        self._transposed = transposed
        self._levels: list[_Level] = []
        if visits is None:
            group = np.zeros(states, np.uint32)
            share = np.full(states, 1 / states)
            self._levels.append(_Level(chain, _outflow(chain) + leak, group, share, groups=1))
            self._band = np.full((1, 1), leak.mean())
        else:
            self._add_levels(chain, leak, np.ones(states), visits)
        if transposed:
            self._levels = [level._replace(chain=_reverse(level.chain)) for level in self._levels]

    def _add_levels(self, chain: Chain, leak: np.ndarray, source: np.ndarray, visits: np.ndarray) -> None:
        """Adds the level of `chain` and all below it. Improves `visits`, which count from the initial mass `source`."""
        width = bandwidth(chain)
        if self._levels and len(leak) * (width**2 - _FREE_BANDWIDTH**2) <= _COARSEST_WORK:
            self._band = eliminate(chain, leak, width)
            visits[:] = source
            substitute(self._band, visits, True)
            return

        diagonal = _outflow(chain) + leak
        _relax_visits(chain, diagonal, source, visits)

        group = np.arange(len(leak), dtype=np.uint32)
        coarse_chain = chain
        coarse_visits = visits
        for _ in range(_PAIRINGS_PER_LEVEL):
            pair, groups = _pair_states(coarse_chain)
            coarse_chain, coarse_visits = _merge_states(coarse_chain, coarse_visits, pair, groups)
            group = pair.take(group)
        share = visits / coarse_visits.take(group)
        self._levels.append(_Level(chain, diagonal, group, share, groups))

        self._add_levels(coarse_chain, np.bincount(group, share * leak), np.bincount(group, source), coarse_visits)
        visits[:] = share * coarse_visits.take(group)
        _relax_visits(chain, diagonal, source, visits)

    def solve(self, b: np.ndarray, accuracy: float, steps: int, deadline: Deadline) -> tuple[np.ndarray, bool]:
        """Solves the equations by generalised conjugate residuals, with one multigrid cycle for each new direction.

        Args:
            b: [state], the right-hand side.
            accuracy: The length of the residual at which to stop, as a share of the length of `b`.
            steps: The most directions to try.
            deadline: When to stop regardless.

        Returns:
            An estimate of the solution, and whether it has that accuracy.
        """
        x = np.zeros(len(b))
        residual = b.copy()
        goal = accuracy**2 * _dot(b, b)
        kept = max(_LEAST_KEPT_DIRECTIONS, _KEPT_ENTRIES // len(b))
        directions: list[_Direction] = []
        for _ in range(steps):
            step, image = self._cycle(0, residual)
            for old in directions:
                overlap = _dot(image, old.image) / old.squared_norm
                _add_multiples(step, old.step, image, old.image, -overlap, 1.0)
            squared_norm = _dot(image, image)
            if not 0 < squared_norm < np.inf:
                break

            length = _dot(image, residual) / squared_norm
            _add_multiples(x, step, residual, image, length, -1.0)
            if _dot(residual, residual) <= goal or deadline.passed:
                break
            directions = [*directions[-kept:], _Direction(step, image, squared_norm)]
        return x, _dot(residual, residual) <= goal

    def _cycle(self, depth: int, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns an approximate solution on one level, and the left-hand side that it gives."""
        level = self._levels[depth]
        coarse = _restrict(level, b, self._transposed)
        if depth + 1 == len(self._levels):
            substitute(self._band, coarse, self._transposed)
        elif 2 * len(self._levels[depth + 1].chain.rate) < len(level.chain.rate):
            # The next level is small enough to visit twice (a W-cycle).
            first, image = self._cycle(depth + 1, coarse)
            correction, _ = self._cycle(depth + 1, coarse - image)
            coarse = first + correction
        else:
            coarse, _ = self._cycle(depth + 1, coarse)
        return _prolong_and_smooth(level, b, coarse, self._transposed)


def _reverse(chain: Chain) -> Chain:
    """Returns the chain with every move turned round."""
    order = np.argsort(chain.target, kind="stable")
    start = group_starts(np.bincount(chain.target, minlength=len(chain.start) - 1))
    source = group_of_items(chain.start)
    return Chain(start, source[order].astype(np.uint32), chain.rate[order])


@kernel
def _pair_states(chain: Chain) -> tuple[np.ndarray, int]:
    """Pairs each state with its likeliest free successor. One left alone joins the group of its likeliest successor.

    Returns:
        uint32 [state], its group; and the number of groups.
    """
    start, target, rate = chain
    states = len(start) - 1
    free = states  # in place of a group
    group = np.empty(states, np.uint32)
    for state in range(states):
        group[state] = free

    likeliest = np.empty(states, np.int64)
    groups = 0
    for state in range(states):
        if group[state] != free:
            continue
        likeliest[state] = state
        greatest_rate = 0.0
        partner = state
        partner_rate = 0.0
        for move in range(start[state], start[state + 1]):
            if rate[move] > greatest_rate:
                likeliest[state] = target[move]
                greatest_rate = rate[move]
            if rate[move] > partner_rate and group[target[move]] == free:
                partner = int(target[move])
                partner_rate = rate[move]
        if partner_rate >= _STRONG_LINK * greatest_rate:
            group[state] = groups
            group[partner] = groups
            groups += 1

    for state in range(states):
        if group[state] == free:
            group[state] = group[likeliest[state]]
    return group, groups


@kernel
def _merge_states(chain: Chain, weight: np.ndarray, group: np.ndarray, groups: int) -> tuple[Chain, np.ndarray]:
    """Returns the chain on groups, whose rates are weighted means of their members', and the groups' weights."""
    start, target, rate = chain
    first_member = np.empty(groups, np.int64)
    move_to = np.empty(groups, np.int64)  # the latest new move that leads to each group
    for each in range(groups):
        first_member[each] = -1
        move_to[each] = -1

    # The members of each group form a linked list.
    next_member = np.empty(len(group), np.int64)
    group_weight = np.zeros(groups)
    for state in range(len(group)):
        next_member[state] = first_member[group[state]]
        first_member[group[state]] = state
        group_weight[group[state]] += weight[state]

    new_start = np.empty(groups + 1, np.int64)
    new_target = np.empty(len(rate), np.uint32)
    new_rate = np.empty(len(rate))
    new_start[0] = 0
    moves = 0
    for source in range(groups):
        state = first_member[source]
        while state >= 0:
            share = weight[state] / group_weight[source]
            for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
                destination = group[target[move]]
                if move_to[destination] >= new_start[source]:
                    new_rate[move_to[destination]] += share * rate[move]
                elif destination != source:
                    move_to[destination] = moves
                    new_target[moves] = destination
                    new_rate[moves] = share * rate[move]
                    moves += 1
            state = next_member[state]
        new_start[source + 1] = moves
    return Chain(new_start, new_target[:moves], new_rate[:moves]), group_weight


@kernel
def _outflow(chain: Chain) -> np.ndarray:
    """Returns [state], the total rate of its moves."""
    start, _, rate = chain
    total = np.zeros(len(start) - 1)
    for state in range(len(total)):
        for move in range(start[state], start[state + 1]):
            total[state] += rate[move]
    return total


@kernel
def _relax_visits(chain: Chain, diagonal: np.ndarray, source: np.ndarray, visits: np.ndarray) -> None:
    """Improves `visits` by Gauss–Seidel on the transposed equations.

    Pass 0 adds up each state's inflow. Pass 1 updates the states backwards, and pass 2 forwards.
    """
    start, target, rate = chain
    inflow = source.copy()
    for pass_number in range(3):
        for index in range(len(visits)):
            state = len(visits) - 1 - index if pass_number == 1 else index
            change = visits[state]
            if pass_number > 0:
                updated = max(inflow[state], source[state]) / diagonal[state]
                change = updated - visits[state]
                visits[state] = updated
            for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
                inflow[target[move]] += change * rate[move]


@kernel
def _restrict(level: _Level, b: np.ndarray, transposed: bool) -> np.ndarray:
    """Returns the next level's right-hand side: each group's weighted mean of `b` or, if transposed, its sum."""
    total = np.zeros(level.groups)
    for state in range(len(b)):
        total[level.group[state]] += b[state] if transposed else level.share[state] * b[state]
    return total


@kernel
def _prolong_and_smooth(
    level: _Level, b: np.ndarray, coarse: np.ndarray, transposed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Spreads the next level's solution over this level's states, and improves it by Gauss–Seidel.

    Pass 0 updates the states backwards, and pass 1 forwards. Pass 2 computes the left-hand side.

    Returns:
        The solution, and the left-hand side that it gives.
    """
    chain, diagonal, group, share, _ = level
    start, target, rate = chain
    x = np.empty(len(b))
    for state in range(len(b)):
        x[state] = share[state] * coarse[group[state]] if transposed else coarse[group[state]]

    image = np.empty(len(b))
    one = np.uint64(1)
    for pass_number in range(3):
        for index in range(len(b)):
            here = np.uint64(index if pass_number > 0 else len(b) - 1 - index)
            inverse = 1 / diagonal[here]
            total = 0.0
            for move in range(np.uint64(start[here]), np.uint64(start[here + one])):
                total += rate[move] * x[target[move]]
            if pass_number < 2:
                x[here] = (b[here] + total) * inverse
            else:
                image[here] = diagonal[here] * x[here] - total
    return x, image


def _dot(x: np.ndarray, y: np.ndarray) -> float:
    if len(x) <= _LONGEST_BLAS_VECTOR:
        return float(x @ y)
    return float(np.einsum("i,i", x, y))


@kernel
def _add_multiples(x: np.ndarray, dx: np.ndarray, y: np.ndarray, dy: np.ndarray, amount: float, sign: float) -> None:
    """Adds `amount * dx` to `x` and `sign * amount * dy` to `y`, in one pass."""
    for index in range(len(x)):
        x[index] += amount * dx[index]
        y[index] += sign * amount * dy[index]
