"""Warns of likely slips around `until`: a goal that is never reached, and a prize that is never paid."""

from collections.abc import Iterator

from gamelang.language.syntax import tree
from gamelang.model.game import Game
from gamelang.support.errors import Diagnostic


def goal_warnings(game: Game) -> list[Diagnostic]:
    """Returns the warnings about the goal of a game that was compiled from a spec."""
    definitions = [each for each in game.spec.module.declarations if isinstance(each, tree.Definition)]
    goal = next((each.value for each in definitions if isinstance(each, tree.Until)), None)
    if goal is None or game.terminal is None:
        return []
    if not game.terminal.any():
        message = "this holds in no state that play can reach, so play never ends"
        return [Diagnostic(message, goal.span, severity="warning")] if goal.words() else []

    alternatives = goal.operands if isinstance(goal, tree.Logic) and goal.operators[0] == "or" else ()
    endings = {_spelling(each) for each in (goal, *alternatives)}
    warnings = []
    for reward in (each for each in definitions if each.kind == "reward"):
        for spelling, node in _tests_of_present_state(reward.value):
            if spelling in endings:
                message = "this never holds in a reward, since play ends on entering such a state"
                hint = "to pay on arrival, read the state with `next(…)`"
                warnings.append(Diagnostic(message, node.span, (hint,), "warning"))
                break
    return warnings


def _tests_of_present_state(root: tree.Node) -> Iterator[tuple[str, tree.Node]]:
    """Yields the spelling and node of each part of a reward that may be a condition under which something is paid."""
    pending = [root]
    while pending:
        node = pending.pop()
        match node:
            case tree.Call(function=tree.Name(text="next")) | tree.Unary(operator="not"):
                continue
            case tree.Conditional():
                pending += [part for branch in node.branches if not _is_zero(branch[1]) for part in branch]
                pending.append(node.otherwise)
            case tree.Match():
                for pattern, value in node.arms:
                    if not _is_zero(value):
                        yield f"{_spelling(node.subject)}=={_spelling(pattern)}", pattern
                        pending.append(value)
            case tree.Comparison() | tree.Name():
                yield _spelling(node), node
            case tree.Logic() | tree.Index():
                yield _spelling(node), node
                pending += node.children()
            case _:
                pending += node.children()


def _is_zero(node: tree.Node) -> bool:
    return isinstance(node, tree.Literal) and node.value == 0


def _spelling(node: tree.Node) -> str:
    """Returns the text of an expression without white space, and without parentheses at its ends."""
    return "".join(node.span.text.split()).strip("()")
