"""Tries opponents against one learner, within a time limit."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from gamelang.envelopes.kinds.registry import KINDS
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import MatchRunner, Tallies
from gamelang.play.regret.baseline import Baseline
from gamelang.support import progress
from gamelang.support.progress import OutOfTime

_FEW_STATES = 50
_STAGES_A_TRIAL = 40_000
_LEAST_RUNS, _MOST_RUNS = 4, 64
_RETRIAL = 8  # times as many runs


class Inapplicable(Exception):
    """Says why a class of opponents cannot be searched."""


@dataclass(frozen=True, eq=False)
class Trial:
    opponent: PlayerFactory
    step: int  # where the mean regret was greatest
    regret: float
    error: float = 0.0  # the standard error; 0 if the regret is exact
    seconds: float = 0.0  # that one run took, with its regret at one stop


class Trials:
    """`options` has one baseline. All trials share random streams, and none uses those of `options.seed`."""

    def __init__(self, game: Game, learner: PlayerFactory, options: Options) -> None:
        assert options.steps is not None
        self.game, self.learner, self.options, self.steps = game, learner, options, options.steps
        self.first_step = math.ceil(self.steps / 3)
        self.arena = MatchRunner(game, options)
        name = options.baseline[0].replace("_", "-")
        is_quick = name not in KINDS or name == "bayes" or (KINDS[name].in_bulk and game.states <= _FEW_STATES)
        self.costly = not is_quick  # it solves a program for each run and stop
        self.runs = _LEAST_RUNS if self.costly else min(max(_STAGES_A_TRIAL // self.steps, _LEAST_RUNS), _MOST_RUNS)
        self.deadline, self.tried = progress.NEVER, 0
        self.tick: Callable[[], None] = lambda: None  # moves the progress bar

    def stops(self, parts: int, more: Sequence[int] = ()) -> list[int]:
        """Even steps from a third of the way on."""
        steps = {*(self.steps * part // parts for part in range(parts + 1)), self.first_step, *more}
        return sorted(step for step in steps if self.first_step <= step <= self.steps)

    def applies_to(self, opponent: PlayerFactory) -> bool:
        return self.arena.baselines[0].obstacle(opponent) is None

    def glance(self, opponent: PlayerFactory) -> Trial:
        """The cheapest trial."""
        return self._tried(opponent, [self.steps], 2, 1)

    def trial(self, opponent: PlayerFactory, switches: Sequence[int] = ()) -> Trial:
        trial = self._tried(opponent, self.stops(3 if self.costly else 6, switches), self.runs, 1)
        self.tried += 1
        return trial

    def retrial(self, trial: Trial) -> Trial:
        """On other streams, with more runs and more stops, since the best of many trials was partly lucky."""
        if self.costly:
            return self._tried(trial.opponent, self.stops(3, [trial.step]), 4 * self.runs, 2)
        return self._tried(trial.opponent, self.stops(48, [trial.step]), _RETRIAL * self.runs, 2)

    def _tried(self, opponent: PlayerFactory, steps: list[int], runs: int, stream: int) -> Trial:
        tallies, regrets, accounting = self.play(opponent, steps, runs, stream)
        worst, seconds = int(regrets.mean(axis=1).argmax()), (tallies.record.seconds + accounting / len(steps)) / runs
        error = float(regrets[worst].std() / math.sqrt(runs))
        return Trial(opponent, steps[worst], float(regrets[worst].mean()), error, seconds)

    def play(
        self, opponent: PlayerFactory, steps: list[int], runs: int, stream: int, more: Sequence[Baseline] = ()
    ) -> tuple[Tallies, np.ndarray, float]:
        """Gives the least that each regret can be, as [stop, run], and the seconds that working it out took."""
        arena = copy.copy(self.arena)
        arena.options = replace(self.options, runs=runs, seed=self.options.seed + stream)
        with self.timed():
            tallies = arena.play(self.learner, opponent, steps, more)
            curves = tallies.curves(self.deadline)
            self.check_time()
        return tallies, next(iter(curves.regret.values())).lower, curves.seconds - tallies.record.seconds

    def check_time(self) -> None:
        if self.deadline.passed:
            raise OutOfTime

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Inside, a task shows no bar of its own, and raises `OutOfTime` when it reports after the deadline."""
        self.check_time()
        self.tick()
        with progress.within(self.deadline, self.tick):
            yield
