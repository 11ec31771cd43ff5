"""Checks a program's `memory` declarations, and builds the statements that give the memory its start values."""

import numpy as np

from gamelang.language.checker import conversion, sequences, storage
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.program_resolver import OUTCOMES, ProgramResolver
from gamelang.language.checker.resolver import forbid, in_state
from gamelang.language.checker.sequences import Axis, Value, as_term
from gamelang.language.checker.statements import InferredTypes, Target
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Assign, Branch, Statement, Term, integer
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError


class MemoryChecker:
    """The memory that one program has declared so far.

    Attributes:
        variables: The variables, in declaration order.
        targets: The same variables by name, as `update` may assign them.
        start: The statements that start a memory bank.
        shared_start: The statements that start the memory that is declared `each run`.
    """

    def __init__(self, resolver: ProgramResolver, types: InferredTypes, is_learner: bool) -> None:
        self.resolver = resolver
        self.types = types
        self.is_learner = is_learner
        self.variables: list[StoredVariable] = []
        self.targets: dict[str, Target] = {}
        self.start: list[Statement] = []
        self.shared_start: list[Statement] = []
        self._restarts: list[Statement] = []

    def declare(self, variable: tree.Variable, scope: Scope) -> Value:
        """Checks a declaration, and returns the value that its name stands for."""
        name = variable.name
        # The labels come first, so that they are known even if the rest of the declaration has an error.
        words = [node.text for node in variable.domain or () if isinstance(node, tree.Name)]
        self.resolver.labels.update(word for word in words if word != "bool")

        lifetime = variable.each.text if variable.each else ""
        if variable.each and lifetime not in ("episode", "run"):
            raise SpecError.at(variable.each.span, "expected `each episode` or `each run`")
        is_shared = lifetime == "run"

        axes = scope.axes(variable.indices)
        loop, positions, entry_scope = scope.loop_over_entries(variable.indices, axes, name.span)
        memory, start = self._allocate(variable, "shared" if is_shared else "memory", axes, scope, entry_scope)
        forbid(start, dict.fromkeys(OUTCOMES, "a start value cannot depend on {}"), variable.span)
        if is_shared:
            self._refuse_later_memory(variable, start)

        def assign_entries(value: Term) -> Statement:
            return terms.Repeat(loop, [Assign(memory.cell(positions), value)])

        statements = self.shared_start if is_shared else self.start
        statements.append(assign_entries(start))
        game = self.resolver.game
        if lifetime == "episode" and (game.horizon or game.terminal is not None):
            self._restarts.append(assign_entries(self._restart_value(variable, start)))

        self.variables.append(memory)
        self.targets[name.text] = Target(name, memory, has_inferred_type=not variable.domain)
        return sequences.over_axes(axes, lambda at: build.seen("memory", memory.cell(at), name.span))

    def _restart_value(self, variable: tree.Variable, start: Term) -> Term:
        """Returns a start value as it is in the next episode's first state. A learner's bank has a state of its own."""
        game = self.resolver.game
        if self.is_learner:
            if game.restarts_at_goal:
                message = "a learner has a memory for each state, which cannot restart when `until` ends an episode"
                raise SpecError.at(variable.span, message, "write it as a `strategy`, or leave out `each episode`")
            return start
        if game.terminal is None:
            return as_term(in_state(self.resolver.successor(), start), variable.span)

        first_states = np.flatnonzero(game.start)
        if len(first_states) > 1:
            reason = "with `until` and a random start, memory restarts before the start is drawn, so it cannot use {}"
            forbid(start, {"state": reason}, variable.span)
        return as_term(in_state(integer(int(first_states[0])), start), variable.span)

    def episode_restart(self, span: Span) -> list[Statement]:
        """Returns the statements that restart the memory that is declared `each episode`. They end `update`."""
        # Each bank of a learner is used at most once an episode, so it restarts after every use.
        if self.is_learner or not self._restarts:
            return self._restarts
        return [Branch(((self.resolver.ends_episode(span), self._restarts),), ())]

    def _allocate(
        self, variable: tree.Variable, area: str, axes: list[Axis], scope: Scope, entry_scope: Scope
    ) -> tuple[StoredVariable, Term]:
        """Returns a variable's cells, and the start value of the entry whose indices `entry_scope` names."""
        name = variable.name
        if variable.domain:
            kind, ends = storage.declared_type(variable, scope)
            memory = storage.allocate(area, name, axes, kind, ends)
            if variable.start:
                return memory, as_term(entry_scope.value(variable.start, memory.coerce), name.span)
            return memory, memory.coerce(memory.first_value(), variable.span)  # a member's range may be empty

        if not variable.start:
            raise SpecError.at(name.span, f"`{name.text}` needs a start value", f"as in `memory {name.text} = 0`")
        start = as_term(entry_scope.value(variable.start), variable.start.span)
        memory = storage.allocate(area, name, axes, self.types.declare(name, start), None)
        return memory, conversion.convert(start, memory.place.type, variable.start.span)

    def _refuse_later_memory(self, variable: tree.Variable, start: Term) -> None:
        """Raises if shared memory starts from a cell of a memory bank, since banks are started later."""
        for other in self.variables:
            if other.place.area == "memory" and other.place in start.reads:
                message = f"`{variable.name.text}` starts before `{other.name}`, so it cannot depend on it"
                raise SpecError.at(variable.span, message, f"give `{other.name}` `each run` too")
