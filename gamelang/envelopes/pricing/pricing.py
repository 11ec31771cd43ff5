"""Prices the hull of best-reply pairs: local search finds its points, and branching or enclosing proves its cuts."""

from collections.abc import Iterator, Sequence

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses, Pair
from gamelang.envelopes.core.hull import Cut, Point
from gamelang.envelopes.core.master import DURATION, REWARD, Target
from gamelang.envelopes.pricing.box import charts, first_box
from gamelang.envelopes.pricing.branch import DONE, TINY, Tree
from gamelang.envelopes.pricing.cover import Cover
from gamelang.envelopes.pricing.enclosure import enclosures, starts
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.polish import polish
from gamelang.model.game import Game
from gamelang.solvers.problem import uniform
from gamelang.support import progress
from gamelang.support.progress import Deadline

_WORK_PER_CALL = 3 * 10**7
_PATIENCE = 0.6  # the share of its time for which a proof holds out for the bound that was asked for
_PROVABLE_STATES = 12  # past this, branch and bound seldom gives a lower end


def searchable(game: Game) -> bool:
    return _work(game) <= _WORK_PER_CALL


def _work(game: Game) -> int:
    """About how many operations one step of the local search takes."""
    options, slots = int(game.dynamics.row_start[-1]), int(game.dynamics.column_start[-1])
    return options * slots * max(options, slots)


def pricing_for(replies: BestResponses) -> "ReplyPricing | NoSearch":
    return ReplyPricing(replies) if searchable(replies.game) else NoSearch(replies)


