"""Checks the `actions` lines, which say who the players are and what each can do in which states."""

from gamelang.language.checker import storage
from gamelang.language.checker.diagnostics import Diagnostics
from gamelang.language.checker.model_resolver import ModelResolver, state_only_reasons
from gamelang.language.checker.resolver import forbid
from gamelang.language.checker.spec import Seat
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Term
from gamelang.language.ir.types import Labels
from gamelang.language.syntax import tree
from gamelang.model.game import PASS, Label
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError, did_you_mean

_WIDEST_VARYING_RANGE = 2000
_REASONS = state_only_reasons("which actions are available")


class ActionChecker:
    """Checks the `actions` lines in three steps, between which the caller declares the state variables.

    Creating it names the players, `declare_actions` lists their actions, and `seat` checks when each is available. The
    steps are separate because state variables may be indexed by actions, while guards read state variables.
    """

    def __init__(self, resolver: ModelResolver, lines: list[tree.Actions], diagnostics: Diagnostics) -> None:
        self.resolver = resolver
        self.lines = lines
        self.diagnostics = diagnostics
        # For each line, its groups of actions: the condition of each, and its positions among the player's actions.
        self._groups: dict[tree.Actions, list[tuple[Term, tuple[int, ...]]]] = {}
        self._declare_players()

    def _declare_players(self) -> None:
        resolver = self.resolver
        players = resolver.players
        module = resolver.scope.module
        for line in self.lines:
            resolver.labels.update(node.text for node in line.labels if isinstance(node, tree.Name))
            if line.name.text in players:
                continue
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
            while name in resolver.names() or name in module.values or name in resolver.labels:
                name += "_"
            players.append(name)

    def declare_actions(self) -> None:
        """Tells the resolver each player's actions. A player that may have none in some state also gets `pass`."""
        for player in self.resolver.players:
            positions: dict[Label, int] = {}
            unconditional = []
            for line in self._lines_of(player):
                label_groups = []
                with self.diagnostics.collect(line):
                    label_groups = self._label_groups(line)
                if not label_groups:
                    self.resolver.fail(player, line.labels)

                self._groups[line] = []
                for condition, labels in label_groups:
                    for label in labels:
                        positions.setdefault(label, len(positions))
                    self._groups[line].append((condition, tuple(positions[label] for label in labels)))
                    unconditional.append(not line.guard and condition is terms.TRUE)
            if not any(unconditional):
                positions.setdefault(PASS, len(positions))

            actions = Labels(tuple(positions), f"an action of `{player}`")
            self.resolver.action_labels.append(self.resolver.register_labels(actions))
            self.resolver.guarded.append(not all(unconditional))

    def seat(self, seat: int) -> Seat:
        """Checks the guards of P1 (seat 0) or P2 (seat 1), and returns that player's actions."""
        resolver = self.resolver
        player = resolver.players[seat]
        groups = []
        for line in self._lines_of(player):
            with self.diagnostics.collect(line):
                guard = resolver.scope.condition(line.guard) if line.guard else terms.TRUE
                forbid(guard, _REASONS, line.span)
                for condition, positions in self._groups[line]:
                    groups.append((build.all_of([guard, condition]), positions))
        return Seat(player, resolver.action_labels[seat], tuple(groups), resolver.guarded[seat])

    def _lines_of(self, player: str) -> list[tree.Actions]:
        return [line for line in self.lines if line.name.text == player]

    def _label_groups(self, line: tree.Actions) -> list[tuple[Term, tuple[Label, ...]]]:
        """Splits a line into groups, each with its condition. A range that varies gives a group for each integer."""
        scope = self.resolver.scope
        varying_ends = {node: self._varying_ends(node) for node in line.labels}
        if not any(varying_ends.values()):
            return [(terms.TRUE, storage.declared_labels(line.labels, scope))]

        groups: list[tuple[Term, tuple[Label, ...]]] = []
        for node, ends in varying_ends.items():
            if ends is None:
                groups.append((terms.TRUE, storage.declared_labels([node], scope)))
                continue
            low, high = ends
            if not 0 <= high.bounds[1] - low.bounds[0] < min(_WIDEST_VARYING_RANGE, limits.limit("actions")):
                message = f"a range that depends on the state must lie within 1 to {_WIDEST_VARYING_RANGE:,} integers"
                raise SpecError.at(node.span, message, "bound its ends with `min` and `max`")
            for value in range(int(low.bounds[0]), int(high.bounds[1]) + 1):
                groups.append((build.between(terms.integer(value), low, high), (value,)))
        return groups

    def _varying_ends(self, node: tree.Node) -> tuple[Term, Term] | None:
        """Returns the ends of a range that depends on the state, and None for any other node."""
        if not (isinstance(node, tree.Range) and node.high):
            return None
        low = self.resolver.scope.integer(node.low)
        high = self.resolver.scope.integer(node.high)
        forbid(low, _REASONS, node.span)
        forbid(high, _REASONS, node.span)
        return (low, high) if low.reads or high.reads else None
