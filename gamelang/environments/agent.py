"""One seat of an environment: the agent's observations, its action mask, its reward and the action that it chooses."""

import operator
import warnings
from functools import cached_property
from typing import Any

import numpy as np

from gamelang.model.game import Game, format_label
from gamelang.play.engine.stage import Stage
from gamelang.play.engine.state import State
from gamelang.play.players.view import hidden_fields
from gamelang.support.errors import UsageError

Features = dict[str, tuple[Any, ...]]  # for each number of an observation, its name and the values that it stands for


class Agent:
    """A seat whose actions come from outside.

    An observation is a vector of whole numbers: the state's variables, the agent's own last action, and the opponent's
    last action or the last signal, as the feedback allows. An action is an index into `labels`.

    Args:
        game: The game.
        seat: 0 for P1, 1 for P2.
        feedback: What P1 is shown after a stage, as in `--feedback`.

    Attributes:
        name: The player's name.
        actions: The seat's actions.
        labels: The label that each action's number stands for.
        has_mask: Whether some action is not always available, so that observations come with a mask.
        features: What the numbers of an observation stand for. Before the first stage, a last action is None.
        state_features: The first of `features`, which are the game's state.
        reward: The reward of the last stage.
        info: The details of the last stage: "replaced" and "duration", where the game can have them.
    """

    def __init__(self, game: Game, seat: int, feedback: str | None) -> None:
        self.game = game
        self.seat = seat
        self.actions = game.actions[seat]
        self.name = self.actions.player
        self.labels = game.labels_in_play(seat)
        self._masks = (self.actions.positions[:, : len(self.labels)] >= 0).astype(np.int8)
        self._masks[~self._masks.any(axis=1)] = 1  # the menu of the terminal states, where nothing is chosen
        self.has_mask = not self._masks.all()
        self._has_warned = False

        hidden = hidden_fields(game, seat, feedback)
        self._seats_seen = [seat]
        if "other" not in hidden and game.actions[1 - seat].width > 1:
            self._seats_seen.append(1 - seat)
        self._signal = game.signal if "other" in hidden and "signal" not in hidden else None

        history: Features = {f"last({game.players[each]})": game.labels_in_play(each) for each in self._seats_seen}
        if self._signal:
            history["last(signal)"] = self._signal.labels
        self.state_features, state_codes = _encode_states(game)
        self.features = self.state_features | {name: (*labels, None) for name, labels in history.items()}

        # [state, feature]: each state's observation before the first stage.
        none_codes = [np.full(game.states, len(labels)) for labels in history.values()]
        self._first_observations = np.column_stack([*state_codes, *none_codes])
        self._history_start = len(state_codes)

    @cached_property
    def observation_space(self) -> Any:
        """The Gymnasium space of its observations."""
        from gymnasium import spaces

        codes = spaces.MultiDiscrete([len(values) for values in self.features.values()])
        if not self.has_mask:
            return codes
        return spaces.Dict({"observation": codes, "action_mask": spaces.MultiBinary(len(self.labels))})

    @cached_property
    def action_space(self) -> Any:
        """The Gymnasium space of its actions."""
        from gymnasium import spaces

        return spaces.Discrete(len(self.labels))

    def start_episode(self, stage: Stage) -> None:
        """Binds the agent to a stage of one run, and forgets the last actions."""
        self._stage = stage
        self.reward = 0.0
        self.info: dict[str, Any] = {}
        self._history: list[int] = []
        self._set_game_state(stage.state.item())

    def get_state(self) -> State:
        """Returns what the agent knows beyond the stage. An episode must have started."""
        return {
            "reward": self.reward,
            "info": dict(self.info),
            "history": np.array(self._history, np.int64),
            "has_warned": self._has_warned,
            "state": self._state,
        }

    def set_state(self, state: State) -> None:
        """Restores what `get_state` returned, after `start_episode` with the restored stage."""
        self.reward = state["reward"]
        self.info = dict(state["info"])
        self._history = state["history"].tolist()
        self._has_warned = state["has_warned"]
        self._set_game_state(state["state"])

    def mask(self) -> np.ndarray:
        """Returns int8 [action], 1 where the action is available now."""
        return self._masks[self._menu].copy()

    def observation(self) -> Any:
        """Returns the current observation, as a member of `observation_space`."""
        codes = self._codes()
        return {"observation": codes, "action_mask": self.mask()} if self.has_mask else codes

    def describe(self) -> str:
        """Returns the current observation in the game's own words."""
        values = {name: labels[code] for (name, labels), code in zip(self.features.items(), self._codes(), strict=True)}
        return ", ".join(f"{name} = {format_label(value)}" for name, value in values.items() if value is not None)

    def state_codes(self) -> list[int]:
        """Returns the numbers of the observation that belong to `state_features`."""
        return self._first_observations[self._state, : self._history_start].tolist()

    def last_action(self) -> int:
        """Returns the index of its last action or, before the first stage, the number of actions."""
        return self._history[0] if self._history else len(self.labels)

    def choose(self, action: Any) -> None:
        """Writes an action to the stage.

        Many agents, and both libraries' own tests, ignore masks. So an action that is not available is no error: the
        first available action takes its place, with a warning the first time.

        Raises:
            UsageError: If the action is not the index of a label.
        """
        labels = self.labels
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < len(labels):
            raise UsageError(f"an action of {self.name} is an index from 0 to {len(labels) - 1}, not {action!r}")

        position = self.actions.positions[self._menu, index]
        self.info = {"replaced": bool(position < 0)} if self.has_mask else {}
        if position < 0 and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"`{format_label(labels[index])}` is not available to {self.name} here, so the first action that is "
                "takes its place; see `action_mask`",
                stacklevel=4,
            )
        self._stage.actions[self.seat][0] = max(position, 0)

    def observe(self) -> None:
        """Reads the stage that has just been played, and the state that it led to."""
        stage = self._stage
        game = self.game
        cell = stage.cell.item()
        outcome = stage.outcome.item()
        self.reward = float(game.reward_of(self.seat).at(cell, outcome))
        if game.duration:
            self.info["duration"] = float(game.duration.at(cell, outcome))

        # `_state` is still the state in which the actions were played.
        self._history = [game.actions[seat].index(self._state, stage.actions[seat].item()) for seat in self._seats_seen]
        if self._signal:
            self._history.append(self._signal.index[outcome])
        self._set_game_state(stage.successor.item())

    def _set_game_state(self, state: int) -> None:
        self._state = state
        self._menu = self.actions.menu_of[self._state]

    def _codes(self) -> np.ndarray:
        codes = self._first_observations[self._state].copy()
        if self._history:
            codes[self._history_start :] = self._history
        return codes


def _encode_states(game: Game) -> tuple[Features, list[np.ndarray]]:
    """Returns the features of a game's state and, for each feature, its code in every state.

    A variable's codes number only the values that it takes in some reachable state.
    """
    features: Features = {}
    codes = []
    if game.horizon and game.step is not None:
        features["step"] = tuple(range(game.horizon))
        codes.append(game.step)

    for variable, column in zip(game.variables, game.valuation.T, strict=True):
        taken, code = np.unique(column, return_inverse=True)
        if isinstance(variable.values, range):
            features[variable.name] = tuple(taken.tolist())
        else:
            features[variable.name] = tuple(variable.values[index] for index in taken.tolist())
        codes.append(code)
    return features, codes
