"""Every stage of the first run. A run does not depend on the others, so it is played again on its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.model.dynamics import concatenated_ranges
from gamelang.model.game import Game, format_label
from gamelang.play.engine.block import Block
from gamelang.play.engine.stage import TIME, Participant, Player
from gamelang.play.players.advised import Advised
from gamelang.play.players.programs import BoundProgram, ProgramFactory, decode_memory
from gamelang.support import progress
from gamelang.support.jit import I1, I2, U1, Call, routine
from gamelang.support.threads import in_background
from gamelang.tables.writing import write_columns

_WORDS_A_STRETCH = 2**17
_MOST_MEMORY_CELLS = 1000
_DRAWN = frozenset({"reward", "duration", "signal"})  # what a player can see of chance, beside the next state


@dataclass(frozen=True)
class Stretch:
    """Each array has the stage as its first axis. The lists have an entry for each seat."""

    time: np.ndarray
    state: np.ndarray
    cell: np.ndarray
    outcome: np.ndarray
    actions: list[np.ndarray]
    mixed: list[np.ndarray]  # before any noise
    memory: list[dict[str, np.ndarray]]  # as it was when the action was chosen


def write_trace(path: str | Path, block: Block, stages: int) -> None:
    """`block` is the first run alone, at its start."""
    with progress.task(f"writing {path}") as report:
        stretches = _stretches(block, stages, memory=True, report=report)
        write_columns(path, (list(_columns(block.stage.game, stretch)) for stretch in stretches))


def is_certain(block: Block, stages: int, outcomes_recorded: bool = False) -> bool:
    """Whether nothing in the play of a run is left to chance, so that it tells all."""
    game = block.stage.game
    if block.stage.hides_chance or block.stage.noise or game.start.max() < 1:
        return False
    watched = any(not _DRAWN.isdisjoint(entrant.sees) for entrant in block.entrants)
    return all(
        (outcomes_recorded or _is_sure(game, stretch.cell, watched))
        and all(np.count_nonzero(mixed) <= len(mixed) for mixed in stretch.mixed)
        for stretch in _stretches(block, stages, memory=False)
    )


def _is_sure(game: Game, cells: np.ndarray, watched: bool) -> bool:
    """Whether chance changes nothing in these cells. Unless it is `watched`, only the next state matters."""
    dynamics, cells = game.dynamics, np.unique(cells)
    first = dynamics.outcome_start[cells]
    counts = dynamics.outcome_start[cells + 1] - first
    if watched or counts.max() == 1:
        return bool(counts.max() == 1)
    return bool(
        (dynamics.successor[concatenated_ranges(first, counts)] == dynamics.successor[first].repeat(counts)).all()
    )


def _stretches(
    block: Block, stages: int, memory: bool, report: progress.Report = lambda done: None
) -> Iterator[Stretch]:
    stage, widths = block.stage, [each.width for each in block.stage.game.actions]
    for player in block.players:
        player.reveal()
    facts = [_Words(block, each) for each in (stage.state, stage.cell, stage.outcome, *stage.actions)]
    mixed = [
        _Words(block, player.probabilities[0, :width]) for player, width in zip(block.players, widths, strict=True)
    ]
    memories = [_memory_of(block, player) if memory else [] for player in block.players]
    observers = [*facts, *mixed, *memories[0], *memories[1]]
    block.observers += observers
    longest = 1 + _WORDS_A_STRETCH // sum(each.width for each in observers)
    while (first := stage.time) < stages:
        length = min(stages - first, longest, 64 + first)
        for observer in observers:
            observer.begin(length)
        in_background([partial(block.play_until, first + length)], lambda: report(stage.time / stages), block.stop)
        state, cell, outcome, *actions = (each.words[:, 0] for each in facts)
        rows = [each.words.view(np.float64) for each in mixed]
        remembered = [{name: values for each in seat for name, values in each.named().items()} for seat in memories]
        yield Stretch(np.arange(first, first + length), state, cell, outcome, actions, rows, remembered)
        report(stage.time / stages)


def _columns(game: Game, stretch: Stretch) -> Iterator[tuple[str, np.ndarray]]:
    yield "t", stretch.time
    if game.horizon:
        yield from zip(("episode", "step"), np.divmod(stretch.time, game.horizon), strict=True)
    for variable, codes in zip(game.variables, game.valuation[stretch.state].T, strict=True):
        yield variable.name, codes if isinstance(variable.values, range) else np.array(variable.values, object)[codes]
    for actions, played in zip(game.actions, stretch.actions, strict=True):
        yield actions.player, np.array(actions.labels, object)[actions.index(stretch.state, played)]
    for name in ("reward", "opponent_reward", "duration"):
        if quantity := getattr(game, name):
            yield name, quantity.at(stretch.cell, stretch.outcome)
    if game.signal:
        yield "signal", np.array(game.signal.labels, object)[game.signal.index[stretch.outcome]]
    for actions, mixed in zip(game.actions, stretch.mixed, strict=True):
        positions = actions.positions[actions.menu_of[stretch.state]]
        shares = np.where(positions >= 0, np.take_along_axis(mixed, positions, axis=1), 0.0)
        yield from zip(
            [f"P({actions.player}={format_label(label)})" for label in actions.labels], shares.T, strict=True
        )
    for player, memory in zip(game.players, stretch.memory, strict=True):
        yield from ((f"{player}.{name}", values) for name, values in memory.items())


class _Words(Participant):
    """Keeps a copy, for each stage of a stretch, of a row of 64-bit words."""

    def __init__(self, block: Block, row: np.ndarray) -> None:
        self._stage, self._row, self.width = block.stage, row.view(np.int64), len(row)

    def begin(self, length: int) -> None:
        self._first, self.words = self._stage.time, np.zeros((length, self.width), np.int64)

    def prepare(self) -> None:
        places = np.arange(self.width)
        self.after = [
            _copy(self._row, places, 0 * places, self._stage.state, self._stage.clock, self._first, self.words)
        ]


class _ProgramMemory(_Words):
    def __init__(self, block: Block, running: BoundProgram) -> None:
        self._stage, self._running = block.stage, running
        self._cells = list(islice(running.named_cells(), _MOST_MEMORY_CELLS))
        self._places, self._strides = (np.array([cell[at] for cell in self._cells], np.int64) for at in (1, 2))
        self.width = len(self._cells)

    def prepare(self) -> None:
        row, slot = self._running.memory[0, 0], np.asarray(self._running.arguments["slot"]).view(np.uint64)
        self.after = [_copy(row, self._places, self._strides, slot, self._stage.clock, self._first, self.words)]

    def named(self) -> Mapping[str, np.ndarray]:
        return {
            name: decode_memory(self.words[:, at].copy(), kind) for at, (name, _, _, kind) in enumerate(self._cells)
        }


class _Choice(_Words):
    """A learner's category, or the expert that it follows."""

    def __init__(self, block: Block, name: str, number: np.ndarray, labels: Sequence[str] = ()) -> None:
        super().__init__(block, number)
        self._name, self._labels = name, np.array(labels, object)

    def named(self) -> Mapping[str, np.ndarray]:
        return {self._name: self._labels[self.words[:, 0]] if len(self._labels) else self.words[:, 0]}


