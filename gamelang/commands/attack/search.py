"""The classes of opponents that `attack` goes through, each with a share of the time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gamelang.commands.attack.sequences import sequences
from gamelang.commands.attack.switching import MOST_PHASES, switching
from gamelang.commands.attack.trials import Inapplicable, Trial, Trials
from gamelang.model.game import Label
from gamelang.play.players import build
from gamelang.play.players.dominance import greedy_path, why_no_path
from gamelang.play.players.families import automata
from gamelang.play.players.schedule import pure_strategies, scheduled
from gamelang.support import progress
from gamelang.support.limits import LimitError
from gamelang.support.progress import Deadline, OutOfTime

_AUTOMATA_PER_NODE = 1000
_FINALISTS = 4
_FINALS = 0.25  # of a class's time


@dataclass(frozen=True)
class Searched:
    """One class of opponents. Its best regret is the search's own estimate, which is not confirmed."""

    name: str
    covers: str  # or why it was left out
    tried: int
    regret: float | None
    step: int | None
    finished: bool  # false if time ran out


@dataclass(frozen=True)
class Exact:
    """The greatest expected regret over all sequences of this length."""

    steps: int
    mean: float
    total: float | None  # none where stages have durations
    sequence: list[Label] | list[int]  # with several states, the positions of the actions


class Search:
    def __init__(self, trials: Trials, nodes: int) -> None:
        self.trials, self.game, self.nodes = trials, trials.game, nodes
        self.classes: list[Searched] = []
        self.exact: list[Exact] = []
        self.best: dict[str, Trial] = {}
        self.path: np.ndarray | None = None  # the greedy one
        self._covers = ""

    def begin(self, deadline: Deadline) -> None:
        """Tries `uniform`, so that there is an answer however the rest goes."""
        self.trials.deadline = deadline
        self.best["switching"] = self.trials.glance(build.player_factory(self.game, "uniform", 1))

    def run(self, deadline: Deadline) -> None:
        """What an earlier class leaves of its share goes to the later ones."""
        classes = [
            ("sequences", self._sequences, 0.2),
            ("greedy", self._greedy, 0.25),
            ("automata", self._automata, 0.3),
            ("switching", self._switching, 1.0),
        ]
        seconds = min(max(deadline.remaining, 1e-9), 1e9)
        with progress.task(f"attacking {self.trials.learner.name}") as report:
            self.trials.tick = lambda: report(max(len(self.classes) / 8, 1 - deadline.remaining / seconds))
            for name, members, share in classes:
                self._search(name, members(), deadline.share(share))

    def _search(self, name: str, members: Iterator[Trial], deadline: Deadline) -> None:
        trials, found, finished = self.trials, list[Trial](), False
        trials.deadline, trials.tried = deadline.share(1 - _FINALS), 0
        try:
            for trial in members:
                found = sorted([*found, trial], key=lambda each: -each.regret)[:_FINALISTS]
            finished = True
        except (Inapplicable, LimitError) as reason:
            self.classes.append(Searched(name, f"left out: {reason}", 0, None, None, True))
            return
        except OutOfTime:
            pass
        trials.deadline, finalists = deadline, []
        with suppress(OutOfTime):
            for trial in found:
                finalists.append(trial if name == "sequences" else trials.retrial(trial))
        figures: tuple[float | None, int | None] = None, None
        if found:
            best = self.best[name] = max(finalists or found[:1], key=lambda each: each.regret)
            figures = best.regret, best.step
        finished = finished and len(finalists) == len(found)
        self.classes.append(Searched(name, self._covers, trials.tried, *figures, finished))

    def _sequences(self) -> Iterator[Trial]:
        self._covers, game, exact = "none", self.game, self.exact
        try:
            for trial, path in sequences(self.trials):
                actions = [game.actions[1].labels[each] for each in path] if game.states == 1 else path.tolist()
                exact.append(
                    Exact(trial.step, trial.regret, None if game.duration else trial.regret * trial.step, actions)
                )
                self._covers = f"all of length up to {trial.step}, exactly"
                if trial.step >= self.trials.first_step:
                    yield trial
        except Inapplicable:
            exact.clear()
            raise

    def _greedy(self) -> Iterator[Trial]:
        self._covers, trials = "the path of greatest one-step regret", self.trials
        if reason := why_no_path(self.game):
            raise Inapplicable(reason)
        if self.path is None:
            with trials.timed():
                self.path = greedy_path(self.game, trials.learner, trials.steps)
        opponent = scheduled("greedy", self.game, pure_strategies(self.game), self.path)
        if not trials.applies_to(opponent):
            raise Inapplicable("the baseline does not apply to it")
        yield trials.trial(opponent)

    def _automata(self) -> Iterator[Trial]:
        most, trials = _AUTOMATA_PER_NODE * self.nodes, self.trials
        count = sum(1 for _ in islice(automata(self.game, 1, self.nodes).members(), most + 1))
        self._covers = f"{'all' if count <= most else f'the first {most:,}'} of size up to {self.nodes}"
        for opponent in build.player_factories(self.game, f"automata[:{min(count, most)}]", 1):
            if trials.applies_to(opponent):
                yield trials.trial(opponent)

    def _switching(self) -> Iterator[Trial]:
        self._covers = f"up to {MOST_PHASES} stationary phases, by local search"
        return switching(self.trials)
