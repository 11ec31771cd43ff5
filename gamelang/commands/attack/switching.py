"""A local search among opponents that switch between a few stationary strategies at fixed times.

The run is cut into equal parts. A *plan* is float [part, state_action], which is P2's strategy in each part, and a
*phase* is a stretch of parts that have the same strategy.
"""

from collections.abc import Iterator
from itertools import islice, permutations, product

import numpy as np

from gamelang.commands.attack.trials import Trial, Trials
from gamelang.model.dynamics import group_of_items
from gamelang.play.players.schedule import make_schedule, pure_strategies
from gamelang.solvers.problem import uniform
from gamelang.solvers.value import game_value

MOST_PHASES = 4
_PARTS = 24
_DENOMINATOR = 20  # of the probabilities that the search makes up

_MOST_COMBINATIONS = 16  # with no more ways to choose a basic strategy for each state, all of them are used
_MOST_STARTS = 60  # for each number of phases
_PARENTS = 6  # so many of the best plans are kept, to be changed
_PATIENCE = 250  # the search ends after so many changes without a clear improvement
_MOST_CHANGES = 1500

_MINIMAX_TOLERANCE = 1e-6
_MINIMAX_SHARE = 0.2  # of the time

# How often a change is of each kind. The others replace play in a whole phase.
_MOVE_SWITCH = 0.25
_CHANGE_HEAD_ABOVE = 0.7
_CHANGE_TAIL_ABOVE = 0.85


def search_switching(trials: Trials) -> Iterator[Trial]:
    """Tries basic strategies alone and in turn, and then random changes of the best plans until they stop helping.

    Yields:
        The trial of each new plan.
    """
    search = _LocalSearch(trials)
    for plan in search.starting_plans():
        trial = search.try_plan(plan)
        if trial:
            yield trial

    record = -np.inf
    changes_since_record = 0
    for _ in range(_MOST_CHANGES):
        trial = search.try_plan(search.next_plan())
        if trial:
            if trial.regret > record + trial.error / 4 + 1e-9 * abs(trial.regret):
                record = trial.regret
                changes_since_record = 0
            yield trial
        changes_since_record += 1
        if changes_since_record > _PATIENCE:
            return