class NoSearch:
    """For a game too large to search: no pair costs less than the cheapest cell."""

    likely_to_prove = False

    def __init__(self, replies: BestResponses) -> None:
        self._replies = replies

    def propose(self, weights: np.ndarray, near: Sequence[Point], deadline: Deadline) -> list[Point]:
        return []

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline) -> Cut:
        return Cut(weights, float(self._replies.per_cell(weights).min()), [])

    def enclose(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[Cut]:
        return iter(())


class ReplyPricing:
    def __init__(self, replies: BestResponses) -> None:
        self._replies, self._random = replies, np.random.default_rng(0)
        self._equation = equation = Equation(replies)
        self._box = first_box(equation)
        self._charts = list(charts(equation, self._box))
        self._batch = 1 + _WORK_PER_CALL // 10 // _work(replies.game)
        box = 8 * int((equation.rows**2 * equation.columns) @ (equation.rows + len(equation.states)))
        self._most_boxes = min(1 + _WORK_PER_CALL // box, 4000)
        self._provable = box < 30 * _WORK_PER_CALL and all(np.isfinite(chart.lower).all() for chart in self._charts)
        self._cover, few = Cover.of(equation), len(equation.states) <= _PROVABLE_STATES
        if self._cover and few and not self._cover.is_long:  # branch and bound then does better
            self._cover = None
        self.likely_to_prove = few or self._cover is not None

    def propose(self, weights: np.ndarray, near: Sequence[Point], deadline: Deadline) -> list[Point]:
        equation = self._equation
        f = np.array([np.flatnonzero(point.origin.f[equation.options]) for point in near]) - equation.row_start[:-1]
        g = np.array([point.origin.g[equation.slots] for point in near])
        f, g = self._varied(f, g, 8 * len(equation.slots))
        cost = self._replies.per_cell(weights)[equation.cells]
        found: list[Point] = []
        for first in range(0, len(f), self._batch):
            batch = slice(first, first + self._batch)
            found += self._polished(cost, f[batch], g[batch], deadline)
            if deadline.passed or (found and batch.stop >= len(near)):
                break
        return found

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline) -> Cut:
        cost = self._replies.per_cell(weights)[self._equation.cells]
        trivial = float(cost.min())
        if trivial >= 0 or not self._provable:
            return Cut(weights, trivial, [])
        with progress.task("proving a bound on the envelope") as report:
            bound, points = self._search(weights, cost, slack, deadline, report)
        return Cut(weights, max(bound, trivial), points)

    def enclose(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[Cut]:
        replies, equation, cover = self._replies, self._equation, self._cover
        if cover is None:
            return
        box = self._box._replace(lower=np.append(replies.value(deadline.share(0.3)), self._box.lower[1:]))
        for found in enclosures(replies, equation, cover, box, target, rated, deadline):
            f, g = starts(equation, cover, found, min(4 + self._batch, 32), self._random)
            cost = replies.per_cell(found.weights)[equation.cells]
            # With no cost, a start moves only as far as makes f a best reply.
            points = [p for each in (0 * cost, cost) for p in self._polished(each, f, g, deadline.share(0.1), np.inf)]
            yield Cut(found.weights, found.bound, points)

    def _search(
        self, weights: np.ndarray, cost: np.ndarray, slack: float, deadline: Deadline, report: progress.Report
    ) -> tuple[float, list[Point]]:
        """Discards every box that costs at least a threshold, which starts at 0 and falls when it must."""
        points: list[Point] = []
        allowed, bound, threshold, boxes = deadline.remaining, np.inf, 0.0, min(400, self._most_boxes)
        for chart in self._charts:
            tree = Tree.of(self._equation, chart)
            while (status := tree.advance(cost, threshold, boxes)) != DONE:
                boxes = min(2 * boxes, self._most_boxes)
                spent = 0.0 if allowed == np.inf else 1 - deadline.remaining / max(allowed, 1e-9)
                report(spent)
                starts = self._varied(*self._strategies(tree.deepest), min(64 if status == TINY else 8, self._batch))
                points += self._polished(cost, *starts, deadline)
                least = min((float(weights @ point.vector) for point in points), default=0.0)
                if deadline.passed or (least < 0 and spent < _PATIENCE / 10):  # then come back with better weights
                    return -np.inf, points
                if least < threshold:
                    threshold = least - slack
                if status == TINY and threshold > tree.figures[0] - slack / 2:  # no pair matches the relaxation
                    threshold, slack = tree.figures[0] - slack, 1.5 * slack
                if spent > _PATIENCE:  # settle for less and less, so as to end in time
                    late = (spent - _PATIENCE) / (1 - _PATIENCE)
                    threshold = min(threshold, -(slack ** (1 - late)) * (-cost.min()) ** late)
            bound = min(bound, float(tree.figures[1]))
        return bound, points

    def _varied(self, f: np.ndarray, g: np.ndarray, copies: int) -> tuple[np.ndarray, np.ndarray]:
        """These starts, and copies of them that differ in a state or two."""
        equation, random, parent = self._equation, self._random, np.arange(len(f) + copies) % len(f)
        changed = random.random((len(parent), f.shape[1])) < 1.5 / (f.shape[1] + 1)
        changed[: len(f)] = False
        drawn = random.random((len(parent), g.shape[1])) ** 3 + 1e-9
        drawn /= equation.by_state(drawn)[:, equation.state_of_state_action]
        f = np.where(changed, random.integers(equation.rows, size=changed.shape), f[parent])
        return f, np.where(changed[:, equation.state_of_state_action], drawn, g[parent])

    def _strategies(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The one start that a policy over cells makes."""
        equation = self._equation
        played = np.flatnonzero(np.bincount(equation.cell_option, policy))
        return (played - equation.row_start[:-1])[None], np.bincount(equation.cell_state_action, policy)[None]

    def _polished(
        self, cost: np.ndarray, f: np.ndarray, g: np.ndarray, deadline: Deadline, most: float = 0.0
    ) -> Iterator[Point]:
        """The different points, of cost below `most`, that local search reaches from these starts."""
        replies, equation = self._replies, self._equation
        f, g, visits, shortfall = polish(equation, cost, f, g, deadline)
        visits[visits < 1e-15 * visits.max(axis=1, keepdims=True)] = 0
        cells, shares = (
            equation.played(f),
            g * (visits / visits.sum(axis=1, keepdims=True))[:, equation.state_of_state_action],
        )
        different = np.unique((shares * np.sqrt(2 + cells)).sum(axis=1).round(10), return_index=True)[1]
        for index in different[(shares * cost[cells]).sum(axis=1)[different] < most]:
            first, second = (uniform(replies.game.dynamics, seat) for seat in (0, 1))
            first[equation.options], second[equation.slots] = 0, g[index]
            first[equation.options[equation.row_start[:-1] + f[index]]] = 1
            occupation = np.bincount(equation.cells[cells[index]], shares[index], replies.game.cells)
            point = replies.point(Pair(first, second, replies.problem.start), occupation)
            point.vector[REWARD] += shortfall[index] * point.vector[DURATION]
            yield point
