"""Warns of likely slips in an automaton: a node that cannot be reached, and a node that seems to lack a rule."""

from dataclasses import dataclass
from typing import Any

from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.modules import Module
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.ir import build
from gamelang.language.ir.terms import Const
from gamelang.language.syntax import tree
from gamelang.model.game import PASS, Label
from gamelang.support.errors import Diagnostic, SpecError, comma_list

# Past this many evaluations of a guard, an automaton was not written by hand, and is not searched for missing rules.
_MOST_GUARD_EVALUATIONS = 20_000


def unreachable_nodes(program: tree.Program) -> list[Diagnostic]:
    """Returns a warning for each node that no chain of rules leads to from the first."""
    nodes = {node.name.text: node for node in _nodes_of(program)}
    reached = list(nodes)[:1]
    seen = set(reached)
    for name in reached:
        for guard, target in nodes[name].moves:
            constant = guard.value if isinstance(guard, tree.Literal) else None
            if constant is False:
                continue
            new = {each for each in _names_in(target) if each in nodes and each not in seen}
            reached += new
            seen |= new
            if constant is True:
                break
    return [
        Diagnostic(f"the node `{name}` can never be reached", node.name.span, severity="warning")
        for name, node in nodes.items()
        if name not in seen
    ]


def missing_rules(program: tree.Program, module: Module, seating: Seating) -> list[Diagnostic]:
    """Returns a warning for each node that has no rule for some action of the other player, if that looks like a slip.

    When no guard holds, an automaton stays at its node, and many automata rely on that. A gap looks like a slip when
    the author does not rely on it, having written a rule for staying in this node or in one that covers every action,
    or when one of the node's rules can never fire.

    Args:
        program: The automaton, which has passed the checker.
        module: The file that declares it.
        seating: A seat that it fits.
    """
    nodes = _nodes_of(program)
    actions = seating.game.actions
    rules = sum(len(node.moves) for node in nodes)
    if not 0 < rules * len(actions[0].labels) * len(actions[1].labels) <= _MOST_GUARD_EVALUATIONS:
        return []
    resolver = ProgramResolver(seating)
    scope = Scope(resolver, module)
    coverage = {node: _coverage(node, resolver, scope) for node in nodes if node.moves}
    spells_out_staying = any(each and each.has_stay_rule and not each.uncovered for each in coverage.values())
    return [
        _missing_rule_warning(node, each)
        for node, each in coverage.items()
        if each and each.uncovered and (spells_out_staying or each.has_stay_rule or each.has_idle_rule)
    ]


@dataclass(frozen=True)
class _Coverage:
    """What a node's rules do with the actions of a stage."""

    uncovered: list[Label]  # the other player's actions for which no guard holds
    has_stay_rule: bool  # whether a rule leads back to this node and nowhere else
    has_idle_rule: bool  # whether a rule never fires
    can_leave: bool  # whether a rule that leads elsewhere ever fires


def _coverage(node: tree.AutomatonNode, resolver: ProgramResolver, scope: Scope) -> _Coverage | None:
    """Tries the node's guards on each pair of actions. None if they depend on anything but those actions."""
    own_names = ("me", resolver.players[resolver.seat])
    other_names = ("other", resolver.players[1 - resolver.seat])
    readable = {*own_names, *other_names, *resolver.labels}
    if any(not guard.words() <= readable for guard, _ in node.moves):
        return None

    own_labels = resolver.action_labels[resolver.seat]
    other_labels = resolver.action_labels[1 - resolver.seat]
    named = _names_in(node.plays)
    playable = [label for label in own_labels.values if label in named] or list(own_labels.values)
    uncovered: dict[Label, None] = {}
    fired = set()
    for own in playable:
        for other in other_labels.values:
            values = dict.fromkeys(own_names, Const(own_labels, own_labels.position[own]))
            values |= dict.fromkeys(other_names, Const(other_labels, other_labels.position[other]))
            try:
                guards = [scope.with_names(values).condition(guard) for guard, _ in node.moves]
            except SpecError:
                return None
            undecided, rule = build.live_branches(list(zip(guards, node.moves, strict=True)), None)
            if undecided:
                return None
            if rule is not None:
                fired.add(rule)
            elif PASS not in (own, other):
                uncovered[other] = None

    stays = {rule for rule in node.moves if _names_in(rule[1]) == {node.name.text}}
    return _Coverage(
        uncovered=list(uncovered),
        has_stay_rule=bool(stays),
        has_idle_rule=len(fired) < len(node.moves),
        can_leave=bool(fired - stays),
    )


def _missing_rule_warning(node: tree.AutomatonNode, coverage: _Coverage) -> Diagnostic:
    name = node.name.text
    cases = comma_list([f"`other == {action}`" for action in coverage.uncovered], 4)
    message = f"the node `{name}` has no rule for {cases}"
    if not coverage.can_leave:
        message += ", and cannot be left"
    advice = f"when no guard holds, the automaton stays at its node; if that is meant, end with `true -> {name}`"
    return Diagnostic(message, node.name.span, (advice,), "warning")


def _nodes_of(program: tree.Program) -> list[tree.AutomatonNode]:
    return [member for member in program.members if isinstance(member, tree.AutomatonNode)]


def _names_in(expression: tree.Node) -> set[Any]:
    """The names and the literals, quoted labels among them, that occur in an expression."""
    literals = {each.value for each in expression.descendants() if isinstance(each, tree.Literal)}
    return {*expression.words(), *literals}
