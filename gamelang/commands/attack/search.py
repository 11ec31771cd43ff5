"""Goes through the classes of opponents that `attack` tries, and gives each a share of the time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np

from gamelang.commands.attack.result import OpponentClass, WorstSequence
from gamelang.commands.attack.sequences import worst_sequences
from gamelang.commands.attack.switching import MOST_PHASES, search_switching
from gamelang.commands.attack.trials import Inapplicable, Trial, Trials
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players import build
from gamelang.play.players.dominance import greedy_path, why_no_path
from gamelang.play.players.families import automata
from gamelang.play.players.schedule import make_schedule, pure_strategies
from gamelang.support import progress
from gamelang.support.limits import LimitError
from gamelang.support.progress import Deadline, OutOfTime

_AUTOMATA_PER_NODE = 1000
_FINALISTS = 4  # so many of a class's best opponents are tried again, with more runs
_FINALS_SHARE = 0.25  # of a class's time
_STANDARD_ERRORS = 3  # an estimate must lead an exact figure by so many to be preferred


class Search:
    """The search for one learner's worst opponent. Call `try_uniform`, then `run`, and then `worst_trial`.

    Attributes:
        trials: What measures each opponent.
        classes: How the search of each class went.
        worst_sequences: The worst sequence of each short length.
        best_trials: The trial with the most regret in each class, by the class's name.
    """

    def __init__(self, trials: Trials, nodes: int) -> None:
        """Prepares a search whose automata have at most `nodes` nodes."""
        self.trials = trials
        self.classes: list[OpponentClass] = []
        self.worst_sequences: list[WorstSequence] = []
        self.best_trials: dict[str, Trial] = {}
        self._game = trials.game
        self._nodes = nodes
        self._coverage = ""  # which opponents the current class has, in words

    def try_uniform(self, deadline: Deadline) -> None:
        """Tries `uniform`, the simplest of the switching opponents, so that there is an answer whatever follows."""
        self.trials.deadline = deadline
        self.best_trials["switching"] = self.trials.quick_trial(build.player_factory(self._game, "uniform", 1))

    def run(self, deadline: Deadline) -> None:
        """Searches each class in turn. Each gets a share of the time that the earlier ones left."""
        classes = [
            ("sequences", self._try_sequences, 0.2),
            ("greedy", self._try_greedy, 0.25),
            ("automata", self._try_automata, 0.3),
            ("switching", self._try_switching, 1.0),
        ]
        seconds = min(max(deadline.remaining, 1e-9), 1e9)  # a divisor, so neither 0 nor infinite
        with progress.task(f"attacking {self.trials.learner.name}") as report:

            def report_progress() -> None:
                by_classes = len(self.classes) / (2 * len(classes))
                by_time = 1 - deadline.remaining / seconds
                report(max(by_classes, by_time))

            self.trials.report_progress = report_progress
            for name, try_members, share in classes:
                self._search_class(name, try_members(), deadline.share(share))

    def worst_trial(self) -> tuple[str, Trial]:
        """Returns the name of the class and the trial that have the most regret, after allowing for sampling error."""
        return max(self.best_trials.items(), key=lambda item: item[1].regret - _STANDARD_ERRORS * item[1].error)

    @cached_property
    def greedy_path(self) -> np.ndarray:
        """P2's actions that give the learner the greatest regret at each step in turn. Finding them may time out."""
        with self.trials.within_deadline():
            return greedy_path(self._game, self.trials.learner, self.trials.steps)

    def greedy_opponent(self) -> PlayerFactory:
        """Returns the opponent that follows `greedy_path`."""
        return make_schedule("greedy", self._game, pure_strategies(self._game), self.greedy_path)

    def _search_class(self, name: str, members: Iterator[Trial], deadline: Deadline) -> None:
        """Runs the trials of one class, tries the best few again, and records the outcome."""
        trials = self.trials
        trials.deadline = deadline.share(1 - _FINALS_SHARE)
        trials.opponents_tried = 0
        finalists: list[Trial] = []
        tried_all = False
        try:
            for trial in members:
                finalists = sorted([*finalists, trial], key=lambda each: -each.regret)[:_FINALISTS]
            tried_all = True
        except (Inapplicable, LimitError) as reason:
            covers = f"left out: {reason}"
            self.classes.append(OpponentClass(name, covers, tried=0, regret=None, step=None, finished=True))
            return
        except OutOfTime:
            pass

        trials.deadline = deadline
        is_exact = name == "sequences"
        finals: list[Trial] = []
        with suppress(OutOfTime):
            for trial in finalists:
                finals.append(trial if is_exact else trials.retrial(trial))

        best = max(finals or finalists[:1], key=lambda each: each.regret, default=None)
        if best:
            self.best_trials[name] = best
        self.classes.append(
            OpponentClass(
                name=name,
                covers=self._coverage,
                tried=trials.opponents_tried,
                regret=best.regret if best else None,
                step=best.step if best else None,
                finished=tried_all and len(finals) == len(finalists),
            )
        )

    def _try_sequences(self) -> Iterator[Trial]:
        game = self._game
        self._coverage = "none"
        try:
            for trial, path in worst_sequences(self.trials):
                actions = [game.actions[1].labels[action] for action in path] if game.states == 1 else path.tolist()
                total = None if game.duration else trial.regret * trial.step
                self.worst_sequences.append(WorstSequence(trial.step, trial.regret, total, actions))
                self._coverage = f"all of length up to {trial.step}, exactly"
                if trial.step >= self.trials.first_step:
                    yield trial
        except Inapplicable:
            self.worst_sequences.clear()
            raise

    def _try_greedy(self) -> Iterator[Trial]:
        self._coverage = "the path of greatest one-step regret"
        obstacle = why_no_path(self._game)
        if obstacle:
            raise Inapplicable(obstacle)
        opponent = self.greedy_opponent()
        if not self.trials.baseline_applies_to(opponent):
            raise Inapplicable("the baseline does not apply to it")
        yield self.trials.trial(opponent)

    def _try_automata(self) -> Iterator[Trial]:
        most = _AUTOMATA_PER_NODE * self._nodes
        count = sum(1 for _ in islice(automata(self._game, 1, self._nodes).members(), most + 1))
        which = "all" if count <= most else f"the first {most:,}"
        self._coverage = f"{which} of size up to {self._nodes}"
        for opponent in build.player_factories(self._game, f"automata[:{min(count, most)}]", 1):
            if self.trials.baseline_applies_to(opponent):
                yield self.trials.trial(opponent)

    def _try_switching(self) -> Iterator[Trial]:
        self._coverage = f"up to {MOST_PHASES} stationary phases, by local search"
        return search_switching(self.trials)