class _AskedMemory(Participant):
    """For a player that is not one program: it is asked in Python, after each stage."""

    def __init__(self, player: Player) -> None:
        self._player, self._names = player, list(player.remembered(0))[:_MOST_MEMORY_CELLS]
        self.width = len(self._names)
        self.after = [Call.to_python(self._ask)] if self._names else []

    def begin(self, length: int) -> None:
        self._answers: list[Mapping[str, object]] = []

    def _ask(self) -> None:
        self._answers.append(dict(self._player.remembered(0)))

    def named(self) -> Mapping[str, np.ndarray]:
        return {name: np.fromiter((each.get(name) for each in self._answers), object) for name in self._names}


def _memory_of(block: Block, player: Any) -> list[_ProgramMemory | _Choice | _AskedMemory]:
    entrant, cells = block.entrants[player.seat], len(player.remembered(0))
    if cells > _MOST_MEMORY_CELLS:
        progress.notice(
            f"the trace has the first {_MOST_MEMORY_CELLS:,} of the {cells:,} memory cells of {entrant.name}"
        )
    if isinstance(entrant, Advised):
        category = [_Choice(block, "category", player.categories.category)] if entrant.rules else []
        expert = [_Choice(block, "expert", player.chosen, entrant.experts.names)] if entrant.experts else []
        return [*category, *expert, _ProgramMemory(block, player.running)]
    return [
        _ProgramMemory(block, player.running) if cells and isinstance(entrant, ProgramFactory) else _AskedMemory(player)
    ]


@routine
def _copy(row: I1, places: I1, strides: I1, slot: U1, clock: I1, first: int, words: I2) -> None:
    for at in range(len(places)):
        words[clock[TIME] - first, at] = row[places[at] + np.int64(slot[0]) * strides[at]]
