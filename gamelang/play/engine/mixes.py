"""A sample of the mixed actions that the players used, from which the chances of unplayed actions are known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gamelang.play.engine.block import Block, call_table
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.match import Observer, Recorder
from gamelang.play.engine.stage import TIME
from gamelang.support.jit import F2, F3, I1, I2, I3, U1, routine

_MOST_RUNS = 64
_MOST_CELLS = 2**16  # of all the runs that are sampled, at one time
_GROWTH = 1.09  # from one sampled time to the next, so that they share no period with a player or an episode


@dataclass(frozen=True)
class Mixes:
    """How both seats played. There are no samples if both have a fixed strategy.

    Attributes:
        fixed: For each seat, its probabilities over slots if they depend only on the state.
        hides_chance: Whether a player makes draws that its mixed actions do not show.
        first: [sample]: the time of each sampled stage.
        last: [sample]: the time up to which it stands for the stages that follow it.
        state: [sample]: its state.
        rows: For each seat, [sample, action within the state]: its mixed action there, before noise.
    """

    fixed: tuple[np.ndarray | None, ...]
    hides_chance: bool
    first: np.ndarray
    last: np.ndarray
    state: np.ndarray
    rows: tuple[np.ndarray, ...]

    @classmethod
    def joined(cls, readings: Mapping[str, np.ndarray]) -> "Mixes":
        """Those of all the blocks, from what `MixSampler` read."""
        blocks = [each.mixes() for each in readings["samples"][-1]]
        return replace(
            blocks[0],
            first=np.concatenate([each.first for each in blocks]),
            last=np.concatenate([each.last for each in blocks]),
            state=np.concatenate([each.state for each in blocks]),
            rows=tuple(np.concatenate([each.rows[seat] for each in blocks]) for seat in (0, 1)),
        )

    def weights(self, stages: int) -> np.ndarray:
        """[sample]: how many of a run's first `stages` stages each stands for."""
        return np.maximum(np.minimum(self.last, stages) - self.first, 0).astype(np.float64)


class MixSampler(Recorder):
    """Samples some stages of the first runs. `Mixes.joined` takes its readings.

    Args:
        stages: The length of a run.
        runs: How many there are. A single run has no interval, so it is not sampled.
    """

    def __init__(self, stages: int, runs: int) -> None:
        self._stages = stages
        self._most_runs = _MOST_RUNS if runs > 1 else 0

    def bind(self, block: Block) -> Observer:
        return _Sampler(block, self._stages, self._most_runs)


@dataclass(frozen=True)
class _Samples:
    """The arrays that a block fills in as it plays. Unlike an observer, they do not keep the block alive."""

    fixed: tuple[np.ndarray | None, ...]
    hides_chance: bool
    times: np.ndarray  # with the length of the run after the last
    choices: np.ndarray  # [run, time, 3]: the state and the two actions
    rows: tuple[np.ndarray, ...]  # for each seat, [run, time, action]

    def mixes(self) -> Mixes:
        state, *actions = self.choices.reshape(-1, 3).T
        rows = tuple(each.reshape(-1, each.shape[2]) for each in self.rows)
        for mixed, action in zip(rows, actions, strict=True):
            hidden = np.flatnonzero(mixed @ np.ones(mixed.shape[1]) == 0)  # one that draws by itself may show nothing
            mixed[hidden, action[hidden]] = 1
        first, last = (np.tile(each, len(self.choices)) for each in (self.times[:-1], self.times[1:]))
        return Mixes(self.fixed, self.hides_chance, first, last, state, rows)


class _Sampler(Observer):
    def __init__(self, block: Block, stages: int, most_runs: int) -> None:
        stage = block.stage
        widths = [each.width for each in stage.game.actions]
        fixed = tuple(player.fixed_strategy for player in block.players)
        wanted = min(most_runs, 1 + _MOST_CELLS // (widths[0] * widths[1]))
        if all(strategy is not None for strategy in fixed):
            wanted = 0
        runs = max(0, min(stage.runs.stop, wanted) - stage.runs.start)
        times = _sampled_times(stages)
        choices = np.zeros((runs, len(times) - 1, 3), np.int64)
        rows = tuple(np.zeros((runs, len(times) - 1, width)) for width in widths)
        self._samples = _Samples(fixed, stage.hides_chance, times, choices, rows)
        if runs:
            taken = np.zeros(1, np.int64)
            shown = [player.probabilities for player in block.players]
            self._calls = [call for player in block.players for call in player.revealing()]
            self._calls.append(_copy(stage.state, *stage.actions, *shown, taken, choices, *rows))
            self.after = [_when_due(times, taken, stage.clock, call_table(self._calls))]

    def read(self) -> Mapping[str, np.ndarray]:
        return {"samples": np.array([self._samples], object)}


def _sampled_times(stages: int) -> np.ndarray:
    """Ever further apart, and then `stages`. A shorter run has the first of them, so it agrees with a checkpoint."""
    times = [0]
    while times[-1] < stages:
        times.append(min(int(times[-1] * _GROWTH) + 1, stages))
    return np.array(times)


@routine
def _when_due(times: I1, taken: I1, clock: I1, calls: I2) -> None:
    if times[taken[0]] == clock[TIME]:
        for index in range(len(calls)):
            call_native(calls[index, 0], calls[index, 1])
        taken[0] += 1


@routine
def _copy(
    state: U1, row: U1, column: U1, first: F2, second: F2, taken: I1, choices: I3, firsts: F3, seconds: F3
) -> None:
    at = taken[0]
    for run in range(len(choices)):
        choices[run, at, 0] = state[run]
        choices[run, at, 1] = row[run]
        choices[run, at, 2] = column[run]
        for action in range(firsts.shape[2]):
            firsts[run, at, action] = first[run, action]
        for action in range(seconds.shape[2]):
            seconds[run, at, action] = second[run, action]
