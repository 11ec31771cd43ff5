"""Plays the matches of a tournament, and ranks the entrants by what they earned."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np

from gamelang.commands.tournament.result import Match, Standing
from gamelang.model.game import Game
from gamelang.play.matches.field import Field
from gamelang.play.matches.runner import NONE, MatchRunner
from gamelang.play.matches.summary import TOO_RARE, Sample, Samples, remarks_on_ending
from gamelang.play.regret.baseline import Readings
from gamelang.support import progress
from gamelang.support.progress import Deadline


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

        began = progress.now()
        opponents = list(self._seats[1].values())
        self._runner = MatchRunner(game, replace(options, baseline=options.baseline or NONE), opponents)
        self._seconds_for_baselines = options.time_limit - (progress.now() - began)

        self.steps = options.steps
        self.matches: list[Match] = []
        self.notes = list(self._runner.notes)

    def play(self) -> None:
        """Plays every match. Each gets an equal share of the time that is left for baselines."""
        pairs = list(product(*self._seats))
        with progress.task(f"{len(pairs):,} matches") as report:
            for done, (first, second) in enumerate(pairs):
                self._play_match(first, second, matches_left=len(pairs) - done)
                report((done + 1) / len(pairs))

    def standings(self, seats: tuple[int, ...]) -> list[Standing]:
        """Ranks the entrants by their mean over all their matches in some seats, best first.

        Run i of every match uses the same random streams, so the matches are not independent, but the runs are. Each
        observation is therefore one run's mean over all of an entrant's matches.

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
        player = None if len(seats) == 2 else self._game.players[seats[0]]
        standings = []
        for name, reward in rewards.items():
            ahead = int((means > reward.mean + samples[name].rounding).sum())
            standings.append(Standing(rank=1 + ahead, entrant=name, player=player, reward=reward))
        return sorted(standings, key=lambda standing: standing.rank)

    def _play_match(self, first: str, second: str, matches_left: int) -> None:
        pair = (self._seats[0][first], self._seats[1][second])
        tallies = self._runner.play(*pair, [self.steps])
        curves = tallies.curves(Deadline(self._seconds_for_baselines / matches_left))
        self._seconds_for_baselines -= curves.seconds - tallies.record.seconds

        samples = Samples(self._game, curves, 0, self._runner.is_certain(pair, curves))
        first_earnings, second_earnings = _earnings(samples, tallies.record.readings[0])
        self._earnings[0, first].append(first_earnings)
        self._earnings[1, second].append(second_earnings)

        regret = {name: samples.regret(name).estimate() for name in curves.regret}
        self.matches.append(Match(first, second, first_earnings.estimate(), second_earnings.estimate(), regret))
        self.notes += curves.notes
        self.notes += [f"{first} against {second}: {remark}" for remark in remarks_on_ending(self._game, curves)]


def _earnings(samples: Samples, totals: Readings) -> tuple[Sample, Sample]:
    """Returns what each seat earned: its mean reward, or in a discounted game its discounted return."""
    if "discounted" not in totals:
        return samples.reward(0), samples.reward(1)
    first = samples.earned(totals["discounted"][0], 0, discounted=True)
    if "opponent_discounted" not in totals:  # the game is zero-sum
        return first, first.negated()
    return first, samples.earned(totals["opponent_discounted"][0], 1, discounted=True)
