"""Iterative solution of a leaking chain's equations, for chains too wide to eliminate.

Gauss–Seidel removes the local part of the error. The rest is found on a smaller chain whose states are groups of
linked states, and so on down: aggregation multigrid. Within a group, states are
weighted by how often the chain visits them; with equal weights the method diverges wherever play converges on a
boundary, as it does in a queue. The visits are estimated by the same descent that forms the groups.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import group_of_items, group_starts
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, substitute
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline

_COARSEST_WORK = 4 * 10**6
_KEPT_ENTRIES = 8 * 10**6  # of past directions, beyond the last few
_STRONG = 0.6  # a link counts for pairing if its rate is this share of the state's greatest


class _Level(NamedTuple):
    chain: Chain
    diagonal: np.ndarray
    group: np.ndarray  # [state]: its state on the next level
    share: np.ndarray  # [state]: its weight in that group
    groups: int


class Multigrid:
    """`visits` is an estimate of the visits to each state from a uniform start, and is improved in place.

    Without it, all states form one group: that costs nothing to set up, and suffices where mixing is fast.
    """

    def __init__(self, chain: Chain, leak: np.ndarray, transposed: bool, visits: np.ndarray | None) -> None:
        states, self._transposed = len(leak), transposed
        self._levels: list[_Level] = []
        if visits is None:
            group, share = np.zeros(states, np.uint32), np.full(states, 1 / states)
            self._levels.append(_Level(chain, _outflow(chain) + leak, group, share, 1))
            self._band = np.full((1, 1), leak.mean())
        else:
            self._descend(chain, leak, np.ones(states), visits)
        if transposed:
            self._levels = [level._replace(chain=_reversed(level.chain)) for level in self._levels]

    def _descend(self, chain: Chain, leak: np.ndarray, source: np.ndarray, visits: np.ndarray) -> None:
        width = bandwidth(chain)
        if self._levels and len(leak) * (width**2 - 16) <= _COARSEST_WORK:
            self._band = eliminate(chain, leak, width)
            visits[:] = source
            substitute(self._band, visits, True)
            return
        diagonal = _outflow(chain) + leak
        _relax_visits(chain, diagonal, source, visits)
        group, coarse, total = np.arange(len(leak), dtype=np.uint32), chain, visits
        for _ in range(2):
            pairs, groups = _pair(coarse)
            coarse, total = _merge(coarse, total, pairs, groups)
            group = pairs.take(group)
        share = visits / total.take(group)
        self._levels.append(_Level(chain, diagonal, group, share, groups))
        self._descend(coarse, np.bincount(group, share * leak), np.bincount(group, source), total)
        visits[:] = share * total.take(group)
        _relax_visits(chain, diagonal, source, visits)

    def solve(self, b: np.ndarray, accuracy: float, steps: int, deadline: Deadline) -> tuple[np.ndarray, bool]:
        """An estimate of the solution, and whether its residual is within `accuracy` times `b`.

        The method is generalised conjugate residuals, with one multigrid cycle for each new direction.
        """
        x, residual = np.zeros(len(b)), b.copy()
        goal = accuracy**2 * _dot(b, b)
        directions: list[tuple[np.ndarray, np.ndarray, float]] = []
        for _ in range(steps):
            direction, image = self._cycle(0, residual)
            for old_direction, old_image, old_norm in directions:
                _add_both(direction, old_direction, image, old_image, -_dot(image, old_image) / old_norm, 1.0)
            norm = _dot(image, image)
            if not 0 < norm < np.inf:
                break
            _add_both(x, direction, residual, image, _dot(image, residual) / norm, -1.0)
            if _dot(residual, residual) <= goal or deadline.passed:
                break
            directions = [*directions[-max(6, _KEPT_ENTRIES // len(b)) :], (direction, image, norm)]
        return x, _dot(residual, residual) <= goal

    def _cycle(self, depth: int, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An approximate solution, and the left-hand side that it gives."""
        level = self._levels[depth]
        coarse = _restrict(level, b, self._transposed)
        if depth + 1 == len(self._levels):
            substitute(self._band, coarse, self._transposed)
        elif 2 * len(self._levels[depth + 1].chain.rate) < len(level.chain.rate):
            first, image = self._cycle(depth + 1, coarse)
            coarse = first + self._cycle(depth + 1, coarse - image)[0]
        else:
            coarse, _ = self._cycle(depth + 1, coarse)
        return _smooth(level, b, coarse, self._transposed)


def _reversed(chain: Chain) -> Chain:
    order = np.argsort(chain.target, kind="stable")
    start = group_starts(np.bincount(chain.target, minlength=len(chain.start) - 1))
    return Chain(start, group_of_items(chain.start)[order].astype(np.uint32), chain.rate[order])


