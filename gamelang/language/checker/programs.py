"""Checks a strategy, automaton, learner or classifier for one seat of a compiled game."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamelang.language.checker import conversion, finiteness, sequences, storage
from gamelang.language.checker.automata import Automaton
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Member, parameter_values
from gamelang.language.checker.modules import Diagnostics, Module, declare
from gamelang.language.checker.program_resolver import OUTCOMES, ProgramResolver, Seating
from gamelang.language.checker.resolver import deep_recursion, forbid, in_state
from gamelang.language.checker.sequences import Table, Value, single
from gamelang.language.checker.statements import InferredTypes, Statements, Target, Widened
from gamelang.language.checker.storage import Stored
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ONE, ZERO, Assign, Block, Branch, Statement, Term, integer
from gamelang.language.ir.types import INT, REAL
from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

_NOT_YET = "{} is not known until both have played; `last(…)` gives earlier stages, and `update` sees this one"


@dataclass(frozen=True, eq=False)
class Program:
    """A run's memory is `shared_cells`, then `cells` for each slot. Only a learner has more than one slot."""

    source: tree.Program
    seating: Seating
    parameters: np.ndarray  # int64 [member, cell]
    memory: list[Stored]
    cells: int
    shared_cells: int
    start: Block  # of a slot
    shared_start: Block
    count: Term  # of the actions to choose from
    output: Term  # the action's number within the state; for a classifier, a number that stands for the category
    update: Block
    finite_update: Block | None  # the same with `t` kept to a cycle; None if the program is plainly not finite
    most_nodes: float  # that are worth searching through
    sees: dict[str, Span]  # each thing that it reads, such as "other", "state" or "time", and where it first does
    recorded_stages: int | None  # the length of what it replays

    @property
    def width(self) -> int:
        return self.seating.experts or self.seating.game.actions[self.seating.seat].width

    @property
    def has_memory_banks(self) -> bool:
        return self.source.kind == "learner" and (self.seating.game.states > 1 or self.seating.categories)

    @property
    def remembers(self) -> bool:
        return self.cells + self.shared_cells > 0 or "clock" in self.sees

    @cached_property
    def draws(self) -> bool:
        """Whether its memory is random."""
        return any(term.random for term in terms.terms_of([*self.shared_start, *self.start, *self.update]))

    @cached_property
    def members_agree(self) -> bool:
        """Whether all members of a family always remember the same, so that one memory serves them all."""
        written = terms.terms_of([*self.shared_start, *self.start, *self.update])
        areas = {getattr(read, "area", None) for term in written for read in term.reads}
        return not self.draws and areas.isdisjoint({"parameters", "played"})


def check_program(source: tree.Program, module: Module, seating: Seating, members: Sequence[Member]) -> Program:
    types = InferredTypes()
    with deep_recursion():
        while True:
            try:
                return _ProgramChecker(source, module, seating, types).program(members)
            except Widened:
                continue


