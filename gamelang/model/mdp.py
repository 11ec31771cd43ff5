"""Reads and writes Markov decision processes in the layouts of pymdptoolbox and QuantEcon, and reads Gymnasium's."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gamelang.model import arrays
from gamelang.model.arrays import Transitions
from gamelang.model.dynamics import cell_actions, group_of_items
from gamelang.model.game import Game
from gamelang.model.tabular import Tables
from gamelang.support import limits
from gamelang.support.errors import GamelangError

_LAYOUTS = 'layout="ass" for [action, state, next state] or layout="sas" for [state, action, next state]'


def is_mdp(reward: np.ndarray, transition: Any) -> bool:
    """Returns whether a reward is [state, action] with a transition that fits no repeated game, but may fit an MDP."""
    if reward.ndim != 2 or transition is None or arrays.is_sparse(transition):
        return False
    return _is_list_of_sparse(transition) or arrays.read_numbers("transition", transition).ndim == 3


def read_mdp(transition: Any, reward: Any, layout: str | None) -> Tables:
    """Reads the arrays of an MDP. The arguments are those of `Game.from_mdp`."""
    if layout is not None:
        _check_layout(layout)
    rewards = arrays.read_numbers("reward", reward)
    if rewards.ndim not in (1, 2, 3) or 0 in rewards.shape:
        raise GamelangError(f"`reward` must have the shape [state, action], not {list(rewards.shape)}")
    matrix, layout = _as_one_matrix(transition, layout)
    states = matrix.shape[1]
    actions = matrix.shape[0] // states
    row, successor, probability = arrays.nonzero_entries(matrix)
    cell = row if layout == "sas" else row % states * actions + row // states

    def name_of(state: int, action: int, _: int) -> str:
        return f"transition{[state, action] if layout == 'sas' else [action, state]}"

    transitions = Transitions(cell, successor, probability, name_of)
    if rewards.ndim == 3:
        shape = (states, actions, states) if layout == "sas" else (actions, states, states)
        arrays.require_shape("reward", rewards.shape, shape)
        transitions = transitions._replace(reward=rewards.reshape(-1, states)[row, successor])
        is_barred = (rewards == -math.inf).all(axis=2)
        rewards = np.where(is_barred if layout == "sas" else is_barred.T, -math.inf, 0.0)
    elif rewards.shape == (states,):
        rewards = np.repeat(rewards[:, np.newaxis], actions, axis=1)
    arrays.require_shape("reward", rewards.shape, (states, actions))
    return Tables({"reward": rewards}, (states, actions, 1), transitions)


def _check_layout(layout: str) -> None:
    if layout not in ("ass", "sas"):
        raise GamelangError(f"there is no layout {layout!r}; give {_LAYOUTS}")


def _is_list_of_sparse(transition: Any) -> bool:
    is_list = isinstance(transition, list | tuple) or getattr(transition, "dtype", None) == np.dtype(object)
    return is_list and any(map(arrays.is_sparse, transition))


def _as_one_matrix(transition: Any, layout: str | None) -> tuple[Any, str]:
    """Returns the probabilities as a matrix with a row for each state and action, and the layout of those rows."""
    if _is_list_of_sparse(transition):
        from scipy import sparse

        if layout == "sas":
            raise GamelangError('a list of sparse matrices has one for each action, so its layout is "ass"')
        matrices = [each if arrays.is_sparse(each) else arrays.read_numbers("transition", each) for each in transition]
        states = next(each.shape[1] for each in matrices if arrays.is_sparse(each))
        for action, matrix in enumerate(matrices):
            arrays.require_shape(f"transition[{action}]", matrix.shape, (states, states))
        return sparse.vstack([sparse.csr_array(each) for each in matrices]), "ass"

    if arrays.is_sparse(transition):
        if len(transition.shape) != 2 or 0 in transition.shape or transition.shape[0] % transition.shape[1]:
            raise GamelangError("a sparse `transition` needs a row for each state and action, or else `s_indices`")
        if layout is None and transition.shape[0] != transition.shape[1]:
            raise GamelangError(f"the rows of a sparse `transition` can be in either order; give {_LAYOUTS}")
        return transition, layout or "sas"

    table = arrays.read_numbers("transition", transition)
    layout = _dense_layout(table, layout)
    return table.reshape(-1, table.shape[2]), layout


def _dense_layout(table: np.ndarray, layout: str | None) -> str:
    """Checks that the shape of the probabilities fits the layout, or finds the only one that it does fit."""
    fitting = []
    if table.ndim == 3 and table.size:
        fitting = [name for name, axis in (("ass", 1), ("sas", 0)) if table.shape[axis] == table.shape[2]]
    if layout in fitting:
        return str(layout)
    if not fitting or layout is not None:
        shapes = {"ass": "[action, state, state]", "sas": "[state, action, state]"}
        wanted = shapes[layout] if layout else " or ".join(shapes.values())
        raise GamelangError(f"`transition` must have the shape {wanted}, not {list(table.shape)}")
    if len(fitting) > 1 and table.size > 1:
        raise GamelangError(f"there are as many actions as states, so the layout is ambiguous; give {_LAYOUTS}")
    return fitting[0]


def read_pairs(transition: Any, reward: Any, s_indices: Any, a_indices: Any) -> Tables:
    """Reads QuantEcon's form with a row for each available pair of a state and an action."""
    if s_indices is None or a_indices is None:
        raise GamelangError("give both `s_indices` and `a_indices`, or neither")
    matrix = transition if arrays.is_sparse(transition) else arrays.read_numbers("transition", transition)
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise GamelangError(f"with `s_indices`, `transition` must be [pair, next state], not {list(matrix.shape)}")
    pairs, states = matrix.shape
    state = arrays.read_indices("s_indices", s_indices, states)
    action = arrays.read_indices("a_indices", a_indices, limits.limit("actions"))
    by_pair = arrays.read_numbers("reward", reward)
    for name, values in (("s_indices", state), ("a_indices", action), ("reward", by_pair)):
        arrays.require_shape(name, values.shape, (pairs,))
    arrays.require_all("reward", by_pair, by_pair < math.inf, "finite")

    rewards = _all_barred(states, int(action.max()) + 1)
    cell = np.ravel_multi_index((state, action), rewards.shape)
    is_repeated = np.bincount(cell)[cell] > 1
    if is_repeated.any():
        first = is_repeated.argmax()
        raise GamelangError(f"state {state[first]} and action {action[first]} are listed as a pair more than once")
    rewards[state, action] = by_pair

    def name_of(its_state: int, its_action: int, _: int) -> str:
        return f"transition[{np.argmax((state == its_state) & (action == its_action))}]"

    row, successor, probability = arrays.nonzero_entries(matrix)
    return Tables({"reward": rewards}, (*rewards.shape, 1), Transitions(cell[row], successor, probability, name_of))


