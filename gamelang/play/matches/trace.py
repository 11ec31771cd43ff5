"""Records every stage of one run, to write a trace.

A run does not depend on the others, so it is simply played again on its own. It is recorded in *stretches* of
consecutive stages, so that the memory needed does not grow with its length.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.model.game import Game, format_label
from gamelang.play.engine.block import Block
from gamelang.play.engine.stage import TIME, Participant, Player
from gamelang.play.players.advised import AdvisedLearner
from gamelang.play.players.programs import BoundProgram, ProgramFactory, decode_memory
from gamelang.support import progress
from gamelang.support.jit import I1, I2, U1, Call, routine
from gamelang.support.threads import in_background
from gamelang.tables.writing import write_columns

_WORDS_PER_STRETCH = 2**17
_MOST_MEMORY_CELLS = 1000


@dataclass(frozen=True)
class Stretch:
    """Consecutive stages of a run. Each array has the stage as its first axis; each list has an entry for each seat."""

    time: np.ndarray
    state: np.ndarray
    cell: np.ndarray
    outcome: np.ndarray
    actions: list[np.ndarray]
    mixed: list[np.ndarray]  # before any noise
    memory: list[dict[str, np.ndarray]]  # as it was when the action was chosen


def write_trace(path: str | Path, block: Block, stages: int) -> None:
    """Plays `block`, which holds one run at its start, and writes a table with a row for each stage."""
    with progress.task(f"writing {path}") as report:
        stretches = _stretches(block, stages, report)
        write_columns(path, (list(_columns(block.stage.game, stretch)) for stretch in stretches))


def _stretches(block: Block, stages: int, report: progress.Report) -> Iterator[Stretch]:
    """Plays the block, and yields what happened."""
    stage = block.stage
    for player in block.players:
        player.reveal()
    facts = [_RowRecorder(block, row) for row in (stage.state, stage.cell, stage.outcome, *stage.actions)]
    mixed = [
        _RowRecorder(block, player.probabilities[0, : actions.width])
        for player, actions in zip(block.players, stage.game.actions, strict=True)
    ]
    memories = [_memory_recorders(block, player) for player in block.players]
    observers = [*facts, *mixed, *memories[0], *memories[1]]
    block.observers += observers

    longest = 1 + _WORDS_PER_STRETCH // sum(each.width for each in observers)
    while stage.time < stages:
        first = stage.time
        length = min(stages - first, longest)
        for observer in observers:
            observer.begin(length)
        in_background([partial(block.play_until, first + length)], lambda: report(stage.time / stages), block.stop)

        state, cell, outcome, *actions = (each.words[:, 0] for each in facts)
        rows = [each.words.view(np.float64) for each in mixed]
        remembered = [{name: values for each in seat for name, values in each.named().items()} for seat in memories]
        yield Stretch(np.arange(first, first + length), state, cell, outcome, actions, rows, remembered)
        report(stage.time / stages)


def _columns(game: Game, stretch: Stretch) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the header and the values of each column of the trace."""
    yield "t", stretch.time
    if game.horizon:
        yield "episode", stretch.time // game.horizon
        yield "step", stretch.time % game.horizon
    for variable, codes in zip(game.variables, game.valuation[stretch.state].T, strict=True):
        is_integer = isinstance(variable.values, range)
        yield variable.name, codes if is_integer else np.array(variable.values, object)[codes]
    for actions, played in zip(game.actions, stretch.actions, strict=True):
        yield actions.player, np.array(actions.labels, object)[actions.index(stretch.state, played)]

    for name in ("reward", "opponent_reward", "duration"):
        quantity = getattr(game, name)
        if quantity:
            yield name, quantity.at(stretch.cell, stretch.outcome)
    if game.terminal is not None:
        yield "terminated", game.terminal[game.dynamics.successor[stretch.outcome]]
    if game.signal:
        yield "signal", np.array(game.signal.labels, object)[game.signal.index[stretch.outcome]]

    for actions, mixed in zip(game.actions, stretch.mixed, strict=True):
        positions = actions.positions[actions.menu_of[stretch.state]]
        shares = np.where(positions >= 0, np.take_along_axis(mixed, positions, axis=1), 0.0)
        for label, share in zip(actions.labels, shares.T, strict=True):
            yield f"P({actions.player}={format_label(label)})", share
    for player, memory in zip(game.players, stretch.memory, strict=True):
        for name, values in memory.items():
            yield f"{player}.{name}", values


