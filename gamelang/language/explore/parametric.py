"""Compiles a spec once with some of its params left free, and then builds its game for any values of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gamelang.language.checker.model import check_model
from gamelang.language.checker.modules import Module
from gamelang.language.checker.spec import Spec
from gamelang.language.explore.exploration import Exploration
from gamelang.language.explore.game import build_game, compile_game
from gamelang.language.explore.runner import Runner
from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.errors import SpecError, UsageError, comma_list, did_you_mean
from gamelang.support.recursion import deep_recursion


class ParametricGame:
    """The games of one spec for all values of some params. Building one costs an exploration, but no compilation.

    States that have been *kept* are in every later game, reachable or not, and they and their cells keep their numbers.

    Args:
        game: A game that was made from a spec.
        names: The params to leave free.

    Attributes:
        names: Those params.
        given: float64 [param], their values in `game`.

    Raises:
        UsageError: If a name is not that of a numeric param, or if the states or the actions depend on it.
    """

    def __init__(self, game: Game, names: Sequence[str]) -> None:
        self.names = list(names)
        self._game = game
        self._kept: Game | None = None  # the game whose states are kept
        for name in names:
            _check_is_param(game.spec.module, name)
            _check_can_vary(game, name)

        spec = _check_with_free(game, names)
        spec.averages_rewards = game.spec.averages_rewards
        self.given = np.array([param.value for param in spec.free.values()])
        self._start_varies = any(param.place in draw.value.reads for param in spec.free.values() for draw in spec.start)
        self._fixed_start: np.ndarray | None = None
        with deep_recursion():
            self._exploration = Exploration(spec)
        self._runner = Runner(self._exploration)

    def at(self, values: np.ndarray, keep_states: bool = False) -> Game:
        """Returns the game for some values of the params. It is for its arrays alone, and cannot run programs.

        Raises:
            GamelangError: If the spec fails with these values, or its game is too large.
        """
        self._runner.rewind(self._kept.states if self._kept else 0, values.tolist())
        with progress.listening(progress.Listener()):
            start = self._runner.explore(self._fixed_start)
        game = build_game(self._exploration, start, like=self._kept)
        if keep_states:
            self._kept = game
            self._fixed_start = None if self._start_varies else start
        return game

    def compile(self, values: Mapping[str, float]) -> Game:
        """Compiles the spec in the ordinary way, with some params set as by `--set`."""
        module = self._game.spec.module
        copy = replace(module, values=dict(module.values))
        return compile_game(check_model(copy, {**_objective(self._game), **values}))


def _check_is_param(module: Module, name: str) -> None:
    params = [each for each, definition in module.values.items() if definition.kind == "param"]
    if name in params:
        return
    home = next((each for each in module.with_imports() if name in each.values), None)
    if home is not None:
        raise UsageError(f"to fit `{name}`, declare it in {module.source.name} as `param {name} = …`")
    hint = did_you_mean(name, params) or f"it has {comma_list(params) or 'none'}"
    raise UsageError(f"{module.source.name} has no param `{name}`; {hint}")


def _check_can_vary(game: Game, name: str) -> None:
    advice = "give its value with --set"
    try:
        spec = _check_with_free(game, [name])
    except SpecError as error:
        span = error.diagnostics[0].span
        reason = f"{span.source.name}:{span.line} needs it fixed, as the states, the actions and the objective must be"
        raise UsageError(f"`{name}` cannot be fitted, since {reason}; {advice}") from None
    for seat in spec.seats:
        if any(spec.free[name].place in guard.reads for guard, _ in seat.lines):
            raise UsageError(f"`{name}` cannot be fitted, since it changes the actions of {seat.player}; {advice}")


def _check_with_free(game: Game, names: Sequence[str]) -> Spec:
    """Checks a game's spec again, with some params free. A param that is worked out from others follows them."""
    module: Module = game.spec.module
    values = dict(module.values)
    for name, definition in module.values.items():
        is_derived = not definition.value.words().isdisjoint([*module.values, *module.functions])
        if is_derived and name not in names:
            values[name] = replace(definition, kind="let")
    return check_model(replace(module, values=values), _objective(game), names)


def _objective(game: Game) -> dict[str, object]:
    """Returns the overrides that give a game's objective, which may have been set from outside."""
    return {"horizon": game.horizon, "discount": game.discount}