def _all_barred(states: int, actions: int) -> np.ndarray:
    limits.require("bytes", 8 * states * actions, "a table of the states and actions takes {} bytes")
    return np.full((states, actions), -math.inf)


def read_gymnasium(env: Any) -> Tables:
    """Reads an environment's table `P`, or such a table itself. `Game.from_gymnasium` explains the result."""
    inner = getattr(env, "unwrapped", env)
    table = getattr(inner, "P", inner)
    if not isinstance(table, Mapping | list | tuple):
        raise GamelangError(
            f"{type(inner).__name__} has no table `P` of its transitions; FrozenLake, Taxi and CliffWalking have one"
        )
    states = len(table)
    state, action, probability, successor, reward, ends = _gymnasium_columns(table)
    start = arrays.read_start(getattr(inner, "initial_state_distrib", 0), states)

    # A state in which play can also start or go on is not terminal, so play ends in one more state instead.
    goes_on = start > 0
    goes_on[successor[~ends]] = True
    needs_end = ends & goes_on[successor]
    if needs_end.any():
        successor = np.where(needs_end, states, successor)
        start = np.append(start, 0.0)

    rewards = _all_barred(len(start), int(action.max()) + 1)
    rewards[state, action] = 0.0
    cell = np.ravel_multi_index((state, action), rewards.shape)
    transitions = Transitions(cell, successor, probability, lambda state, action, _: f"P[{state}][{action}]", reward)
    terminal = np.unique(successor[ends]) if ends.any() else None
    return Tables({"reward": rewards}, (*rewards.shape, 1), transitions, start, terminal)