class _RowRecorder(Participant):
    """Copies a row of 64-bit words after each stage of a stretch, into `words` [stage, word]."""

    def __init__(self, block: Block, row: np.ndarray) -> None:
        self._stage = block.stage
        self._row = row.view(np.int64)
        self.width = len(row)

    def begin(self, length: int) -> None:
        """Starts a stretch of `length` stages."""
        self._first = self._stage.time
        self.words = np.zeros((length, self.width), np.int64)

    def prepare(self) -> None:
        stage = self._stage
        places = np.arange(self.width)
        strides = np.zeros_like(places)  # so the array given as the memory bank does not matter
        self.after = [_copy(self._row, places, strides, stage.state, stage.clock, self._first, self.words)]


class _ProgramMemory(_RowRecorder):
    """Records the named memory of a program, from the memory bank that is in use at each stage."""

    def __init__(self, block: Block, running: BoundProgram) -> None:
        self._stage = block.stage
        self._running = running
        self._cells = list(islice(running.named_cells(), _MOST_MEMORY_CELLS))
        self._places = np.array([place for _, place, _, _ in self._cells], np.int64)
        self._strides = np.array([stride for _, _, stride, _ in self._cells], np.int64)
        self.width = len(self._cells)

    def prepare(self) -> None:
        row = self._running.memory[0, 0]
        bank = np.asarray(self._running.arguments["bank"]).view(np.uint64)
        self.after = [_copy(row, self._places, self._strides, bank, self._stage.clock, self._first, self.words)]

    def named(self) -> Mapping[str, np.ndarray]:
        """Returns the stretch's values, by name."""
        columns = {}
        for index, (name, _, _, kind) in enumerate(self._cells):
            columns[name] = decode_memory(self.words[:, index].copy(), kind)
        return columns


class _Choice(_RowRecorder):
    """Records a learner's category, or the expert that it follows."""

    def __init__(self, block: Block, name: str, number: np.ndarray, labels: Sequence[str] = ()) -> None:
        super().__init__(block, number)
        self._name = name
        self._labels = np.array(labels, object)

    def named(self) -> Mapping[str, np.ndarray]:
        numbers = self.words[:, 0]
        return {self._name: self._labels[numbers] if len(self._labels) else numbers}


class _AskedMemory(Participant):
    """Records the memory of a player that is not a single program, by asking it in Python after each stage."""

    def __init__(self, player: Player) -> None:
        self._player = player
        self._names = list(player.remembered(0))[:_MOST_MEMORY_CELLS]
        self.width = len(self._names)
        self.after = [Call.to_python(self._ask)] if self._names else []

    def begin(self, length: int) -> None:
        self._answers: list[Mapping[str, object]] = []

    def _ask(self) -> None:
        self._answers.append(dict(self._player.remembered(0)))

    def named(self) -> Mapping[str, np.ndarray]:
        return {name: np.fromiter((each.get(name) for each in self._answers), object) for name in self._names}


def _memory_recorders(block: Block, player: Any) -> list[_ProgramMemory | _Choice | _AskedMemory]:
    """Returns the recorders that suit a player's kind of memory."""
    factory = block.factories[player.seat]
    cells = len(player.remembered(0))
    if cells > _MOST_MEMORY_CELLS:
        progress.notice(
            f"the trace has the first {_MOST_MEMORY_CELLS:,} of the {cells:,} memory cells of {factory.name}"
        )
    if isinstance(factory, AdvisedLearner):
        category = [_Choice(block, "category", player.categories.category)] if factory.rules else []
        expert = [_Choice(block, "expert", player.chosen, factory.experts.names)] if factory.experts else []
        return [*category, *expert, _ProgramMemory(block, player.bound_program)]
    if cells and isinstance(factory, ProgramFactory):
        return [_ProgramMemory(block, player.bound_program)]
    return [_AskedMemory(player)]


@routine
def _copy(row: I1, places: I1, strides: I1, bank: U1, clock: I1, first: int, words: I2) -> None:
    """Copies the words at `places + bank * strides` to this stage's row of `words`."""
    for index in range(len(places)):
        words[clock[TIME] - first, index] = row[places[index] + np.int64(bank[0]) * strides[index]]
