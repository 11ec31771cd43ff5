"""Finds the states that `--state` names, and lists what can happen in each."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gamelang.commands.check.result import CellFacts, StateFacts
from gamelang.model.game import Game, Quantity, Variable, format_assignment, format_label
from gamelang.support import limits
from gamelang.support.arguments import plain
from gamelang.support.errors import UsageError, comma_list, did_you_mean

_ASSIGNMENT = re.compile(r'\s*([^=,]+?)\s*==?\s*("[^"]*"|[^,]*?)\s*(?:,|$)')
_MOST_OUTCOMES_LISTED = 1_000_000


def matching_states(game: Game, given: str | Mapping[str, Any]) -> np.ndarray:
    """Returns the states in which some variables have given values.

    Args:
        game: The game.
        given: The values by name, or text such as `queue=3, mode=day`. Text without `=` is the value of a game's only
            variable, or else `start`.

    Raises:
        UsageError: If a name or a value is unknown, or no reachable state fits.
    """
    columns = {variable.name: (variable, game.valuation[:, at]) for at, variable in enumerate(game.variables)}
    if game.step is not None and game.horizon:
        columns["step"] = (Variable("step", range(game.horizon)), game.step)

    if isinstance(given, Mapping):
        values = {str(name): format_label(plain(value)) for name, value in given.items()}
    elif "=" in str(given):
        values = _assignments(given)
    elif given == "start" and not any("start" in variable.values for variable in game.variables[:1]):
        return np.flatnonzero(game.start)
    elif len(game.variables) == 1:
        values = {game.variables[0].name: str(given).strip()}
    else:
        raise UsageError(f"--state takes `start`, or values such as `{game.state_text(0) or 'x=1'}`, not `{given}`")

    fits = np.ones(game.states, bool)
    for name, value in values.items():
        if name not in columns:
            hint = did_you_mean(name, columns) or f"the game has {comma_list(columns) or 'none'}"
            raise UsageError(f"--state: there is no state variable `{name}`; {hint}")
        variable, codes = columns[name]
        fits &= codes == _code(variable, value)
    if not fits.any():
        raise UsageError(f"--state: play never reaches a state with {format_assignment(values)}")
    return np.flatnonzero(fits)


def _assignments(text: str) -> dict[str, str]:
    """Reads `a=1, b[2]=x`, perhaps in the parentheses with which other output writes a state."""
    inside = text.strip().removeprefix("(").removesuffix(")")
    if _ASSIGNMENT.sub("", inside):
        raise UsageError(f"--state takes NAME=VALUE pairs with commas between them, not `{text}`")
    values = {}
    for name, value in _ASSIGNMENT.findall(inside):
        if name in values:
            raise UsageError(f"--state: `{name}` is given twice")
        values[name] = value.strip('"')
    return values


def _code(variable: Variable, text: str) -> int:
    """Returns how `Game.valuation` stores a value of a variable."""
    values = variable.values
    if isinstance(values, range):
        if re.fullmatch(r"-?\d{1,18}", text, re.ASCII) and int(text) in values:
            return int(text)
        raise UsageError(f"--state: `{variable.name}` is an integer in {values[0]}..{values[-1]}, not `{text}`")
    labels = list(map(format_label, values))
    if text not in labels:
        hint = did_you_mean(text, labels) or f"it is one of {comma_list(labels)}"
        raise UsageError(f"--state: `{variable.name}` cannot be `{text}`; {hint}")
    return labels.index(text)


def describe_state(game: Game, state: int) -> StateFacts:
    """Lists a state's actions, and the rewards and successors of each pair of them."""
    dynamics = game.dynamics
    first_cell, end_cell = dynamics.cell_start[state : state + 2]
    outcomes = dynamics.outcome_start[end_cell] - dynamics.outcome_start[first_cell]
    if outcomes > _MOST_OUTCOMES_LISTED:
        raise UsageError(f"--state: this state has {limits.format_count(outcomes)} outcomes, which is too many to list")

    has_ended = game.has_ended(state)
    rows, columns = (actions.available(state) for actions in game.actions)
    pairs = [] if has_ended else [(row, column) for row in rows for column in columns]
    cells = []
    for cell, pair in enumerate(pairs, start=first_cell):
        cells.append(
            CellFacts(
                actions=dict(zip(game.players, pair, strict=True)),
                reward=float(game.reward.mean[cell]),
                opponent_reward=_mean(game.opponent_reward, cell),
                duration=_mean(game.duration, cell),
                successors=_successors(game, cell),
            )
        )
    return StateFacts(game.assignment(state), float(game.start[state]), has_ended, cells)


def _mean(quantity: Quantity | None, cell: int) -> float | None:
    return None if quantity is None else float(quantity.mean[cell])


def _successors(game: Game, cell: int) -> list[dict[str, Any]]:
    """Returns the next states of a cell, likeliest first. Outcomes that differ only in their rewards are added up."""
    dynamics = game.dynamics
    outcomes = slice(*dynamics.outcome_start[cell : cell + 2])
    states, index = np.unique(dynamics.successor[outcomes], return_inverse=True)
    probabilities = np.bincount(index, dynamics.probability[outcomes])
    order = np.argsort(-probabilities, kind="stable")
    return [{"state": game.assignment(states[at]), "probability": float(probabilities[at])} for at in order]
