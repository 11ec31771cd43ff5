"""The result of `fit`."""

from dataclasses import dataclass, field
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json
from gamelang.model.game import Game, Label
from gamelang.support.reprs import Record

REJECTION_LEVEL = 0.01
"""The p-value below which the output says that the spec does not fit."""


@dataclass(frozen=True)
class Param(Record):
    """What a log says of one param.

    Attributes:
        estimate: The best value, or None if the log cannot identify it.
        ci95: A 95% confidence interval, or None likewise. An end that the log does not limit is infinite.
        given: The value that the spec had.
        method: "likelihood" or "least squares", or None if nothing in the log depends on the param.
        identified: Whether there is an estimate.
        on_boundary: Whether the estimate is at the edge of the values that the spec allows.
        confounded_with: The other params that can make up for a change in this one.
    """

    estimate: float | None
    ci95: tuple[float, float] | None
    given: float
    method: str | None
    identified: bool
    on_boundary: bool
    confounded_with: list[str]


@dataclass(frozen=True)
class OutcomeCount(Record):
    """How often an outcome followed some state and actions, in the log and on average by the fitted spec."""

    outcome: str
    observed: int
    expected: float


@dataclass(frozen=True)
class Misfit(Record):
    """A state and actions whose outcomes are further from the fitted spec than they would be on average.

    Attributes:
        when: The state and the actions.
        stages: How many rows have them.
        deviance: Their part of the deviance.
        expected_deviance: What chance alone would give.
        outcomes: Their outcomes, those furthest from their expected counts first.
    """

    when: str
    stages: int
    deviance: float
    expected_deviance: float
    outcomes: list[OutcomeCount]


@dataclass(frozen=True)
class Goodness(Record):
    """How well the fitted spec explains the log's counts.

    Attributes:
        deviance: Twice the log-likelihood of the log's own frequencies, less twice that of the spec.
        expected_deviance: Its mean if the spec is right.
        p_value: The chance of so great a deviance if the spec is right, or None if the log leaves nothing to test.
        worst: The states and actions whose deviance most exceeds its mean, worst first.
    """

    deviance: float
    expected_deviance: float
    p_value: float | None
    worst: list[Misfit]


@dataclass(frozen=True)
class StateStrategy(Record):
    """The opponent's estimated mixed action in one state, which the log visits `stages` times."""

    state: dict[str, Label]
    stages: int
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Opponent(Record):
    """How the second player played.

    Attributes:
        player: Its name.
        frequencies: The share of the rows in which it took each action.
        states: Its estimated strategy in each state of the log in which it has a choice.
    """

    player: str
    frequencies: dict[str, float]
    states: list[StateStrategy]


@dataclass(frozen=True)
class Fit(Result):
    """A spec as fitted to a log.

    Attributes:
        log: The log's name.
        stages: Its number of rows.
        runs: Its number of trajectories.
        params: The estimates, by name.
        goodness: The test of the fit.
        opponent: The second player's strategy, or None if it never has a choice.
        out: The file that was written, or None.
        strategy: The name of the opponent's strategy in that file, or None.
        notes: Cautions on how to read the numbers.
        game: The game with the fitted params.
    """

    log: str
    stages: int
    runs: int
    params: dict[str, Param]
    goodness: Goodness
    opponent: Opponent | None
    out: str | None
    strategy: str | None
    notes: list[str]
    game: Game = field(repr=False, compare=False)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each param."""
        rows = []
        for name, param in self.params.items():
            low, high = param.ci95 or (None, None)
            rows.append({"param": name, "estimate": param.estimate, "low": low, "high": high, "method": param.method})
        return rows

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["game"])
