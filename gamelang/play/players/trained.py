"""A learner as training left it, to be played again: *frozen*, so that it learns no more, or *resumed*."""

from copy import deepcopy
from typing import Any

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import run_once
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.engine.state import State
from gamelang.play.players.advised import AdvisedLearner
from gamelang.play.players.options import MIXED, PlayerOptions
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.python import PythonLearner
from gamelang.play.players.stationary import Stationary
from gamelang.play.players.view import Outcome
from gamelang.support.errors import UsageError

_SHORT_HISTORY = 65  # cells; a history of at most this many does not depend on the length of the run


class Trained:
    """One run of a player as it is now. `simulate` and `tournament` take it wherever they take a learner.

    Args:
        factory: The player's factory.
        player: The player, between two stages. It is not changed, and its later play does not change this object.
        row: The position of the run in the player's block.
        learns: Whether it goes on learning.
        name: Its name in results. The default is the player's, with "(frozen)" or "(resumed)".

    Raises:
        UsageError: If this kind of player cannot be played again in that way.
    """

    def __init__(self, factory: PlayerFactory, player: Player, row: int, learns: bool, name: str | None) -> None:
        self.name = name or f"{factory.name} ({'resumed' if learns else 'frozen'})"
        self._factory = factory
        self._game = player.stage.game
        self._seat = player.seat
        self._learns = learns
        self._strategy: np.ndarray | None = None

        if isinstance(factory, PythonLearner):
            self._instance = _Instance(factory, player, row)
        elif factory.stationary() is not None if learns else not isinstance(factory, AdvisedLearner):
            self._strategy = _strategy_now(player, row)
        else:
            _require_restartable(factory, self.name)
            self._state = _one_run(player.get_state(), row, len(player.stage))

    def __repr__(self) -> str:
        return f"Trained({self.name!r}, player={self._game.players[self._seat]!r})"

    def factory(self, game: Game, seat: int, options: PlayerOptions) -> PlayerFactory:
        """Returns its factory for a seat of a game.

        Raises:
            UsageError: If the game, the seat or the feedback is not one for which it was trained.
        """
        self._require_fit(game, seat)
        factory: PlayerFactory
        if self._strategy is not None:
            factory = Stationary(self.name, game, seat, self._strategy)
        elif isinstance(self._factory, PythonLearner):
            factory = _TrainedInPython(self.name, self._instance, self._learns, game, seat, options)
        else:
            assert isinstance(self._factory, ProgramFactory | AdvisedLearner)
            had_mixed = bool(self._factory.program.seating.mixed)
            if self._learns and had_mixed != (options.feedback == MIXED):
                how = "with" if had_mixed else "without"
                raise UsageError(f"`{self.name}` was trained {how} --feedback mixed, and must go on {how} it")
            factory = _TrainedProgram(self.name, self._factory, self._state, self._learns)
        factory.is_trained = True
        return factory

    def _require_fit(self, game: Game, seat: int) -> None:
        """A frozen strategy needs only the same choices, so it can be tried on other rewards or in the other seat."""
        own = self._game
        may_change_seat = self._strategy is not None and own.states == 1
        if seat != self._seat and not may_change_seat:
            raise UsageError(f"`{self.name}` was trained as {own.players[self._seat]}, not {game.players[seat]}")
        if not _same_arrays(_choices(own, self._seat), _choices(game, seat)):
            raise UsageError(f"`{self.name}` was trained with other states or actions than {game.players[seat]} has")
        if self._strategy is None and not _same_arrays(_rules(own), _rules(game)):
            raise UsageError(f"`{self.name}` was trained with other rewards or transitions, and can play only those")


def _choices(game: Game, seat: int) -> list[Any]:
    actions = game.actions[seat]
    return [np.array(actions.labels, object), actions.menus[actions.menu_of], game.valuation, game.step]


def _rules(game: Game) -> list[Any]:
    quantities = [each for each in (game.reward, game.opponent_reward, game.duration) if each]
    amounts = [array for each in quantities for array in (each.mean, each.realised)]
    return [*game.dynamics, *amounts, game.discount, game.signal and game.signal.index]


