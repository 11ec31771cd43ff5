"""Turns a game, or a program with finite memory, into a diagram: labelled boxes, and labelled arrows between them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.commands.shared.terminal import number
from gamelang.language.syntax import tree
from gamelang.model.controller import Controller
from gamelang.model.dynamics import cells_of, group_of_items, outcomes_of
from gamelang.model.game import Game, format_label

MOST_BOXES = 40
_MOST_LINES = 4  # on an arrow
_LONGEST_LINE = 32
_DIGITS = 3


class Diagram(NamedTuple):
    """A directed graph to draw.

    Attributes:
        title: What it shows.
        boxes: The text in each box.
        starts: The boxes in which play may start.
        arrows: The text on each arrow, by the two different boxes that it leaves and enters.
    """

    title: str
    boxes: list[str]
    starts: set[int]
    arrows: dict[tuple[int, int], str]


def successors_of(game: Game, states: np.ndarray) -> np.ndarray:
    """Returns the states that some states can lead to in one stage."""
    return np.unique(game.dynamics.successor[outcomes_of(game.dynamics, cells_of(game.dynamics, states))])


def game_diagram(game: Game, sources: np.ndarray) -> Diagram:
    """Draws the moves out of some states. Each box has P1's rewards, and each arrow its probability."""
    states = np.union1d(sources, successors_of(game, sources)).tolist()
    arrows = {}
    for state in sources.tolist():
        if not game.has_ended(state):
            for successor, chances in _chances_by_successor(game, state).items():
                if successor != state:
                    arrows[states.index(state), states.index(successor)] = _chance_text(game, state, chances)
    boxes = [_state_box(game, state) for state in states]
    starts = {box for box, state in enumerate(states) if game.start[state] > 0}
    return Diagram(f"States, with the reward of {game.players[0]} and the chance of each move", boxes, starts, arrows)


def _state_box(game: Game, state: int) -> str:
    rewards = game.reward.mean[slice(*game.dynamics.cell_start[state : state + 2])]
    name = _lines(game.state_text(state).split(", "))
    return f"{name}\n(play ends)" if game.has_ended(state) else f"{name}\nreward {_span_of(rewards)}"


