"""Checks what a stage yields: the rewards, the duration and the signal. Each may be written as a matrix."""

import sys
from functools import partial

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.diagnostics import Diagnostics
from gamelang.language.checker.model_resolver import ModelResolver
from gamelang.language.checker.sequences import Table, Value, as_term
from gamelang.language.checker.spec import Draw, Yield
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Input, Place, Term
from gamelang.language.ir.types import INT, NEVER, REAL
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError, did_you_mean

_LARGEST_DOUBLE = build.real(sys.float_info.max)
_MOST_SIGNAL_PARTS = 64


class YieldChecker:
    """Checks the yields, and collects the assignments that compute them.

    Attributes:
        yields: The rewards in source order, then the duration, then the parts of the signal.
        before_chance: The assignments of the yields that the state and the actions determine.
        after_transition: The assignments of the others.
    """

    def __init__(self, resolver: ModelResolver, action_lines: list[tree.Actions], diagnostics: Diagnostics) -> None:
        self.resolver = resolver
        self.scope = resolver.scope
        self.action_lines = action_lines
        self.diagnostics = diagnostics
        self.yields: list[Yield] = []
        self.before_chance: list[Draw] = []
        self.after_transition: list[Draw] = []

    def check(
        self, rewards: list[tree.Definition], duration: tree.Definition | None, signal: tree.Definition | None
    ) -> None:
        """Checks the declarations, and adds their mistakes to the diagnostics."""
        rewarded: dict[str, Span] = {}
        for definition in rewards:
            with self.diagnostics.collect(definition):
                self._check_reward(definition, rewarded)
        learner = self.resolver.players[0]
        if learner not in rewarded:
            hint = f"add `reward {learner} = …`; the first player named is the learner"
            self.diagnostics.add(SpecError.at(self.action_lines[0].name.span, f"`{learner}` has no reward", hint))

        if duration:
            with self.diagnostics.collect(duration):
                self._add("duration", self.scope.value(duration.value, partial(self._amount, "duration")), duration)
        if signal:
            with self.diagnostics.collect(signal):
                self._check_signal(signal)

    def _check_reward(self, definition: tree.Definition, rewarded: dict[str, Span]) -> None:
        players = self.resolver.players
        player = definition.name
        if player.text not in players:
            rewarded[players[0]] = player.span  # a misspelt name is not also reported as a missing reward
            hint = did_you_mean(player.text, players) or f"the players are {' and '.join(players)}"
            raise SpecError.at(player.span, f"`{player.text}` is not a player", hint)
        if player.text in rewarded:
            first = f"the first is on line {rewarded[player.text].line}"
            raise SpecError.at(player.span, f"`{player.text}` already has a reward", first)
        rewarded[player.text] = player.span

        value = self.scope.value(definition.value, partial(self._amount, "reward"))
        self._add("reward" if player.text == players[0] else "opponent_reward", value, definition)

    def _check_signal(self, signal: tree.Definition) -> None:
        value = self.scope.value(signal.value, partial(self._played_entry, least_rank=2))
        parts: list[Value] | None = None
        if isinstance(value, Term):
            parts = [value]
        elif value.count.bounds[1] <= _MOST_SIGNAL_PARTS:
            parts = value.items()
        if not parts:
            raise SpecError.at(signal.value.span, f"a signal is one value, or a tuple of up to {_MOST_SIGNAL_PARTS}")
        for part in parts:
            self._add("signal", part, signal)

    def _add(self, name: str, value: Value, definition: tree.Definition) -> None:
        value = as_term(value, definition.value.span)
        place = Place("drawn", name, REAL if value.type is NEVER else value.type)
        by_chance = name == "signal" or value.random or not value.reads.isdisjoint({"chance", "next"})
        self.yields.append(Yield(name, place, by_chance))
        draws = self.after_transition if by_chance else self.before_chance
        draws.append(Draw(build.loop(terms.ONE, definition.name.span), build.load(place), value))

    def _amount(self, what: str, value: Value, span: Span) -> Term:
        """Coerces a "reward" to a finite real, or a "duration" to a finite positive one."""

        def checked(number: Term) -> Term:
            is_infinite = build.compare(">", build.function("fabs", number, span), _LARGEST_DOUBLE, span)
            failures = [(is_infinite, build.fail(span, f"the {what} is infinite"))]
            if what == "duration":
                failure = build.fail(span, "a duration must be positive, but this is ", number)
                failures.append((build.compare("<=", number, build.real(0)), failure))
            return build.choice(REAL, failures, number)

        given = as_term(self._played_entry(value, span), span)
        term = conversion.convert(given, REAL, span)
        if what == "reward" and given.type is not REAL and (given.reads or max(map(abs, given.bounds)) < build.INT_MAX):
            return term  # an integer of 64 bits is finite
        return build.map_values(term, lambda number: build.bind(number, checked))

    def _played_entry(self, value: Value, span: Span, least_rank: int = 1) -> Value:
        """Returns the entry of a matrix for the actions played, or of a list for P1's action in an MDP.

        A single value stays as it is, and so does a table with fewer than `least_rank` dimensions.
        """
        if isinstance(value, Term):
            return value
        some_position = terms.ZERO if value.count.bounds[0] else terms.Local(INT)
        rank = 2 if isinstance(value.at(some_position), Table) else 1
        if rank < least_rank:
            return value
        if rank == 1 and any(line.name.text == self.resolver.players[1] for line in self.action_lines):
            raise SpecError.at(span, "expected a number or a matrix, but this is a list", "a matrix is a list of rows")

        for seat in range(rank):
            value = self._index_by_action(sequences.as_table(value, span), seat, span)
        if isinstance(value, Table):
            hint = "give each player a `reward` of its own"
            raise SpecError.at(span, "the entries of this matrix are lists, not single values", hint)
        return value

    def _index_by_action(self, entries: Table, seat: int, span: Span) -> Value:
        """Indexes a table with keys by a player's action, and any other by its position among those available."""
        resolver = self.resolver
        count = resolver.actions(seat, span).count
        if entries.keys is not None:
            action = Input(resolver.action_labels[seat], f"action {seat}")
            return sequences.index_table(entries, action, span, resolver.position_of_label)

        side = ("rows", "columns")[seat]
        message = (f"the number of {side} is ", entries.count, f", but `{resolver.players[seat]}` has ", count)
        failure = build.fail(span, *message, " actions")
        position = Input(INT, f"position {seat}", bounds=(0, count.bounds[1] - 1))
        return entries.at(build.guarded_by(build.compare("==", entries.count, count), position, failure))
