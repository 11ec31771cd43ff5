"""Runs learners against opponents, and reports reward and regret with 95% intervals."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, permutations
from typing import Any

from gamelang.commands.shared.result import strict_json
from gamelang.formats.load import GameLike, as_game
from gamelang.model.bracket import Bracket
from gamelang.play.matches.estimate import Estimate, columns
from gamelang.play.matches.lineup import match_players
from gamelang.play.matches.options import Options, whole_number
from gamelang.play.matches.results import Matches, MatchResult
from gamelang.play.matches.summary import Scores, paired_differences, scores_at
from gamelang.support import files
from gamelang.support.arguments import several


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Scores):
    step: int


@dataclass(frozen=True, kw_only=True)
class Pairing(Scores):
    learner: str
    opponent: str
    checkpoints: list[Checkpoint]
    seconds: float  # spent playing and accounting, without compilation


@dataclass(frozen=True, kw_only=True)
class Difference:
    """`learner` less `minus`, run by run, on the same random streams."""

    learner: str
    minus: str
    opponent: str
    reward: Estimate
    regret: dict[str, Estimate]


@dataclass(frozen=True)
class Simulation:
    seed: int
    steps: int
    runs: int
    results: list[Pairing]
    differences: list[Difference]  # of each learner from the first
    notes: list[str]
    meetings: Matches = field(repr=False, compare=False)

    @property
    def value(self) -> Bracket:
        """The game's value, or P1's security level if it is general-sum. It is solved on demand, for a few seconds."""
        return self.meetings.value

    def table(self) -> list[dict[str, Any]]:
        """A row for each pairing, at each checkpoint and at the end."""
        rows = []
        for each in self.results:
            for step, scores in {**{at.step: at for at in each.checkpoints}, self.steps: each}.items():
                pairing = {"learner": each.learner, "opponent": each.opponent, "step": step}
                rows.append({**pairing, **columns(scores.measures())})
        return rows

    def curves(self) -> list[dict[str, Any]]:
        """A row for each pairing, run and step along the way: what `out` writes."""
        return [
            dict(zip(part, row, strict=True))
            for part in self.meetings.tidy_curves()
            for row in zip(*(column.tolist() for column in part.values()), strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        def present(item: Any, *first: str) -> dict[str, Any]:
            given = {**dict.fromkeys(first), **vars(item)}
            return {name: value for name, value in given.items() if value is not None and value != []}

        results = [present(each, "learner", "opponent") for each in self.results]
        for result in results:
            if "checkpoints" in result:
                result["checkpoints"] = [present(each, "step") for each in result["checkpoints"]]
        sizes = {"seed": self.seed, "steps": self.steps, "runs": self.runs}
        return strict_json(
            {**sizes, "value": self.value, "results": results, "differences": self.differences, "notes": self.notes}
        )


@files.job()
def simulate(
    game: GameLike = "rock-paper-scissors",
    learner: object = "regret-matching",
    opponent: object = (),
    *,
    steps: int | None = None,
    runs: int = Options.runs,
    seed: int = Options.seed,
    jobs: int | None = None,
    noise: float = 0.0,
    experts: str | Sequence[str] = (),
    classifier: str | None = None,
    refine: str | None = None,
    feedback: str | None = None,
    baseline: str | Sequence[str] = (),
    time_limit: float = Options.time_limit,
    checkpoints: int | Sequence[int] = (),
    out: str | os.PathLike[str] | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> Simulation:
    """Plays each learner against each opponent. The keywords are the flags of `gamelang simulate`.

    `learner` and `opponent` are names such as "hedge(rate=0.1)", or lists of them. With no opponent, every declared
    strategy that fits is run. `time_limit` is for working out the baselines; play itself is never cut short.
    """
    options = Options.among(locals())
    out, trace = files.output_path("--out", out, ".csv"), files.output_path("--trace", trace, ".csv")
    game = as_game(game)
    lineup = match_players(game, learner, opponent, options)
    last = lineup.options.steps
    assert last is not None
    wanted = sorted({whole_number("a checkpoint", step, 1, last) for step in several(checkpoints)})
    files.check_outputs([out, trace])

    meetings = Matches(game, lineup, sorted({*wanted, last}))
    if trace:
        meetings.write_trace(trace)
    if out:
        meetings.write_curves(out)

    def scores(meeting: MatchResult, step: int) -> dict[str, Any]:
        return vars(scores_at(game, meeting.reported, meeting.reported.steps.index(step), meeting.certain))

    results = [
        Pairing(
            learner=each.learner.name,
            opponent=each.opponent.name,
            checkpoints=[Checkpoint(step=step, **scores(each, step)) for step in wanted],
            seconds=each.reported.seconds,
            **scores(each, last),
        )
        for each in meetings.held
    ]
    count = len(lineup.opponents)
    differences = [
        Difference(
            learner=each.learner.name,
            minus=first.learner.name,
            opponent=each.opponent.name,
            **paired_differences(game, each.reported, first.reported, each.certain and first.certain),
        )
        for each, first in zip(meetings.held[count:], cycle(meetings.held[:count]))
    ]
    notes = meetings.notes() + _reversed_rankings(results)
    return Simulation(options.seed, last, options.runs, results, differences, notes, meetings)


def _reversed_rankings(results: Sequence[Pairing]) -> list[str]:
    """A note for each baseline that gives clearly more regret to a learner that clearly earns more."""
    by_opponent: dict[str, list[Pairing]] = {}
    for each in results:
        by_opponent.setdefault(each.opponent, []).append(each)
    notes: dict[str, str] = {}
    for opponent, pairings in by_opponent.items():
        for better, worse in permutations(pairings, 2):
            if not _above(better.discounted_return or better.reward, worse.discounted_return or worse.reward):
                continue
            for name, regret in better.regret.items():
                if name not in notes and name in worse.regret and _above(regret, worse.regret[name]):
                    notes[name] = (
                        f"against {opponent}, `{name}` ranks {worse.learner} before {better.learner}, which earns "
                        "more; `best-response` and `fixed-policies` rank by what is earned"
                    )
    return list(notes.values())


def _above(first: Estimate, second: Estimate) -> bool:
    """Whether the intervals are apart by more than rounding."""
    return first.ci95[0] - second.ci95[1] > 1e-14 * abs(first.mean)
