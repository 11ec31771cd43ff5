"""Writes one member of a built-in family of players as a declaration for the game's spec."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gamelang.formats import cases, source
from gamelang.model.game import Game, Label
from gamelang.play.export.strategy_source import StrategyWriter
from gamelang.play.players import build
from gamelang.play.players.resolve import Selection, library, parse_request, select_members
from gamelang.support.errors import UsageError


def member_source(game: Game, member: str, seat: int, name: str) -> str:
    """Returns the source of a declaration that plays like one member of a built-in family.

    Args:
        game: The game that it plays.
        member: The member as a user would name it, such as `automata[17]`.
        seat: Its seat.
        name: The name to declare.
    """
    selection = select_members(game, seat, parse_request(member))
    if (
        not isinstance(selection, Selection)
        or selection.module is not library("families")
        or len(selection.members) != 1
    ):
        raise UsageError(f"`{member}` is not one member of a built-in family, such as 'automata[17]'")

    writer = StrategyWriter(game)
    heading = f"{name} for {writer.players[seat]}"
    program = selection.source.name.text
    arguments: Sequence[Any] = selection.members[0]
    if program == "moore_machine":
        return cases.block(f"automaton {heading} {{", _nodes(writer, seat, *arguments), "}")
    if program == "turing_machine":
        named = []
        for parameter, value in zip(selection.source.parameters, arguments, strict=True):
            text = f"[{', '.join(map(writer.label, value))}]" if isinstance(value, tuple) else str(value)
            named.append(f"{parameter.name.text} = {text},")
        return "import families\n" + cases.block(f"strategy {heading} = {program}(", named, ")")
    strategy = build.player_factory(game, member, seat).stationary()
    assert strategy is not None
    return f"strategy {heading} = {writer.stationary(seat, strategy)}"


def _nodes(writer: StrategyWriter, seat: int, outputs: Sequence[Label], moves: Sequence[int], inputs: int) -> list[str]:
    """Returns a line for each node of a Moore machine.

    `outputs` has each node's action. `moves` has, node by node, the next node for each of the other seat's `inputs`.
    """
    own = writer.game.actions[seat]
    other = writer.game.actions[1 - seat]
    taken = {*writer.taken, *map(str, own.labels + other.labels)}
    names = [source.name(f"n{node}", taken) for node in range(len(outputs))]
    positions = own.positions[own.menu_of[writer.choosing_states(seat)]]

    lines = []
    for node, (output, targets) in enumerate(zip(outputs, np.reshape(moves, (-1, inputs)), strict=True)):
        action = writer.label(output)
        sometimes_unavailable = positions[:, own.labels.index(output)].min() < 0
        if sometimes_unavailable:
            action = f"if {action} in actions(me) then {action} else actions(me)[0]"
        guards = [
            f"other == {writer.label(label)} -> {names[target]}"
            for label, target in zip(other.labels, targets, strict=True)
            if target != node
        ]
        line = f"node {names[node]} plays {action}"
        if guards:
            line += f" {{ {', '.join(guards)} }}"
        lines.append(line)
    return lines
