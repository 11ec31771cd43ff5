"""Turns the memory of a player's runs into labelled arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gamelang.language.checker.storage import StoredVariable
from gamelang.play.engine.stage import Player, PlayerFactory
from gamelang.play.players.programs import BoundProgram, decode_memory
from gamelang.play.players.python import PythonLearner
from gamelang.support.labelled import LabelledArray


def labelled_memory(factory: PlayerFactory, players: Sequence[Any]) -> dict[str, LabelledArray]:
    """Returns each variable of a player's memory, by name, with the run as the first axis.

    Args:
        factory: The player's factory.
        players: The player in each block, in the order of the runs.
    """
    runs = {"run": range(players[-1].stage.runs.stop)}
    if hasattr(players[0], "bound_program"):
        programs = [player.bound_program for player in players]
        return {variable.name: _variable(variable, programs) for variable in programs[0].program.memory}

    def remembered(player: Player, row: int) -> dict[str, object]:
        if isinstance(factory, PythonLearner):
            return {"learner": player.learners[0 if factory.is_batched else row]}  # type: ignore[attr-defined]
        return dict(player.remembered(row))

    by_run = [remembered(player, row) for player in players for row in range(len(player.stage))]
    names = dict.fromkeys(name for values in by_run for name in values)
    return {name: LabelledArray(_column([values.get(name) for values in by_run]), runs) for name in names}


def _column(values: list[Any]) -> np.ndarray:
    return np.array(values) if all(map(np.isscalar, values)) else np.fromiter(values, object)


def _variable(variable: StoredVariable, programs: Sequence[BoundProgram]) -> LabelledArray:
    """Returns one variable of a program: [run, category, state, index…], without the axes that it does not have."""
    program = programs[0].program
    game = program.seating.game
    place = variable.place
    coords: dict[str, Sequence[Any]] = {"run": range(programs[-1].stage.runs.stop)}

    first = np.array([place.base])
    if place.area != "shared":
        banks = max(each.banks for each in programs)
        for each in programs:
            if each.banks < banks:  # its runs met fewer categories
                each.grow(banks)
        first = program.shared_cells + place.base + program.cells * np.arange(banks)
        if program.seating.categories:
            coords["category"] = range(banks // game.states)
        if program.has_memory_banks and game.states > 1:
            coords["state"] = [game.state_name(state) for state in range(game.states)]

    for number, axis in enumerate(variable.axes, 1):
        coords["index" if len(variable.axes) == 1 else f"index_{number}"] = axis.names()
    words = (first[:, None] + np.arange(place.size)).ravel()
    cells = np.concatenate([each.memory[:, 0].take(words, axis=1) for each in programs])
    return LabelledArray(decode_memory(cells, place.type).reshape([len(each) for each in coords.values()]), coords)
