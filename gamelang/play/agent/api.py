"""The public functions `agent` and `load_agent`, and the `Agent` that they return."""

import os
import threading
from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.formats.load import GameLike, as_game
from gamelang.model.game import Game, Label
from gamelang.model.wording import notes_on_averaging
from gamelang.play.agent import saving
from gamelang.play.agent.amounts import AmountReader
from gamelang.play.agent.matching import UNKNOWN
from gamelang.play.agent.names import Names, Situation
from gamelang.play.agent.recipe import Recipe, Settings, make_players
from gamelang.play.agent.saving import Position
from gamelang.play.agent.sources import Sources
from gamelang.play.agent.stepper import FAILED, NOT_READY, PHASE, TO_LEARN, Stepper
from gamelang.play.engine.state import State
from gamelang.play.matches.options import HIDDEN_BY_FEEDBACK, Options
from gamelang.play.players.trained import Trained
from gamelang.support import files, progress, reprs
from gamelang.support.errors import GamelangError, UsageError, comma_list

# The types of reward that `Stepper.learn` takes as they are.
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})


def agent(
    game: GameLike,
    learner: object,
    *,
    seed: int = 0,
    player: str | None = None,
    experts: str | Sequence[str] = (),
    classifier: str | None = None,
    refine: str | None = None,
    feedback: str | None = None,
    opponent: str | None = None,
    steps: int | None = None,
) -> "Agent":
    """Returns a strategy or a learner as an agent, which plays in a real system for as long as it is called.

    Args:
        game: A game, or what `load` takes.
        learner: Any one strategy or learner, as `simulate` takes it.
        seed: The agent draws as the first run of `simulate` does with this seed.
        player: The name of the player whose seat it takes. The default is P1.
        experts: Strategies or families for a learner to choose among, in place of its actions.
        classifier: A rule by whose categories a learner keeps separate memories.
        refine: How a family of such rules is refined: by "time" or by "class".
        feedback: What it is shown after a stage, as for `simulate`. By default it is shown whatever it reads.
        opponent: For a learner that is shown its opponent's policy, such as `op-exp3`: the strategy that the opponent
            follows.
        steps: The length of run to tune for, which only a few players use. The agent does not stop there.

    Raises:
        GamelangError: If an argument is wrong, or the learner cannot play this game.
    """
    game = as_game(game)
    first_states = game.first_states()
    for note in notes_on_averaging(game):
        progress.notice(note)
    if player is not None and player not in game.players:
        raise UsageError(f"there is no player `{player}`; the players are {comma_list(game.players)}")
    for name, given in (("classifier", classifier), ("opponent", opponent)):
        if not isinstance(given, str | None):
            raise UsageError(f"the {name} must be a name, not {given!r}")

    checked = Options(steps=steps, seed=seed, experts=experts, feedback=feedback)
    settings = Settings(
        learner=learner,
        seat=1 if player == game.players[1] else 0,
        seed=checked.seed,
        experts=checked.experts,
        classifier=classifier,
        refine=refine,
        feedback=feedback,
        opponent=opponent,
        steps=checked.steps,
    )
    first_state = int(first_states[game.start[first_states].argmax()])
    return Agent(Recipe(game, Sources.of(game), settings), Position(0, first_state, first_state, None))


