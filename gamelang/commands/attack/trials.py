"""Measures the regret that an opponent gives one learner, within a time limit."""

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

# These are added to the user's seed, which is kept for the confirmation.
SEARCH_STREAM = 1
_RETRIAL_STREAM = 2

_FEW_STATES = 50
_STAGES_PER_TRIAL = 40_000
_LEAST_RUNS = 4
_MOST_RUNS = 64


class Inapplicable(Exception):
    """A class of opponents cannot be searched. The message says why."""


@dataclass(frozen=True, eq=False)
class Trial:
    """The regret that one opponent caused.

    Attributes:
        opponent: The opponent.
        step: The step at which the mean regret was greatest, among those at which it was measured.
        regret: That mean regret.
        error: Its standard error, or 0 if it is exact.
        seconds: The time that one run took, with its regret measured at one step.
    """

    opponent: PlayerFactory
    step: int
    regret: float
    error: float = 0.0
    seconds: float = 0.0


class Trials:
    """Plays opponents against one learner. All trials use the same random streams, so that they compare fairly.

    A method that plays raises `OutOfTime` once `deadline` has passed.

    Attributes:
        game: The game.
        learner: The learner under attack.
        options: The options of the attack, with a number of steps and one baseline.
        steps: The length of a run.
        first_step: The earliest step at which regret counts, a third of the way through.
        baseline: What regret is measured against.
        is_costly: Whether the baseline solves an optimization problem for each run and measured step.
        deadline: When trials must stop. The search sets it for each of its steps.
        opponents_tried: A count of the opponents, which the search resets for each class.
        report_progress: Called now and then, to move the progress bar.
    """

    def __init__(self, game: Game, learner: PlayerFactory, options: Options) -> None:
        assert options.steps is not None
        self.game = game
        self.learner = learner
        self.options = options
        self.steps = options.steps
        self.first_step = math.ceil(self.steps / 3)
        self.deadline = progress.NEVER
        self.opponents_tried = 0
        self.report_progress: Callable[[], None] = lambda: None

        self._runner = MatchRunner(game, options)
        self.baseline = self._runner.baselines[0]
        self.is_costly = _is_costly(options.baseline[0], game)
        self._runs = _LEAST_RUNS
        if not self.is_costly:
            self._runs = min(max(_STAGES_PER_TRIAL // self.steps, _LEAST_RUNS), _MOST_RUNS)

    def baseline_applies_to(self, opponent: PlayerFactory) -> bool:
        """Whether regret against this opponent can be measured."""
        return self.baseline.obstacle(opponent) is None

    def quick_trial(self, opponent: PlayerFactory) -> Trial:
        """Runs the cheapest trial: two runs, measured only at their end."""
        return self._measure(opponent, [self.steps], runs=2, stream=SEARCH_STREAM)

    def trial(self, opponent: PlayerFactory, switches: Sequence[int] = ()) -> Trial:
        """Runs an ordinary trial. Regret often peaks as an opponent switches, so it is also measured at `switches`."""
        stops = self._stops(3 if self.is_costly else 6, switches)
        trial = self._measure(opponent, stops, self._runs, SEARCH_STREAM)
        self.opponents_tried += 1
        return trial

    def retrial(self, trial: Trial) -> Trial:
        """Tries an opponent again, more closely and on other streams, since the best of many was partly lucky."""
        stops = self._stops(3 if self.is_costly else 48, [trial.step])
        runs = (4 if self.is_costly else 8) * self._runs
        return self._measure(trial.opponent, stops, runs, _RETRIAL_STREAM)

    def play(
        self, opponent: PlayerFactory, stops: list[int], runs: int, stream: int, extra: Sequence[Baseline] = ()
    ) -> tuple[Tallies, np.ndarray, float]:
        """Plays one match, and measures its regret.

        Args:
            opponent: Who plays P2.
            stops: The steps at which to measure, in order.
            runs: The number of runs.
            stream: What to add to the seed.
            extra: Further baselines to run, whose readings come last.

        Returns:
            What the match recorded; a lower bound on each regret, as float [stop, run]; and the seconds that working
            out the regrets took.
        """
        runner = copy.copy(self._runner)
        runner.options = replace(self.options, runs=runs, seed=self.options.seed + stream)
        with self.within_deadline():
            tallies = runner.play(self.learner, opponent, stops, extra)
            curves = tallies.curves(self.deadline)
            self._check_time()
        regrets = next(iter(curves.regret.values())).lower
        return tallies, regrets, curves.seconds - tallies.record.seconds

    @contextmanager
    def within_deadline(self) -> Iterator[None]:
        """Makes tasks in the block raise `OutOfTime` when they report after the deadline, and show no bar."""
        self._check_time()
        self.report_progress()
        with progress.within(self.deadline, self.report_progress):
            yield

    def _check_time(self) -> None:
        if self.deadline.passed:
            raise OutOfTime

    def _stops(self, parts: int, extra: Sequence[int]) -> list[int]:
        """Returns the ends of so many equal parts of the run, and the extra steps, from `first_step` on."""
        ends = {self.steps * part // parts for part in range(parts + 1)}
        return sorted(step for step in {*ends, self.first_step, *extra} if self.first_step <= step <= self.steps)

    def _measure(self, opponent: PlayerFactory, stops: list[int], runs: int, stream: int) -> Trial:
        tallies, regrets, regret_seconds = self.play(opponent, stops, runs, stream)
        worst = int(regrets.mean(axis=1).argmax())
        return Trial(
            opponent=opponent,
            step=stops[worst],
            regret=float(regrets[worst].mean()),
            error=float(regrets[worst].std() / math.sqrt(runs)),
            seconds=(tallies.record.seconds + regret_seconds / len(stops)) / runs,
        )


def _is_costly(baseline: str, game: Game) -> bool:
    """Whether the baseline is an envelope that must be solved separately at each point."""
    name = baseline.replace("_", "-")
    if name not in KINDS or name == "bayes":
        return False
    return not (KINDS[name].in_bulk and game.states <= _FEW_STATES)
