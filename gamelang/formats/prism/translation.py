"""Puts together the .game source of a PRISM model and one query."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from gamelang.formats import source
from gamelang.formats.prism import moves
from gamelang.formats.prism.concurrency import concurrent_moves
from gamelang.formats.prism.expressions import ATOM, COMPARISON, OR, Code, Expressions, all_of, negation
from gamelang.formats.prism.interleaving import interleaved_moves
from gamelang.formats.prism.marks import MappedSource
from gamelang.formats.prism.model import Definition, Model, Player, Variable
from gamelang.formats.prism.moves import Moves, Seat
from gamelang.formats.prism.objective import ObjectiveWriter, Reading, is_complement, read_steps
from gamelang.formats.prism.properties import Query
from gamelang.formats.prism.starts import Starts, domain, start_values
from gamelang.formats.prism.updates import UpdateWriter
from gamelang.language.syntax.foreign import Node
from gamelang.support.errors import SpecError, comma_list, did_you_mean, printable

_SOLE_PLAYERS = {"mdp": "scheduler", "dtmc": "chain"}


@dataclass(frozen=True)
class Translation:
    """The source of a game, and how it answers its query.

    Attributes:
        mapped: The source, with the origins of its pieces.
        reading: How the query's value follows from the game's.
        threshold: What the query compares its value with, if it has a threshold.
        horizon: The game's horizon, if it has one that only ends play, so that it can be left out and counted apart.
    """

    mapped: MappedSource
    reading: Reading
    threshold: int | Fraction = 0
    horizon: int | None = None


class Translator:
    """Writes one translation: call just one of its public methods, once."""

    def __init__(self, model: Model, definitions: Mapping[str, Definition], starts: Starts | None = None) -> None:
        """Prepares to translate a model.

        Args:
            model: The model.
            definitions: Its constants, formulas and labels, with those of the properties, and with given values.
            starts: The states to start from, in place of the one that the model states outright.
        """
        self._model = model
        self._starts = starts
        self._expressions = Expressions(model, definitions)
        self._start_values, self.has_one_start = start_values(model, self._expressions)
        self._started = all_of([])
        self._starting = ""  # the variable that is true during a stage that only sets the start
        self._sections: list[str] = []

    def for_query(self, query: Query, sets_start: bool = False) -> Translation:
        """Translates the model with a query. `sets_start` asks for a first stage that only leads to the start."""
        steps = read_steps(query.bound, self._expressions)
        seats = self._seats(query)
        sign = self._sign(query)
        objective = self._write_model(seats, sign, sets_start or steps.count == 0)
        objective.write_query(query, steps, sign)

        reading = Reading(sign, int(is_complement(query)), is_probability=query.operator != "R")
        threshold = self._expressions.evaluate(query.threshold, "double") if query.threshold else 0
        if query.threshold and reading.is_probability and not 0 <= threshold <= 1:
            raise SpecError.at(query.threshold.span, "a probability is from 0 to 1")
        horizon = None if steps.count is None or query.path == "I" else steps.count + bool(self._starting)
        heading = f"# {printable(' '.join(query.span.text.split()))} is {reading}."
        return Translation(self._finish([heading, *objective.lines]), reading, threshold, horizon)

    def without_query(self) -> Translation:
        """Translates the model alone. The first player is P1, and earns the first reward structure."""
        objective = self._write_model(self._seats(None))
        objective.write_default()
        return Translation(self._finish(objective.lines), Reading())

    def reachable_states(self, condition: Node | None) -> MappedSource:
        """Writes a game with the model's states, which pays 1 in those that satisfy a condition."""
        objective = self._write_model(self._seats(None))
        objective.write_condition(condition)
        return self._finish(objective.lines)

    def initial_states(self) -> MappedSource:
        """Writes a game that stands still, and pays 1 in just the states that `init … endinit` allows."""
        initial = self._model.initial
        assert initial
        player = self._expressions.fresh("player")
        lines = [f"actions {player}: pass", f"reward {player} = {self._expressions.write(initial).text}"]
        for variable in self._model.variables:
            values = "[false, true]" if variable.type == "bool" else domain(variable, self._expressions)
            lines.append(self._state(variable, self._start_values.get(variable.name, f"uniform({values})")))
        return self._finish([self._expressions.marks.mark("\n".join(lines), initial.span)])

    # The players

    def _seats(self, query: Query | None) -> tuple[Seat, Seat]:
        model = self._model
        if model.type in _SOLE_PLAYERS:
            if query and query.coalition and query.coalition[0].kind != "everyone":
                raise SpecError.at(query.coalition[0].span, f"the model is of type {model.type}, and has no players")
            return Seat(self._expressions.fresh(_SOLE_PLAYERS[model.type]), ()), Seat("", ())

        coalition = self._coalition(query) if query else model.players[:1]
        sides = (
            tuple(player for player in model.players if player in coalition),
            tuple(player for player in model.players if player not in coalition),
        )
        first, second = (Seat(self._expressions.fresh(_name_of(players)), players) for players in sides)
        return first, second

    def _coalition(self, query: Query) -> list[Player]:
        """Returns the players that make up P1. Without a coalition, that is all of them."""
        players = self._model.players
        named = {player.name: player for player in players}
        if query.coalition is None or (query.coalition and query.coalition[0].kind == "everyone"):
            return players
        known = named | {str(number): player for number, player in enumerate(players, start=1)}
        for member in query.coalition:
            if member.text not in known:
                hint = did_you_mean(member.text, named) or f"the players are {comma_list(named)}"
                raise SpecError.at(member.span, f"there is no player `{member.text}`", hint)
        return [known[member.text] for member in query.coalition]

    def _sign(self, query: Query) -> int:
        """Returns 1 if P1 is to maximise the query's value, and -1 if it is to minimise it."""
        kind = self._model.type
        if kind == "dtmc":  # P1 chooses at most the start, and otherwise either sign will do
            rule = self._starts.rule if self._starts else "avg"
            return {"max": 1, "min": -1}.get(rule, -1 if is_complement(query) else 1)
        if query.direction:
            sign = 1 if query.direction == "max" else -1
        elif query.relation:  # a coalition tries to meet a threshold; without one, every scheduler must meet it
            sign = 1 if query.relation.startswith(">") == (query.coalition is not None) else -1
        else:
            hint = f"write `{query.operator}min=?` or `{query.operator}max=?`"
            raise SpecError.at(query.span, f"a model of type {kind} has choices, so the query needs min or max", hint)
        return -sign if kind == "mdp" and query.coalition == () else sign

    # The model

    def _write_model(self, seats: tuple[Seat, Seat], sign: int = 1, sets_start: bool = False) -> ObjectiveWriter:
        """Writes everything but the objective, and returns the writer of that."""
        model = self._model
        expressions = self._expressions
        for _, command in model.commands():
            expressions.write(command.guard, "bool")
        states = [self._state(variable, self._start_values.get(variable.name)) for variable in model.variables]
        if sets_start or self._starts:
            self._starting = expressions.fresh("starting")
            self._started = negation(Code(self._starting, ATOM))
            states.append(f"state {self._starting}: bool = true  # the first stage only leads to the start")
            states.append(f"transition {self._starting} = false")
        self._add_section(states)

        write_moves = concurrent_moves if model.type == "csg" else interleaved_moves
        stage = write_moves(model, expressions, seats, self._started)
        expressions.built_in = {'"deadlock"': stage.deadlock, '"init"': self._is_initial()}
        if stage.lets and model.type != "csg":
            stage.lets.insert(0, "# Which command each module can run, alone or for an action; 0 if it has none.")
        self._add_section(stage.lets)
        start_number = self._write_actions(seats, stage, sign)
        self._write_updates(stage, start_number)
        self._define_unused()
        return ObjectiveWriter(model, expressions, stage, seats[0].name, self._started)

    def _state(self, variable: Variable, start: str | None) -> str:
        text = f"state {self._expressions.names[variable.name]}: {domain(variable, self._expressions)}"
        return self._expressions.marks.mark(f"{text} = {start}" if start else text, variable.span)

    def _is_initial(self) -> Code:
        if self._model.initial:
            return self._expressions.write(self._model.initial)
        names = self._expressions.names
        return all_of(Code(f"{names[name]} == ({value})", COMPARISON) for name, value in self._start_values.items())

    def _write_actions(self, seats: tuple[Seat, Seat], stage: Moves, sign: int) -> str:
        """Writes the `actions` lines. Returns the source of the number of the start, if there are several."""
        names = [seats[0].name, seats[1].name or self._expressions.fresh("environment")]
        lines = [
            [f"actions {name}: {label} when {condition.within(OR)}" for label, condition in actions]
            for name, actions in zip(names, stage.actions, strict=True)
        ]
        start_number = "0"
        draws = []
        if self._starts and len(self._starts.states) > 1:
            numbers = f"0..{len(self._starts.states) - 1}"
            start_number = self._expressions.fresh("start_number")
            chooser = {"max": 0 if sign > 0 else 1, "min": 1 if sign > 0 else 0}.get(self._starts.rule)
            picked = f"uniform({numbers})" if chooser is None else f"floor({names[chooser]})"
            draws.append(f"chance {start_number} = if {self._starting} then {picked} else 0")
            if chooser is not None:
                lines[chooser].append(f"actions {names[chooser]}: {numbers} when {self._starting}")
        self._add_section([*(lines[0] or [f"actions {names[0]}: pass"]), *lines[1], *draws])
        return start_number

    def _write_updates(self, stage: Moves, start_number: str) -> None:
        expressions = self._expressions
        updates = UpdateWriter(self._model, expressions)
        if stage.checks:
            rules = "\n  and ".join(stage.checks)
            self._add_section(
                [
                    "# A state that breaks PRISM's rules is an error.",
                    f"chance {expressions.fresh('lawful')} =\n  {rules}",
                ]
            )
        for module in self._model.modules:
            if module.commands:
                self._add_section([f"# Module {module.name}", *updates.draw(module, stage.commands[module])])

        lines = []
        for index, variable in enumerate(self._model.variables):
            name = expressions.names[variable.name]
            value = updates.next_value(variable.name)
            if variable.name in expressions.next_names:
                lines.append(moves.declaration(f"let {expressions.next_names[variable.name]}", value))
                value = expressions.next_names[variable.name]
            if self._starts:
                column = [state[index] for state in self._starts.states]
                first = str(column[0]) if len(set(column)) == 1 else f"{column}[{start_number}]"
                value = f"if {self._starting} then {first} else {value.lstrip()}"
            if value != name:
                lines.append(expressions.marks.mark(moves.declaration(f"transition {name}", value), variable.span))
        self._add_section(lines)

    # The whole

    def _add_section(self, lines: list[str]) -> None:
        if lines:
            self._sections.append("\n".join(lines))

    def _finish(self, objective: list[str]) -> MappedSource:
        model = self._model
        expressions = self._expressions
        constants = []
        lets = []
        for name, code in expressions.written.items():
            is_constant = expressions.definitions[name].kind == "constant"
            if is_constant and name not in expressions.fixed and not self._starts:  # any may have decided those
                constants.append(f"param {expressions.names[name]} = {code.text}")
            elif is_constant:
                constants.append(f"let {expressions.names[name]} = {code.text}  # the translation relies on this value")
            else:
                lets.append(f"let {expressions.names[name]} = {code.text}")

        name = Path(model.source.name).name
        title = [f"# Translated from a PRISM model of type {model.type}.", f"game {source.string(name)}"]
        parts = ["\n".join(lines) for lines in (title, constants, lets) if lines]
        text = "\n\n".join([*parts, *self._sections, "\n".join(objective)]) + "\n"
        return expressions.marks.finish(model.source.name, text, model.span)

    def _define_unused(self) -> None:
        """Keeps the model's own definitions that nothing uses, unless they need a constant that has no value."""
        expressions = self._expressions
        for name, definition in self._model.definitions.items():
            if name not in expressions.written and not expressions.lacks_a_value(name):
                expressions.define(name, definition.span)


def _name_of(players: tuple[Player, ...]) -> str:
    return "_and_".join(player.name for player in players) or "nobody"
