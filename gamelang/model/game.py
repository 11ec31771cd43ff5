"""A compiled game: its dynamics and rewards, with the user's names for the players, the actions and the states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from gamelang.model.arrays import read_quantities, read_transitions
from gamelang.model.dynamics import Dynamics, group_starts, outcomes_of, read_only
from gamelang.model.selection import Selection, add_restarts, unroll
from gamelang.support.arguments import plain
from gamelang.support.errors import GamelangError, comma_list

Label = str | int
PASS = "pass"  # the action of a player that has no other in some state

_MOST_VARIABLES_DESCRIBED = 12
_MDP_PLAYERS = ("p1", "nature")


def format_label(value: object) -> str:
    """Writes a label or the value of a state variable as it appears in a spec."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_assignment(values: Mapping[str, object]) -> str:
    """Writes the values of some state variables, as in `first=3, second=0`."""
    return ", ".join(f"{name}={format_label(value)}" for name, value in values.items())


@dataclass(frozen=True, eq=False)
class Actions:
    """One player's actions, and which of them are available in each state.

    A *menu* is a set of actions that some state offers. States that offer the same actions share a menu. An action's
    *position* is its number within a state, which is its place on that state's menu.
    """

    player: str
    labels: tuple[Label, ...]  # in declaration order, with `pass` last if some state needs it
    menus: np.ndarray  # int64 [menu, position]: ascending indices into `labels`, padded with -1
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
        """int64 [menu, index into `labels`]: the action's position, or -1 where it is not available."""
        positions = np.full((len(self.menus), len(self.labels)), -1, np.int64)
        menu, position = np.nonzero(self.menus >= 0)
        positions[menu, self.menus[menu, position]] = position
        return positions

    def index(self, state: Any, position: Any) -> Any:
        """Returns the index into `labels` of the action at a position in a state. Both may be arrays."""
        return self.menus[self.menu_of[state], position]

    def available(self, state: int) -> tuple[Label, ...]:
        """Returns the labels of the actions that a state offers, by position."""
        return tuple(self.labels[index] for index in self.menus[self.menu_of[state]] if index >= 0)

    def passing_in(self, states: np.ndarray) -> "Actions":
        """Returns these actions with `pass` as the only one in some states, given as bool [state]."""
        if not states.any():
            return self
        labels = self.labels if PASS in self.labels else (*self.labels, PASS)
        passing = np.full((1, self.width), -1)
        passing[0, 0] = labels.index(PASS)
        menus = np.concatenate([self.menus, passing])
        first_equal = int(np.argmax((menus == passing).all(axis=1)))
        return Actions(self.player, labels, menus, np.where(states, first_equal, self.menu_of)).without_unused_menus()

    def without_unused_menus(self) -> "Actions":
        """Returns these actions with only the menus that some state offers."""
        is_used = np.bincount(self.menu_of, minlength=len(self.menus)) > 0
        menus = self.menus[is_used]
        width = (menus >= 0).sum(axis=1).max()
        new_number = np.cumsum(is_used) - 1
        return Actions(self.player, self.labels, np.ascontiguousarray(menus[:, :width]), new_number[self.menu_of])