@kernel
def _pair(chain: Chain) -> tuple[np.ndarray, int]:
    """Pairs each state with its likeliest free successor. One left alone joins the group of its likeliest successor."""
    start, target, rate = chain
    states = len(start) - 1
    group, likeliest, groups = np.empty(states, np.uint32), np.empty(states, np.int64), 0
    for state in range(states):
        group[state] = states
    for state in range(states):
        if group[state] == states:
            free = likeliest[state] = state
            free_rate = best_rate = 0.0
            for move in range(start[state], start[state + 1]):
                if rate[move] > best_rate:
                    likeliest[state], best_rate = target[move], rate[move]
                if rate[move] > free_rate and group[target[move]] == states:
                    free, free_rate = int(target[move]), rate[move]
            if free_rate >= _STRONG * best_rate:
                group[state] = group[free] = groups
                groups += 1
    for state in range(states):
        if group[state] == states:
            group[state] = group[likeliest[state]]
    return group, groups


@kernel
def _merge(chain: Chain, weight: np.ndarray, group: np.ndarray, groups: int) -> tuple[Chain, np.ndarray]:
    """The chain on groups, whose rates are weighted means of their members', and the groups' weights."""
    start, target, rate = chain
    member, following, place = np.empty(groups, np.int64), np.empty(len(group), np.int64), np.empty(groups, np.int64)
    total = np.zeros(groups)
    for each in range(groups):
        member[each] = place[each] = -1
    for state in range(len(group)):
        following[state], member[group[state]] = member[group[state]], state
        total[group[state]] += weight[state]
    new_start = np.empty(groups + 1, np.int64)
    new_target, new_rate = np.empty(len(rate), np.uint32), np.empty(len(rate))
    new_start[0] = moves = 0
    for each in range(groups):
        state = member[each]
        while state >= 0:
            share = weight[state] / total[each]
            for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
                other = group[target[move]]
                if place[other] >= new_start[each]:
                    new_rate[place[other]] += share * rate[move]
                elif other != each:
                    place[other], new_target[moves], new_rate[moves] = moves, other, share * rate[move]
                    moves += 1
            state = following[state]
        new_start[each + 1] = moves
    return Chain(new_start, new_target[:moves], new_rate[:moves]), total


@kernel
def _outflow(chain: Chain) -> np.ndarray:
    start, _, rate = chain
    total = np.zeros(len(start) - 1)
    for state in range(len(total)):
        for move in range(start[state], start[state + 1]):
            total[state] += rate[move]
    return total


@kernel
def _relax_visits(chain: Chain, diagonal: np.ndarray, source: np.ndarray, visits: np.ndarray) -> None:
    """Gauss–Seidel on the transposed equations, there and back, after a pass that adds up each state's inflow."""
    start, target, rate = chain
    inflow = source.copy()
    for turn in range(3):
        for index in range(len(visits)):
            state = len(visits) - 1 - index if turn == 1 else index
            change = visits[state]
            if turn:
                change = max(inflow[state], source[state]) / diagonal[state] - visits[state]
                visits[state] = max(inflow[state], source[state]) / diagonal[state]
            for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
                inflow[target[move]] += change * rate[move]


@kernel
def _restrict(level: _Level, b: np.ndarray, transposed: bool) -> np.ndarray:
    total = np.zeros(level.groups)
    for state in range(len(b)):
        total[level.group[state]] += b[state] if transposed else level.share[state] * b[state]
    return total


@kernel
def _smooth(level: _Level, b: np.ndarray, coarse: np.ndarray, transposed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Spreads a solution for the groups over their states, and runs Gauss–Seidel there and back."""
    (start, target, rate), diagonal, group, share, _ = level
    x, image, one = np.empty(len(b)), np.empty(len(b)), np.uint64(1)
    for state in range(len(b)):
        x[state] = share[state] * coarse[group[state]] if transposed else coarse[group[state]]
    for turn in range(3):
        for index in range(len(b)):
            here = np.uint64(index if turn else len(b) - 1 - index)
            total, inverse = 0.0, 1 / diagonal[here]
            for move in range(np.uint64(start[here]), np.uint64(start[here + one])):
                total += rate[move] * x[target[move]]
            if turn < 2:
                x[here] = (b[here] + total) * inverse
            else:
                image[here] = diagonal[here] * x[here] - total
    return x, image


def _dot(x: np.ndarray, y: np.ndarray) -> float:
    # On long vectors BLAS would start threads, which cost more than they save.
    return float(x @ y if len(x) <= 10_000 else np.einsum("i,i", x, y))


@kernel
def _add_both(x: np.ndarray, dx: np.ndarray, y: np.ndarray, dy: np.ndarray, amount: float, sign: float) -> None:
    for index in range(len(x)):
        x[index] += amount * dx[index]
        y[index] += sign * amount * dy[index]
