"""A game that stands in for a model that has errors, so that the same run can check the spec's programs."""

from dataclasses import replace

import numpy as np

from gamelang.language.checker.names import possible_game_names
from gamelang.language.checker.spec import Spec
from gamelang.language.ir.types import Labels
from gamelang.language.syntax.words import RESERVED
from gamelang.model.dynamics import make_dynamics
from gamelang.model.game import Actions, Game, Quantity, Variable

_STATES = 2  # with one, the checker would take the state for a constant
_MOST_CELLS = 10**6


def stand_in_game(spec: Spec) -> Game | None:
    """Returns a game with the model's names and types, but made-up states and rewards.

    Returns None if a player's actions are not known, or are very many.
    """
    rows, columns = (len(seat.actions.values) for seat in spec.seats)
    cells = _STATES * rows * columns
    if cells > _MOST_CELLS or any(seat.player in spec.failed for seat in spec.seats):
        return None

    first, second = (
        Actions(
            seat.player, seat.actions.values, np.arange(len(seat.actions.values))[None], np.zeros(_STATES, np.int64)
        )
        for seat in spec.seats
    )
    variables = tuple(Variable(name, ()) for state in spec.states for name in state.cell_names())
    stay = np.repeat(np.arange(_STATES), rows * columns)
    return Game(
        title=spec.title,
        actions=(first, second),
        variables=variables,
        valuation=np.zeros((_STATES, len(variables)), np.int64),
        start=np.eye(_STATES)[0],
        dynamics=make_dynamics(
            np.full(_STATES, rows), np.full(_STATES, columns), np.arange(cells + 1), stay, np.ones(cells)
        ),
        reward=Quantity(np.linspace(1, 2, cells)),
        discount=spec.discount,
        horizon=spec.horizon,
        step=np.array([0, spec.horizon - 1]) if spec.horizon else None,
        terminal=np.array([False, True]) if _declares(spec, "until") else None,
        spec=replace(spec, failed=_unknowable_names(spec), warnings=[]),
    )


def _unknowable_names(spec: Spec) -> frozenset[str]:
    """Returns the names that only the real game could explain: the signal, the state's number and what failed."""
    known = {*RESERVED, *(seat.player for seat in spec.seats)}
    known.update(variable.name for variable in [*spec.states, *spec.chances])
    for kind in [*(seat.actions for seat in spec.seats), *(state.place.type for state in spec.states)]:
        if isinstance(kind, Labels):
            known.update(map(str, kind.values))

    names = {*spec.failed, *(possible_game_names(spec.module) - known), "state"}
    if _declares(spec, "signal"):
        names.add("signal")
    return frozenset(names)


def _declares(spec: Spec, keyword: str) -> bool:
    return any(getattr(declaration, "kind", "") == keyword for declaration in spec.module.declarations)
