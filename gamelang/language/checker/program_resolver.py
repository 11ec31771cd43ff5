"""Gives names their meaning in a program that plays in one seat of a compiled game.

A program's routines supply the inputs "state", "cell", "outcome" and "successor" (indices into the game), "own" and
"other" (actions, numbered within the state), "clock" (stages played) and "active" (experts in use). Everything else is
looked up in the game's arrays by those.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.builtins import Arguments
from gamelang.language.checker.computed_lists import LIST_FUNCTIONS
from gamelang.language.checker.continuous import DISTRIBUTIONS
from gamelang.language.checker.diagnostics import AlreadyReported
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.history import History
from gamelang.language.checker.log_reader import LogReader
from gamelang.language.checker.resolver import NameResolver, forbid, in_state, missing_setting_error
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.checker.spec import Spec
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ZERO, Input, Place, Term, integer
from gamelang.language.ir.types import BOOL, INT, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.model.dynamics import cell_actions
from gamelang.model.game import Game, Quantity
from gamelang.support.errors import Span, SpecError

# What a program can read only once both players have acted.
OUTCOMES = ("me", "other", "reward", "duration", "signal", "next", "probability")
# What a real system reports of a stage, a word for each: two doubles, and an index into the signal's labels.
OBSERVED = ("reward", "duration", "signal")
_transposed: WeakKeyDictionary[Quantity, np.ndarray] = WeakKeyDictionary()


@dataclass(frozen=True)
class Seating:
    """Where and how a program plays.

    Attributes:
        game: The game.
        seat: 0 for P1, and 1 for P2.
        stages: The length of a run, for which a program that reads its whole history needs room.
        experts: If not 0, a learner's actions are this many experts.
        growing: Whether only some of the experts are in use, as many as the input "active" says.
        categories: Whether a learner has a memory bank for each category of a classifier, as well as for each state.
        advice_width: The number of cells between one expert's mixed action and the next.
        scale_of: Gives the two ends of `reward_scale()` and then `best_rate()`, for a game and a seat. Those take a
            solver, so a program that is only checked gets the default.
        observed: Whether it plays a real system, and so reads what `OBSERVED` lists from the area "observed".
        mixed: The seats whose mixed actions take the place of their actions (see `mixed_feedback.py`).
        noise: The probability that a chosen action is replaced by another.
    """

    game: Game
    seat: int
    stages: int = 0
    experts: int = 0
    growing: bool = False
    categories: bool = False
    advice_width: int = 0
    scale_of: Callable[[Game, int], tuple[float, float, float]] = lambda game, seat: (0.0, 1.0, 1.0)
    observed: bool = False
    mixed: tuple[int, ...] = ()
    noise: float = 0.0


class ProgramResolver(NameResolver):
    """The names and the built-in functions of one program in one seat.

    Attributes:
        action_labels: Each player's actions in the game.
        own_labels: What the program chooses among: its player's actions, or the experts.
        states: The state variables, by name.
        chances: The chance variables, by name. A program cannot read them.
        state: The index of the current state.
        history: The past values that the program reads.
        logs: The logs that the program reads.
    """

    def __init__(self, seating: Seating) -> None:
        game = seating.game
        self.game = game
        self.spec: Spec | None = game.spec
        super().__init__(self.spec.module if self.spec else None)
        self.seating = seating
        self.seat = seating.seat
        self.players = list(game.players)
        self.failed.update(self.spec.failed if self.spec else ())

        self.action_labels = []
        for actions in game.actions:
            labels = Labels(actions.labels, f"an action of `{actions.player}`")
            self.action_labels.append(self.register_labels(labels))
        self.own_labels = self.action_labels[self.seat]
        if seating.experts:
            self.own_labels = Labels(tuple(range(seating.experts)), "an expert")
        self.states = {each.name: each for each in self.spec.states} if self.spec else {}
        self.chances = {each.name: each for each in self.spec.chances} if self.spec else {}
        for each in self.states.values():
            if isinstance(each.place.type, Labels):
                self.register_labels(each.place.type)
        if game.signal:
            self.labels.update(label for label in game.signal.labels if isinstance(label, str))

        self.state = ZERO if game.states == 1 else Input(INT, "state", bounds=(0, game.states - 1))
        self.history = History(self, seating.stages)
        self.logs = LogReader(self)
        self._counts: dict[int, Term] = {}
        self._positions: dict[Term, Term] = {}  # of the terms that are known to be available actions
        self.functions.update(DISTRIBUTIONS | LIST_FUNCTIONS)
        self.functions.update(
            best_rate=self._best_rate,
            by_action=self._by_action,
            context=self.logs.context,
            continuation=self._continuation,
            duration=lambda arguments: self._expected(game.duration, arguments),
            executed_probability=self._executed_probability,
            has_goal=self._has_goal,
            index=self._index,
            last=self.history.last,
            next=self._next,
            payoff=lambda arguments: self._expected(game.reward_of(self.seat), arguments),
            probability=self._probability,
            recent=self.history.recent,
            replay=self.logs.replay,
            reward_bounds=self._reward_bounds,
            reward_scale=self._reward_scale,
            stages_played=self._stages_played,
            states=self._states,
        )

    def names(self) -> Collection[str]:
        return [*self.states, *self.chances, *self.players]

    def reads(self, roots: list[Term]) -> dict[str, Span]:
        """Returns each thing that some terms read, with the place where they first do."""
        reads = [term for term in terms.walk(*roots) if isinstance(term, terms.Seen)]
        return {read.what: read.span for read in reversed(reads)}

    def variable(self, name: tree.Name) -> Value | None:
        text = name.text
        span = name.span
        if text in ("me", "other") or text in self.players:
            seat = self.seat_of(name)
            if seat == self.seat:
                return self._action(seat, build.seen("me", Input(INT, "own"), span))
            return self._action(seat, build.seen("other", Input(INT, "other"), span))
        if text in self.states:
            return self._state_variable(self.states[text], span)
        if text in self.chances:
            raise SpecError.at(
                span, f"a program cannot see the chance variable `{text}`", "it sees states and outcomes"
            )
        return self._built_in_name(text, span)

    def _state_variable(self, variable: StoredVariable, span: Span) -> Value:
        place = variable.place
        # The game's valuation has no column for the step, which is the first cell of an episodic game's state.
        first_column = place.base - 1 if self.game.horizon else place.base

        def entry(positions: list[Term]) -> Term:
            column = build.op("+", integer(first_column), sequences.flat_position(variable.axes, positions))
            position = build.offset(self.state, len(self.game.variables), column)
            return build.seen("state", terms.Lookup(place.type, self._valuation, position, bounds=place.bounds), span)

        return sequences.over_axes(variable.axes, entry)

    def _built_in_name(self, text: str, span: Span) -> Value | None:
        game = self.game
        match text:
            case "t":
                return self.history.time(span)
            case "state":
                return build.seen("state", self.state, span)
            case "reward":
                return build.seen(text, self._realised(text, game.reward_of(self.seat)), span)
            case "duration":
                duration = self._realised(text, game.duration) if game.duration else build.real(1)
                return build.seen(text, duration, span)
            case "signal":
                return build.seen(text, self._signal(span), span)
            case "discount" if game.discount is not None:
                return build.real(game.discount)
            case "horizon" if game.horizon:
                return integer(game.horizon)
            case "step" if game.horizon:
                return build.seen("state", self.step(), span)
            case "episode" if game.horizon:
                return build.op("//", self.clock(span), integer(game.horizon))
            case "discount" | "horizon" | "step" | "episode":
                raise missing_setting_error(text, span)
        return None

    @cached_property
    def _valuation(self) -> np.ndarray:
        return self.game.valuation.ravel()

    def step(self) -> Term:
        """Returns the step within the episode, in an episodic game."""
        assert self.game.step is not None
        return self._by_state(self.game.step)

    def is_terminal(self, state: Term) -> Term:
        """Returns whether play has ended in a state, in a game with a goal."""
        return build.lookup(BOOL, self._terminal, state)

    @cached_property
    def _terminal(self) -> np.ndarray:
        return np.array(self.game.terminal, np.int64)

    def ends_episode(self, span: Span) -> Term:
        """Returns whether this stage reaches the goal or is an episode's last step. One of those must be possible."""
        game = self.game
        ends = []
        if game.horizon:
            ends.append(build.compare("==", self.step(), integer(game.horizon - 1)))
        if game.terminal is not None:
            ends.append(build.seen("next", self.is_terminal(self.successor()), span))
        return build.any_of(ends)

    def _by_state(self, values: np.ndarray) -> Term:
        """Returns the current state's entry of an integer array, as a constant if all are equal."""
        return integer(int(values[0])) if values.min() == values.max() else build.lookup(INT, values, self.state)

    def clock(self, span: Span) -> Term:
        """Returns the number of stages played in the run."""
        return build.seen("clock", Input(INT, "clock", bounds=(0, np.inf)), span)

    def successor(self) -> Term:
        """Returns the index of the next state."""
        return ZERO if self.game.states == 1 else Input(INT, "successor", bounds=self.state.bounds)

    def _realised(self, name: str, quantity: Quantity) -> Term:
        """Returns the value that a reward or the duration had in this stage."""
        if self.seating.observed:
            return build.load(Place("observed", name, REAL, base=OBSERVED.index(name)))
        if quantity.realised is None:
            return terms.Lookup(REAL, quantity.mean, Input(INT, "cell"))
        return terms.Lookup(REAL, quantity.realised, Input(INT, "outcome"))

    def _signal(self, span: Span) -> Term:
        if self.game.signal is None:
            raise SpecError.at(span, "this game has no `signal`")
        labels = self.game.signal.labels
        bounds = (0, len(labels) - 1)
        index: Term = terms.Lookup(INT, self.game.signal.index, Input(INT, "outcome"), bounds=bounds)
        if self.seating.observed:
            index = build.load(Place("observed", "signal", INT, bounds=bounds, base=OBSERVED.index("signal")))
        for kind, python_type in ((BOOL, bool), (INT, int), (REAL, float)):
            if all(type(label) is python_type for label in labels):
                return build.lookup(kind, list(labels), index)  # type: ignore[arg-type]
        return build.cast(index, Labels(labels, "a value of `signal`"))  # type: ignore[arg-type]

    # Actions

    def seat_of(self, node: tree.Node) -> int:
        if isinstance(node, tree.Name) and node.text in ("me", "other"):
            return self.seat if node.text == "me" else 1 - self.seat
        return super().seat_of(node)

    def _are_experts(self, seat: int) -> bool:
        return seat == self.seat and self.seating.experts > 0

    def _labels(self, seat: int) -> Labels:
        return self.own_labels if seat == self.seat else self.action_labels[seat]

    def _available(self, seat: int) -> Term:
        """Returns how many actions the game offers, even to a learner that chooses among experts."""
        return self._by_state(self.game.dynamics.columns if seat else self.game.dynamics.rows)

    def count(self, seat: int) -> Term:
        """Returns how many choices a seat has in the current state.

        It is always the same term, by which the code generator recognises a loop over all the actions.
        """
        if seat not in self._counts:
            experts = self.seating.experts
            in_use = Input(INT, "active", bounds=(1, experts)) if self.seating.growing else integer(experts)
            self._counts[seat] = in_use if self._are_experts(seat) else self._available(seat)
        return self._counts[seat]

    def _action(self, seat: int, position: Term) -> Term:
        """Returns the label of the action at a position among those available."""
        actions = self.game.actions[seat]
        labels = self._labels(seat)
        if self._are_experts(seat) or actions.everywhere:
            action = build.cast(position, labels)
        else:
            at = build.offset(self._by_state(actions.menu_of), actions.width, position)
            action = terms.Lookup(labels, actions.menus.ravel(), at)
        self._positions[action] = position
        return action

    def actions(self, seat: int, span: Span) -> Table:
        return Table(self.count(seat), lambda position: self._action(seat, position), domain=self._labels(seat))

    def position(self, seat: int, value: Value, span: Span) -> Term:
        """Converts an action, or each of a distribution, to its position among those available.

        An action that is not available in the current state is a run-time error at `span`.
        """
        actions = self.game.actions[seat]
        labels = self._labels(seat)

        def checked_position(action: Term) -> Term:
            index = build.cast(action, INT)
            if self._are_experts(seat):
                inside = build.compare("<", index, self.count(seat))
                return build.guarded_by(inside, index, build.fail(span, "the expert ", action, " is not in use yet"))
            at = build.offset(self._by_state(actions.menu_of), len(labels.values), index)
            failure = build.fail(span, "`", action, f"` is not available to `{actions.player}` in this state")
            found = terms.Lookup(INT, actions.positions.ravel(), at)
            return build.bind(found, lambda found: build.guarded_by(build.compare(">=", found, ZERO), found, failure))

        def position_of(action: Term) -> Term:
            if action in self._positions:
                return self._positions[action]
            everywhere = not self.seating.growing if self._are_experts(seat) else actions.everywhere
            return build.cast(action, INT) if everywhere else build.bind(action, checked_position)

        return build.map_values(conversion.convert(sequences.as_term(value, span), labels, span), position_of)

    def _expected(self, quantity: Quantity | None, arguments: Arguments) -> Value:
        """Checks `payoff(a, b)` or `duration(a, b)`."""
        own_node, other_node = arguments.nodes(2)
        own = self.position(self.seat, arguments.scope.term(own_node), own_node.span)
        other = self.position(1 - self.seat, arguments.scope.term(other_node), other_node.span)
        return self._mean(quantity, own, other, arguments.span)

    def _mean(self, quantity: Quantity | None, own: Term, other: Term, span: Span) -> Term:
        """Returns a quantity's mean at two positions. For an expert, it is the mean under that expert's advice."""
        if quantity is None:
            return build.real(1)
        if not self.seating.experts:
            return self._mean_of_actions(quantity, own, other)

        def of_expert(positions: list[Term]) -> Term:
            expert, other = positions
            loop = build.loop(self._available(self.seat), span)
            offset = build.offset(expert, self.seating.advice_width, loop.counter)
            probability = build.load(Place("advice", "advice", REAL), offset)
            share = build.op("*", probability, self._mean_of_actions(quantity, loop.counter, other))
            return build.reduction("sum", (loop,), ZERO, share, span)

        return build.bind_all([own, other], of_expert)

    def _mean_of_actions(self, quantity: Quantity, own: Term, other: Term) -> Term:
        first_cell = self._by_state(self.game.dynamics.cell_start[:-1])
        cell = build.op("+", first_cell, build.offset(other, self._available(self.seat), own))
        return terms.Lookup(REAL, self._by_other_action(quantity), cell)

    def _by_other_action(self, quantity: Quantity) -> np.ndarray:
        """Returns the means by cell with the program's own actions adjacent, as learners read them."""
        if self.seat == 1:
            return quantity.mean
        if quantity not in _transposed:
            dynamics = self.game.dynamics
            state, row, column = cell_actions(dynamics)
            transposed = np.empty_like(quantity.mean)
            transposed[dynamics.cell_start[state] + column * dynamics.rows[state] + row] = quantity.mean
            _transposed[quantity] = transposed  # only once it is full, since another thread may be looking
        return _transposed[quantity]

    def _index(self, arguments: Arguments) -> Value:
        """Checks `index(label)`: the label's position in its declaration, from 0."""
        (node,) = arguments.nodes(1)
        label = sequences.as_scalar(arguments.scope.value(node), node.span)
        if not isinstance(label.type, Labels):
            raise SpecError.at(node.span, f"`index` takes an action or another label, but this is {label.type}")
        return self.position_of_label(label, node.span)

    def _probability(self, arguments: Arguments) -> Value:
        (node,) = arguments.nodes(1)
        position = self.position(self.seat, arguments.scope.term(node), node.span)
        return build.seen("probability", build.load(Place("played", "played", REAL), position), arguments.span)

    def _executed_probability(self, arguments: Arguments) -> Value:
        """Checks `executed_probability(a)`, which allows for noise. Noise replaces actions, but never an expert."""
        meant = sequences.as_scalar(self._probability(arguments), arguments.span)
        if not self.seating.noise or self.seating.experts:
            return meant
        count = build.cast(self.count(self.seat), REAL)
        others = build.op("max", build.op("-", count, build.real(1)), build.real(1))
        net_gain = build.op("-", build.real(1), build.op("*", count, meant))
        return build.op("+", meant, build.op("*", build.op("/", build.real(self.seating.noise), others), net_gain))

    def _by_action(self, arguments: Arguments) -> Value:
        """Checks `by_action(list)`: the same list, which must have an entry for each action or expert."""
        (node,) = arguments.nodes(1)
        entries = arguments.scope.value(node)
        if not isinstance(entries, Table):
            raise SpecError.at(node.span, "`by_action` takes a list")
        wanted = integer(len(self.own_labels.values))
        unit = "expert" if self.seating.experts else "action"
        message = (f"`{node.span.text}` needs an entry for each {unit}, ", wanted, " in all, but has ")
        count = conversion.check_range(entries.count, wanted, wanted, node.span, lambda found: (*message, found))

        def entry(position: Term) -> Term:
            return build.bind(count, lambda _: sequences.as_scalar(entries.at(position), node.span))

        return replace(entries, count=count, at=entry)

    # Other functions

    def in_other_state(self, state: Term, node: tree.Node, arguments: Arguments) -> Value:
        """Checks an expression of the state as it is in `state`. Its indices are read in this one."""
        if isinstance(node, tree.Index):
            return arguments.scope.index(self.in_other_state(state, node.table, arguments), node)

        def read(scope: Scope) -> Value:
            value = scope.value(node)
            reason = f"here `{arguments.call.function.text}` cannot take {{}}"
            forbid(value, dict.fromkeys((*OUTCOMES, "time", "memory", "clock"), reason), node.span)
            return in_state(state, value)

        return arguments.scope.read_at_other_stage(node, self.state, read)

    def _next(self, arguments: Arguments) -> Value:
        (node,) = arguments.nodes(1)
        return self.in_other_state(build.seen("next", self.successor(), arguments.span), node, arguments)

    def _stages_played(self, arguments: Arguments) -> Value:
        """Checks `stages_played()`. Unlike a learner's `t`, it counts every stage of the run."""
        arguments.nodes(0)
        return self.clock(arguments.span)

    def _states(self, arguments: Arguments) -> Value:
        arguments.nodes(0)
        if "state" in self.failed:
            raise AlreadyReported
        return sequences.of_range(ZERO, integer(self.game.states - 1), arguments.span)

    def _reward_bounds(self, arguments: Arguments) -> Value:
        arguments.nodes(0)
        return sequences.of_items([build.real(end) for end in self.game.reward_of(self.seat).bounds], arguments.span)

    def _reward_scale(self, arguments: Arguments) -> Value:
        arguments.nodes(0)
        low, high, _ = self.seating.scale_of(self.game, self.seat)
        return sequences.of_items([build.real(low), build.real(high)], arguments.span)

    def _best_rate(self, arguments: Arguments) -> Value:
        arguments.nodes(0)
        return build.real(self.seating.scale_of(self.game, self.seat)[2])

    def _has_goal(self, arguments: Arguments) -> Value:
        arguments.nodes(0)
        return terms.FALSE if self.game.terminal is None else terms.TRUE

    def _continuation(self, arguments: Arguments) -> Value:
        """Checks `continuation()`: the weight that the objective gives to what follows this stage."""
        arguments.nodes(0)
        game = self.game
        if game.terminal is not None:
            goes_on = build.cast(build.negation(self.ends_episode(arguments.span)), INT)
            return build.op("*", build.cast(goes_on, REAL), build.real(1 if game.discount is None else game.discount))
        if game.step is None or game.horizon is None:
            return build.real(1 if game.discount is None else game.discount)
        continues = (game.step < game.horizon - 1).astype(np.int64)
        return build.seen("state", build.cast(self._by_state(continues), REAL), arguments.span)
