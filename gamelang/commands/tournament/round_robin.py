"""Plays the matches of a tournament, and ranks the entrants by what they earned."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from gamelang.commands.tournament.result import Match, Standing
from gamelang.model.game import Game
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.field import Field
from gamelang.play.matches.first_runs import FirstRun, Pair, first_runs
from gamelang.play.matches.runner import NONE, MatchRunner, Tallies
from gamelang.play.matches.summary import TOO_RARE, Sample, Samples, remarks_on_ending
from gamelang.play.regret.baseline import Readings
from gamelang.support import progress
from gamelang.support.progress import Deadline

_RANKED_BY_ENDING = (
    "ranks go first by the matches that did not end, since such play earns -inf or inf, and then by reward"
)


class _Scores(NamedTuple):
    """The outcome of a match. `earnings`, `rewards` and `infinite_signs` have an entry for each seat."""

    earnings: tuple[Sample, Sample]
    rewards: list[Estimate]
    infinite_signs: list[int]
    regret: dict[str, Estimate]
    remarks: list[str]


class RoundRobin:
    """Each entrant in P1's seat against each in P2's. Call `play`, and then `standings`.

    Attributes:
        steps: The length of a run.
        matches: The matches played so far.
        notes: Cautions from the matches and the rankings, which may repeat.
    """

    def __init__(self, game: Game, entrants: Field) -> None:
        options = entrants.options
        assert options.steps is not None
        self._game = game
        self._seats = entrants.seats
        self._earnings: dict[tuple[int, str], list[Sample]] = defaultdict(list)  # by seat and entrant
        self._scores_of_first_runs: dict[FirstRun, _Scores] = {}  # many matches have the same totals
        self._infinities: Counter[tuple[int, str]] = Counter()  # their matches worth inf, less those worth -inf

        began = progress.now()
        opponents = list(self._seats[1].values())
        self._runner = MatchRunner(game, replace(options, baseline=options.baseline or NONE), opponents)
        self._seconds_for_baselines = options.time_limit - (progress.now() - began)

        self.steps = options.steps
        self.matches: list[Match] = []
        self.notes = list(self._runner.notes)

    def play(self) -> None:
        """Plays every match. Each gets an equal share of the time that is left for baselines."""
        known = self._first_runs()
        names = list(product(*self._seats))
        with progress.task(f"{len(names):,} matches") as report:
            for done, (first, second) in enumerate(names):
                pair = (self._seats[0][first], self._seats[1][second])
                scores = self._play_match(pair, known.get(pair), matches_left=len(names) - done)
                self._record(first, second, scores)
                report((done + 1) / len(names))

    def standings(self, seats: tuple[int, ...]) -> list[Standing]:
        """Ranks the entrants by their mean over all their matches in some seats, best first.

        Run i of every match uses the same random streams, so the matches are not independent, but the runs are. Each
        observation is therefore one run's mean over all of an entrant's matches. A match that does not end, where that
        is worth -inf or inf, outweighs any mean.

        Args:
            seats: (0,) or (1,) to rank one seat, or (0, 1) to rank both together.
        """
        samples = {}
        for name in self._seats[seats[0]]:
            earnings = [sample for seat in seats for sample in self._earnings[seat, name]]
            samples[name] = Sample.mean_of(earnings)
        rewards = {name: sample.estimate() for name, sample in samples.items()}
        if any(sample.is_mostly_rare() for sample in samples.values()):
            self.notes.append(TOO_RARE)

        means = np.array([reward.mean for reward in rewards.values()])
        infinities = np.array([sum(self._infinities[seat, name] for seat in seats) for name in rewards])
        if np.ptp(infinities):
            self.notes.append(_RANKED_BY_ENDING)

        player = None if len(seats) == 2 else self._game.players[seats[0]]
        standings = []
        for (name, reward), own in zip(rewards.items(), infinities, strict=True):
            earned_more = means > reward.mean + samples[name].rounding
            ahead = int(np.where(infinities == own, earned_more, infinities > own).sum())
            standings.append(Standing(rank=1 + ahead, entrant=name, player=player, reward=reward))
        return sorted(standings, key=lambda standing: standing.rank)

    def _first_runs(self) -> dict[Pair, FirstRun]:
        """Plays the first runs of the matches together, unless regret is measured."""
        if self._runner.baselines:
            return {}
        seats = [list(entrants.values()) for entrants in self._seats]
        return first_runs(self._game, seats, self._runner.context.stages, self._runner.options.conditions)

    def _play_match(self, pair: Pair, first_run: FirstRun | None, matches_left: int) -> _Scores:
        """Returns the scores of a match, which is played unless its first run is known and is enough."""
        if first_run is None or first_run.totals is None:
            return self._score(pair, self._runner.play(*pair, [self.steps]), first_run, matches_left)
        if first_run not in self._scores_of_first_runs:
            tallies = self._runner.from_totals(pair, dict(first_run.totals), self.steps)
            self._scores_of_first_runs[first_run] = self._score(pair, tallies, first_run, matches_left)
        return self._scores_of_first_runs[first_run]

    def _score(self, pair: Pair, tallies: Tallies, first_run: FirstRun | None, matches_left: int) -> _Scores:
        curves = tallies.curves(Deadline(self._seconds_for_baselines / matches_left))
        self._seconds_for_baselines -= curves.seconds - tallies.record.seconds
        self.notes += curves.notes

        is_certain = first_run.is_certain if first_run else self._runner.is_certain(pair, curves)
        samples = Samples(self._game, curves, 0, is_certain)
        earnings = _earnings(samples, tallies.record.readings[0])
        regret = {name: samples.regret(name).estimate() for name in curves.regret}
        remarks = list(remarks_on_ending(self._game, curves))
        signs = [samples.infinite_sign(seat) for seat in (0, 1)]
        return _Scores(earnings, [sample.estimate() for sample in earnings], signs, regret, remarks)

    def _record(self, first: str, second: str, scores: _Scores) -> None:
        self._earnings[0, first].append(scores.earnings[0])
        self._earnings[1, second].append(scores.earnings[1])
        self._infinities[0, first] += scores.infinite_signs[0]
        self._infinities[1, second] += scores.infinite_signs[1]
        self.matches.append(Match(first, second, scores.rewards[0], scores.rewards[1], dict(scores.regret)))
        self.notes += [f"{first} against {second}: {remark}" for remark in scores.remarks]


def _earnings(samples: Samples, totals: Readings) -> tuple[Sample, Sample]:
    """Returns what each seat earned: its mean reward, or in a discounted game its discounted return."""
    if "discounted" not in totals:
        return samples.reward(0), samples.reward(1)
    first = samples.earned(totals["discounted"][0], 0, discounted=True)
    if "opponent_discounted" not in totals:  # the game is zero-sum
        return first, first.negated()
    return first, samples.earned(totals["opponent_discounted"][0], 1, discounted=True)
