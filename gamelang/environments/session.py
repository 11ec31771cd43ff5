"""One run after another on the engine, a stage at a time, with the agents' actions given from outside."""

import operator
import secrets
import warnings
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gamelang.model.game import Game, format_label
from gamelang.play.engine.block import Block
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.matches.lineup import check_feedback, factories_for_seat, steps_for
from gamelang.play.matches.options import Options, whole_number
from gamelang.play.players.view import withheld
from gamelang.support.errors import UsageError
from gamelang.support.jit import Call

RENDER_MODES = ["ansi"]


class Session:
    """Run i after seeding has the opponent's, the noise's and chance's streams of run i in `simulate`."""

    def __init__(self, game: Game, seats: Sequence[int], opponent: object, options: Options) -> None:
        self.game, self.noise, self._recipe = game, options.noise, (game, seats, opponent, options)
        self.agents = [Agent(game, seat, options.feedback) for seat in seats]
        self.entrants: list[PlayerFactory] = [_Outside(seat) for seat in (0, 1)]
        check_feedback(game, self.entrants[0], options.feedback)
        for seat in {0, 1} - set(seats):
            options = replace(
                options, steps=steps_for(game, factories_for_seat(game, opponent, seat, options), options)
            )
            self.entrants[seat], *others = found = factories_for_seat(game, opponent, seat, options)
            if others:
                raise UsageError(
                    f"an environment has one opponent, not {len(found)}; name one, such as {found[0].name}"
                )
            if "policy" in found[0].sees:
                raise UsageError(f"`{found[0].name}` needs its opponent's policy, which an agent cannot reveal")
        self.stages = options.setup(game).stages
        self.seed, self.run = secrets.randbits(63), -1
        self.block: Block | None = None
        self.live = self.ended = False
        self._chosen = array("q")  # each agent's action in each stage of this run

    def __getstate__(self) -> tuple[Any, ...]:
        """A block holds addresses, so a copy makes its own and plays the run again."""
        return self._recipe, self.seed, self.run, self._chosen, self.live, self.ended

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        recipe, seed, run, chosen, live, ended = state
        Session.__init__(self, *recipe)
        self.seed, self.run = seed, run - (run >= 0)
        if run >= 0:
            self.reset(None)
            for agent in self.agents:
                agent.warned = True
            for actions in np.reshape(chosen, (-1, len(self.agents))).tolist():
                if self.ended:
                    self.reset(None)
                self.step(actions)
            if self.ended and not ended:
                self.reset(None)
        self.live = live

    def reset(self, seed: int | None) -> None:
        """After an episode of an episodic game the run goes on, so that the opponent keeps what it has learnt."""
        horizon, time = self.game.horizon, self.block.stage.time if self.block else 0
        if seed is not None:
            self.seed, self.run = whole_number("seed", seed, 0), -1
        if seed is not None or not (horizon and self.ended and time < self.stages):
            self.run += 1
            self.block = Block(self.game, self.entrants, range(self.run, self.run + 1), self.seed, self.noise)
            self._chosen = array("q")
        self.live, self.ended = True, False
        for agent in self.agents:
            agent.begin(self.stage)

    @property
    def stage(self) -> Stage:
        if self.block is None:
            raise UsageError("call `reset` first")
        return self.block.stage

    def started_agents(self) -> list["Agent"]:
        if self.block is None:
            raise UsageError("call `reset` first")
        return self.agents

    def rendered(self) -> str:
        """A line for each agent, with what it sees."""
        return "\n".join(f"{agent.name} sees: {agent.described()}" for agent in self.started_agents())

    def step(self, actions: Sequence[Any]) -> tuple[bool, bool]:
        """Gives whether the episode has ended, and whether a game without end has been cut off."""
        stage, horizon = self.stage, self.game.horizon
        if not (self.live and self.block):
            raise UsageError("the episode is over; call `reset`")
        for agent, action in zip(self.agents, actions, strict=True):
            agent.choose(action)
        self.live = False  # until the stage has ended well
        self.block.play_until(time := stage.time + 1)
        self._chosen.extend(actions)
        for agent in self.agents:
            agent.learn()
        self.ended, cut_off = bool(horizon and time % horizon == 0), not horizon and time == self.stages
        self.live = not (self.ended or cut_off)
        return self.ended, cut_off


