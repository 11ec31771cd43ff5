"""The result of `attack`."""

from dataclasses import dataclass, field
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json
from gamelang.commands.simulate.result import Simulation
from gamelang.model.game import Label
from gamelang.play.matches.estimate import Estimate
from gamelang.support.reprs import Record


@dataclass(frozen=True)
class Opponent(Record):
    """An opponent that the search found.

    Attributes:
        name: Its name in `source`.
        kind: The class of opponents that it came from.
        source: Its program, as .game source.
    """

    name: str
    kind: str
    source: str


@dataclass(frozen=True)
class OpponentClass(Record):
    """How the search of one class of opponents went.

    Attributes:
        name: "sequences", "greedy", "automata" or "switching".
        covers: Which opponents the class has, or why it was left out.
        tried: How many were tried.
        regret: The greatest mean regret found. It is the search's own estimate, which no fresh runs confirm.
        step: The step at which that regret was found.
        finished: False if time ran out.
    """

    name: str
    covers: str
    tried: int
    regret: float | None
    step: int | None
    finished: bool


@dataclass(frozen=True)
class WorstSequence(Record):
    """The sequence of P2's actions that gives the greatest expected regret, among all those of one length.

    Attributes:
        steps: The length.
        mean: The expected regret per stage, or per unit of time, computed exactly.
        total: The expected total regret, or None if stages have durations.
        sequence: The actions or, in a game with several states, their positions among those available.
    """

    steps: int
    mean: float
    total: float | None
    sequence: list[Label] | list[int]


@dataclass(frozen=True)
class Dominance(Record):
    """A strategy that weakly dominates the learner. A gain is its mean reward less the learner's, run by run.

    The strategy plays best responses while the opponent follows the learner's greedy path, and then plays as the
    learner does.

    Attributes:
        strategy: Its name in `source`.
        path: The opponent that follows the greedy path.
        gain: The gain against `path`.
        least_gain: The gain that Hart's argument promises against `path`.
        gain_against_uniform: The gain against an opponent that plays at random.
        greatest_loss: The most that it can lose against any oblivious opponent, which is one stage's worth.
        source: Its program, or None if the learner was not given by name.
    """

    strategy: str
    path: Opponent
    gain: Estimate
    least_gain: float
    gain_against_uniform: Estimate
    greatest_loss: float
    source: str | None


@dataclass(frozen=True)
class Attack(Result):
    """The worst opponent that was found for a learner, and its regret as confirmed on fresh runs.

    Attributes:
        learner: The learner's name.
        baseline: What regret is measured against.
        seed: The seed of the confirmation.
        steps: The length of the runs that the search tried.
        runs: The number of runs in the confirmation.
        step: The step at which the regret was greatest.
        regret: The mean regret at `step`, in the confirmation.
        lower_bound: A lower bound on the worst case. It is exact for a sequence, and otherwise the lower end of the
            95% interval.
        opponent: The worst opponent.
        command: A command that repeats the confirmation from the file `out`. None without that file, or for a learner
            written in Python.
        classes: How the search of each class went.
        exact: The worst sequence of each short length.
        dominance: The dominating strategy, if `dominate` asked for it.
        timed_out: Whether the time limit cut the search or the confirmation short.
        notes: Cautions on how to read the numbers.
        simulation: The confirmation.
    """

    learner: str
    baseline: str
    seed: int
    steps: int
    runs: int
    step: int
    regret: Estimate
    lower_bound: float
    opponent: Opponent
    command: str | None
    classes: list[OpponentClass]
    exact: list[WorstSequence]
    dominance: Dominance | None
    timed_out: bool
    notes: list[str]
    simulation: Simulation = field(repr=False, compare=False)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each class of opponents."""
        return [dict(vars(each)) for each in self.classes]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["simulation"])
