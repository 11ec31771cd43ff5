"""`t`, `last` and `recent`, as memory cells and the statements that keep them up to date."""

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
class _Track:
    value: Term
    place: Place
    span: Span
    is_ring: bool


class History:
    def __init__(self, world: "ProgramResolver", stages: int) -> None:
        self.world, self.stages = world, stages
        self.clock = Place("memory", "t", INT, 1, (0, math.inf))
        self.counts_time = False
        self.tracks: dict[tuple[object, ...], _Track] = {}

    def time(self, span: Span) -> Term:
        self.counts_time = True
        return build.seen("time", build.load(self.clock), span)

    def places(self) -> list[Place]:
        return [self.clock] * self.counts_time + [track.place for track in self.tracks.values()]

    def last(self, arguments: Arguments) -> Value:
        node, *depth = arguments.nodes(1, 2)
        span = arguments.span
        back = self._depth(depth[0], arguments, least=1) if depth else ONE

        def checked(back: Term) -> Term:
            hint = "say what happens at first, as in `if t == 0 then … else last(…)`"
            failure = build.fail(span, "this looks ", back, " back, to before the start", hint=hint)
            return build.provided(build.compare("<=", back, self.time(span)), back, failure)

        return self._past(node, build.narrowed(build.bind(back, checked), back.bounds), arguments)

    def recent(self, arguments: Arguments) -> Value:
        """Oldest first."""
        node, depth = arguments.nodes(2)
        count = build.op("min", self._depth(depth, arguments, least=0), self.time(arguments.span))

        def at(position: Term) -> Value:
            back = build.op("-", count, position)
            named = terms.Local(INT, bounds=(1, max(1, count.bounds[1])))
            return sequences.wrapped(self._past(node, named, arguments), lambda body: build.let(named, back, body))

        at(terms.Local(INT))  # reports mistakes, and starts the record, even if no entry is ever read
        return Table(count, at)

    def _depth(self, node: tree.Node, arguments: Arguments, least: int) -> Term:
        depth = conversion.converted(arguments.scope.term(node), INT, node.span)
        message = f"the number of stages back must be at least {least}, not "
        checked = conversion.within(depth, integer(least), integer(build.INT_MAX), node.span, lambda k: (message, k))
        return build.narrowed(checked, (least, max(least, depth.bounds[1])))

    def _past(self, node: tree.Node, back: Term, arguments: Arguments) -> Value:
        scope, world = arguments.scope, self.world
        if isinstance(node, tree.Index):
            return scope.indexed(self._past(node.table, back, arguments), node)
        value = scope.elsewhere(node, terms.Local(INT), lambda inner: inner.value(node))
        reason = f"`{arguments.call.function.text}` cannot take {{}}; it takes an outcome, a player or a state variable"
        forbid(value, dict.fromkeys(("memory", "time", "clock"), reason), node.span)
        if isinstance(value, Term) and not any(isinstance(read, terms.Local) for read in value.reads):
            # Text means the same throughout a program only if it uses none of the program's local names.
            key = (scope.module, node.span.text) if scope.names.keys().isdisjoint(node.words()) else (value,)
            return self._recalled(key, sequences.sure(value, node.span), back, node.span)
        state = self._recalled(("state",), build.seen("state", world.state, node.span), back, node.span)
        return world.in_other_state(state, node, arguments)

    def _recalled(self, key: tuple[object, ...], value: Term, back: Term, span: Span) -> Term:
        is_ring = back.bounds[1] > _DEEPEST_SHIFT
        depth = int(min(back.bounds[1], max(1, self.stages)) if is_ring else max(1, back.bounds[1]))
        if depth > limits.limit("memory"):
            raise SpecError.at(span, f"this keeps {depth:,} stages of history", limits.how_to_raise("memory"))
        size = 2 ** math.ceil(math.log2(depth)) if is_ring else depth
        key = (*key, is_ring and size)
        if key not in self.tracks:
            self.tracks[key] = _Track(value, Place("memory", span.text, value.type, size, value.bounds), span, is_ring)
        place = self.tracks[key].place
        place.size = max(place.size, size)
        at = build.op("%", build.op("-", self.time(span), back), integer(size)) if is_ring else build.op("-", back, ONE)
        return build.seen("time", build.load(place, at), span)

    def statements(self) -> list[Statement]:
        """What follows a program's own `update`."""
        time, result = build.load(self.clock), list[Statement]()
        for track in self.tracks.values():
            size = track.place.size
            for at in () if track.is_ring else range(size - 1, 0, -1):
                result.append(Assign(build.load(track.place, integer(at)), build.load(track.place, integer(at - 1))))
            newest = build.op("%", time, integer(size)) if track.is_ring else ZERO
            result.append(Assign(build.load(track.place, newest), track.value))
        return result

    @property
    def has_ring(self) -> bool:
        return any(track.is_ring for track in self.tracks.values())
