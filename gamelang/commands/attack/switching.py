"""Local search among opponents that switch between stationary strategies."""

from collections.abc import Iterator
from itertools import islice, permutations, product

import numpy as np

from gamelang.commands.attack.trials import Trial, Trials
from gamelang.model.dynamics import group_of_items
from gamelang.play.players.schedule import pure_strategies, scheduled
from gamelang.solvers.problem import uniform
from gamelang.solvers.value import game_value

MOST_PHASES = 4
_PARTS = 24  # a switch comes after a whole number of these shares of the run
_SHARES = 20  # a probability that the search makes up is a multiple of one over this
_MOST_SIMPLE, _MOST_STARTS = 16, 60
_PARENTS = 6
_PATIENCE, _MOST_CHANGES = 250, 1500


def switching(trials: Trials) -> Iterator[Trial]:
    """Tries simple strategies alone and in turn, then changes the best plans until that stops helping.

    A *plan* is [part, slot]: P2's strategy in each part of the run.
    """
    search = _Search(trials)
    for plan in search.starts():
        yield from search.tried(plan)
    record, stalled = -np.inf, 0
    for _ in range(_MOST_CHANGES):
        for trial in search.tried(search.changed()):
            if trial.regret > record + trial.error / 4 + 1e-9 * abs(trial.regret):
                record, stalled = trial.regret, 0
            yield trial
        if (stalled := stalled + 1) > _PATIENCE:
            return


class _Search:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.game, self.random = trials, trials.game, np.random.default_rng(trials.options.seed)
        self.state = group_of_items(self.game.dynamics.column_start)
        self.choices = np.flatnonzero(self.game.dynamics.columns > 1)
        parts = min(_PARTS, trials.steps)
        self.lengths = np.diff(trials.steps * np.arange(parts + 1) // parts)
        with trials.timed():
            minimax = game_value(self.game, 1e-6, trials.deadline.share(0.2)).strategies[1]
        plain = [*pure_strategies(self.game), uniform(self.game.dynamics, 1)]
        self.simple = np.array([*plain, next((each for each in plain if np.allclose(each, minimax)), minimax)])
        self.seen: set[int] = set()
        self.best: list[tuple[float, np.ndarray]] = []

    def tried(self, plan: np.ndarray) -> Iterator[Trial]:
        """Nothing, if the plan is not new or not allowed."""
        phase = _phases(plan)
        if phase[-1] >= MOST_PHASES or (key := hash(plan.tobytes())) in self.seen:
            return
        self.seen.add(key)
        strategies, length = plan[np.unique(phase, return_index=True)[1]], self.game.horizon or 1
        opponent = scheduled("switching", self.game, strategies, phase, self.lengths * length)
        if self.trials.applies_to(opponent):
            trial = self.trials.trial(opponent, np.cumsum(self.lengths)[np.flatnonzero(np.diff(phase))].tolist())
            self.best = sorted([*self.best, (trial.regret, plan)], key=lambda each: -each[0])[:_PARENTS]
            yield trial

    def starts(self) -> Iterator[np.ndarray]:
        """Constant plans, then halves and thirds. With few states, each state has a simple strategy of its own."""
        simple, parts = self.simple, len(self.lengths)
        kinds = product(range(len(simple) - 1), repeat=min(len(self.choices), _MOST_SIMPLE))
        if len(mixtures := list(islice(kinds, _MOST_SIMPLE + 1))) <= _MOST_SIMPLE:
            chosen = np.zeros((len(mixtures), self.game.states), np.int64)
            chosen[:, self.choices] = mixtures
            simple = np.array([*simple[chosen[:, self.state], np.arange(len(self.state))], simple[-1]])
        simple = simple[self.random.permutation(len(simple))[: 2 * _MOST_SIMPLE]]
        for phases in (1, 2, 3):
            orders = np.array(list(permutations(range(len(simple)), phases)))
            for order in self.random.permutation(orders)[:_MOST_STARTS]:
                yield simple[order[np.arange(parts) * phases // parts]]

    def changed(self) -> np.ndarray:
        """One of the best plans, with a switch moved, or with new play in some states for some of the time."""
        random = self.random
        plan = self.best[int(len(self.best) * random.random() ** 2)][1].copy()
        phase = _phases(plan)
        parts = np.flatnonzero(phase == random.integers(phase[-1] + 1))
        first, last, cut, move = parts[0], parts[-1] + 1, random.choice(parts), random.random()
        if move < 0.25 and phase[-1]:
            reach = random.geometric(0.4)
            taken_over = slice(max(first - reach, 0), first) if move < 0.125 else slice(first, last + reach)
            plan[taken_over] = plan[first]
            return plan
        if move > 0.7:
            first, last = (cut, last) if move > 0.85 else (first, cut + 1)
        states = random.random(self.game.states) < random.choice([0, 0, 0.3, 1])
        states[random.choice(self.choices) if len(self.choices) else 0] = True
        plan[first:last, states[self.state]] = self._near(plan[first])[states[self.state]]
        return plan

    def _near(self, strategy: np.ndarray) -> np.ndarray:
        """A simple strategy, or one that is part of the way to it."""
        random = self.random
        kinds = random.integers(len(self.simple), size=self.game.states if random.random() < 0.5 else 1)
        goal = self.simple[np.resize(kinds, self.game.states)[self.state], np.arange(len(self.state))]
        if (way := random.choice([1, 1, 1, 0.5, 0.2, 0.1])) == 1:
            return goal
        # Rounding the running sums keeps each state's total.
        sums = np.cumsum(strategy + way * (goal - strategy))
        return np.diff(np.round(_SHARES * sums), prepend=0) / _SHARES


def _phases(plan: np.ndarray) -> np.ndarray:
    """The phase of each part, from 0."""
    return np.cumsum([False, *(plan[1:] != plan[:-1]).any(axis=1)])
