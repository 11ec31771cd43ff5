"""Changes the objective of a compiled game, which for a horizon means unrolling it."""

from dataclasses import replace

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_starts
from gamelang.model.game import Game
from gamelang.model.rearrange import cells_of, outcomes_of, rearranged, with_outcomes
from gamelang.support import limits
from gamelang.support.errors import GamelangError


def with_objective(game: Game, discount: float | None, horizon: int | None) -> Game:
    if game.horizon is not None:
        raise GamelangError("this game is already unrolled for its horizon; change the horizon in its source")
    if discount is not None and horizon is not None:
        raise GamelangError("a game has a horizon or a discount, not both")
    if discount is not None and not 0 <= discount < 1:
        raise GamelangError(f"the discount must be at least 0 and below 1, not {discount}")
    if horizon is not None and not (isinstance(horizon, int | np.integer) and horizon >= 1):
        raise GamelangError(f"the horizon must be a positive integer, not {horizon}")
    if game.duration is not None and (discount is not None or horizon is not None):
        raise GamelangError("durations apply to the long-run objective, not with a horizon or a discount")
    game = replace(game, discount=None if discount is None else float(discount))
    return game if horizon is None else _unrolled(game, int(horizon))


def _unrolled(game: Game, horizon: int) -> Game:
    dynamics = game.dynamics
    limits.require("states", horizon, "the horizon alone makes {} states")
    layers, successors = [np.flatnonzero(game.start)], []
    states = transitions = 0
    for step in range(horizon):
        states += len(layers[step])
        reached = dynamics.successor[outcomes_of(dynamics, cells_of(dynamics, layers[step]))]
        transitions += len(reached)
        limits.require("states", states, "over its horizon the game has at least {} states")
        limits.require("transitions", transitions, "over its horizon the game has at least {} transitions")
        layer, index = np.unique(reached, return_inverse=True)
        layers.append(layer)
        successors.append(states + index)
    step_of = np.repeat(np.arange(horizon), [len(layer) for layer in layers[:-1]])
    unrolled = rearranged(game, np.concatenate(layers[:-1]), np.concatenate(successors))
    return with_restarts(replace(unrolled, horizon=horizon, step=step_of, start=unrolled.start * (step_of == 0)))


def with_restarts(game: Game) -> Game:
    """Sends each outcome of an episode's last step back to the start, whatever its successor was."""
    assert game.step is not None and game.horizon is not None
    dynamics = game.dynamics
    first_states = np.flatnonzero(game.start)
    is_last = np.repeat(game.step == game.horizon - 1, np.diff(dynamics.outcome_start[dynamics.cell_start]))
    copies = np.where(is_last, len(first_states), 1)
    limits.require("transitions", int(copies.sum()), "over its horizon the game has {} transitions")
    source = np.repeat(np.arange(len(copies)), copies)
    restart = first_states[concatenated_ranges(np.zeros_like(copies), copies)]
    successor = np.where(is_last[source], restart, dynamics.successor[source])
    probability = dynamics.probability[source] * np.where(is_last[source], game.start[restart], 1)
    return with_outcomes(game, group_starts(copies)[dynamics.outcome_start], source, successor, probability)
