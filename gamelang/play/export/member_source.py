"""One member of a built-in family, as a declaration to put in the game's spec."""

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
    """`member` is such as `automata[17]`, and the declaration is called `name`."""
    found, writer = select_members(game, seat, parse_request(member)), StrategyWriter(game)
    if not (isinstance(found, Selection) and found.module is library("families") and len(found.members) == 1):
        raise UsageError(f"`{member}` is not one member of a built-in family, such as 'automata[17]'")
    heading, program = f"{name} for {writer.players[seat]}", found.source.name.text
    arguments: Sequence[Any] = found.members[0]
    if program == "moore_machine":
        return cases.block(f"automaton {heading} {{", _nodes(writer, seat, *arguments), "}")
    if program == "turing_machine":
        named = [
            f"{parameter.name.text} = "
            + (f"[{', '.join(map(writer.label, value))}]," if isinstance(value, tuple) else f"{value},")
            for parameter, value in zip(found.source.parameters, arguments, strict=True)
        ]
        return "import families\n" + cases.block(f"strategy {heading} = {program}(", named, ")")
    strategy = build.player_factory(game, member, seat).stationary()
    assert strategy is not None
    return f"strategy {heading} = {writer.stationary(seat, strategy)}"


def _nodes(writer: StrategyWriter, seat: int, outputs: Sequence[Label], moves: Sequence[int], inputs: int) -> list[str]:
    own, other = writer.game.actions[seat], writer.game.actions[1 - seat]
    names = [
        source.name(f"n{node}", {*writer.taken, *map(str, own.labels + other.labels)}) for node in range(len(outputs))
    ]
    choosing = own.positions[own.menu_of[writer.choosing(seat)]]
    lines = []
    for node, (output, targets) in enumerate(zip(outputs, np.reshape(moves, (-1, inputs)), strict=True)):
        action = writer.label(output)
        if choosing[:, own.labels.index(output)].min() < 0:
            action = f"if {action} in actions(me) then {action} else actions(me)[0]"
        guards = [
            f"other == {writer.label(label)} -> {names[target]}"
            for label, target in zip(other.labels, targets, strict=True)
            if target != node
        ]
        lines.append(f"node {names[node]} plays {action}" + (f" {{ {', '.join(guards)} }}" if guards else ""))
    return lines
