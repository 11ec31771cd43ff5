"""Everyone against everyone, ranked by their own mean reward, or with a discount their discounted return."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from gamelang.commands.shared.result import strict_json
from gamelang.formats.load import GameLike, as_game
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.estimate import Estimate, columns
from gamelang.play.matches.field import Field, field_of
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import NONE, MatchRunner
from gamelang.play.matches.summary import TOO_RARE, Sample, Samples
from gamelang.play.regret.baseline import Readings
from gamelang.support import files, progress
from gamelang.support.arguments import several
from gamelang.support.progress import Deadline
from gamelang.tables.writing import write_table


@dataclass(frozen=True)
class Standing:
    rank: int  # equal means share a rank
    entrant: str
    player: str | None  # whose seat it is ranked in; None for both
    reward: Estimate  # its own, over all its matches


@dataclass(frozen=True)
class Match:
    entrant: str  # in P1's seat
    opponent: str
    reward: Estimate
    opponent_reward: Estimate
    regret: dict[str, Estimate]  # of P1, for each baseline that was asked for


@dataclass(frozen=True)
class Tournament:
    game: Game
    seed: int
    steps: int
    runs: int
    noise: float
    ranking: list[Standing]
    matches: list[Match] = field(repr=False)
    notes: list[str]

    def table(self) -> list[dict[str, Any]]:
        """A row for each entrant, best first."""
        return [
            {"rank": each.rank, "entrant": each.entrant, "player": each.player, **columns({"reward": each.reward})}
            for each in self.ranking
        ]

    def match_table(self) -> list[dict[str, Any]]:
        """A row for each side of each match, with that side's own reward: what `out` writes."""
        ranks, rows = {(each.entrant, each.player): each.rank for each in self.ranking}, []
        for match, (seat, player) in product(self.matches, enumerate(self.game.players)):
            own, other = (match.opponent, match.entrant) if seat else (match.entrant, match.opponent)
            if rank := ranks.get((own, None)) or ranks.get((own, player)):
                regrets = columns({f"regret_{name}": each for name, each in match.regret.items()})
                reward = columns({"reward": match.opponent_reward if seat else match.reward})
                about = {"rank": rank, "entrant": own, "player": player, "opponent": other}
                rows.append({**about, **reward, **(dict.fromkeys(regrets) if seat else regrets)})
        return sorted(rows, key=lambda row: (row["rank"], row["entrant"]))

    def to_json(self) -> dict[str, Any]:
        return strict_json({name: value for name, value in vars(self).items() if name != "game"})


@files.job()
def tournament(
    game: GameLike,
    entrant: object = (),
    *,
    declared: bool = False,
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
    out: str | os.PathLike[str] | None = None,
) -> Tournament:
    """Plays every entrant against every other and itself, in each seat where it fits.

    `entrant` is a name, a Python learner or a list of those. With none, or with `declared`, the spec's own programs
    take part. The other keywords are those of `simulate`, and a match has the numbers that `simulate` would give.
    """
    options = Options.among(locals())
    path = files.output_path("--out", out, ".csv")
    game = as_game(game)
    entered = field_of(game, several(entrant), declared, options)
    files.check_outputs([path])
    played = _RoundRobin(game, entered)
    ranking = [standing for seats in entered.ranked for standing in played.standings(seats)]
    notes = list(dict.fromkeys(entered.notes + played.notes + ["one run gives no interval"] * (options.runs == 1)))
    result = Tournament(game, options.seed, played.steps, options.runs, options.noise, ranking, played.matches, notes)
    if path:
        rows = result.match_table()
        write_table(path, list(dict.fromkeys(rows[0])), (row.values() for row in rows))
    return result


class _RoundRobin:
    def __init__(self, game: Game, entered: Field) -> None:
        options, (first, second) = entered.options, entered.seats
        assert options.steps is not None
        self.game = game
        self.names = list(first), list(second)
        self.steps = options.steps
        began = progress.now()
        self.arena = MatchRunner(game, replace(options, baseline=options.baseline or NONE), list(second.values()))
        self._seconds = options.time_limit - (progress.now() - began)
        self.matches: list[Match] = []
        self.notes = list(self.arena.notes)
        self._earned: dict[tuple[int, str], list[Sample]] = defaultdict(list)  # by seat and entrant
        self._count = len(first) * len(second)
        with progress.task(f"{self._count:,} matches") as report:
            for names in product(first, second):
                self._play(names, (first[names[0]], second[names[1]]))
                report(len(self.matches) / self._count)

    def _play(self, names: tuple[str, str], pair: tuple[PlayerFactory, PlayerFactory]) -> None:
        tallies = self.arena.play(*pair, [self.steps])
        curves = tallies.curves(Deadline(self._seconds / (self._count - len(self.matches))))
        self._seconds -= curves.seconds - tallies.record.seconds
        samples = Samples(self.game, curves, 0, self.arena.is_certain(pair, curves))
        own, theirs = _objectives(samples, tallies.record.readings[0])
        self._earned[0, names[0]].append(own)
        self._earned[1, names[1]].append(theirs)
        regret = {name: samples.regret(name).estimate() for name in curves.regret}
        self.matches.append(Match(*names, own.estimate(), theirs.estimate(), regret))
        self.notes += curves.notes

    def standings(self, seats: tuple[int, ...]) -> list[Standing]:
        """Run i of every match has the same streams, so a sample is one run's mean over all the entrant's matches."""
        samples = {
            name: Sample.mean_of([each for seat in seats for each in self._earned[seat, name]])
            for name in self.names[seats[0]]
        }
        rewards = {name: each.estimate() for name, each in samples.items()}
        if any(each.is_mostly_rare() for each in samples.values()):
            self.notes.append(TOO_RARE)
        means = np.array([each.mean for each in rewards.values()])
        player = None if len(seats) == 2 else self.game.players[seats[0]]
        standings = [
            Standing(1 + int((means > each.mean + samples[name].rounding).sum()), name, player, each)
            for name, each in rewards.items()
        ]
        return sorted(standings, key=lambda each: each.rank)


def _objectives(samples: Samples, totals: Readings) -> tuple[Sample, Sample]:
    """What each seat earned: its mean reward, or in a discounted game its discounted return."""
    if "discounted" not in totals:
        return samples.reward(0), samples.reward(1)
    own = samples.earned(totals["discounted"][0], 0, discounted=True)
    if "opponent_discounted" not in totals:
        return own, own.negated()
    return own, samples.earned(totals["opponent_discounted"][0], 1, discounted=True)
