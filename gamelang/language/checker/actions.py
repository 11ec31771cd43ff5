"""Checks the `actions` lines: who the players are, and what each can do in which states."""

from gamelang.language.checker import conversion, storage
from gamelang.language.checker.model_resolver import ModelResolver, only_the_state
from gamelang.language.checker.modules import Diagnostics
from gamelang.language.checker.resolver import forbid
from gamelang.language.checker.spec import Seat
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Term
from gamelang.language.ir.types import INT, Labels
from gamelang.language.syntax import tree
from gamelang.model.game import PASS, Label
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError, did_you_mean

_WIDEST_MOVING_RANGE = 2000
_REASONS = only_the_state("which actions are available")


class Players:
    """Made in three steps, since states may be indexed by actions, and guards read states."""

    def __init__(self, world: ModelResolver, lines: list[tree.Actions], problems: Diagnostics) -> None:
        self.world, self.lines, self.problems = world, lines, problems
        self._offers: dict[tree.Actions, list[tuple[Term, tuple[int, ...]]]] = {}
        players, module = world.players, world.scope.module
        for line in lines:
            world.labels.update(each.text for each in line.labels if isinstance(each, tree.Name))
            if line.name.text not in players:
                if len(players) == 2:
                    hint = did_you_mean(line.name.text, players) or f"the players are {' and '.join(players)}"
                    raise SpecError.at(line.name.span, "a game has at most two players", hint)
                players.append(line.name.text)
        if not players:
            hint = "start with a line like `actions p1: heads, tails`"
            if module.programs:
                hint = "a file with only programs is a library: `import` it from a spec"
            raise SpecError.at(Span(module.source, 0, 1), "the game has no players", hint)
        if len(players) == 1:
            name = "nature"
            while name in world.names() or name in module.values or name in world.labels:
                name += "_"
            players.append(name)

    def declare_actions(self) -> None:
        for player in self.world.players:
            labels: dict[Label, int] = {}
            always = []
            for line in self._lines_of(player):
                with self.problems.about(line):
                    self._offers[line] = [
                        (condition, tuple(labels.setdefault(label, len(labels)) for label in offered))
                        for condition, offered in self._offered(line)
                    ]
                    always += [not line.guard and condition is terms.TRUE for condition, _ in self._offers[line]]
            if not any(always):
                labels.setdefault(PASS, len(labels))
            self.world.action_labels.append(self.world.know(Labels(tuple(labels), f"an action of `{player}`")))
            self.world.guarded.append(not all(always))

    def seat(self, seat: int) -> Seat:
        world, lines = self.world, []
        for line in self._lines_of(world.players[seat]):
            with self.problems.about(line):
                guard = world.scope.condition(line.guard) if line.guard else terms.TRUE
                forbid(guard, _REASONS, line.span)
                lines += [(build.all_of([guard, condition]), labels) for condition, labels in self._offers[line]]
        return Seat(world.players[seat], world.action_labels[seat], tuple(lines), world.guarded[seat])

    def _lines_of(self, player: str) -> list[tree.Actions]:
        return [line for line in self.lines if line.name.text == player]

    def _offered(self, line: tree.Actions) -> list[tuple[Term, tuple[Label, ...]]]:
        """Groups of labels, each with its condition. A range that depends on the state gives one for each integer."""
        ends = {node: self._moving_ends(node) for node in line.labels}
        if not any(ends.values()):
            return [(terms.TRUE, storage.declared_labels(line.labels, self.world.scope))]
        result: list[tuple[Term, tuple[Label, ...]]] = []
        for node, moving in ends.items():
            if moving is None:
                result.append((terms.TRUE, storage.declared_labels([node], self.world.scope)))
                continue
            low, high = moving
            if not 0 <= high.bounds[1] - low.bounds[0] < min(_WIDEST_MOVING_RANGE, limits.limit("actions")):
                message = f"a range that depends on the state must lie within 1 to {_WIDEST_MOVING_RANGE:,} integers"
                raise SpecError.at(node.span, message, "bound its ends with `min` and `max`")
            values = range(int(low.bounds[0]), int(high.bounds[1]) + 1)
            result += [(build.between(terms.integer(value), low, high), (value,)) for value in values]
        return result

    def _moving_ends(self, node: tree.Node) -> tuple[Term, Term] | None:
        if not (isinstance(node, tree.Range) and node.high):
            return None
        low, high = (conversion.converted(self.world.scope.term(end), INT, end.span) for end in (node.low, node.high))
        for end in (low, high):
            forbid(end, _REASONS, node.span)
        return (low, high) if low.reads or high.reads else None