def _gymnasium_columns(table: Any) -> tuple[np.ndarray, ...]:
    """Returns each possible transition's state, action, probability, next state, reward, and whether it ends play."""
    form = "`P[state][action]` must be a list of (probability, next state, reward, terminated)"
    try:
        rows = [
            (state, action, probability, successor, reward, terminated)
            for state, by_action in _items(table)
            for action, outcomes in _items(by_action)
            for probability, successor, reward, terminated in outcomes
            if probability != 0
        ]
        state, action, probability, successor, reward, ends = np.array(rows, np.float64).T
    except (TypeError, ValueError):
        raise GamelangError(f"{form}, with whole numbers for states and actions") from None

    for noun, numbers in (("state", state), ("next state", successor), ("action", action)):
        end = limits.limit("actions") if noun == "action" else len(table)
        is_valid = (numbers >= 0) & (numbers < end) & (numbers == np.floor(numbers))
        if not is_valid.all():
            raise GamelangError(f"`P` has the {noun} {numbers[is_valid.argmin()]:g}, which is not from 0 to {end - 1}")
    return state.astype(np.int64), action.astype(np.int64), probability, successor.astype(np.int64), reward, ends != 0


def _items(table: Any) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def write_mdp(game: Game, layout: str, sparse: bool) -> tuple[Any, np.ndarray]:
    """Returns the transitions and the rewards of a game in which only P1 chooses. See `Game.to_mdp`."""
    _check_layout(layout)
    obstacles = {
        f"`{game.players[1]}` has choices too": game.actions[1].width > 1,
        "this game has durations": game.duration is not None,
        "this game has a horizon; load it with horizon=None": game.horizon is not None,
    }
    for obstacle, is_present in obstacles.items():
        if is_present:
            raise GamelangError(f"the arrays of an MDP hold one player's rewards and transitions, but {obstacle}")

    dynamics = game.dynamics
    states = game.states
    actions = len(game.labels_in_play(0))
    has_ended = np.zeros(states, bool) if game.terminal is None else game.terminal
    state, position, _ = cell_actions(dynamics)
    action = np.where(has_ended[state], 0, game.actions[0].index(state, position))
    reward = _all_barred(states, actions)
    reward[state, action] = game.reward.mean
    idle_state, idle_action = np.nonzero(reward == -math.inf)
    reward[has_ended] = 0.0

    # Other libraries want every row to be a distribution, so an action that is not available stays where it is.
    cell = group_of_items(dynamics.outcome_start)
    state = np.concatenate([state[cell], idle_state])
    action = np.concatenate([action[cell], idle_action])
    successor = np.concatenate([dynamics.successor, idle_state])
    probability = np.concatenate([dynamics.probability, np.ones(len(idle_state))])
    row = state * actions + action if layout == "sas" else action * states + state

    if sparse:
        from scipy.sparse import csr_matrix

        matrix = csr_matrix((probability, (row, successor)), shape=(states * actions, states))
        if layout == "sas":
            return matrix, reward
        return [matrix[first : first + states] for first in range(0, states * actions, states)], reward

    size = states * actions * states
    limits.require("bytes", 8 * size, "the dense transitions take {} bytes", "or give sparse=True")
    table = np.bincount(row * states + successor, probability, minlength=size)
    return table.reshape((states, actions, states) if layout == "sas" else (actions, states, states)), reward
