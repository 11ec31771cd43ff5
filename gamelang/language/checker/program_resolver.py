"""What names mean in a program that sits in one seat of a compiled game.

A program's routines supply the inputs "state", "cell", "outcome" and "successor" (indices into the game), "own" and
"other" (actions, numbered within the state), "clock" (stages played) and "active" (experts in use). All else is
looked up from those.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.builtins import Arguments
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.history import History
from gamelang.language.checker.resolver import NameResolver, forbid, in_state
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.checker.spec import Spec
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ZERO, Input, Place, Term, integer
from gamelang.language.ir.types import BOOL, INT, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.model.dynamics import cell_actions
from gamelang.model.game import Game, Quantity
from gamelang.support.errors import GamelangError, Span, SpecError
from gamelang.tables.records import read_table

OUTCOMES = ("me", "other", "reward", "duration", "signal", "next", "probability")
_transposed: WeakKeyDictionary[Quantity, np.ndarray] = WeakKeyDictionary()


@dataclass(frozen=True)
class Seating:
    """Where and how a program plays."""

    game: Game
    seat: int
    stages: int = 0  # the length of a run, which a program that reads its whole history needs room for
    experts: int = 0  # if not 0, a learner's actions are this many experts
    growing: bool = False  # only the first "active" experts are in use
    categories: bool = False  # a learner has a memory for each category of a classifier, as well as for each state
    advice_width: int = 0  # how far apart the experts' mixed actions lie
    # Gives `reward_scale()` and `best_rate()`, which take a solver. A program that is only checked needs none.
    scale_of: Callable[[Game, int], tuple[float, float, float]] = lambda game, seat: (0.0, 1.0, 1.0)


class ProgramResolver(NameResolver):
    def __init__(self, seating: Seating) -> None:
        game = self.game = seating.game
        self.spec: Spec | None = game.spec
        super().__init__(self.spec.module if self.spec else None)
        self.seating, self.seat = seating, seating.seat
        self.players = list(game.players)
        self.action_labels = [self.know(Labels(each.labels, f"an action of `{each.player}`")) for each in game.actions]
        self.own_labels = self.action_labels[self.seat]
        if seating.experts:
            self.own_labels = Labels(tuple(range(seating.experts)), "an expert")
        self.states = {each.name: each for each in self.spec.states} if self.spec else {}
        self.chances = {each.name: each for each in self.spec.chances} if self.spec else {}
        for each in self.states.values():
            if isinstance(each.place.type, Labels):
                self.know(each.place.type)
        self.labels.update(label for label in (game.signal.labels if game.signal else ()) if isinstance(label, str))
        self.state = ZERO if game.states == 1 else Input(INT, "state", bounds=(0, game.states - 1))
        self.history = History(self, seating.stages)
        self.recorded_stages: int | None = None
        self._counts: dict[int, Term] = {}
        self._positions: dict[Term, Term] = {}  # of the terms that are known to be available actions
        self.functions.update(
            best_rate=self._best_rate,
            continuation=self._continuation,
            duration=lambda arguments: self._expected(game.duration, arguments),
            index=self._index,
            last=self.history.last,
            next=self._next,
            payoff=lambda arguments: self._expected(game.reward_of(self.seat), arguments),
            probability=self._probability,
            recent=self.history.recent,
            replay=self._replay,
            reward_bounds=self._reward_bounds,
            reward_scale=self._reward_scale,
            stages_played=self._stages_played,
            states=self._states,
        )

    def names(self) -> Collection[str]:
        return [*self.states, *self.chances, *self.players]

    def variable(self, name: tree.Name) -> Value | None:
        text, span, game = name.text, name.span, self.game
        if text in ("me", "other") or text in self.players:
            seat = self.seat_of(name)
            what = "me" if seat == self.seat else "other"
            return self._action(seat, build.seen(what, Input(INT, "own" if what == "me" else "other"), span))
        if state := self.states.get(text):
            place = state.place

            def value(positions: list[Term]) -> Term:
                column = build.op(
                    "+", integer(place.base - bool(game.horizon)), sequences.flat_position(state.axes, positions)
                )
                at = build.offset(self.state, len(game.variables), column)
                return build.seen("state", terms.Lookup(place.type, self._valuation, at, bounds=place.bounds), span)

            return sequences.over_axes(state.axes, value)
        if text in self.chances:
            raise SpecError.at(
                span, f"a program cannot see the chance variable `{text}`", "it sees states and outcomes"
            )
        match text:
            case "t":
                return self.history.time(span)
            case "state":
                return build.seen("state", self.state, span)
            case "reward":
                return build.seen(text, self._realised(game.reward_of(self.seat)), span)
            case "duration":
                return build.seen(text, self._realised(game.duration) if game.duration else build.real(1), span)
            case "signal":
                return build.seen(text, self._signal(span), span)
            case "discount" if game.discount is not None:
                return build.real(game.discount)
            case "horizon" if game.horizon:
                return integer(game.horizon)
            case "step" if game.horizon:
                return build.seen("state", self.step(), span)
            case "episode" if game.horizon:
                return build.op("//", self._clock(span), integer(game.horizon))
            case "discount" | "horizon" | "step" | "episode":
                raise SpecError.at(
                    span, f"`{text}` needs a game with a `{'discount' if text == 'discount' else 'horizon'}`"
                )
        return None

    @cached_property
    def _valuation(self) -> np.ndarray:
        return self.game.valuation.ravel()

    def step(self) -> Term:
        assert self.game.step is not None
        return self._by_state(self.game.step)

    def _by_state(self, values: np.ndarray) -> Term:
        return integer(int(values[0])) if values.min() == values.max() else build.lookup(INT, values, self.state)

    def _clock(self, span: Span) -> Term:
        return build.seen("clock", Input(INT, "clock", bounds=(0, np.inf)), span)

    def successor(self) -> Term:
        return ZERO if self.game.states == 1 else Input(INT, "successor", bounds=self.state.bounds)

    def _realised(self, quantity: Quantity) -> Term:
        if quantity.realised is None:
            return terms.Lookup(REAL, quantity.mean, Input(INT, "cell"))
        return terms.Lookup(REAL, quantity.realised, Input(INT, "outcome"))

    def _signal(self, span: Span) -> Term:
        if self.game.signal is None:
            raise SpecError.at(span, "this game has no `signal`")
        labels = self.game.signal.labels
        index = terms.Lookup(INT, self.game.signal.index, Input(INT, "outcome"), bounds=(0, len(labels) - 1))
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
        """How many actions the game offers, even to a learner that chooses among experts."""
        return self._by_state(self.game.dynamics.columns if seat else self.game.dynamics.rows)

    def count(self, seat: int) -> Term:
        """Always the same term, by which the compiler knows a loop over all of the actions."""
        if seat not in self._counts:
            experts = self.seating.experts
            in_use = Input(INT, "active", bounds=(1, experts)) if self.seating.growing else integer(experts)
            self._counts[seat] = in_use if self._are_experts(seat) else self._available(seat)
        return self._counts[seat]

    def _action(self, seat: int, position: Term) -> Term:
        actions, labels = self.game.actions[seat], self._labels(seat)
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
        """An action's number within the state; of each value, for a distribution."""
        actions, labels = self.game.actions[seat], self._labels(seat)

        def available(action: Term) -> Term:
            index = build.cast(action, INT)
            if self._are_experts(seat):
                inside = build.compare("<", index, self.count(seat))
                return build.provided(inside, index, build.fail(span, "the expert ", action, " is not in use yet"))
            at = build.offset(self._by_state(actions.menu_of), len(labels.values), index)
            failure = build.fail(span, "`", action, f"` is not available to `{actions.player}` in this state")
            found = terms.Lookup(INT, actions.positions.ravel(), at)
            return build.bind(found, lambda found: build.provided(build.compare(">=", found, ZERO), found, failure))

        def of(action: Term) -> Term:
            if action in self._positions:
                return self._positions[action]
            everywhere = not self.seating.growing if self._are_experts(seat) else actions.everywhere
            return build.cast(action, INT) if everywhere else build.bind(action, available)

        return build.mapped(conversion.converted(sequences.single(value, span), labels, span), of)

    def _expected(self, quantity: Quantity | None, arguments: Arguments) -> Value:
        """`payoff(a, b)` and `duration(a, b)`."""
        own, other = (
            self.position(seat, arguments.scope.term(node), node.span)
            for seat, node in zip((self.seat, 1 - self.seat), arguments.nodes(2), strict=True)
        )
        if quantity is None:
            return build.real(1)
        count, first_cell = self._available(self.seat), self._by_state(self.game.dynamics.cell_start[:-1])

        def against(own: Term, other: Term) -> Term:
            at = build.op("+", first_cell, build.offset(other, count, own))
            return terms.Lookup(REAL, self._by_other_action(quantity), at)

        def of_expert(given: list[Term]) -> Term:
            loop = build.loop(count, arguments.span)
            at = build.offset(given[0], self.seating.advice_width, loop.counter)
            share = build.op("*", build.load(Place("advice", "advice", REAL), at), against(loop.counter, given[1]))
            return build.reduced("sum", (loop,), ZERO, share, arguments.span)

        return build.bind_all([own, other], of_expert) if self.seating.experts else against(own, other)

    def _by_other_action(self, quantity: Quantity) -> np.ndarray:
        """Each state's matrix with the program's own actions adjacent, which is how learners read it."""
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
        """Where an action or another label stands in its declaration, from 0."""
        (node,) = arguments.nodes(1)
        label = sequences.sure(arguments.scope.value(node), node.span)
        if not isinstance(label.type, Labels):
            raise SpecError.at(node.span, f"`index` takes an action or another label, but this is {label.type}")
        return self.position_of_label(label, node.span)

    def _probability(self, arguments: Arguments) -> Value:
        (node,) = arguments.nodes(1)
        position = self.position(self.seat, arguments.scope.term(node), node.span)
        return build.seen("probability", build.load(Place("played", "played", REAL), position), arguments.span)

    # Other functions

    def in_other_state(self, state: Term, node: tree.Node, arguments: Arguments) -> Value:
        """An expression of the state, in another state. Its indices are read in this one."""
        if isinstance(node, tree.Index):
            return arguments.scope.indexed(self.in_other_state(state, node.table, arguments), node)

        def read(scope: Scope) -> Value:
            value, reason = scope.value(node), f"here `{arguments.call.function.text}` cannot take {{}}"
            forbid(value, dict.fromkeys((*OUTCOMES, "time", "memory", "clock"), reason), node.span)
            return in_state(state, value)

        return arguments.scope.elsewhere(node, self.state, read)

    def _next(self, arguments: Arguments) -> Value:
        (node,) = arguments.nodes(1)
        return self.in_other_state(build.seen("next", self.successor(), arguments.span), node, arguments)

    def _stages_played(self, arguments: Arguments) -> Value:
        """The run's own count of stages. A learner's `t` counts only those played with its present memory."""
        arguments.nodes(0)
        return self._clock(arguments.span)

    def _states(self, arguments: Arguments) -> Value:
        arguments.nodes(0)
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

    def _continuation(self, arguments: Arguments) -> Value:
        """The weight that the objective gives to what follows this stage."""
        arguments.nodes(0)
        game = self.game
        if game.step is None or game.horizon is None:
            return build.real(1 if game.discount is None else game.discount)
        return build.seen("state", build.cast(self._by_state(1 * (game.step < game.horizon - 1)), REAL), arguments.span)

    def _replay(self, arguments: Arguments) -> Value:
        name, column = map(arguments.text, arguments.nodes(2))
        labels, span = self.action_labels[self.seat], arguments.span
        try:
            recorded = read_table(arguments.scope.module.folder / name, [column]).indices(column, labels.values)
        except GamelangError as error:
            raise SpecError.at(span, str(error)) from None
        self.recorded_stages = min(len(recorded), self.recorded_stages or len(recorded))
        clock, message = self._clock(span), f"{name} has only {len(recorded):,} rows, and a replay never wraps"
        inside = build.compare("<", clock, integer(len(recorded)))
        return build.provided(inside, terms.Lookup(labels, recorded.astype(np.int64), clock), build.fail(span, message))
