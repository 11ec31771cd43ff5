"""Plans how to combine the draws of a stage without multiplying them out, by variable elimination.

A *factor* is the joint distribution of some cells, as a table with a row for each combination of their values. The
factors that exist at one time are independent. A *join* runs over the combinations of the rows of some factors, takes
some steps, and makes a new factor of only the cells that are still needed, so that rows which agree on those merge.
The sum of 20 dice thus never has more than 101 rows. `factors` generates the code of the plan.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gamelang.language.checker.spec import Draw
from gamelang.language.explore.enumeration import entries_of, ways_of
from gamelang.language.explore.steps import Cell, Step, Steps, TooManySteps
from gamelang.language.ir.terms import Place

# Up to this many ways for a stage's draws to fall, nested loops are quicker than factors.
_MOST_WAYS_TO_ENUMERATE = 1024
# With more, factors are used if they are expected to divide the work by this. But the estimate cannot foresee that rows
# will merge where a cell has no known range, so such a plan is always used for very many ways.
_LEAST_SAVING = 4
_VERY_MANY_WAYS = 2**16
_MOST_CANDIDATES = 4  # of the joins that could come next, those that are tried out


@dataclass(frozen=True, eq=False)
class Join:
    """A join, and the factor that it makes.

    Attributes:
        inputs: The earlier joins whose factors it uses up.
        steps: What it does for each combination of their rows. Only the first step may be random.
        kept: The cells of its factor.
        work: An estimate of the number of combinations that it runs over.
        rows: An estimate of the number of rows of its factor.
    """

    inputs: tuple["Join", ...]
    steps: tuple[Step, ...]
    kept: tuple[Cell, ...]
    work: float
    rows: float


@dataclass(frozen=True, eq=False)
class Plan:
    """The joins of a stage, in order. Each combination of the rows of the factors `last` is one outcome."""

    steps: Steps
    joins: list[Join]
    last: list[Join]

    @property
    def work(self) -> float:
        """An estimate of the number of combinations that one cell takes."""
        return sum(join.work for join in self.joins) + math.prod(join.rows for join in self.last)

    @property
    def keeps_unbounded_cell(self) -> bool:
        """Whether some factor has a cell, such as a real, of which no range is known."""
        kept = {cell for join in self.joins for cell in join.kept}
        ranges = [step.draw.target.bounds for step in self.steps.uncertain if step.writes in kept]
        return any(high - low == math.inf for low, high in ranges)


def plan_elimination(
    draws: Sequence[Draw], wanted: Collection[Cell], first_free: int, averaged: Sequence[Place] = ()
) -> Plan | None:
    """Returns a plan, or None if it is better to run over all the ways in which the draws can fall.

    Args:
        draws: The assignments of a stage, or of the start.
        wanted: The cells whose joint distribution is wanted.
        first_free: The first cell of the area "drawn" that is not in use.
        averaged: The places of the rewards of which only the mean, given the wanted cells, is needed.
    """
    random_draws = [draw for draw in draws if draw.value.random]
    log_ways = sum(entries_of(draw) * math.log(ways_of(draw.value)) for draw in random_draws)
    if sum(map(entries_of, random_draws)) < 2 or log_ways <= math.log(_MOST_WAYS_TO_ENUMERATE + 0.5):
        return None
    try:
        plan = _Planner(Steps(draws, first_free, averaged), wanted).plan()
    except TooManySteps:
        return None
    saves_work = log_ways > math.log(_LEAST_SAVING * plan.work)
    may_save_work = log_ways > math.log(_VERY_MANY_WAYS) and plan.keeps_unbounded_cell
    return plan if saves_work or may_save_work or averaged else None


class _Planner:
    """Orders the joins greedily: next comes the one whose factor is expected to be the smallest."""

    def __init__(self, steps: Steps, wanted: Collection[Cell]) -> None:
        self._steps = steps
        self._wanted = set(wanted)
        self._position = {step: position for position, step in enumerate(steps.uncertain)}
        self._factor_of: dict[Cell, Join] = {}
        self._readers: dict[Cell, set[Step]] = defaultdict(set)  # those that are not yet taken
        self._distinct: dict[Cell, float] = {}  # an estimate of how many values each cell takes
        for step in steps.uncertain:
            for cell in step.reads:
                self._readers[cell].add(step)
            low, high = step.draw.target.bounds
            combinations = ways_of(step.draw.value) * math.prod(self._distinct[cell] for cell in step.reads)
            self._distinct[step.writes] = max(1.0, min(high - low + 1, float(combinations)))

    def plan(self) -> Plan:
        joins = []
        ready = {step for step in self._steps.uncertain if not step.reads}
        while ready:
            candidates = sorted(ready, key=lambda step: (self._work(step), self._position[step]))
            join = min(map(self._join_for, candidates[:_MOST_CANDIDATES]), key=lambda each: each.rows)
            joins.append(join)
            self._take(join)
            ready.difference_update(join.steps)
            for cell in join.kept:
                ready.update(step for step in self._readers[cell] if step.reads <= self._factor_of.keys())

        used_up = {each for join in joins for each in join.inputs}
        return Plan(self._steps, joins, [join for join in joins if join.kept and join not in used_up])

    def _inputs(self, step: Step) -> tuple[Join, ...]:
        return tuple(dict.fromkeys(self._factor_of[cell] for cell in sorted(step.reads)))

    def _work(self, step: Step) -> float:
        return ways_of(step.draw.value) * math.prod(each.rows for each in self._inputs(step))

    def _join_for(self, first: Step) -> Join:
        """Returns the join that takes a step, and then every step that needs no other factor and no new draw."""
        inputs = self._inputs(first)
        known = {first.writes, *(cell for each in inputs for cell in each.kept)}
        taken = {first}
        pending = list(known)
        while pending:
            for step in self._readers[pending.pop()]:
                if step not in taken and not step.draw.value.random and step.reads <= known:
                    taken.add(step)
                    known.add(step.writes)
                    pending.append(step.writes)

        kept = sorted(cell for cell in known if cell in self._wanted or not self._readers[cell] <= taken)
        work = self._work(first)
        rows = min(work, math.prod(self._distinct[cell] for cell in kept))
        later_steps = sorted(taken - {first}, key=self._position.__getitem__)
        return Join(inputs, (first, *later_steps), tuple(kept), work, rows)

    def _take(self, join: Join) -> None:
        for step in join.steps:
            for cell in step.reads:
                self._readers[cell].remove(step)
        self._factor_of.update(dict.fromkeys(join.kept, join))
