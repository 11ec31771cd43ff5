"""The result of `simulate`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import strict_json
from gamelang.model.bracket import Bracket
from gamelang.play.matches.estimate import Estimate, columns
from gamelang.play.matches.results import Matches
from gamelang.play.matches.run_data import RunData
from gamelang.play.matches.summary import Scores
from gamelang.play.players.trained import Trained
from gamelang.support.labelled import LabelledArray
from gamelang.support.reprs import Record


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Scores):
    """The reward and regrets of one pairing over the first `step` steps."""

    step: int


@dataclass(frozen=True, kw_only=True)
class Pairing(Scores):
    """The reward and regrets of one learner against one opponent, at the end of the runs.

    Attributes:
        learner: The name of P1.
        opponent: The name of P2.
        checkpoints: The scores at each step that `checkpoints` asked for.
        seconds: The time spent on playing and scoring, without compilation.
        data: The source of `joint`, `mixed_actions` and `memory`, which plays the runs again when one is first read.
    """

    learner: str
    opponent: str
    checkpoints: list[Checkpoint]
    seconds: float
    data: RunData = field(repr=False, compare=False)

    @property
    def joint(self) -> LabelledArray:
        """int64 [run, state, P1's action, P2's action]: how often each run played each pair of actions."""
        return self.data.joint

    def counts(self) -> dict[str, np.ndarray]:
        """Returns the entries of `joint` that are not 0, as the columns of a table. It suits a game of any size."""
        return self.data.counts()

    @property
    def mixed_actions(self) -> dict[str, LabelledArray]:
        """By player, float64 [run, step, state, action]: the mixed action last used, at each checkpoint and the end."""
        return self.data.mixed_actions

    @property
    def memory(self) -> dict[str, dict[str, LabelledArray]]:
        """By player and variable, the memory at the end of each run. The run is the first axis."""
        return self.data.memory

    def frozen(self, player: str | None = None, run: int = 0, name: str | None = None) -> Trained:
        """Returns a player as one run left it, for `simulate` or `tournament`. It learns no more.

        Args:
            player: The name of the player whose seat it had. The default is P1.
            run: The run, from 0.
            name: Its name in results.
        """
        return self.data.trained(player, run, False, name)

    def resumed(self, player: str | None = None, run: int = 0, name: str | None = None) -> Trained:
        """Does what `frozen` does, but the player goes on learning, in each new run separately."""
        return self.data.trained(player, run, True, name)


@dataclass(frozen=True, kw_only=True)
class Difference(Record):
    """A paired comparison of two learners: the differences are taken run by run, on the same random streams.

    Attributes:
        learner: The learner whose scores are subtracted from.
        minus: The learner whose scores are subtracted.
        opponent: The opponent that both played.
        reward: The difference in mean reward.
        regret: The difference in regret, by baseline.
    """

    learner: str
    minus: str
    opponent: str
    reward: Estimate
    regret: dict[str, Estimate]


@dataclass(frozen=True)
class Simulation(Result):
    """The scores of some learners against some opponents.

    Attributes:
        seed: The seed of all the random draws.
        steps: The number of stages, or episodes, in a run.
        runs: The number of independent runs of each pairing.
        results: The scores of each pairing.
        differences: Each later learner compared with the first, against each opponent.
        notes: Cautions on how to read the numbers.
        meetings: The matches behind the scores, from which curves and plots are made.
    """

    seed: int
    steps: int
    runs: int
    results: list[Pairing]
    differences: list[Difference]
    notes: list[str]
    meetings: Matches = field(repr=False, compare=False)

    @property
    def value(self) -> Bracket:
        """The game's value, or P1's security level if it is general-sum. It is solved on demand, for a few seconds."""
        return self.meetings.value

    def scores_by_step(self, pairing: Pairing) -> dict[int, Scores]:
        """Returns a pairing's scores at each checkpoint and at the end."""
        scores: dict[int, Scores] = {checkpoint.step: checkpoint for checkpoint in pairing.checkpoints}
        scores[self.steps] = pairing
        return scores

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each pairing, at each checkpoint and at the end."""
        rows = []
        for pairing in self.results:
            for step, scores in self.scores_by_step(pairing).items():
                labels = {"learner": pairing.learner, "opponent": pairing.opponent, "step": step}
                rows.append({**labels, **columns(scores.measures())})
        return rows

    def curves(self) -> list[dict[str, Any]]:
        """Returns a row for each pairing, run and step along the way, which is what `out` writes."""
        rows = []
        for part in self.meetings.tidy_curves():
            values = [column.tolist() for column in part.values()]
            rows += [dict(zip(part, row, strict=True)) for row in zip(*values, strict=True)]
        return rows

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        results = []
        for pairing in self.results:
            entry = _nonempty_fields(pairing, first=["learner", "opponent"])
            if pairing.checkpoints:
                entry["checkpoints"] = [_nonempty_fields(each, first=["step"]) for each in pairing.checkpoints]
            results.append(entry)
        return strict_json(
            {
                "seed": self.seed,
                "steps": self.steps,
                "runs": self.runs,
                "value": self.value,
                "results": results,
                "differences": self.differences,
                "notes": self.notes,
            }
        )


def _nonempty_fields(scores: Scores, first: list[str]) -> dict[str, Any]:
    """Returns the fields that are not None or an empty list, starting with those named in `first`."""
    ordered = dict.fromkeys(first) | vars(scores)
    ordered.pop("data", None)
    return {name: value for name, value in ordered.items() if value is not None and value != []}
