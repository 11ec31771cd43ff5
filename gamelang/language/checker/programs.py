"""Checks a strategy, automaton, learner or classifier for one seat of a compiled game."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from gamelang.language.checker import conversion, finiteness, storage
from gamelang.language.checker.automata import Automaton
from gamelang.language.checker.calls import follow_calls
from gamelang.language.checker.categories import category_number
from gamelang.language.checker.continuous import has_continuous_draw
from gamelang.language.checker.diagnostics import Diagnostics
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Member
from gamelang.language.checker.memory import MemoryChecker
from gamelang.language.checker.mixed_feedback import MixedResolver
from gamelang.language.checker.modules import Module, declare
from gamelang.language.checker.parameters import parameter_values
from gamelang.language.checker.program_resolver import OUTCOMES, ProgramResolver, Seating
from gamelang.language.checker.resolver import forbid
from gamelang.language.checker.sequences import Value, as_term
from gamelang.language.checker.statements import InferredTypes, StatementChecker, TypeWidened
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ONE, ZERO, Assign, Block, Branch, Place, Statement, Term, integer
from gamelang.language.ir.types import INT
from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError
from gamelang.support.recursion import deep_recursion

NodeType = TypeVar("NodeType", bound=tree.Node)
_NOT_YET = "{} is not known until both have played; `last(…)` gives earlier stages, and `update` sees this one"
_LONGEST_TIME_CYCLE = 2**62


@dataclass(frozen=True, eq=False)
class Program:
    """A checked program, ready for code generation.

    A run's memory is the shared cells, and then one or more memory banks. A learner has a bank for each state and
    category, and any other program has one.

    Attributes:
        source: The program as written.
        seating: Where and how it plays.
        parameters: int64 [member, cell], the arguments of each member.
        memory: Its declared memory, after an automaton's current node.
        cells: The size of a memory bank, with the history that the program reads.
        shared_cells: The size of the memory that is declared `each run`.
        start: The statements that start a memory bank.
        shared_start: The statements that start the shared cells.
        count: The number of actions, or experts, to choose from.
        output: The position of the action among those available. For a classifier, the number of the category.
        update: The statements that run after each stage.
        finite_update: `update` with `t` kept to a cycle. None if the program is plainly not finite.
        most_nodes: How many memories are worth searching through, to find whether it is finite.
        sees: Each thing that it reads, such as "other", "state" or "time", with the place where it first does.
        recorded_stages: The length of the log that it replays, if any.
    """

    source: tree.Program
    seating: Seating
    parameters: np.ndarray
    memory: list[StoredVariable]
    cells: int
    shared_cells: int
    start: Block
    shared_start: Block
    count: Term
    output: Term
    update: Block
    finite_update: Block | None
    most_nodes: float
    sees: dict[str, Span]
    recorded_stages: int | None

    @property
    def width(self) -> int:
        """The most actions, or experts, that it chooses among in any state."""
        return self.seating.experts or self.seating.game.actions[self.seating.seat].width

    @property
    def has_memory_banks(self) -> bool:
        """Whether a run can have more than one memory bank."""
        return self.source.kind == "learner" and (self.seating.game.states > 1 or self.seating.categories)

    @property
    def remembers(self) -> bool:
        """Whether it has memory, or reads how many stages have been played."""
        return self.cells + self.shared_cells > 0 or "clock" in self.sees

    @property
    def forgets_each_episode(self) -> bool:
        """Whether all that it remembers is declared `each episode`."""
        variables = [each for each in self.source.members if isinstance(each, tree.Variable)]
        names = {each.name.text for each in variables if each.each and each.each.text == "episode"}
        forgotten = sum(variable.place.size for variable in self.memory if variable.name in names)
        return forgotten == self.cells + self.shared_cells and "clock" not in self.sees

    @cached_property
    def draws(self) -> bool:
        """Whether its memory is random."""
        return any(term.random for term in terms.terms_of([*self.shared_start, *self.start, *self.update]))

    @cached_property
    def draws_continuously(self) -> bool:
        """Whether some of its draws have too many outcomes to list."""
        return has_continuous_draw(*terms.terms_of([*self.shared_start, *self.start, *self.update]))

    @cached_property
    def members_agree(self) -> bool:
        """Whether all members of a family always remember the same, so that one memory serves them all."""
        written = terms.terms_of([*self.shared_start, *self.start, *self.update])
        areas = {read.area for term in written for read in term.reads if isinstance(read, Place)}
        return not self.draws and areas.isdisjoint({"parameters", "played"})


def check_program(source: tree.Program, module: Module, seating: Seating, members: Sequence[Member]) -> Program:
    """Checks a program, and translates it to terms.

    Args:
        source: The program.
        module: The file that declares it.
        seating: Where and how it plays.
        members: The arguments of each member that is to share the compilation. There is at least one.

    Raises:
        SpecError: If the program has mistakes, or does not fit the seat.
    """
    types = InferredTypes()
    with deep_recursion():
        source, module, members = follow_calls(source, module, seating, members)
        while True:
            try:
                return _ProgramChecker(source, module, seating, types).check(members)
            except TypeWidened:
                continue


class _ProgramChecker:
    """One attempt to check a program, with the types that have been inferred so far."""

    def __init__(self, source: tree.Program, module: Module, seating: Seating, types: InferredTypes) -> None:
        self.source = source
        self.types = types
        self.resolver = MixedResolver(seating) if seating.mixed else ProgramResolver(seating)
        self.diagnostics = Diagnostics()
        # The program's lets see all its names, so the scope is made first and these are added to as it is checked.
        self.names: dict[str, Value | tree.Definition | None] = {}
        self.scope = Scope(self.resolver, module, self.names)
        self.memory = MemoryChecker(self.resolver, types, is_learner=source.kind == "learner")

    def check(self, members: Sequence[Member]) -> Program:
        source = self.source
        diagnostics = self.diagnostics
        if source.player and self.resolver.seat_of(source.player) != self.resolver.seat:
            raise SpecError.at(source.player.span, f"`{source.name.text}` is for `{source.player.text}`")

        values, parameters = parameter_values(source, members)
        self.names.update(values)
        self._declare_names()
        for variable in self._parts(tree.Variable):
            with diagnostics.collect(variable):
                self.names[variable.name.text] = self.memory.declare(variable, self.scope)
            self.names.setdefault(variable.name.text, None)

        nodes = self._parts(tree.AutomatonNode)
        automaton = Automaton(source.name.text, nodes) if nodes else None
        output: Term = ZERO
        update: list[Statement] = []
        with diagnostics.collect(source):
            output = self._check_output(automaton)
        with diagnostics.collect(source):
            update = self._check_update(automaton)
        diagnostics.raise_if_any()

        memory = [automaton.memory, *self.memory.variables] if automaton else self.memory.variables
        return self._assemble(parameters, memory, output, update + self.resolver.history.statements())

    def _parts(self, kind: type[NodeType]) -> list[NodeType]:
        return [part for part in self.source.members if isinstance(part, kind)]

    def _declare_names(self) -> None:
        """Checks that the program's own names do not clash, and adds its lets to the scope."""
        lets = [each for each in self._parts(tree.Definition) if each.kind == "let"]
        functions = [each for each in lets if each.formals is not None]
        values = [each for each in lets if each.formals is None]
        named = [*self.source.parameters, *self._parts(tree.Variable), *values]
        for namespace in (named, functions):
            taken: dict[str, Span] = {}
            for declaration in namespace:
                declare(declaration.name, taken)

        # A library cannot know the game's names, so its own simply hide them.
        if self.scope.module is self.resolver.root:
            for declaration in named:
                name = declaration.name
                if name.text in self.resolver.labels or name.text in self.resolver.names():
                    message = f"`{name.text}` is ambiguous: the game has a label or a variable of that name"
                    raise SpecError.at(name.span, message, "choose another name")

        self.names.update({each.name.text: each for each in values})
        self.scope = replace(self.scope, functions={each.name.text: each for each in functions})
        for definition in lets:
            self.scope.let(definition)

    def _check_output(self, automaton: Automaton | None) -> Term:
        """Checks `play`, `class`, the body after `=`, or what an automaton's nodes play."""
        source = self.source
        is_classifier = source.kind == "classifier"
        keyword = "class" if is_classifier else "play"
        outputs = [each for each in self._parts(tree.Definition) if each.kind != "let"]
        for each in outputs:
            if each.kind not in (keyword, "="):
                raise SpecError.at(each.name.span, f"a {source.kind} has `{keyword}`, not `{each.kind}`")
        if len(outputs) != (0 if automaton else 1):
            place = outputs[-1].name.span if outputs else source.name.span
            raise SpecError.at(place, f"`{source.name.text}` needs exactly one `{keyword}`, or else nodes")

        if is_classifier:
            expressions = [node.plays for node in automaton.nodes] if automaton else [outputs[0].value]
            for expression in expressions:
                self.resolver.labels.update(storage.implicit_labels(expression, self.scope, is_branch=bool(automaton)))

        def coerce(value: Value, span: Span) -> Value:
            return value if is_classifier else self.resolver.position(self.resolver.seat, value, span)

        span = source.span if automaton else outputs[0].value.span
        output = automaton.play(self.scope, coerce, span) if automaton else self.scope.value(outputs[0].value, coerce)
        forbid(output, dict.fromkeys(OUTCOMES, _NOT_YET), span)
        if isinstance(output, Term) and has_continuous_draw(output):
            hint = "draw into memory, at the start and in `update`, and choose by that"
            raise SpecError.at(span, f"`{keyword}` cannot draw from a continuous distribution", hint)
        if is_classifier:
            return category_number(output, span)
        return conversion.convert(as_term(output, span), INT, span)

    def _check_update(self, automaton: Automaton | None) -> list[Statement]:
        """Returns an automaton's move, then the statements of `update`, then the restart of an episode's memory."""
        statements = [automaton.update(self.scope, self.diagnostics)] if automaton else []
        targets = self.memory.targets
        for index, update in enumerate(self._parts(tree.Update)):
            if index > 0:
                raise SpecError.at(update.span, f"`{self.source.name.text}` already has an `update`")
            checker = StatementChecker(self.types, targets, update, self.diagnostics)
            statements += checker.block(update.body, self.scope, targets)
        if statements and self.resolver.game.terminal is not None:
            is_in_play = build.negation(self.resolver.is_terminal(self.resolver.state))
            statements = [Branch(((is_in_play, statements),), ())]
        return statements + self.memory.episode_restart(self.source.name.span)

    def _assemble(
        self, parameters: np.ndarray, memory: list[StoredVariable], output: Term, update: list[Statement]
    ) -> Program:
        """Lays out the memory, finds what the program reads, and adds the statement that counts `t`."""
        source = self.source
        resolver = self.resolver
        places = [variable.place for variable in memory] + resolver.history.places()
        cells = storage.lay_out([place for place in places if place.area == "memory"])
        shared_cells = storage.lay_out([place for place in places if place.area == "shared"])
        if cells + shared_cells > limits.limit("memory"):
            message = f"`{source.name.text}` needs {cells + shared_cells:,} memory cells"
            raise SpecError.at(source.name.span, message, limits.how_to_raise("memory"))

        roots = [output, *terms.terms_of([*update, *self.memory.start, *self.memory.shared_start])]
        sees = resolver.reads(roots)
        if source.kind == "classifier" and "probability" in sees:
            raise SpecError.at(sees["probability"], "a classifier plays nothing, so it has no `probability`")

        most_nodes = finiteness.most_nodes(update, places)
        time = build.load(resolver.history.clock)
        if resolver.history.counts_time:
            update = [*update, Assign(time, build.op("+", time, ONE))]
        may_be_finite = most_nodes > 0 and "clock" not in sees and not resolver.history.has_ring
        may_be_finite &= not has_continuous_draw(*roots)
        return Program(
            source=source,
            seating=resolver.seating,
            parameters=parameters,
            memory=memory,
            cells=cells,
            shared_cells=shared_cells,
            start=self.memory.start,
            shared_start=self.memory.shared_start,
            count=resolver.count(resolver.seat),
            output=output,
            update=update,
            finite_update=self._with_cyclic_time(update, time, roots) if may_be_finite else None,
            most_nodes=most_nodes,
            sees=sees,
            recorded_stages=resolver.logs.recorded_stages,
        )

    def _with_cyclic_time(self, update: Block, time: terms.Load, roots: list[Term]) -> Block | None:
        """Adds a statement that keeps `t` to a cycle which the terms cannot notice. None if there is no such cycle."""
        if not self.resolver.history.counts_time:
            return update
        cycle = finiteness.time_cycle(time.place, roots)
        if cycle is None or sum(cycle) >= _LONGEST_TIME_CYCLE:
            return None
        start, period = cycle
        at_end = build.compare("==", time, integer(start + period))
        return [*update, Branch(((at_end, [Assign(time, integer(start))]),), ())]
