"""A compiled game: dynamics and rewards, with the user's names for everything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gamelang.model.dynamics import Dynamics
from gamelang.support.arguments import plain
from gamelang.support.errors import GamelangError, comma_list

Label = str | int
PASS = "pass"


def format_label(value: object) -> str:
    """A label or a state variable's value as the user writes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True, eq=False)
class Actions:
    """One player's actions. States that offer the same ones share a menu."""

    player: str
    labels: tuple[Label, ...]  # in declaration order, with `pass` last if some state needs it
    menus: np.ndarray  # int64 [menu, action within the state]: ascending indices into `labels`, padded with -1
    menu_of: np.ndarray  # int64 [state]

    @property
    def width(self) -> int:
        """The most actions in any state."""
        return self.menus.shape[1]

    @property
    def everywhere(self) -> bool:
        """Whether every action is available in every state."""
        return self.menus.shape == (1, len(self.labels))

    @cached_property
    def positions(self) -> np.ndarray:
        """[menu, index into `labels`]: the action's number within the state, or -1 where it is not available."""
        result = np.full((len(self.menus), len(self.labels)), -1, np.int64)
        menu, position = np.nonzero(self.menus >= 0)
        result[menu, self.menus[menu, position]] = position
        return result

    def index(self, state: Any, position: Any) -> Any:
        """Into `labels`, of the action with this number within the state. Either may be an array."""
        return self.menus[self.menu_of[state], position]

    def available(self, state: int) -> tuple[Label, ...]:
        return tuple(self.labels[index] for index in self.menus[self.menu_of[state]] if index >= 0)


@dataclass(frozen=True)
class Variable:
    """A state variable. An element of an indexed one is named like `backlog[2]`."""

    name: str
    values: range | tuple[Label, ...]  # a bool has (False, True)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number that a stage yields."""

    mean: np.ndarray  # float64 [cell]
    realised: np.ndarray | None = None  # float64 [outcome], where chance decides it

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest that a stage can yield."""
        values = self.mean if self.realised is None else self.realised
        return float(values.min()), float(values.max())

    def at(self, cell: Any, outcome: Any) -> Any:
        """What a stage with this outcome, of this cell, yields. Both may be arrays."""
        return self.mean[cell] if self.realised is None else self.realised[outcome]


@dataclass(frozen=True, eq=False)
class Signal:
    labels: tuple[Label | float, ...]
    index: np.ndarray  # int64 [outcome]


@dataclass(frozen=True, eq=False)
class Game:
    """A two-player game with finitely many states. Seat 0 is P1, the learner, and seat 1 is P2, the opponent.

    An episodic game is unrolled: each state belongs to one `step`, in ascending order, and the last step leads back to
    the start. So a Markov policy is a stationary strategy, and an episode earns `horizon` times the average reward.
    """

    title: str
    actions: tuple[Actions, Actions]
    variables: tuple[Variable, ...]
    valuation: np.ndarray  # int64 [state, variable]: the value of an integer, else an index into the variable's values
    start: np.ndarray  # float64 [state]
    dynamics: Dynamics
    reward: Quantity
    opponent_reward: Quantity | None = None  # None in a zero-sum game
    duration: Quantity | None = None
    signal: Signal | None = None
    discount: float | None = None
    horizon: int | None = None
    step: np.ndarray | None = None  # int64 [state], in an episodic game
    spec: Any = field(default=None, repr=False)  # the checked spec, with its programs, if the game came from one

    @classmethod
    def from_arrays(
        cls,
        reward: ArrayLike,
        transition: Any = None,
        *,
        opponent_reward: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        start: int | ArrayLike = 0,
        discount: float | None = None,
        horizon: int | None = None,
        actions: Sequence[Sequence[Label]] | None = None,
        states: Sequence[Label] | None = None,
        players: tuple[str, str] = ("p1", "p2"),
        title: str = "",
    ) -> "Game":
        """A game in which every action is available in every state.

        `reward`, `opponent_reward` and `duration` are [a, b] for a repeated game, else [state, a, b]. `transition` is
        [state, a, b, next state], or a SciPy sparse matrix with a row for each (state, a, b). `start` is a state's
        index or a distribution. `actions` and `states` give labels; the default is integers from 0.
        """
        from gamelang.model.arrays import game_from_arrays

        quantities = {"reward": reward, "opponent_reward": opponent_reward, "duration": duration}
        game = game_from_arrays(
            quantities, transition, plain(start), plain(actions), plain(states), plain(players), title
        )
        return game.with_objective(discount=plain(discount), horizon=plain(horizon))

    def with_objective(self, *, discount: float | None = None, horizon: int | None = None) -> "Game":
        """This game, which must not be episodic, with a discount, a horizon or neither."""
        from gamelang.model.episodes import with_objective

        return with_objective(self, discount, horizon)

    @property
    def states(self) -> int:
        return len(self.start)

    @property
    def cells(self) -> int:
        return len(self.reward.mean)

    @property
    def players(self) -> tuple[str, str]:
        return self.actions[0].player, self.actions[1].player

    @property
    def objective(self) -> str:
        """One of `episodic`, `discounted`, `rate` (with durations) and `average`."""
        if self.horizon:
            return "episodic"
        if self.discount is not None:
            return "discounted"
        return "rate" if self.duration else "average"

    @property
    def run_unit(self) -> str:
        """What the length of a run is counted in."""
        return "episode" if self.horizon else "stage"

    @property
    def reward_unit(self) -> str:
        """What a mean reward is taken over."""
        return "unit of time" if self.objective == "rate" else self.run_unit

    def state_action_start(self, seat: int) -> np.ndarray:
        return self.dynamics.column_start if seat else self.dynamics.row_start

    def reward_of(self, seat: int) -> Quantity:
        return self.reward if seat == 0 else self.opponent_reward or self._negated_reward

    @cached_property
    def _negated_reward(self) -> Quantity:
        return Quantity(-self.reward.mean, None if self.reward.realised is None else -self.reward.realised)

    def assignment(self, state: int) -> dict[str, Label]:
        """The value of each state variable, and of `step` in an episodic game."""
        values = {
            variable.name: int(code) if isinstance(variable.values, range) else variable.values[code]
            for variable, code in zip(self.variables, self.valuation[state], strict=True)
        }
        return values if self.step is None else {"step": int(self.step[state]), **values}

    def state_name(self, state: int) -> str:
        """The values of the state variables, joined with `:`."""
        return ":".join(map(format_label, self.assignment(state).values()))

    def describe(self, state: int, *played: int | None) -> str:
        """For a message, as in `queue = 3, gate = admit`. The players' actions are numbered within the state."""
        facts = [comma_list([f"{name} = {format_label(value)}" for name, value in self.assignment(state).items()], 12)]
        for actions, position in zip(self.actions, played, strict=False):
            facts += (
                [] if position is None else [f"{actions.player} = {format_label(actions.available(state)[position])}"]
            )
        return ", ".join(filter(None, facts))

    def require_long_run(self, reason: str) -> None:
        if self.horizon or self.discount is not None:
            setting = "horizon" if self.horizon else "discount"
            raise GamelangError(f"{reason}, but this game has a {setting}; clear it with --set {setting}=none")

    def __deepcopy__(self, memo: object) -> "Game":
        return self  # nothing in it changes

    def __repr__(self) -> str:
        sizes = "×".join(str(actions.width) for actions in self.actions)
        return f"Game({self.title!r}, states={self.states}, actions={sizes})"
