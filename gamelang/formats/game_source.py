"""Writes any compiled game as .game source, with its own players, labels and state variables.

This module makes the game expressible, and chooses a style: `match_writer` for a game that a person could read, and
`table_writer` for a larger one.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gamelang.formats.match_writer import MatchWriter
from gamelang.formats.normal_form import describe_renamings
from gamelang.formats.table_writer import TableWriter
from gamelang.language.formatting.formatter import format_source
from gamelang.model.game import Game, Variable
from gamelang.model.rearrange import with_states
from gamelang.solvers.graphs import reachable_states
from gamelang.support import files, limits
from gamelang.support.errors import Source

_BYTES_PER_OUTCOME = 500  # of memory, while writing
_MOST_ARMS = 500  # a game that needs more `match` arms is written as tables
_MOST_STATES_TO_MATCH = 10_000  # and so is a game with more states, without trying
_LONGEST_TO_FORMAT = 20_000  # characters; nobody reads a longer file, and formatting it would take most of the time


def write(game: Game, path: str | Path) -> list[str]:
    """Writes a game as a .game file, and returns notes on what was changed."""
    text, notes = game_source(game)
    limits.require("source", len(text.encode()), "as source the game takes {} bytes", "or write .npz")
    files.write_text(path, text)
    return notes


def game_source(game: Game) -> tuple[str, list[str]]:
    """Returns source that compiles to a game, and notes on what was left out, joined or renamed to write it."""
    size = _BYTES_PER_OUTCOME * len(game.dynamics.successor)
    limits.require("bytes", size, "writing the game as source takes about {} bytes", "or write .npz")

    notes = []
    reachable = np.flatnonzero(reachable_states(game.dynamics, game.start > 0) if game.states > 1 else game.start)
    if len(reachable) < game.states:
        notes.append(f"left out the states that cannot be reached from the start ({game.states - len(reachable):,})")
        game = with_states(game, reachable)
    if not _variables_start_independently(game):
        notes.append("joined the state variables into one, since their starting values depend on each other")
        game = _join_variables(game)

    writer = MatchWriter(game)
    original_names = [*game.players, *(variable.name for variable in game.variables)]
    notes += describe_renamings(original_names, [*writer.players, *writer.variables])
    stage = _write_stage(writer)
    text = f"{_join_sections(writer.header())}\n\n{stage}\n"
    if len(text) <= _LONGEST_TO_FORMAT:
        text = format_source(Source("<generated>", text))
    return text, notes


def _write_stage(writer: MatchWriter) -> str:
    """Writes the transitions, rewards and signal with `match` if that is short enough, and otherwise with tables."""
    if writer.game.states <= _MOST_STATES_TO_MATCH:
        text = _join_sections(writer.stage())
        if text.count(" -> ") <= _MOST_ARMS:
            return text
    return _join_sections(TableWriter(writer).stage())


def _join_sections(sections: Iterable[list[str]]) -> str:
    """Joins lists of lines, with an empty line between those that are not empty."""
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _variables_start_independently(game: Game) -> bool:
    """Whether the start is the product of its marginals. It must be, since each `state` line makes its own draw."""
    if len(game.variables) < 2:
        return True
    is_possible = game.start > 0
    chances = game.start[is_possible]
    product = np.ones(len(chances))
    for codes in game.valuation[is_possible].T:
        _, value = np.unique(codes, return_inverse=True)
        marginal = np.bincount(value, chances)
        product *= marginal[value]
    return np.allclose(product, chances, rtol=1e-13, atol=0)


def _join_variables(game: Game) -> Game:
    """Replaces the state variables with one, `s`, whose labels are like `3:wet`, or are numbers if those clash."""
    _, first_state, code = np.unique(game.valuation, axis=0, return_index=True, return_inverse=True)
    without_steps = replace(game, step=None)
    labels = tuple(without_steps.state_name(state) for state in first_state)
    are_distinct = len(set(labels)) == len(labels)
    variable = Variable("s", labels if are_distinct else range(len(labels)))
    return replace(game, variables=(variable,), valuation=code.reshape(-1, 1))