def _same_arrays(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _strategy_now(player: Player, row: int) -> np.ndarray:
    """Returns float64 [state-action pair]: what a player would play in each state, if that came next."""
    stage = player.stage
    start = stage.game.state_action_start(player.seat)
    strategy = np.zeros(start[-1])
    player.reveal()
    player.prepare()
    states = stage.state.copy()
    try:
        for state in range(stage.game.states):
            stage.state[:] = state
            run_once(stage, player.before)
            strategy[start[state] : start[state + 1]] = player.probabilities[row, : start[state + 1] - start[state]]
    finally:
        stage.state[:] = states
    return strategy


def _require_restartable(factory: PlayerFactory, name: str) -> None:
    """Refuses a player whose memory would not mean the same in a new run, whose stages are counted from 0."""
    if not isinstance(factory, ProgramFactory | AdvisedLearner):
        raise UsageError(f"`{factory.name}` plans by the stages of its run, so it can be frozen but not resumed")
    program = factory.program
    history = program.cells + program.shared_cells - sum(variable.place.size for variable in program.memory)
    if "clock" in factory.sees or history > max(_SHORT_HISTORY, program.seating.stages):
        raise UsageError(f"there can be no `{name}`: it reads the stages of its own run, which has ended")
    if isinstance(factory, AdvisedLearner):
        grows = (factory.experts and factory.experts.countable) or getattr(factory.rules, "levels", 1) > 1
        if grows:
            raise UsageError(f"there can be no `{name}`: its experts or rules are a family that grows with the run")


def _one_run(state: Any, row: int, runs: int) -> Any:
    """Returns the part of a block's state that belongs to one run, as the state of a block of one."""
    if isinstance(state, dict):
        return {name: _one_run(part, row, runs) for name, part in state.items()}
    is_by_run = isinstance(state, np.ndarray) and state.shape[:1] == (runs,)
    return state[row : row + 1].copy() if is_by_run else state


def _for_all_runs(state: Any, like: Any) -> Any:
    """Repeats the state of one run, for the block whose own state is `like`."""
    if isinstance(state, dict):
        return {name: _for_all_runs(part, like[name]) for name, part in state.items()}
    if isinstance(state, np.ndarray) and state.shape[:1] == (1,):
        return state.repeat(len(like), axis=0)
    return state


class _TrainedProgram(PlayerFactory):
    """A program that starts every run from one saved memory."""

    def __init__(self, name: str, original: ProgramFactory | AdvisedLearner, state: State, learns: bool) -> None:
        self.name = name
        self.sees = original.sees
        self.bytes_per_run = max(original.bytes_per_run, state["bound_program"]["memory"].nbytes)
        self._original = original
        self._state = state
        self._learns = learns

    def bind(self, stage: Stage) -> Player:
        player: Any = self._original.bind(stage)
        player.set_state(_for_all_runs(self._state, player.get_state()))
        if not self._learns:
            player.stop_learning()
        return player


class _Instance:
    """A copy of a user's Python learner, from which each new run gets a copy of its own."""

    def __init__(self, factory: PythonLearner, player: Any, row: int) -> None:
        self.factory = factory
        self.stages = player.stages_before + player.stage.time
        self._row = row
        self._runs = len(player.stage)
        learner = player.learners[0 if factory.is_batched else row]
        self._learner, self._generator = factory.copy_learners([learner, player.generators[row]])

    def copy(self, generator: np.random.Generator) -> Any:
        """Returns a learner for one run, which draws from `generator` in place of the one that it was started with."""
        shared: dict[int, Any] = {id(each): each for each in self.factory.seat._read_only_parts()}
        learner = deepcopy(self._learner, {**shared, id(self._generator): generator})
        return _OneOfBatch(learner, self._row, self._runs) if self.factory.is_batched else learner


class _OneOfBatch:
    """Plays one run of a learner in the form for many. All its runs are shown the same stages."""

    def __init__(self, learner: Any, row: int, runs: int) -> None:
        self.learner = learner
        self._row = row
        self._runs = runs

    def play(self, state: int) -> Any:
        return self.learner.play_all(np.full(self._runs, state))[self._row]

    def update(self, outcome: Outcome) -> None:
        fields = dict(vars(outcome))
        for name in fields:
            if name != "t" and not name.startswith("_"):
                fields[name] = np.repeat([fields[name]], self._runs, axis=0)
        self.learner.update_all(Outcome(fields))


class _TrainedInPython(PythonLearner):
    def __init__(
        self, name: str, instance: _Instance, learns: bool, game: Game, seat: int, options: PlayerOptions
    ) -> None:
        super().__init__(_OneOfBatch, game, seat, options.stages, options.feedback)  # any class of the form for one run
        self.name = name
        self.stages_before = instance.stages
        self.learns = learns and instance.factory.learns
        if not self.learns:
            self.sees = dict.fromkeys(("state", "clock"))
        self._instance = instance

    def new_learner(self, **seat_fields: Any) -> Any:
        return self._instance.copy(seat_fields["rng"])
