"""Compiles a checked spec to a `Game`: runs the code of its `Exploration`, and builds the game from the arrays."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamelang.language.checker.spec import Spec, Yield
from gamelang.language.explore.exploration import CELLS, OUTCOMES, Exploration
from gamelang.language.explore.menus import actions_of
from gamelang.language.explore.runner import Runner, TooManyCombinations
from gamelang.language.explore.search import FOUND
from gamelang.language.explore.tails import refuse_goal_in_tail, refuse_reward_from_tail
from gamelang.language.ir.types import BOOL, REAL, Labels
from gamelang.model.dynamics import make_dynamics, read_only
from gamelang.model.game import Actions, Game, Quantity, Signal, Variable, format_label
from gamelang.model.rearrange import with_states
from gamelang.support import limits
from gamelang.support.recursion import deep_recursion

_MOST_STATES_TO_SORT = 100_000


def compile_game(spec: Spec) -> Game:
    """Finds the reachable states of a checked spec, and returns its game. Warnings are added to `spec.warnings`.

    Raises:
        SpecError: If a term fails in a reachable state.
        LimitError: If the game is larger than the limits allow.
    """
    try:
        found = _explore(spec, may_give_up=True)
    except TooManyCombinations:
        found = None
    if found is None:
        spec.averages_rewards = True
        found = _explore(spec)

    game = build_game(*found)
    refuse_reward_from_tail(game)
    refuse_goal_in_tail(game)
    return _sort_states(game)


def compile_with_draws(spec: Spec, names: Sequence[str]) -> tuple[Game, dict[str, Signal]]:
    """Compiles a spec so that outcomes also differ by the values of some chance variables.

    Args:
        spec: The checked spec.
        names: The chance variables, or entries of them such as `demand[2]`.

    Returns:
        A game with the states and cells of `compile_game(spec)`; and by name, each variable's value in each outcome.
    """
    cells = {}
    for chance in spec.chances:
        for offset, name in enumerate(chance.cell_names()):
            cells[name] = replace(chance.place, base=chance.place.base + offset, size=1)
    recorded = [Yield("chance", cells[name], by_chance=True) for name in names]
    exploration, start = _explore(replace(spec, yields=[*spec.yields, *recorded], averages_rewards=False))
    game = replace(_game_without_restarts(exploration, start), spec=spec)

    # Arranging a game moves and copies its outcomes. Each variable follows them in the place of the signal.
    words = exploration.search.arrays["outcome yields"][: len(game.dynamics.successor), -len(names) :]
    draws = {}
    for column, name in enumerate(names):
        values = _arrange(replace(game, signal=_signal([(recorded[column], words[:, column])]))).signal
        assert values is not None
        draws[name] = values
    return _arrange(game), draws


def _arrange(game: Game) -> Game:
    """Leads the end of each episode back to the start, and sorts the states."""
    return _sort_states(_with_restarts(game))


def _explore(spec: Spec, may_give_up: bool = False) -> tuple[Exploration, np.ndarray]:
    """Returns the finished exploration of a spec, and the distribution of the start."""
    action_pairs = math.prod(len(seat.actions.values) for seat in spec.seats)
    if not any(seat.guarded for seat in spec.seats):
        limits.require("cells", action_pairs, "each state has {} pairs of actions")
    with deep_recursion():
        exploration = Exploration(spec, may_give_up)

    return exploration, Runner(exploration).explore()


def build_game(exploration: Exploration, start: np.ndarray, like: Game | None = None) -> Game:
    """Builds the game from the arrays of a finished exploration, with the states in the order of the search.

    Args:
        exploration: The exploration.
        start: The distribution of the start, over the first few states.
        like: An earlier game whose states, with the same actions, come first in this one. If there are no others, its
            menus are used again.
    """
    return _with_restarts(_game_without_restarts(exploration, start, like))


def _with_restarts(game: Game) -> Game:
    return game.with_restarts() if game.horizon else game


def _game_without_restarts(exploration: Exploration, start: np.ndarray, like: Game | None = None) -> Game:
    """As `build_game`, but the outcomes are those of the search, so the end of an episode leads nowhere."""
    spec = exploration.spec
    arrays = exploration.search.arrays
    states = exploration.search.counters[FOUND]
    cells = exploration.search.counters[CELLS]
    outcomes = exploration.search.counters[OUTCOMES]

    terminal = None if spec.goal is None else read_only(arrays["terminal"][:states, 0], np.bool_)
    if like is not None and like.states == states:
        p1_actions, p2_actions = like.actions
    else:
        p1_actions = actions_of(spec.seats[0], arrays["guards 0"][:states], terminal)
        p2_actions = actions_of(spec.seats[1], arrays["guards 1"][:states], terminal)
    dynamics = make_dynamics(
        _count_by_state(p1_actions),
        _count_by_state(p2_actions),
        np.concatenate([[0], arrays["outcome end"][:cells, 0]]),
        arrays["successor"][:outcomes, 0],
        arrays["probability"][:outcomes, 0],
    )

    quantities = {}
    signal_parts = []
    for column, each in enumerate(exploration.cell_yields):
        quantities[each.name] = Quantity(_as_doubles(arrays["cell yields"][:cells, column]))
    for column, each in enumerate(exploration.outcome_yields):
        words = arrays["outcome yields"][:outcomes, column]
        if each.name == "signal":
            signal_parts.append((each, words))
        elif each.name != "chance":
            quantities[each.name] = Quantity.by_outcome(_as_doubles(words), dynamics)

    rows = arrays["rows"][:states]
    first_variable = 1 if spec.horizon else 0
    return Game(
        title=spec.title,
        actions=(p1_actions, p2_actions),
        variables=_variables(spec),
        valuation=read_only(rows[:, first_variable:], np.int64),
        start=read_only(np.append(start, np.zeros(states - len(start))), np.float64),
        dynamics=dynamics,
        signal=_signal(signal_parts) if signal_parts else None,
        discount=spec.discount,
        horizon=spec.horizon,
        step=read_only(rows[:, 0], np.int64) if spec.horizon else None,
        terminal=terminal,
        unending_reward=spec.unending_reward,
        spec=spec,
        **quantities,
    )


def _as_doubles(words: np.ndarray) -> np.ndarray:
    return read_only(words.view(np.float64), np.float64)


def _count_by_state(actions: Actions) -> np.ndarray:
    return (actions.menus >= 0).sum(axis=1)[actions.menu_of]


def _variables(spec: Spec) -> tuple[Variable, ...]:
    variables = []
    for state in spec.states:
        kind = state.place.type
        low, high = state.place.bounds
        values: Sequence
        if isinstance(kind, Labels):
            values = kind.values
        elif kind is BOOL:
            values = (False, True)
        else:
            values = range(int(low), int(high) + 1)
        variables += [Variable(name, values) for name in state.cell_names()]
    return tuple(variables)


def _signal(parts: list[tuple[Yield, np.ndarray]]) -> Signal:
    """Builds the signal from each part's word in each outcome. The labels of several parts are joined with `:`."""
    if len(parts) == 1:
        part, words = parts[0]
        if isinstance(part.place.type, Labels):
            return Signal(part.place.type.values, read_only(words, np.int64))
        labels, index = _distinct_labels(part, words)
        return Signal(tuple(labels), read_only(index, np.int64))

    labels_by_part, indices = zip(*(_distinct_labels(part, words) for part, words in parts), strict=True)
    combinations, index = np.unique(np.column_stack(indices), axis=0, return_inverse=True)
    joined = []
    for combination in combinations.tolist():
        texts = [format_label(labels[at]) for labels, at in zip(labels_by_part, combination, strict=True)]
        joined.append(":".join(texts))
    return Signal(tuple(joined), read_only(index.ravel(), np.int64))


def _distinct_labels(part: Yield, words: np.ndarray) -> tuple[list, np.ndarray]:
    """Returns the values that one part of a signal takes, and int [outcome]: the index of each outcome's value."""
    kind = part.place.type
    numbers = words.view(np.float64) + 0.0 if kind is REAL else words  # adding 0 turns −0.0 into 0.0
    values, index = np.unique(numbers, return_inverse=True)
    if isinstance(kind, Labels):
        return [kind.values[value] for value in values.tolist()], index
    if kind is BOOL:
        return values.astype(bool).tolist(), index
    return values.tolist(), index


def _sort_states(game: Game) -> Game:
    """Puts the states in the order of their values, as people list them. Too many to list keep their order."""
    if not 1 < game.states <= _MOST_STATES_TO_SORT:
        return game
    keys = list(game.valuation.T[::-1])  # the last key comes first in the order
    if game.step is not None:
        keys.append(game.step)
    return with_states(game, np.lexsort(keys))
