"""Answers the pricing questions of `core.hull` for the hull of best-response pairs.

Local search (`polish`) finds points of the hull. Branch and bound (`branch`), or in queues an enclosing polytope
(`enclosure`), proves cuts. The classes here follow the protocol `core.hull.Pricing`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses, Pair
from gamelang.envelopes.core.hull import Cut, Point
from gamelang.envelopes.core.master import DURATION, REWARD, Target
from gamelang.envelopes.pricing.box import charts, first_box
from gamelang.envelopes.pricing.branch import DONE, TOO_SMALL, Tree
from gamelang.envelopes.pricing.cover import Cover
from gamelang.envelopes.pricing.enclosure import draw_starts, enclosures
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.polish import polish
from gamelang.envelopes.pricing.schedule import Search, next_gap
from gamelang.model.game import Game
from gamelang.solvers.problem import uniform
from gamelang.support import progress
from gamelang.support.progress import Deadline

_WORK_PER_CALL = 3 * 10**7  # about how many operations may pass between two looks at the clock
_MOST_WORK_PER_BOX = 30 * _WORK_PER_CALL
_FIRST_BOXES_PER_CALL = 400
_MOST_BOXES_PER_CALL = 4000
_PROVABLE_STATES = 12  # past this, branch and bound seldom gives a lower end
_HOPELESS_STATES = 40  # past this, a search that does not end within a few pauses is given up
_FEW_PAUSES = 4
_NEGLIGIBLE_VISITS = 1e-15  # as a share of the visits to the most visited state

# How a proof spends its time. `schedule` defines a gap.
_FIRST_ATTEMPT = 0.08  # the share of the time for trying the threshold 0 at once
_FIRST_GAP = 1 / 32  # as a share of the size of the cheapest cell's cost
_PATIENCE = 0.8  # the share of its time for which a search holds out for its threshold

# How many random variations of its starts a local search gets.
_VARIATIONS_PER_COLUMN = 8
_VARIATIONS_AT_A_PAUSE = 8
_VARIATIONS_AT_A_SMALL_BOX = 64
_MOST_STARTS_FROM_AN_ENCLOSURE = 32


def is_searchable(game: Game) -> bool:
    """Returns whether the game is small enough for local search."""
    return _work_per_step(game) <= _WORK_PER_CALL


def pricing_for(responses: BestResponses) -> "BestResponsePricing | NoSearch":
    """Returns the pricing that suits the size of the game."""
    return BestResponsePricing(responses) if is_searchable(responses.game) else NoSearch(responses)


def _work_per_step(game: Game) -> int:
    """Estimates the operations in one step of local search from one start."""
    rows = int(game.dynamics.row_start[-1])
    columns = int(game.dynamics.column_start[-1])
    return rows * columns * max(rows, columns)


def _least_cost(weights: np.ndarray, points: Sequence[Point]) -> float:
    """Returns the cost of the cheapest point, or 0 if there is none."""
    return min((float(weights @ point.vector) for point in points), default=0.0)


class NoSearch:
    """The pricing for a game that is too large to search."""

    likely_to_prove = False

    def __init__(self, responses: BestResponses) -> None:
        self._responses = responses

    def propose(self, weights: np.ndarray, near: Sequence[Point], deadline: Deadline) -> list[Point]:
        """Returns no points."""
        return []

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline) -> Cut:
        """Returns the cut that says that no pair costs less than the cheapest cell."""
        return Cut(weights, float(self._responses.per_cell(weights).min()), [])

    def enclose(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[Cut]:
        """Yields no cuts."""
        return iter(())


class BestResponsePricing:
    """The pricing that searches the best-response pairs. The *cost* of a point is `weights @ point.vector`.

    Attributes:
        likely_to_prove: Whether a game of this size and shape usually gets a useful cut.
    """

    def __init__(self, responses: BestResponses) -> None:
        equation = Equation(responses)
        states = len(equation.states)
        self._responses = responses
        self._equation = equation
        self._random = np.random.default_rng(0)
        self._starts_per_call = 1 + _WORK_PER_CALL // 10 // _work_per_step(responses.game)

        self._box = first_box(equation)
        self._charts = list(charts(equation, self._box))
        work_per_box = 8 * int((equation.rows**2 * equation.columns) @ (equation.rows + states))
        self._boxes_per_call = min(1 + _WORK_PER_CALL // work_per_box, _MOST_BOXES_PER_CALL)
        bounded_below = all(np.isfinite(chart.lower).all() for chart in self._charts)
        self._can_branch = work_per_box < _MOST_WORK_PER_BOX and bounded_below

        self._most_pauses = _FEW_PAUSES if states > _HOPELESS_STATES else np.inf

        few_states = states <= _PROVABLE_STATES
        self._cover = Cover.of(equation)
        if self._cover and few_states and not self._cover.is_long:  # branch and bound then does better
            self._cover = None
        self.likely_to_prove = few_states or self._cover is not None

    def propose(self, weights: np.ndarray, near: Sequence[Point], deadline: Deadline) -> list[Point]:
        """Returns points of negative cost, perhaps none, found by local search from `near` and variations of it."""
        equation = self._equation
        rows_played = np.array([np.flatnonzero(point.origin.f[equation.game_rows]) for point in near])
        f = rows_played - equation.row_start[:-1]
        g = np.array([point.origin.g[equation.game_columns] for point in near])
        f, g = self._add_variations(f, g, _VARIATIONS_PER_COLUMN * len(equation.game_columns))

        cost = self._cell_costs(weights)
        found: list[Point] = []
        for first in range(0, len(f), self._starts_per_call):
            batch = slice(first, first + self._starts_per_call)
            found += self._search_locally(cost, f[batch], g[batch], deadline)
            if deadline.passed or (found and batch.stop >= len(near)):
                break
        return found

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline) -> Cut:
        """Proves a lower bound on the cost of every point, by branch and bound.

        Args:
            weights: float [2 + frequency], the weights of the reward, the duration and each frequency.
            slack: If some point costs less than 0, the bound aims to be within this much of the least cost.
            deadline: When it passes, the bound is weaker but still true.

        Returns:
            The cut, with the points of negative cost that were met on the way.
        """
        cost = self._cell_costs(weights)
        cheapest_cell = float(cost.min())
        if cheapest_cell >= 0 or not self._can_branch:
            return Cut(weights, cheapest_cell, [])

        with progress.task("proving a bound on the envelope") as report:
            bound, points = self._branch_and_bound(weights, 0.0, None, slack, deadline.share(_FIRST_ATTEMPT), report)
            if bound == -np.inf and not points:
                bound, points = self._prove_in_steps(weights, cheapest_cell, slack, deadline, report)
        return Cut(weights, max(bound, cheapest_cell), points)

    def enclose(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[Cut]:
        """Yields ever better cuts from polytopes that enclose the hull, or none if the game has no `Cover`.

        `target` and `rated` describe the master program, as in `core.master.Master`.
        """
        cover = self._cover
        if cover is None:
            return

        # Every best response earns at least the value of the game.
        least_gain = self._responses.value(deadline.share(0.3))
        box = self._box._replace(lower=np.append(least_gain, self._box.lower[1:]))
        starts = min(4 + self._starts_per_call, _MOST_STARTS_FROM_AN_ENCLOSURE)
        for enclosure in enclosures(self._responses, self._equation, cover, box, target, rated, deadline):
            f, g = draw_starts(self._equation, cover, enclosure, starts, self._random)
            cost = self._cell_costs(enclosure.weights)

            # With no cost, a start moves only as far as makes f a best response.
            points = list(self._search_locally(0 * cost, f, g, deadline.share(0.1), below=np.inf))
            points += self._search_locally(cost, f, g, deadline.share(0.1), below=np.inf)
            yield Cut(enclosure.weights, enclosure.bound, points)

    def _cell_costs(self, weights: np.ndarray) -> np.ndarray:
        return self._responses.per_cell(weights)[self._equation.cells]

    def _prove_in_steps(
        self, weights: np.ndarray, bound: float, slack: float, deadline: Deadline, report: progress.Report
    ) -> tuple[float, list[Point]]:
        """Raises a proved bound by one search after another, each with a threshold nearer to 0.

        Returns:
            The best bound, and the points of negative cost that were met on the way.
        """
        points: list[Point] = []
        searches: list[Search] = []
        gap = max(-_FIRST_GAP * bound, slack)
        while not deadline.passed:
            began = progress.now()
            proved, found = self._branch_and_bound(weights, slack - gap, bound, slack, deadline, report)
            bound = max(bound, proved)
            points += found
            if proved < slack - gap or bound >= 0:  # the threshold had to fall, or nothing is left to prove
                break

            searches.append(Search(gap, progress.now() - began))
            gap = max(next_gap(searches, deadline.remaining), slack)
            if _least_cost(weights, points) < slack - gap:  # the next search would fail, so improve the weights first
                break
        return bound, points

    def _branch_and_bound(
        self,
        weights: np.ndarray,
        threshold: float,
        known_bound: float | None,
        slack: float,
        deadline: Deadline,
        report: progress.Report,
    ) -> tuple[float, list[Point]]:
        """Discards every box that costs at least a threshold, which falls when it must.

        The threshold only steers the search. The bound is the least that was proved for any box, and it is −∞ unless
        every box of every chart was discarded.

        Args:
            known_bound: A proved bound, towards which the threshold falls as time runs out. With None, the search
                instead gives up then, or as soon as it finds a point of negative cost.

        Returns:
            The bound, and the points of negative cost that local search found at the pauses.
        """
        cost = self._cell_costs(weights)
        first_gap = slack - threshold
        points: list[Point] = []
        seconds = deadline.remaining
        bound = np.inf
        pauses = 0
        budget = min(_FIRST_BOXES_PER_CALL, self._boxes_per_call)
        for chart in self._charts:
            tree = Tree.of(self._equation, chart)
            while True:
                status = tree.advance(cost, threshold, budget)
                if status == DONE:
                    break
                pauses += 1
                budget = min(2 * budget, self._boxes_per_call)
                time_spent = 0.0 if seconds == np.inf else 1 - deadline.remaining / max(seconds, 1e-9)
                report(time_spent)

                variations = _VARIATIONS_AT_A_SMALL_BOX if status == TOO_SMALL else _VARIATIONS_AT_A_PAUSE
                f, g = self._start_from(tree.relaxed_policy)
                f, g = self._add_variations(f, g, min(variations, self._starts_per_call))
                points += self._search_locally(cost, f, g, deadline)
                least_cost = _least_cost(weights, points)

                # A point that is found early is better used to improve the weights.
                if pauses >= self._most_pauses or deadline.passed or (least_cost < 0 and known_bound is None):
                    return -np.inf, points

                if least_cost < threshold:
                    threshold = least_cost - slack
                if status == TOO_SMALL and threshold > tree.relaxed_cost - slack / 2:  # no pair matches the relaxation
                    threshold = tree.relaxed_cost - slack
                    slack *= 1.5
                if known_bound is not None and time_spent > _PATIENCE:  # settle for less and less, to end in time
                    lateness = (time_spent - _PATIENCE) / (1 - _PATIENCE)
                    threshold = min(
                        threshold, slack - first_gap ** (1 - lateness) * (slack - 2 * known_bound) ** lateness
                    )
            bound = min(bound, tree.bound)
        return bound, points

    def _add_variations(self, f: np.ndarray, g: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the starts (f, g), followed by `count` copies of them that are drawn afresh in a state or two."""
        equation = self._equation
        starts, states = f.shape
        parent = np.arange(starts + count) % starts
        changed = self._random.random((len(parent), states)) < 1.5 / (states + 1)
        changed[:starts] = False

        # Cubing favours mixed actions that are nearly pure.
        random_g = equation.normalise(self._random.random((len(parent), g.shape[1])) ** 3 + 1e-9)
        random_f = self._random.integers(equation.rows, size=changed.shape)
        return np.where(changed, random_f, f[parent]), np.where(changed[:, equation.column_state], random_g, g[parent])

    def _start_from(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns f [1, state] and g [1, column] for a policy over cells that plays one row in each state."""
        equation = self._equation
        rows_played = np.flatnonzero(np.bincount(equation.cell_row, policy))
        f = rows_played - equation.row_start[:-1]
        g = np.bincount(equation.cell_column, policy)
        return f[None], g[None]

    def _search_locally(
        self, cost: np.ndarray, f: np.ndarray, g: np.ndarray, deadline: Deadline, below: float = 0.0
    ) -> Iterator[Point]:
        """Yields the different points that local search reaches from these starts, if they cost less than `below`."""
        equation = self._equation
        f, g, visits, shortfall = polish(equation, cost, f, g, deadline)
        visits[visits < _NEGLIGIBLE_VISITS * visits.max(axis=1, keepdims=True)] = 0
        state_shares = visits / visits.sum(axis=1, keepdims=True)
        cells = equation.cells_played(f)
        shares = g * state_shares[:, equation.column_state]

        hashes = (shares * np.sqrt(2 + cells)).sum(axis=1).round(10)
        _, different = np.unique(hashes, return_index=True)
        mean_costs = (shares * cost[cells]).sum(axis=1)
        for index in different[mean_costs[different] < below]:
            occupation = np.bincount(equation.cells[cells[index]], shares[index], self._responses.game.cells)
            point = self._responses.point(self._pair_in_game(f[index], g[index]), occupation)
            point.vector[REWARD] += shortfall[index] * point.vector[DURATION]
            yield point

    def _pair_in_game(self, f: np.ndarray, g: np.ndarray) -> Pair:
        """Extends strategies over the recurrent states to the whole game, with uniform play elsewhere."""
        equation = self._equation
        dynamics = self._responses.game.dynamics
        whole_f = uniform(dynamics, 0)
        whole_f[equation.game_rows] = 0
        whole_f[equation.game_rows[equation.row_start[:-1] + f]] = 1
        whole_g = uniform(dynamics, 1)
        whole_g[equation.game_columns] = g
        return Pair(whole_f, whole_g, self._responses.problem.start)