@dataclass(frozen=True)
class Variable:
    """A state variable, and the values that it can take."""

    name: str  # an element of an indexed variable is named like `backlog[2]`
    values: range | tuple[Label, ...]  # a bool has (False, True)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number that each stage yields: a player's reward, or the stage's duration."""

    mean: np.ndarray  # float64 [cell]: the expectation over the cell's outcomes
    realised: np.ndarray | None = None  # float64 [outcome], or None if chance has no say in the number

    @classmethod
    def by_outcome(cls, values: np.ndarray, dynamics: Dynamics) -> "Quantity":
        """Builds a quantity from float64 [outcome]. Those values are kept only if they vary within some cell."""
        mean = values[dynamics.outcome_start[:-1]]
        is_change = np.append(False, values[1:] != values[:-1])
        is_change[dynamics.outcome_start[:-1]] = False
        if not is_change.any():
            return cls(read_only(mean, np.float64))

        cells = np.flatnonzero(np.logical_or.reduceat(is_change, dynamics.outcome_start[:-1]))
        outcomes = slice(None) if len(cells) == len(mean) else outcomes_of(dynamics, cells)
        first = group_starts(dynamics.outcome_start[cells + 1] - dynamics.outcome_start[cells])[:-1]
        varying = values[outcomes]
        total = np.add.reduceat(varying * dynamics.probability[outcomes], first)
        # Rounding may have taken the total outside the values.
        mean[cells] = np.clip(total, np.minimum.reduceat(varying, first), np.maximum.reduceat(varying, first))
        return cls(read_only(mean, np.float64), values)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest that a stage can yield."""
        values = self.mean if self.realised is None else self.realised
        return float(values.min()), float(values.max())

    def at(self, cell: Any, outcome: Any) -> Any:
        """Returns what a stage yields, given its cell and its outcome. Both may be arrays."""
        return self.mean[cell] if self.realised is None else self.realised[outcome]


@dataclass(frozen=True, eq=False)
class Signal:
    """What P1 observes after a stage, in a game with partial monitoring."""

    labels: tuple[Label | float, ...]  # the signal's possible values
    index: np.ndarray  # int64 [outcome]: into `labels`


@dataclass(frozen=True, eq=False)
class Game:
    """A two-player game with finitely many states. Seat 0 is P1, the learner, and seat 1 is P2, the opponent.

    An episodic game is unrolled: each state belongs to one `step`, in ascending order, and the last step leads back to
    the start. So a Markov policy is a stationary strategy, and an episode earns `horizon` times the average reward.

    Attributes:
        title: The game's title, which may be empty.
        actions: The actions of P1 and of P2.
        variables: The state variables.
        valuation: int64 [state, variable], the value of an integer variable, or else an index into its `values`.
        start: float64 [state], the distribution of the first state.
        dynamics: The numbers of actions, and the transitions.
        reward: P1's reward.
        opponent_reward: P2's reward, or None in a zero-sum game.
        duration: How long a stage lasts, or None if all last equally long.
        signal: What P1 observes of a stage, if the game declares that.
        discount: The discount factor of a discounted game, or None.
        horizon: The number of steps in an episode of an episodic game, or None.
        step: int64 [state], each state's step in an episodic game, or None.
        terminal: bool [state], the states in which play has ended, or None if the game has no goal. Such a state has
            one cell, in which both players pass. It pays nothing and leads back to the state, or in an episodic game
            to its copy at the next step.
        unending_reward: What P1 earns if play never ends: -inf, inf, or None for the limit of the partial sums.
        spec: The checked spec, with its programs, if the game came from one.
    """

    title: str
    actions: tuple[Actions, Actions]
    variables: tuple[Variable, ...]
    valuation: np.ndarray
    start: np.ndarray
    dynamics: Dynamics
    reward: Quantity
    opponent_reward: Quantity | None = None
    duration: Quantity | None = None
    signal: Signal | None = None
    discount: float | None = None
    horizon: int | None = None
    step: np.ndarray | None = None
    terminal: np.ndarray | None = None
    unending_reward: float | None = None
    spec: Any = field(default=None, repr=False)

    @classmethod
    def from_arrays(
        cls,
        reward: ArrayLike,
        transition: Any = None,
        *,
        opponent_reward: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        start: int | ArrayLike = 0,
        terminal: ArrayLike | None = None,
        discount: float | None = None,
        horizon: int | None = None,
        actions: Sequence[Sequence[Label]] | None = None,
        states: Sequence[Label] | None = None,
        players: tuple[str, str] = ("p1", "p2"),
        title: str = "",
    ) -> "Game":
        """Builds a game from arrays.

        An action is not available in a state if it pays its player -inf there, against every action of the other. In a
        zero-sum game, that is a `reward` of +inf for an action of P2's. An MDP is recognised too: a reward [state, a]
        with transitions that `from_mdp` takes with no layout, or a Gymnasium table in place of both.

        Args:
            reward: P1's reward: [a, b] for a repeated game, or else [state, a, b].
            transition: The probabilities [state, a, b, next state], or a SciPy sparse matrix with a row for each
                (state, a, b). A repeated game needs none.
            opponent_reward: P2's reward, shaped like `reward`. By default the game is zero-sum.
            duration: How long a stage lasts, shaped like `reward`.
            start: The index of the first state, or its distribution.
            terminal: The states in which play ends, as indices or as bool [state].
            discount: A discount factor, at least 0 and below 1.
            horizon: The number of steps in an episode.
            actions: The labels of P1's actions and those of P2's. The default is the integers from 0.
            states: The labels of the states. The default is the integers from 0.
            players: The names of P1 and P2.
            title: The game's title.

        Raises:
            GamelangError: If an argument has the wrong shape or a value that makes no sense.
        """
        from gamelang.model import mdp, tabular  # here, since they build on this module

        if isinstance(reward, Mapping):
            tables = mdp.read_gymnasium(reward)
        else:
            quantities = read_quantities({"reward": reward, "opponent_reward": opponent_reward, "duration": duration})
            if mdp.is_mdp(quantities["reward"], transition):
                tables = replace(mdp.read_mdp(transition, reward, layout=None), quantities=quantities)
            else:
                shape = (1, *quantities["reward"].shape)[-3:]
                tables = tabular.Tables(quantities, shape, read_transitions(transition, shape))

        tables = tables.with_ends(start, terminal)
        game = tabular.build_game(tables, plain(players), plain(actions), states, title)
        return game.with_objective(discount=plain(discount), horizon=plain(horizon))

    @classmethod
    def from_mdp(
        cls,
        transition: Any,
        reward: ArrayLike,
        discount: float | None = None,
        layout: str | None = None,
        *,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        start: int | ArrayLike = 0,
        terminal: ArrayLike | None = None,
        horizon: int | None = None,
        actions: Sequence[Label] | None = None,
        states: Sequence[Label] | None = None,
        title: str = "",
    ) -> "Game":
        """Builds a game in which only P1 chooses, from the arrays of a Markov decision process.

        Args:
            transition: The probabilities, in the order that `layout` gives: a dense array, a sparse matrix whose rows
                run over the first two axes, or a list with a sparse matrix [state, next state] for each action.
            reward: [state, action], where -inf marks an action that is not available. It may also be [state], or be
                shaped like a dense `transition`.
            discount: A discount factor, at least 0 and below 1.
            layout: "ass" for [action, state, next state], as in pymdptoolbox, or "sas" for [state, action, next state],
                as in QuantEcon. It may be left out where the shapes allow only one.
            s_indices: For QuantEcon's form with a row for each available pair, the state of each pair. `transition` is
                then [pair, next state], and `reward` is [pair].
            a_indices: The action of each such pair.
            start: The index of the first state, or its distribution.
            terminal: The states in which play ends, as indices or as bool [state].
            horizon: The number of steps in an episode.
            actions: The labels of the actions. The default is the integers from 0.
            states: The labels of the states. The default is the integers from 0.
            title: The game's title.

        Raises:
            GamelangError: If an argument has the wrong shape or a value that makes no sense.
        """
        from gamelang.model import mdp, tabular

        if s_indices is None and a_indices is None:
            tables = mdp.read_mdp(transition, reward, layout)
        else:
            tables = mdp.read_pairs(transition, reward, s_indices, a_indices)
        labels = (plain(actions), [PASS])
        game = tabular.build_game(tables.with_ends(start, terminal), _MDP_PLAYERS, labels, states, title)
        return game.with_objective(discount=plain(discount), horizon=plain(horizon))

    @classmethod
    def from_gymnasium(
        cls,
        env: Any,
        discount: float | None = None,
        *,
        horizon: int | None = None,
        actions: Sequence[Label] | None = None,
    ) -> "Game":
        """Builds a game from the table `env.unwrapped.P` of a Gymnasium environment, such as FrozenLake or Taxi.

        States and actions keep their numbers. Play starts as `initial_state_distrib` says, or else in state 0, and ends
        on a transition that is `terminated`. If such a transition enters a state in which play can also start or go on,
        it leads to one more state instead, after the last. Wrappers, such as a time limit, are not read.

        Args:
            env: The environment, or its table.
            discount: A discount factor, at least 0 and below 1.
            horizon: The number of steps in an episode.
            actions: The labels of the actions. The default is the integers from 0.

        Raises:
            GamelangError: If the environment has no such table.
        """
        from gamelang.model import mdp, tabular

        title = str(getattr(getattr(env, "spec", None), "id", ""))
        game = tabular.build_game(mdp.read_gymnasium(env), _MDP_PLAYERS, (plain(actions), [PASS]), None, title)
        return game.with_objective(discount=plain(discount), horizon=plain(horizon))

    def to_mdp(self, layout: str = "ass", sparse: bool = False) -> tuple[Any, np.ndarray]:
        """Returns the transitions and the rewards of a game in which only P1 chooses, as `from_mdp` takes them.

        The actions are those of `labels_in_play(0)`. One that is not available pays -inf and stays in its state. In a
        terminal state, every action pays 0 and stays.

        Args:
            layout: "ass" for [action, state, next state], or "sas" for [state, action, next state].
            sparse: Whether to give SciPy's CSR matrices: for "ass" a list with one for each action, and for "sas" one
                with a row for each (state, action).

        Returns:
            The probabilities, and the expected rewards as float64 [state, action].

        Raises:
            GamelangError: If P2 has a choice, or the game has a horizon or durations.
        """
        from gamelang.model import mdp

        return mdp.write_mdp(self, layout, sparse)

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.start)

    @property
    def cells(self) -> int:
        """The number of cells. A cell is a state with an action of each player."""
        return len(self.reward.mean)

    @property
    def players(self) -> tuple[str, str]:
        """The names of P1 and P2."""
        return self.actions[0].player, self.actions[1].player

    @property
    def objective(self) -> str:
        """One of `episodic`, `discounted`, `total` (until play ends), `rate` (with durations) and `average`."""
        if self.horizon:
            return "episodic"
        if self.discount is not None:
            return "discounted"
        if self.terminal is not None:
            return "total"
        return "rate" if self.duration else "average"

    @property
    def restarts_at_goal(self) -> bool:
        """Whether an episode lasts until a terminal state, after which a run goes on from the start."""
        return self.terminal is not None and not self.horizon

    def has_ended(self, state: int) -> bool:
        """Returns whether a state is terminal."""
        return self.terminal is not None and self.terminal.item(state)

    @property
    def averages_rewards(self) -> bool:
        """Whether an outcome pays the mean of the spec's reward given that outcome, and not a draw of it."""
        return self.spec is not None and self.spec.averages_rewards

    @property
    def run_unit(self) -> str:
        """The unit in which the length of a run is counted: "episode" or "stage"."""
        return "episode" if self.horizon else "stage"

    @property
    def reward_unit(self) -> str:
        """The unit per which a mean reward is given: "unit of time", "episode" or "stage"."""
        if self.restarts_at_goal:
            return "episode"
        return "unit of time" if self.objective == "rate" else self.run_unit

    def first_states(self) -> np.ndarray:
        """Returns the states in which a run can start. A game that restarts at its goal skips the terminal ones.

        Raises:
            GamelangError: If there are none.
        """
        can_start = self.start > 0
        if self.terminal is not None and self.restarts_at_goal:
            can_start &= ~self.terminal
        if not can_start.any():
            raise GamelangError("there is nothing to play, since the game starts at its goal (`until`)")
        return np.flatnonzero(can_start)

    def refuse_goal(self, command: str) -> None:
        """Raises an error that names a command, if the game restarts at its goal."""
        if self.restarts_at_goal:
            raise GamelangError(f"`{command}` does not take a game with `until`, unless it has a horizon too")

    def labels_in_play(self, seat: int) -> tuple[Label, ...]:
        """Returns a seat's labels, without a last `pass` that only terminal states offer."""
        actions = self.actions[seat]
        if self.terminal is None or len(actions.labels) == 1 or actions.labels[-1] != PASS:
            return actions.labels
        can_pass = actions.positions[actions.menu_of[~self.terminal], -1] >= 0
        return actions.labels if can_pass.any() else actions.labels[:-1]

    def state_action_start(self, seat: int) -> np.ndarray:
        """Returns int64 [state + 1], the index of the first of a seat's state-action pairs in each state."""
        return self.dynamics.column_start if seat else self.dynamics.row_start

    def reward_of(self, seat: int) -> Quantity:
        """Returns a seat's reward. In a zero-sum game, P2's is the negative of P1's."""
        if seat == 0:
            return self.reward
        return self.opponent_reward or self._negated_reward

    @cached_property
    def _negated_reward(self) -> Quantity:
        realised = self.reward.realised
        return Quantity(-self.reward.mean, None if realised is None else -realised)

    def assignment(self, state: int) -> dict[str, Label]:
        """Returns the value in a state of each state variable, preceded by that of `step` in an episodic game."""
        values: dict[str, Label] = {}
        if self.step is not None:
            values["step"] = int(self.step[state])
        for variable, code in zip(self.variables, self.valuation[state], strict=True):
            values[variable.name] = int(code) if isinstance(variable.values, range) else variable.values[code]
        return values

    def state_name(self, state: int) -> str:
        """Returns a state's key in JSON and in files: the values of its variables, joined with `:`."""
        return ":".join(map(format_label, self.assignment(state).values()))

    def state_text(self, state: int, enclosed: bool = False) -> str:
        """Writes a state for people to read, as in `first=3, second=0`. A lone label, such as `s1`, needs no name.

        Args:
            state: The state.
            enclosed: Whether to put parentheses around anything but a lone label, for use in a list or a sentence.
        """
        values = self.assignment(state)
        if len(values) <= 1 and all(isinstance(value, str) for value in values.values()):
            return self.state_name(state)
        text = format_assignment(values)
        return f"({text})" if enclosed else text

    def describe(self, state: int, *played: int | None) -> str:
        """Describes a state for a message, with any actions played there, as in `queue = 3, gate = admit`.

        Args:
            state: The state.
            played: The position within the state of P1's action and then of P2's. None leaves a player out.
        """
        values = [f"{name} = {format_label(value)}" for name, value in self.assignment(state).items()]
        parts = [comma_list(values, _MOST_VARIABLES_DESCRIBED)] if values else []
        for actions, position in zip(self.actions, played, strict=False):
            if position is not None:
                parts.append(f"{actions.player} = {format_label(actions.available(state)[position])}")
        return ", ".join(parts)

    def require_long_run(self, reason: str) -> None:
        """Raises an error, whose message starts with `reason`, if the game has a goal, a horizon or a discount."""
        if self.terminal is not None:
            raise GamelangError(f"{reason}, but this game ends at a goal (`until`)")
        if self.horizon or self.discount is not None:
            setting = "horizon" if self.horizon else "discount"
            raise GamelangError(f"{reason}, but this game has a {setting}; clear it with --set {setting}=none")

    def with_objective(self, *, discount: float | None = None, horizon: int | None = None) -> "Game":
        """Returns this game with a discount, with a horizon, or with neither. It must not be episodic already."""
        _check_objective(self, discount, horizon)
        game = replace(self, discount=None if discount is None else float(discount))
        if discount is not None or horizon is not None:
            game = replace(game, unending_reward=None)  # every play then has a finite sum
        if horizon is None:
            return game

        selection, step = unroll(game.dynamics, game.start, int(horizon))
        unrolled = game.select(selection)
        start = np.where(step == 0, unrolled.start, 0.0)
        return replace(unrolled, horizon=int(horizon), step=step, start=start).with_restarts()

    def with_restarts(self) -> "Game":
        """Returns this episodic game with every outcome of its last step leading back to the start."""
        assert self.step is not None and self.horizon is not None
        selection = add_restarts(self.dynamics, self.start, is_final=self.step == self.horizon - 1)
        return replace(self.select(selection), start=read_only(self.start, np.float64))

    def select(self, selection: Selection) -> "Game":
        """Returns a game with the selection's dynamics, whose states, cells and outcomes copy their originals here."""
        signal = self.signal
        if signal is not None:
            signal = Signal(signal.labels, signal.index[selection.outcomes])
        game = replace(
            self,
            dynamics=selection.dynamics,
            reward=_select_quantity(self.reward, selection),
            opponent_reward=None if self.opponent_reward is None else _select_quantity(self.opponent_reward, selection),
            duration=None if self.duration is None else _select_quantity(self.duration, selection),
            signal=signal,
        )
        states = selection.states
        if states is None:
            return game

        first, second = (replace(actions, menu_of=actions.menu_of[states]) for actions in self.actions)
        return replace(
            game,
            actions=(first, second),
            valuation=read_only(self.valuation[states], np.int64),
            start=read_only(self.start[states], np.float64),
            step=None if self.step is None else self.step[states],
            terminal=None if self.terminal is None else self.terminal[states],
        )

    def __deepcopy__(self, memo: object) -> "Game":
        return self  # nothing in a game changes

    def __repr__(self) -> str:
        sizes = "×".join(str(actions.width) for actions in self.actions)
        return f"Game({self.title!r}, states={self.states}, actions={sizes})"

    def _repr_html_(self) -> str:
        from gamelang.model.notebook import game_html

        return game_html(self)


def _check_objective(game: Game, discount: float | None, horizon: int | None) -> None:
    if game.horizon is not None:
        raise GamelangError("this game is already unrolled for its horizon; change the horizon in its source")
    if discount is not None and horizon is not None:
        raise GamelangError("a game has a horizon or a discount, not both")
    if discount is not None and not (isinstance(discount, SupportsFloat) and 0 <= float(discount) < 1):
        hint = "; with none, the objective is the average, or the total if there are terminal states"
        raise GamelangError(f"the discount must be at least 0 and below 1, not {discount!r}{hint * (discount == 1)}")
    if horizon is not None and not (isinstance(horizon, int | np.integer) and horizon >= 1):
        raise GamelangError(f"the horizon must be a positive integer, not {horizon!r}")
    if game.duration is not None and (discount is not None or horizon is not None):
        raise GamelangError("durations apply to the long-run objective, not with a horizon or a discount")


def _select_quantity(quantity: Quantity, selection: Selection) -> Quantity:
    mean = read_only(quantity.mean[selection.cells], np.float64)
    if quantity.realised is None:
        return Quantity(mean)
    return Quantity(mean, read_only(quantity.realised[selection.outcomes], np.float64))