class _ProgramChecker:
    def __init__(self, source: tree.Program, module: Module, seating: Seating, types: InferredTypes) -> None:
        self.source, self.types, self.world = source, types, ProgramResolver(seating)
        self.scope = Scope(self.world, module)
        self.problems = Diagnostics()
        self.targets: dict[str, Target] = {}
        self.memory: list[Stored] = []
        self.starts: dict[str, list[Statement]] = {"memory": [], "shared": []}
        self.restarts: list[Statement] = []

    def members(self, kind: type) -> list:
        return [each for each in self.source.members if isinstance(each, kind)]

    def program(self, members: Sequence[Member]) -> Program:
        source, world, problems = self.source, self.world, self.problems
        if source.player and world.seat_of(source.player) != world.seat:
            raise SpecError.at(source.player.span, f"`{source.name.text}` is for `{source.player.text}`")
        values, parameters = parameter_values(source, members)
        self.declare_names(values)
        for variable in self.members(tree.Variable):
            with problems.about(variable):
                self.declare_memory(variable)
            problems.stop()
        nodes = self.members(tree.AutomatonNode)
        automaton = Automaton(source.name.text, nodes) if nodes else None
        output: Term = ZERO
        update: list[Statement] = []
        with problems.about(source):
            output = self.output(automaton)
        with problems.about(source):
            update = self.update(automaton)
        problems.stop()
        update += world.history.statements()

        memory = [*([automaton.memory] if automaton else []), *self.memory]
        places = [each.place for each in memory] + world.history.places()
        cells, shared = (storage.lay_out([each for each in places if each.area == area]) for area in self.starts)
        if cells + shared > limits.limit("memory"):
            message = f"`{source.name.text}` needs {cells + shared:,} memory cells"
            raise SpecError.at(source.name.span, message, limits.how_to_raise("memory"))
        roots = [output, *terms.terms_of([*update, *self.starts["memory"], *self.starts["shared"]])]
        sees = {each.what: each.span for each in reversed(list(terms.walk(*roots))) if isinstance(each, terms.Seen)}
        if source.kind == "classifier" and "probability" in sees:
            raise SpecError.at(sees["probability"], "a classifier plays nothing, so it has no `probability`")
        tick = [Assign(time := build.load(world.history.clock), build.op("+", time, ONE))] * world.history.counts_time
        cycle = finiteness.time_cycle(world.history.clock, roots)
        finite_update, most_nodes = None, finiteness.most_nodes(update, places)
        if cycle and sum(cycle) < 2**62 and "clock" not in sees and most_nodes:
            wrap = Branch(((build.compare("==", time, integer(sum(cycle))), [Assign(time, integer(cycle[0]))]),), ())
            finite_update = None if world.history.has_ring else [*update, *tick, *[wrap] * len(tick)]
        return Program(
            source=source,
            seating=world.seating,
            parameters=parameters,
            memory=memory,
            cells=cells,
            shared_cells=shared,
            start=self.starts["memory"],
            shared_start=self.starts["shared"],
            count=world.count(world.seat),
            output=output,
            update=[*update, *tick],
            finite_update=finite_update,
            most_nodes=most_nodes,
            sees=sees,
            recorded_stages=world.recorded_stages,
        )

    def declare_names(self, parameters: dict[str, Value]) -> None:
        """The program's own `let`s see all of its names, so the scope is made first and its memory added later."""
        lets = [each for each in self.members(tree.Definition) if each.kind == "let"]
        functions = [each for each in lets if each.formals is not None]
        named = [
            *self.source.parameters,
            *self.members(tree.Variable),
            *(each for each in lets if each.formals is None),
        ]
        for group in (named, functions):
            taken: dict[str, Span] = {}
            for each in group:
                declare(each.name, taken)
        for each in named if self.scope.module is self.world.root else ():
            if each.name.text in self.world.labels or each.name.text in self.world.names():
                message = f"`{each.name.text}` is ambiguous: the game has a label or a variable of that name"
                raise SpecError.at(each.name.span, message, "choose another name")
        self.names = {**parameters, **{each.name.text: each for each in lets if each.formals is None}}
        self.scope = replace(self.scope, names=self.names, functions={each.name.text: each for each in functions})
        for each in lets:
            self.scope.let(each)

    def declare_memory(self, variable: tree.Variable) -> None:
        name, lifetime = variable.name, variable.each.text if variable.each else ""
        if variable.each and lifetime not in ("episode", "run"):
            raise SpecError.at(variable.each.span, "expected `each episode` or `each run`")
        area = "shared" if lifetime == "run" else "memory"
        axes = self.scope.axes(variable.indices)
        loop, positions, scope = self.scope.each_entry(variable.indices, axes, name.span)
        if variable.domain:
            self.world.labels.update(
                each.text for each in variable.domain if isinstance(each, tree.Name) and each.text != "bool"
            )
            memory = storage.stored(area, name, axes, *storage.declared_type(variable, self.scope))
            start = (
                single(scope.value(variable.start, memory.fitted), name.span)
                if variable.start
                else memory.fitted(memory.first_value(), variable.span)  # a member's range may be empty
            )
        elif variable.start:
            start = single(scope.value(variable.start), variable.start.span)
            memory = storage.stored(area, name, axes, self.types.of(name, start), None)
            start = conversion.converted(start, memory.place.type, variable.start.span)
        else:
            raise SpecError.at(name.span, f"`{name.text}` needs a start value", f"as in `memory {name.text} = 0`")
        forbid(start, dict.fromkeys(OUTCOMES, "a start value cannot depend on {}"), variable.span)
        later = [each.name for each in self.memory if each.place.area == "memory" and each.place in start.reads]
        if area == "shared" and later:
            message = f"`{name.text}` starts before `{later[0]}`, so it cannot depend on it"
            raise SpecError.at(variable.span, message, f"give `{later[0]}` `each run` too")
        self.starts[area].append(terms.Repeat(loop, [Assign(memory.cell(positions), start)]))
        if lifetime == "episode" and self.world.game.horizon:
            own_state = self.source.kind == "learner"  # each of a learner's slots is met at most once an episode
            fresh = start if own_state else single(in_state(self.world.successor(), start), name.span)
            self.restarts.append(terms.Repeat(loop, [Assign(memory.cell(positions), fresh)]))
        self.memory.append(memory)
        self.targets[name.text] = (name, memory, not variable.domain)
        self.names[name.text] = sequences.over_axes(axes, lambda at: build.seen("memory", memory.cell(at), name.span))

    def output(self, automaton: Automaton | None) -> Term:
        source = self.source
        keyword = "class" if source.kind == "classifier" else "play"
        given = [each for each in self.members(tree.Definition) if each.kind != "let"]
        for each in given:
            if each.kind not in (keyword, "="):
                raise SpecError.at(each.name.span, f"a {source.kind} has `{keyword}`, not `{each.kind}`")
        if len(given) + bool(automaton) != 1:
            place = given[-1].name.span if given else source.name.span
            raise SpecError.at(place, f"`{source.name.text}` needs exactly one `{keyword}`, or else nodes")
        if keyword == "class":
            for node in [each.value for each in given] + [each.plays for each in self.members(tree.AutomatonNode)]:
                self.world.labels.update(storage.invented_labels(node, self.scope, inside=bool(automaton)))

        def leaf(value: Value, span: Span) -> Value:
            return value if keyword == "class" else self.world.position(self.world.seat, value, span)

        span = given[0].value.span if given else source.span
        output = automaton.play(self.scope, leaf, span) if automaton else self.scope.value(given[0].value, leaf)
        forbid(output, dict.fromkeys(OUTCOMES, _NOT_YET), span)
        return _category(output, span) if keyword == "class" else conversion.converted(single(output, span), INT, span)

    def update(self, automaton: Automaton | None) -> list[Statement]:
        statements = [automaton.update(self.scope)] if automaton else []
        for index, update in enumerate(self.members(tree.Update)):
            if index:
                raise SpecError.at(update.span, f"`{self.source.name.text}` already has an `update`")
            statements += Statements(self.types, self.targets, update).block(update.body, self.scope, self.targets)
        if self.restarts and self.source.kind != "learner":
            ends = build.compare("==", self.world.step(), integer((self.world.game.horizon or 0) - 1))
            return [*statements, Branch(((ends, self.restarts),), ())]
        return statements + self.restarts