def load_agent(path: str | os.PathLike[str]) -> "Agent":
    """Returns the agent that `Agent.save` wrote, which goes on exactly as that one would have. It needs no other file.

    Raises:
        GamelangError: If the file is not a saved agent, is damaged or edited, or comes from a later release.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load_agent takes the name of a file, not {path!r}")
    with saving.opened(Path(path)) as (recipe, position, memory):
        return Agent(recipe, position, memory)


class Agent:
    """A player in a real system. Make one with `gamelang.agent`, and call `act` and `observe` in turn.

    A call that is refused for its arguments, or for coming out of turn, leaves the agent as it was. Calls from several
    threads are made one after another.

    Attributes:
        game: The game.
        name: The name of the strategy or learner.
        player: The name of the player whose seat it has.
    """

    def __init__(self, recipe: Recipe, position: Position, memory: State | None = None) -> None:
        settings = recipe.settings
        players = make_players(recipe)
        game = players.game
        self.game: Game = game
        self.name = players.own.name
        self.player = game.players[settings.seat]

        self._recipe = recipe
        self._players = players
        self._lock = threading.Lock()
        self._acquire = self._lock.acquire
        self._release = self._lock.release
        self._names = Names(game, settings.seat)
        self._only_state = self._names.situation(0) if game.states == 1 else None
        self._situation = self._names.situation(position.state)  # of the last choice
        self._stepper = Stepper(players, settings.seat, settings.seed, position.first_state)
        if memory is not None:
            self._stepper.resume(memory, position.time, position.state, position.action)

        # A learner that is shown policies needs whole episodes, so it passes through the steps that follow a goal.
        self._stops_at_goal = game.terminal is not None and not players.opponent

        # The step that the next `act` assumes, in an episodic game.
        self._step = None
        if game.horizon:
            self._step = self._situation.next_step if position.time else 0
            if self._stops_at_goal:
                self._end_episode_if_terminal(position.state)

        reads = players.own.sees
        hidden = HIDDEN_BY_FEEDBACK.get(settings.feedback or "", ())
        self._hides_other = "other" in hidden
        self._hides_signal = "signal" in hidden
        self._needs_other = "other" in reads
        self._needs_reward = "reward" in reads
        self._needs_signal = "signal" in reads
        self._needs_next_state = "next" in reads and game.states > 1

        scale = recipe.solved.get(f"reward_scale_{settings.seat + 1}") if self._needs_reward else None
        self._rewards = AmountReader.for_rewards(game, settings.seat, None if scale is None else scale[:2].tolist())
        self._durations = AmountReader.for_durations(game, has_scale=scale is not None)

    @property
    def t(self) -> int:
        """How many stages it has observed."""
        return self._stepper.stage.time

    @property
    def pending(self) -> Label | None:
        """The action that it has chosen and whose outcome it has yet to observe, or None if the next call is `act`."""
        with self._lock:
            position = self._stepper.pending
            return None if position is None else self._situation.actions[position]

    def act(self, state: Mapping[str, Any] | None = None) -> Label:
        """Chooses an action, and returns its label.

        Args:
            state: The value of each state variable, as in `{"queue": 3}`. A game of one state needs none.

        Raises:
            UsageError: If the game has no such state, play has ended there, or the last action has not been observed.
            GamelangError: If the player's program fails.
        """
        self._acquire()  # a `with` block would take a tenth of the time of a stage
        try:
            situation = self._only_state
            if state is not None or situation is None:
                situation = self._names.state(state, self._step)
                if self._players.opponent:
                    self._check_step(situation)
                if situation.has_ended and self._stops_at_goal:
                    state_text = self.game.describe(situation.state)
                    raise UsageError(f"play has ended when {state_text}; give `act` the next episode's first state")

            position = self._stepper.choose(situation.state)
            if position < 0:
                position = self._choose_slowly(situation, position)
            self._situation = situation
            return situation.actions[position]
        finally:
            self._release()

    def probabilities(self) -> dict[Label, float]:
        """Returns the probability that each available action had in the last `act`. Call it before `observe`.

        Raises:
            UsageError: If no choice is waiting to be observed, or if continuous draws made the choice.
        """
        program = getattr(self._players.own, "program", None)
        if program and program.draws_continuously and not program.output.random:
            raise UsageError(
                f"`{self.name}` chooses by continuous draws, so the probabilities of its choices are not known; "
                "to log propensities, use a learner such as `tsallis-inf` or `hedge`"
            )
        with self._lock:
            if self._stepper.words[PHASE] != TO_LEARN:
                raise UsageError("`probabilities` are those of a choice, so call it after `act` and before `observe`")
            return dict(zip(self._situation.actions, self._stepper.probabilities(), strict=False))

    def observe(
        self,
        *,
        other: Label | None = None,
        reward: float | None = None,
        next_state: Mapping[str, Any] | None = None,
        duration: float | None = None,
        signal: Label | float | None = None,
    ) -> None:
        """Learns from what followed the last `act`. It need not be anything that the game allows for.

        Whatever the player does not read may be left out, and whatever the feedback hides is ignored.

        Args:
            other: The opponent's action.
            reward: The agent's own reward. It may be left out where the two actions settle it.
            next_state: The state that the stage led to, as `act` takes it. At a goal, it is the terminal state.
            duration: How long the stage took, in a game with durations. The default is the game's.
            signal: The signal, in a game that has one.

        Raises:
            UsageError: If there is no action to observe, or an argument is missing, unknown or not finite.
            GamelangError: If the player's program fails. The stage has then ended.
        """
        self._acquire()
        try:
            stepper = self._stepper
            if stepper.words[PHASE] != TO_LEARN:
                raise UsageError("there is no action to observe; call `act` first, and `observe` once after it")
            situation = self._situation

            if other is None or self._hides_other:
                position = self._missing_other() if self._needs_other else UNKNOWN
            else:
                try:
                    position = situation.other_position[other]
                except (KeyError, TypeError):
                    raise self._names.unknown_action(other, situation.state) from None

            successor = UNKNOWN
            if next_state is not None or self._needs_next_state:
                successor = self._read_next_state(next_state)
            signal_index = UNKNOWN
            if signal is not None or self._needs_signal:
                signal_index = self._read_signal(signal)

            rewards = self._rewards
            if reward is None:
                reward = self._missing_reward(position) if self._needs_reward else nan
            elif type(reward) not in _PLAIN_NUMBERS or not rewards.least <= reward <= rewards.greatest:
                reward = rewards.read(reward)
            duration = nan if duration is None else self._read_duration(duration)

            self._step = situation.next_step
            if self._step and self._stops_at_goal and successor != UNKNOWN:
                self._end_episode_if_terminal(successor)
            if stepper.learn(position, successor, signal_index, reward, duration):
                raise stepper.recover_from_learning()
        finally:
            self._release()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the agent, with its game and programs, to an .npz file for `gamelang.load_agent`.

        It may be called at any time, also between `act` and `observe`. The file is replaced only once the new one is
        complete.

        Raises:
            GamelangError: If the file cannot be written, or the learner is a Python class.
        """
        target = files.output_path("save", path, ".npz")
        if target is None:
            raise UsageError("save takes the name of a file, not None")
        if not isinstance(self._recipe.settings.learner, str):
            raise GamelangError(
                f"`{self.name}` is written in Python, and a saved agent holds no Python objects; write it as a "
                "`learner` in the spec to save it"
            )
        saving.write(target, self._recipe, *self._snapshot())

    def frozen(self, name: str | None = None) -> Trained:
        """Returns the agent as it is now, as a player for `simulate` that learns no more. `name` is for the results."""
        return self._trained(False, name)

    def resumed(self, name: str | None = None) -> Trained:
        """Returns the agent as it is now, as a player for `simulate` that goes on learning in each run."""
        return self._trained(True, name)

    def _trained(self, learns: bool, name: str | None) -> Trained:
        settings = self._recipe.settings
        if not isinstance(settings.learner, str):
            with self._lock:
                return Trained(self._players.own, self._stepper.player, 0, learns, name)
        position, memory = self._snapshot()
        players = make_players(self._recipe, observed=False)
        stepper = Stepper(players, settings.seat, settings.seed, position.first_state)
        stepper.resume(memory, position.time, position.state, None)
        return Trained(players.own, stepper.player, 0, learns, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """Native calls hold addresses, so a copy or a pickle builds its own and restores this agent's state."""
        return Agent, (self._recipe, *self._snapshot())

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, player={self.player!r}, t={self.t})"

    def _repr_html_(self) -> str:
        facts = [("plays", self.name), ("player", self.player), ("game", repr(self.game)), ("stages", f"{self.t:,}")]
        return reprs.page(reprs.heading("Agent"), reprs.facts(facts))

    def _snapshot(self) -> tuple[Position, State]:
        with self._lock:
            stepper = self._stepper
            return Position(self.t, stepper.first_state, self._situation.state, stepper.pending), stepper.get_state()

    def _choose_slowly(self, situation: Situation, result: int) -> int:
        """Deals with a `result` of the stepper's `choose` that is not an action. Returns an action, or raises."""
        if result == NOT_READY:
            self._prepare(situation.state)
            result = self._stepper.choose(situation.state)
        if result == FAILED:
            raise self._stepper.recover_from_choosing()
        return result

    def _prepare(self, state: int) -> None:
        """Checks that a stage can begin, and makes the stepper ready to choose in this state."""
        pending = self._stepper.pending
        if pending is not None:
            action = self._situation.actions[pending]
            raise UsageError(f"the agent has chosen `{action}`; call `observe` before the next `act`")
        if self.t >= self._players.most_stages:
            raise GamelangError(
                f"`{self.name}` reads its whole history, and has room for {self.t:,} stages; give `steps` for more"
            )

        if self.t == 0 and state != self._stepper.first_state:  # start values may depend on the state
            settings = self._recipe.settings
            self._stepper = Stepper(self._players, settings.seat, settings.seed, state)
        self._stepper.prepare(state)

    def _end_episode_if_terminal(self, state: int) -> None:
        """Makes the next step 0 if play has reached its goal before the horizon."""
        situation = self._names.situation(state)
        if situation.has_ended:
            self._situation = situation  # so that a saved agent knows
            self._step = 0

    def _check_step(self, situation: Situation) -> None:
        """Refuses a state that is not at the next step. A learner that is shown policies needs whole episodes."""
        horizon = self.game.horizon
        if horizon and self._stepper.pending is None and situation.next_step != (self.t + 1) % horizon:
            raise UsageError(f"`{self.name}` learns from whole episodes, so `step` must be {self.t % horizon} here")

    def _read_next_state(self, given: Mapping[str, Any] | None) -> int:
        step = self._situation.next_step
        if step == 0:
            state = self._names.first_state(given)
            return UNKNOWN if state is None else state
        if given is None:
            raise self._missing("next_state", "the next state")
        return self._names.state(given, step).state

    def _read_signal(self, given: Label | float | None) -> int:
        if given is None:
            raise self._missing("signal", "the signal")
        return UNKNOWN if self._hides_signal else self._names.signal(given)

    def _missing_other(self) -> int:
        if max(self._situation.other_position.values()) > 0:
            raise self._missing("other", "the opponent's action")
        return 0

    def _missing_reward(self, other: int) -> float:
        if other == UNKNOWN or self.game.reward_of(self._recipe.settings.seat).realised is not None:
            raise self._missing("reward", "its reward")
        return nan

    def _read_duration(self, duration: Any) -> float:
        if not self.game.duration:
            if duration != 1:
                raise UsageError("this game has no `duration`, so every stage lasts 1")
            return nan
        return self._durations.read(duration)

    def _missing(self, argument: str, what: str) -> UsageError:
        return UsageError(f"`{self.name}` reads {what}, so `observe` needs `{argument}`")