class Agent:
    """What one seat sees: the state, its own last action, and the other's or the signal, as the feedback allows."""

    def __init__(self, game: Game, seat: int, feedback: str | None) -> None:
        self.game, self.seat, self.actions = game, seat, game.actions[seat]
        self.name, self.guarded = self.actions.player, not self.actions.everywhere
        hidden, self.warned = withheld(game, seat, feedback), False
        self._watched = [seat] + [1 - seat] * ("other" not in hidden and game.actions[1 - seat].width > 1)
        self._signal = game.signal if "other" in hidden and "signal" not in hidden else None
        self._masks = (self.actions.positions >= 0).astype(np.int8)
        self.features: dict[str, tuple[Any, ...]] = {}  # the values that each number of an observation stands for
        codes = [] if game.step is None else [game.step]
        if game.horizon:
            self.features["step"] = tuple(range(game.horizon))
        for variable, column in zip(game.variables, game.valuation.T, strict=True):
            taken, positions = np.unique(column, return_inverse=True)
            is_number = isinstance(variable.values, range)
            self.features[variable.name] = tuple(at if is_number else variable.values[at] for at in taken.tolist())
            codes.append(positions)
        recalled: dict[str, tuple[Any, ...]] = {
            f"last({game.players[each]})": game.actions[each].labels for each in self._watched
        }
        recalled |= {"last(signal)": self._signal.labels} if self._signal else {}
        self.features |= {name: (*labels, None) for name, labels in recalled.items()}
        self._codes = np.column_stack([*codes, *(np.full(game.states, len(each)) for each in recalled.values())])
        self._first_recalled = len(codes)

    @cached_property
    def spaces(self) -> tuple[Any, Any]:
        """Of observations and of actions."""
        from gymnasium import spaces

        seen, count = spaces.MultiDiscrete([len(each) for each in self.features.values()]), len(self.actions.labels)
        masked = spaces.Dict({"observation": seen, "action_mask": spaces.MultiBinary(count)})
        return masked if self.guarded else seen, spaces.Discrete(count)

    def begin(self, stage: Stage) -> None:
        self.stage, self.reward, self._recalled = stage, 0.0, list[int]()
        self.info: dict[str, Any] = {}
        self._arrive()

    def _arrive(self) -> None:
        self.state = self.stage.state.item()
        self._menu = self.actions.menu_of[self.state]

    def mask(self) -> np.ndarray:
        return self._masks[self._menu].copy()

    def observation(self) -> Any:
        seen = self._codes[self.state].copy()
        if self._recalled:
            seen[self._first_recalled :] = self._recalled
        return {"observation": seen, "action_mask": self.mask()} if self.guarded else seen

    def described(self) -> str:
        """The observation, in the game's own words."""
        seen = self.observation()["observation"] if self.guarded else self.observation()
        values = {name: labels[code] for (name, labels), code in zip(self.features.items(), seen, strict=True)}
        return ", ".join(f"{name} = {format_label(value)}" for name, value in values.items() if value is not None)

    @property
    def state_features(self) -> dict[str, tuple[Any, ...]]:
        """Those of `features` that are the game's state."""
        return dict(list(self.features.items())[: self._first_recalled])

    def state_codes(self) -> list[int]:
        return self._codes[self.state, : self._first_recalled].tolist()

    def last_action(self) -> int:
        """Its index, or before the first stage the number of actions."""
        return self._recalled[0] if self._recalled else len(self.actions.labels)

    def choose(self, action: Any) -> None:
        """Many agents, and both libraries' own tests, ignore masks, so an unavailable action cannot be an error."""
        labels = self.actions.labels
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < len(labels):
            raise UsageError(f"an action of {self.name} is an index from 0 to {len(labels) - 1}, not {action!r}")
        position = self.actions.positions[self._menu, index]
        self.info = {"replaced": bool(position < 0)} if self.guarded else {}
        if position < 0 and not self.warned:
            self.warned = True
            warnings.warn(
                f"`{format_label(labels[index])}` is not available to {self.name} here, so the first action that is takes its "
                "place; see `action_mask`",
                stacklevel=4,
            )
        self.stage.actions[self.seat][0] = max(position, 0)

    def learn(self) -> None:
        stage, game = self.stage, self.game
        cell, outcome = stage.cell.item(), stage.outcome.item()

        self.reward = float(game.reward_of(self.seat).at(cell, outcome))
        if game.duration:
            self.info["duration"] = float(game.duration.at(cell, outcome))
        self._recalled = [
            game.actions[seat].index(self.state, stage.actions[seat].item()) for seat in self._watched
        ] + ([self._signal.index[outcome]] if self._signal else [])
        self._arrive()


class _Outside(PlayerFactory):
    name = "the agent"

    def __init__(self, seat: int) -> None:
        self.seat = seat

    def bind(self, stage: Stage) -> Player:
        return _AlreadyChosen(stage, self.seat)


class _AlreadyChosen(Player):
    def draw(self) -> list[Call]:
        return []