class _LocalSearch:
    """Proposes plans, and remembers the best. The *basic* strategies are the pure ones, uniform and minimax."""

    def __init__(self, trials: Trials) -> None:
        game = trials.game
        self._trials = trials
        self._game = game
        self._random = np.random.default_rng(trials.options.seed)
        self._state_of = group_of_items(game.dynamics.column_start)
        self._states_with_choice = np.flatnonzero(game.dynamics.columns > 1)
        parts = min(_PARTS, trials.steps)
        self._part_lengths = np.diff(trials.steps * np.arange(parts + 1) // parts)
        self._seen: set[int] = set()  # the hashes of the plans that were tried
        self._parents: list[tuple[float, np.ndarray]] = []  # regrets and plans, best first

        with trials.within_deadline():
            minimax = game_value(game, _MINIMAX_TOLERANCE, trials.deadline.share(_MINIMAX_SHARE)).strategies[1]
        others = [*pure_strategies(game), uniform(game.dynamics, 1)]
        # A minimax strategy that is one of the others but for rounding must not count as a new one.
        minimax = next((strategy for strategy in others if np.allclose(strategy, minimax)), minimax)
        self._basic = np.array([*others, minimax])

    def try_plan(self, plan: np.ndarray) -> Trial | None:
        """Returns a plan's trial, or None if it was tried before, has too many phases, or the baseline refuses it."""
        phase = _phase_of_parts(plan)
        key = hash(plan.tobytes())
        if phase[-1] >= MOST_PHASES or key in self._seen:
            return None
        self._seen.add(key)

        _, first_parts = np.unique(phase, return_index=True)
        stages = self._part_lengths * (self._game.horizon or 1)
        opponent = make_schedule("switching", self._game, plan[first_parts], phase, stages)
        if not self._trials.baseline_applies_to(opponent):
            return None

        switches = np.cumsum(self._part_lengths)[np.flatnonzero(np.diff(phase))]
        trial = self._trials.trial(opponent, switches.tolist())
        self._parents = sorted([*self._parents, (trial.regret, plan)], key=lambda parent: -parent[0])[:_PARENTS]
        return trial

    def starting_plans(self) -> Iterator[np.ndarray]:
        """Yields constant plans, then plans of two halves, and then plans of three thirds."""
        strategies = self._starting_strategies()
        parts = len(self._part_lengths)
        for phases in (1, 2, 3):
            phase = np.arange(parts) * phases // parts
            orders = np.array(list(permutations(range(len(strategies)), phases)))
            for order in self._random.permutation(orders)[:_MOST_STARTS]:
                yield strategies[order[phase]]

    def next_plan(self) -> np.ndarray:
        """Returns one of the best plans, with a switch moved, or with new play in some states for some of the time."""
        random = self._random
        _, parent = self._parents[int(len(self._parents) * random.random() ** 2)]  # the square favours the best
        plan = parent.copy()

        phase = _phase_of_parts(plan)
        parts = np.flatnonzero(phase == random.integers(phase[-1] + 1))
        first = parts[0]
        end = parts[-1] + 1
        cut = random.choice(parts)
        kind = random.random()

        if kind < _MOVE_SWITCH and phase[-1] > 0:
            reach = random.geometric(0.4)
            if kind < _MOVE_SWITCH / 2:
                plan[max(first - reach, 0) : first] = plan[first]
            else:
                plan[first : end + reach] = plan[first]
            return plan

        if kind > _CHANGE_TAIL_ABOVE:
            first = cut
        elif kind > _CHANGE_HEAD_ABOVE:
            end = cut + 1
        changed = self._choose_states()[self._state_of]
        plan[first:end, changed] = self._step_towards_basic(plan[first])[changed]
        return plan

    def _starting_strategies(self) -> np.ndarray:
        """Returns the basic strategies or, with few states, every way to use one in each state, in random order."""
        strategies = self._basic
        without_minimax = range(len(self._basic) - 1)
        every_combination = product(without_minimax, repeat=min(len(self._states_with_choice), _MOST_COMBINATIONS))
        combinations = list(islice(every_combination, _MOST_COMBINATIONS + 1))
        if len(combinations) <= _MOST_COMBINATIONS:
            basic_of_state = np.zeros((len(combinations), self._game.states), np.int64)
            basic_of_state[:, self._states_with_choice] = combinations
            strategies = np.array([*self._combine_basic(basic_of_state), self._basic[-1]])
        return strategies[self._random.permutation(len(strategies))[: 2 * _MOST_COMBINATIONS]]

    def _combine_basic(self, basic_of_state: np.ndarray) -> np.ndarray:
        """Returns the strategies [..., state_action] that follow basic strategy `basic_of_state[..., s]` in state s."""
        return self._basic[basic_of_state[..., self._state_of], np.arange(len(self._state_of))]

    def _choose_states(self) -> np.ndarray:
        """Returns bool [state]: one state with a choice, and with it none, some or all of the others."""
        random = self._random
        draws = random.random(self._game.states)
        chosen = draws < random.choice([0, 0, 0.3, 1])
        surely_chosen = random.choice(self._states_with_choice) if len(self._states_with_choice) else 0
        chosen[surely_chosen] = True
        return chosen

    def _step_towards_basic(self, strategy: np.ndarray) -> np.ndarray:
        """Returns a random combination of basic strategies, or a strategy that is part of the way to it."""
        random = self._random
        states = self._game.states
        draws = states if random.random() < 0.5 else 1  # one for each state, or one for all
        goal = self._combine_basic(np.resize(random.integers(len(self._basic), size=draws), states))
        step = random.choice([1, 1, 1, 0.5, 0.2, 0.1])
        if step == 1:
            return goal

        # Rounding the running sums, rather than the probabilities, keeps each state's total at 1.
        running_sums = np.cumsum(strategy + step * (goal - strategy))
        return np.diff(np.round(_DENOMINATOR * running_sums), prepend=0) / _DENOMINATOR


def _phase_of_parts(plan: np.ndarray) -> np.ndarray:
    """Returns int [part], the number of each part's phase, from 0."""
    switches = (plan[1:] != plan[:-1]).any(axis=1)
    return np.cumsum([False, *switches])