def _span_of(values: np.ndarray) -> str:
    low, high = (number(float(end), _DIGITS) for end in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def _chances_by_successor(game: Game, state: int) -> dict[int, np.ndarray]:
    """Returns, for each state that a state can lead to, float [P1's action, P2's action]: the chance that it does."""
    dynamics = game.dynamics
    shape = (dynamics.rows[state], dynamics.columns[state])
    first_cell, end_cell = dynamics.cell_start[state : state + 2]
    start = dynamics.outcome_start[first_cell : end_cell + 1]
    cell = group_of_items(start)
    successor = dynamics.successor[start[0] : start[-1]]
    probability = dynamics.probability[start[0] : start[-1]]
    return {
        int(each): np.bincount(cell, probability * (successor == each)).reshape(shape) for each in np.unique(successor)
    }


def _chance_text(game: Game, state: int, chances: np.ndarray) -> str:
    """Writes the chance of a move for each pair of actions. A player whose action makes no difference is left out."""
    matters = [not np.allclose(chances, chances.take([0], axis=seat), rtol=1e-9, atol=0) for seat in (0, 1)]
    labels = [actions.available(state) for actions in game.actions]
    lines = {}
    for pair in np.argwhere(chances > 0):
        actions = ", ".join(format_label(labels[seat][pair[seat]]) for seat in (0, 1) if matters[seat])
        lines[actions] = _with_chance(actions, chances[tuple(pair)])
        if len(lines) > _MOST_LINES:
            return _span_of(chances)
    return _lines(list(lines.values()))


def _with_chance(condition: str, chance: float) -> str:
    shown = number(float(chance), _DIGITS)
    if not condition:
        return shown
    return condition if shown == "1" else f"{_cut(condition)}: {shown}"


def automaton_diagram(program: tree.Program) -> Diagram:
    """Draws an automaton as it is written. An arrow has the guards of the rules that may follow it."""
    nodes = [member for member in program.members if isinstance(member, tree.AutomatonNode)]
    names = [node.name.text for node in nodes]
    guards = defaultdict(list)
    for box, node in enumerate(nodes):
        for rule, (guard, destination) in enumerate(node.moves):
            is_always = isinstance(guard, tree.Literal) and guard.value is True
            condition = ("else" if rule else "") if is_always else _source(guard)
            for name, text in _targets(destination, condition):
                if name in names:
                    guards[box, names.index(name)].append(text)
    boxes = [f"{_cut(node.name.text)}\nplays {_cut(_source(node.plays))}" for node in nodes]
    arrows = {}
    for (source, target), texts in guards.items():
        if source != target:
            arrows[source, target] = _lines(texts)
        elif any(texts):
            boxes[source] += f"\nstays: {_lines(texts)}"
    return Diagram(f"{program.name.text}: its nodes and rules", boxes, {0}, arrows)


def _targets(target: tree.Node, condition: str) -> list[tuple[str, str]]:
    """Returns each name in a rule's target, with the text for its arrow."""
    if isinstance(target, tree.Lottery):
        chances = [(value, _source(chance)) for value, chance in target.chances]
        texts = [(value, f"{_cut(condition)}: {chance}" if condition else chance) for value, chance in chances]
        return [each for value, text in texts for each in _targets(value, text)]
    quoted = {node.value for node in target.descendants() if isinstance(node, tree.Literal)}
    return [(str(name), condition) for name in sorted(target.words() | quoted, key=str)]


def _source(node: tree.Node) -> str:
    return " ".join(node.span.text.split())


def controller_diagram(game: Game, name: str, controller: Controller) -> Diagram:
    """Draws the smallest automaton that plays as a program does. It has a box for each node in each state."""
    seat = controller.seat
    dynamics = game.dynamics
    boxes = []
    seen: dict[tuple[int, int], set[tuple[int, int]]] = defaultdict(set)
    for position, state in enumerate(controller.state.tolist()):
        mix = zip(game.actions[seat].available(state), controller.policy[position], strict=False)
        plays = _lines([_with_chance(format_label(action), chance) for action, chance in mix if chance > 0])
        boxes.append(f"{_cut(game.state_text(state))}\n{plays}".strip())
        for edge in range(*controller.edge_start[position : position + 2]):
            cell = np.searchsorted(dynamics.outcome_start, controller.edge_outcome[edge], side="right") - 1
            actions = divmod(cell - dynamics.cell_start[state], dynamics.columns[state])
            seen[position, int(controller.edge_target[edge])].add((actions[seat], actions[1 - seat]))

    arrows = {
        ends: _actions_text(game, controller, ends[0], pairs) for ends, pairs in seen.items() if ends[0] != ends[1]
    }
    title = f"{name}: what it plays, and the actions of {game.players[1 - seat]} that may move it"
    return Diagram(title, boxes, set(np.flatnonzero(controller.start).tolist()), arrows)


def _actions_text(game: Game, controller: Controller, position: int, pairs: set[tuple[int, int]]) -> str:
    """Writes the pairs of the program's own action and the other's. Its own is left out where it is immaterial."""
    state = int(controller.state[position])
    own, others = (game.actions[seat].available(state) for seat in (controller.seat, 1 - controller.seat))
    played = np.flatnonzero(controller.policy[position]).tolist()
    always = [other for other in range(len(others)) if all((mine, other) in pairs for mine in played)]
    if len(always) == len(others):
        return "any"
    lines = [format_label(others[other]) for other in always]
    for mine, other in sorted(pairs):
        if other not in always:
            lines.append(f"{format_label(others[other])}, to its {format_label(own[mine])}")
    return _lines(lines)


def _lines(lines: Sequence[str]) -> str:
    shown = list(lines) if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "…"]
    return "\n".join(_cut(line, 2 * _LONGEST_LINE) for line in shown)


def _cut(text: str, longest: int = _LONGEST_LINE) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
