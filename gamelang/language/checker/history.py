"""Implements `t`, `last` and `recent` with extra memory cells, and statements that keep those up to date.

Each expression that a program looks back at gets a buffer of its past values. A short buffer is shifted at each stage,
and a long one is a ring that is indexed by `t`.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.builtins import Arguments
from gamelang.language.checker.resolver import forbid
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ONE, ZERO, Assign, Place, Statement, Term, integer
from gamelang.language.ir.types import INT
from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

if TYPE_CHECKING:
    from gamelang.language.checker.program_resolver import ProgramResolver

# Up to this depth the newest value is always first, so equal histories are equal memories and the program is finite.
_DEEPEST_SHIFT = 64


@dataclass(eq=False)
class _Buffer:
    """The cells that hold the past values of one term."""

    value: Term
    place: Place
    span: Span
    is_ring: bool


class History:
    """The history that one program reads.

    Attributes:
        stages: The length of a run, which limits how much history is worth keeping.
        clock: The cell that holds `t`.
        counts_time: Whether the program needs that cell.
    """

    def __init__(self, resolver: "ProgramResolver", stages: int) -> None:
        self.resolver = resolver
        self.stages = stages
        self.clock = Place("memory", "t", INT, 1, (0, math.inf))
        self.counts_time = False
        self._buffers: dict[tuple[object, ...], _Buffer] = {}

    def time(self, span: Span) -> Term:
        """Returns `t`."""
        self.counts_time = True
        return build.seen("time", build.load(self.clock), span)

    def places(self) -> list[Place]:
        """Returns the memory that the history needs."""
        places = [buffer.place for buffer in self._buffers.values()]
        return [self.clock, *places] if self.counts_time else places

    def last(self, arguments: Arguments) -> Value:
        """Checks `last(x)` or `last(x, k)`."""
        node, *depth = arguments.nodes(1, 2)
        span = arguments.span
        back = self._depth(depth[0], arguments, least=1) if depth else ONE

        def checked(back: Term) -> Term:
            hint = "say what happens at first, as in `if t == 0 then … else last(…)`"
            failure = build.fail(span, "this looks ", back, " back, to before the start", hint=hint)
            return build.guarded_by(build.compare("<=", back, self.time(span)), back, failure)

        return self._past(node, build.narrow(build.bind(back, checked), back.bounds), arguments)

    def recent(self, arguments: Arguments) -> Value:
        """Checks `recent(x, k)`: a list of the last k values or fewer, oldest first."""
        node, depth = arguments.nodes(2)
        count = build.op("min", self._depth(depth, arguments, least=0), self.time(arguments.span))

        def at(position: Term) -> Value:
            back = build.op("-", count, position)
            named = terms.Local(INT, bounds=(1, max(1, count.bounds[1])))
            return sequences.map_terms(self._past(node, named, arguments), lambda body: build.let(named, back, body))

        at(terms.Local(INT))  # reports mistakes, and starts the record, even if no entry is ever read
        return Table(count, at)

    def _depth(self, node: tree.Node, arguments: Arguments, least: int) -> Term:
        depth = arguments.scope.integer(node)
        message = f"the number of stages back must be at least {least}, not "
        checked = conversion.check_range(
            depth, integer(least), integer(build.INT_MAX), node.span, lambda k: (message, k)
        )
        return build.narrow(checked, (least, max(least, depth.bounds[1])))

    def _past(self, node: tree.Node, back: Term, arguments: Arguments) -> Value:
        """Returns an expression's value `back` stages ago. Its indices are read in the present."""
        scope = arguments.scope
        if isinstance(node, tree.Index):
            return scope.index(self._past(node.table, back, arguments), node)
        value = scope.read_at_other_stage(node, terms.Local(INT), lambda inner: inner.value(node))
        reason = f"`{arguments.call.function.text}` cannot take {{}}; it takes an outcome, a player or a state variable"
        forbid(value, dict.fromkeys(("memory", "time"), reason), node.span)
        if isinstance(value, Term) and not any(isinstance(read, terms.Local) for read in value.reads):
            # Text means the same throughout a program only if it uses none of the program's local names.
            key = (scope.module, node.span.text) if scope.names.keys().isdisjoint(node.words()) else (value,)
            return self._recall(key, sequences.as_scalar(value, node.span), back, node.span)
        # A table, or a term that depends on a loop, has no one value to record. Record the state instead.
        state = self._recall(("state",), build.seen("state", self.resolver.state, node.span), back, node.span)
        return self.resolver.in_other_state(state, node, arguments)

    def _recall(self, key: tuple[object, ...], value: Term, back: Term, span: Span) -> Term:
        """Returns a term's value `back` stages ago, from a buffer that all reads with the same key share."""
        farthest = back.bounds[1]
        is_ring = farthest > _DEEPEST_SHIFT
        depth = int(min(farthest, max(1, self.stages)) if is_ring else max(1, farthest))
        if depth > limits.limit("memory"):
            raise SpecError.at(span, f"this keeps {depth:,} stages of history", limits.how_to_raise("memory"))
        size = 2 ** math.ceil(math.log2(depth)) if is_ring else depth

        # A shifted buffer can grow for a later read. A ring cannot, since its size is part of each read.
        key = (*key, size if is_ring else None)
        if key not in self._buffers:
            self._buffers[key] = _Buffer(
                value, Place("memory", span.text, value.type, size, value.bounds), span, is_ring
            )
        place = self._buffers[key].place
        place.size = max(place.size, size)

        if is_ring:
            position = build.op("%", build.op("-", self.time(span), back), integer(size))
        else:
            position = build.op("-", back, ONE)
        return build.seen("time", build.load(place, position), span)

    def statements(self) -> list[Statement]:
        """Returns the statements that record a stage, which run after the program's own `update`."""
        time = build.load(self.clock)
        statements: list[Statement] = []
        for buffer in self._buffers.values():
            place = buffer.place
            if buffer.is_ring:
                newest = build.op("%", time, integer(place.size))
            else:
                newest = ZERO
                for position in range(place.size - 1, 0, -1):
                    newer = build.load(place, integer(position - 1))
                    statements.append(Assign(build.load(place, integer(position)), newer))
            statements.append(Assign(build.load(place, newest), buffer.value))
        return statements

    @property
    def has_ring(self) -> bool:
        """Whether the program looks so far back that it cannot count as finite."""
        return any(buffer.is_ring for buffer in self._buffers.values())
