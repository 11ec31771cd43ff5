"""A sample of the mixed actions that the players used.

An action that is too rare to come up in any run still has a probability. `matches/risks.py` reads it from this sample,
to widen confidence intervals by what the runs may have missed.
"""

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
    """The mixed actions of both seats at some stages. There are no samples if both seats have a fixed strategy.

    Attributes:
        fixed: For each seat, its probabilities [state_action] if they depend only on the state.
        hides_chance: Whether a player makes draws that its mixed actions do not show.
        first: int64 [sample], the time of the sampled stage.
        last: int64 [sample], the time up to which the sample stands for the stages that follow it.
        state: int64 [sample], the state of the sampled stage.
        rows: For each seat, float64 [sample, action within the state], its mixed action before noise.
    """

    fixed: tuple[np.ndarray | None, ...]
    hides_chance: bool
    first: np.ndarray
    last: np.ndarray
    state: np.ndarray
    rows: tuple[np.ndarray, ...]

    @classmethod
    def from_readings(cls, readings: Mapping[str, np.ndarray]) -> "Mixes":
        """Returns the samples of all the blocks of a match, given the readings of its `MixSampler`."""
        blocks = [samples.mixes() for samples in readings["samples"][-1]]
        return replace(
            blocks[0],
            first=np.concatenate([block.first for block in blocks]),
            last=np.concatenate([block.last for block in blocks]),
            state=np.concatenate([block.state for block in blocks]),
            rows=tuple(np.concatenate([block.rows[seat] for block in blocks]) for seat in (0, 1)),
        )

    def weights(self, stages: int) -> np.ndarray:
        """Returns float64 [sample], how many of a run's first `stages` stages each sample stands for."""
        return np.maximum(np.minimum(self.last, stages) - self.first, 0).astype(np.float64)


class MixSampler(Recorder):
    """Samples some stages of the first runs of a match. `Mixes.from_readings` takes its readings.

    Args:
        stages: The length of a run.
        runs: The number of runs. A single run has no confidence interval, so it is not sampled.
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
    times: np.ndarray  # the sampled times, and then the length of the run
    choices: np.ndarray  # [run, sample, 3]: the state and the two actions
    rows: tuple[np.ndarray, ...]  # for each seat, [run, sample, action]

    def mixes(self) -> Mixes:
        state, *actions = self.choices.reshape(-1, 3).T
        rows = tuple(by_run.reshape(-1, by_run.shape[2]) for by_run in self.rows)
        for mixed, action in zip(rows, actions, strict=True):
            # A player with its own `draw` may show no probabilities. Its action then counts as certain.
            hidden = np.flatnonzero(mixed @ np.ones(mixed.shape[1]) == 0)
            mixed[hidden, action[hidden]] = 1

        runs = len(self.choices)
        first = np.tile(self.times[:-1], runs)
        last = np.tile(self.times[1:], runs)
        return Mixes(self.fixed, self.hides_chance, first, last, state, rows)


class _Sampler(Observer):
    state_fields = ("_taken", "_choices", "_rows")

    def __init__(self, block: Block, stages: int, most_runs: int) -> None:
        stage = block.stage
        widths = [actions.width for actions in stage.game.actions]
        fixed = tuple(player.fixed_strategy for player in block.players)
        runs_of_match = min(most_runs, 1 + _MOST_CELLS // (widths[0] * widths[1]))
        if all(strategy is not None for strategy in fixed):
            runs_of_match = 0
        runs = max(0, min(stage.runs.stop, runs_of_match) - stage.runs.start)

        times = _sample_times(stages)
        self._taken = np.zeros(1, np.int64)  # the number of samples so far
        self._choices = np.zeros((runs, len(times) - 1, 3), np.int64)
        self._rows = tuple(np.zeros((runs, len(times) - 1, width)) for width in widths)
        self._samples = _Samples(fixed, stage.hides_chance, times, self._choices, self._rows)
        if runs:
            probabilities = [player.probabilities for player in block.players]
            reveal = [call for player in block.players for call in player.revealing()]
            take = _take_sample(stage.state, *stage.actions, *probabilities, self._taken, self._choices, *self._rows)
            self._calls = [*reveal, take]
            sample = _call_when_due(times, self._taken, stage.clock, call_table(self._calls))
            sample.times = times
            self.after = [sample]

    def read(self) -> Mapping[str, np.ndarray]:
        return {"samples": np.array([self._samples], object)}


def _sample_times(stages: int) -> np.ndarray:
    """Returns times that are ever further apart, and then `stages`.

    A shorter run has the first of the same times, so that it agrees with a checkpoint of a longer one.
    """
    times = [0]
    while times[-1] < stages:
        times.append(min(int(times[-1] * _GROWTH) + 1, stages))
    return np.array(times)


@routine
def _call_when_due(times: I1, taken: I1, clock: I1, calls: I2) -> None:
    if times[taken[0]] == clock[TIME]:
        for index in range(len(calls)):
            call_native(calls[index, 0], calls[index, 1])
        taken[0] += 1


@routine
def _take_sample(
    state: U1,
    p1_action: U1,
    p2_action: U1,
    p1_probabilities: F2,
    p2_probabilities: F2,
    taken: I1,
    choices: I3,
    p1_rows: F3,
    p2_rows: F3,
) -> None:
    sample = taken[0]
    for run in range(len(choices)):
        choices[run, sample, 0] = state[run]
        choices[run, sample, 1] = p1_action[run]
        choices[run, sample, 2] = p2_action[run]
        for action in range(p1_rows.shape[2]):
            p1_rows[run, sample, action] = p1_probabilities[run, action]
        for action in range(p2_rows.shape[2]):
            p2_rows[run, sample, action] = p2_probabilities[run, action]
