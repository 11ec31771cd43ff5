"""Softens the penalties that mark an action of P1 as forbidden, where that provably changes no best response.

A penalty of −1e12 beside rewards of 1 leaves too few digits to tell a tie from a preference. An action that is never a
best response stays so if its penalty is only just large enough, and every envelope that is made of best responses is
then the same. The section "Scale" of docs/internals/certification.md has the proofs.
"""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.envelopes.core.passage import longest_times
from gamelang.model.dynamics import cell_actions, cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.problem import Problem
from gamelang.solvers.scale import earnable_range

_FAR_BELOW = 100  # a penalty lies this many times the earnable range below that range
_MOST_RIVALS = 8  # actions tried, in each state, as dominating a penalised one
_MOST_HOMES = 16  # states tried in `_times_apart`
_MOST_DENSE_ENTRIES = 10**6

_cache: WeakKeyDictionary[Game, np.ndarray] = WeakKeyDictionary()


def softened_rewards(game: Game) -> np.ndarray:
    """Returns [cell]: P1's mean reward, with the penalties raised as far as is proved harmless."""
    if game not in _cache:
        _cache[game] = _Softener(game).soften()
    return _cache[game]


class _Softener:
    """Applies two rules to a game, in which every best response earns a rate from `low` to `high` from any state."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.dynamics = game.dynamics
        self.duration = np.ones(game.cells) if game.duration is None else game.duration.mean
        self.state, _, self.opponent_action = cell_actions(game.dynamics)
        self.row, self.column = cell_state_actions(game.dynamics)

        from_anywhere = replace(Problem.of(game), start=np.full(game.states, 1 / game.states))
        self.low, self.high = earnable_range(from_anywhere)
        self.width = self.high - self.low
        if not self.width:
            self.width = min(abs(self.high), 1.0) or 1.0

    def soften(self) -> np.ndarray:
        reward = self.game.reward.mean
        if self._is_penalty(reward).any():
            reward = self._raise_dominated_actions(reward)
        if self._is_penalty(reward).any() and self.game.cells * self.game.states <= _MOST_DENSE_ENTRIES:
            reward = self._raise_forbidden_actions(reward)
        return reward

    def _is_penalty(self, reward: np.ndarray) -> np.ndarray:
        return reward / self.duration < self.low - _FAR_BELOW * self.width

    def _anywhere_in_row(self, cells: np.ndarray) -> np.ndarray:
        """Extends a mask of cells to all the cells with the same state and action of P1."""
        return np.bincount(self.row, cells)[self.row] > 0

    def _raise_dominated_actions(self, reward: np.ndarray) -> np.ndarray:
        """Raises each action that is dominated by a rival with the same transitions to just below that rival.

        Claim: the bias cancels between the two, so the action stays worse at any gain from `low` to `high`.
        """
        dynamics = self.dynamics
        transition = self._transitions()
        worst_rate = np.minimum.reduceat(reward / self.duration, np.flatnonzero(self.opponent_action == 0))
        safest_first = np.lexsort((-worst_rate, group_of_items(dynamics.row_start)))

        reward = reward.copy()
        for rank in range(min(int(dynamics.rows.max()), _MOST_RIVALS)):
            cells = np.flatnonzero(self._anywhere_in_row(self._is_penalty(reward)))
            state = self.state[cells]
            first_row = dynamics.row_start[state]
            rival_action = safest_first[first_row + np.minimum(rank, dynamics.rows[state] - 1)] - first_row
            rivals = dynamics.cell_start[state] + rival_action * dynamics.columns[state] + self.opponent_action[cells]

            extra_time = self.duration[cells] - self.duration[rivals]
            ceiling = reward[rivals] + np.minimum(self.low * extra_time, self.high * extra_time)
            moves_differently = abs(transition[cells] - transition[rivals]).sum(axis=1) > 0
            undominated = np.zeros(len(reward), bool)
            undominated[cells] = moves_differently | (reward[cells] > ceiling)

            raised = np.maximum(reward[cells], ceiling - self.width * self.duration[cells])
            reward[cells] = np.where(self._anywhere_in_row(undominated)[cells], reward[cells], raised)
        return reward

    def _raise_forbidden_actions(self, reward: np.ndarray) -> np.ndarray:
        """Raises the actions that always pay a penalty to just below the most that their transitions can be worth.

        Claim: a move gains at most `spread` times `_times_apart` in bias, so the advantage stays negative.
        """
        is_penalty = self._is_penalty(reward)
        forbidden = ~self._anywhere_in_row(~is_penalty)
        ordinary = ~self._anywhere_in_row(is_penalty)
        if not forbidden.any() or not np.bincount(self.state, ordinary).all():
            return reward

        transition = self._transitions().toarray()
        time_apart = self._times_apart(transition, ~forbidden, ordinary)[self.state[forbidden]]
        chance = transition[forbidden]
        head_start = (chance * np.where(chance > 0, time_apart, 0.0)).sum(axis=1)
        spread = max(self.high - (reward / self.duration)[ordinary].min(), self.width)
        ceiling = self.low * self.duration[forbidden] - spread * (head_start + self.duration[forbidden])
        if (reward[forbidden] > ceiling).any():  # the times assume that none of these actions is played
            return reward

        reward = reward.copy()
        reward[forbidden] = ceiling
        return reward

    def _times_apart(self, transition: np.ndarray, allowed: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
        """Returns [s, t]: a time T for which the bias of t exceeds that of s by at most T times the spread of rates.

        It is the time in which P1 gets from s to some home state by mixing its `ordinary` actions, plus the longest
        that play in the `allowed` cells can take from t to that home. It is infinite where there is no such home.
        """
        states = self.game.states
        state_of_column = group_of_items(self.dynamics.column_start)
        share = ordinary / np.bincount(self.column, ordinary)[self.column]
        mixed_transition = np.zeros((len(state_of_column), states))
        np.add.at(mixed_transition, self.column, share[:, None] * transition)
        mixed_duration = np.bincount(self.column, share * self.duration)

        times = np.where(np.eye(states, dtype=bool), 0.0, np.inf)
        follows_forbidden_action = transition[~allowed].any(axis=0)
        for home in np.argsort(~follows_forbidden_action, kind="stable")[:_MOST_HOMES]:
            forcing = longest_times(mixed_transition, mixed_duration, state_of_column, home)
            delaying = longest_times(transition[allowed], self.duration[allowed], self.state[allowed], home)
            times = np.minimum(times, forcing[:, None] + delaying)
        return times

    def _transitions(self) -> Any:
        """Returns the probabilities as a sparse [cell, next state]."""
        from scipy.sparse import csr_array

        dynamics = self.dynamics
        positions = (group_of_items(dynamics.outcome_start), dynamics.successor)
        return csr_array((dynamics.probability, positions), (self.game.cells, self.game.states))