def _category(value: Value, span: Span) -> Term:
    """A 64-bit number for a category: a single value's own, or a hash of a list's."""
    if isinstance(value, Table):
        if isinstance(value.count, terms.Const) and value.count.value <= 16:
            value = sequences.of_items([_category(item, span) for item in value.items() or ()], span)
        loop = build.loop(value.count, span)
        item, longest = _category(value.at(loop.counter), span), value.count.bounds[1]
        base = item.bounds[1] - item.bounds[0] + 1
        if not (0 < longest < 62 and min(base, 2**62) ** longest * longest < 2**62):
            return build.reduced("hash", (loop,), ZERO, item, span)
        # A short list of small values is a number in base `base`, whose digits start from 1.
        place = build.lookup(INT, [int(base) ** at for at in range(int(longest))], loop.counter)
        digit = build.op("+", build.op("-", item, integer(int(item.bounds[0]))), ONE)
        number = build.reduced("sum", (loop,), ZERO, build.op("*", digit, place), span)
        most = sum(int(base) ** (at + 1) for at in range(int(longest)))
        return replace(number, bounds=(0, most)) if isinstance(number, terms.Reduce) else number
    term = sequences.sure(value, span)
    if term.type is REAL:
        raise SpecError.at(span, "a category cannot be a real number", "round it with `floor`, or compare it")
    return build.cast(term, INT)
