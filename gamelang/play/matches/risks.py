"""What the runs may have missed: outcomes that the model allows, but that are too rare to be sure of coming up.

A run's total is its mean plus one surprise for each stage: what the step paid, and the worth of where it led, less what
was expected of both. The greatest surprises on each side are rare if all the runs together expect only a few of them.
Their expected total is the bias of a sample that has none. docs/concepts/intervals.md has the method and its coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.mixes import Mixes
from gamelang.play.matches.chain import Chain
from gamelang.play.players.scale import reward_scale
from gamelang.solvers.structure import structure

_FEW = 5.0  # Student's interval copes with an outcome that is expected more often than this, in all the runs together
_RARE_ACTION = 1e-3
_SAFETY = 1.25  # for what the chain only approximates
_DEVIATIONS = 4  # how many standard deviations a run may plausibly be from the others
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Risk:
    """In the units of a figure.

    Attributes:
        below: How far rare outcomes may put the true mean below that of the runs.
        above: The same, above it.
        swing: If all the runs agree, how far from them another might be.
    """

    below: float = 0.0
    above: float = 0.0
    swing: float = 0.0

    def negated(self) -> "Risk":
        return Risk(self.above, self.below, self.swing)

    def joined(self, other: "Risk") -> "Risk":
        """The greater of the two in each respect."""
        return Risk(max(self.below, other.below), max(self.above, other.above), max(self.swing, other.swing))

    def less(self, other: "Risk") -> "Risk":
        """That of a difference on the same random streams, where an outcome that both figures miss cancels."""
        fall = self.below - other.below
        rise = self.above - other.above
        return Risk(max(fall, 0) + max(-rise, 0), max(rise, 0) + max(-fall, 0), self.swing + other.swing)

    @classmethod
    def of_mean(cls, risks: Sequence["Risk"]) -> "Risk":
        """That of the mean of several figures."""
        return cls(*np.mean([(each.below, each.above, each.swing) for each in risks], axis=0).tolist())


@dataclass(frozen=True)
class Figure:
    """What a risk is asked about.

    Attributes:
        rewards: [run]: the seat's mean reward in each, per stage, unit of time or episode.
        discount: Below 1 for a discounted total. Otherwise the figure is a mean, as `rewards` are.
        agrees: Whether the figure is the same in all runs. `Risk.swing` is worked out only then.
        rewards_agree: Whether `rewards` are.
    """

    rewards: np.ndarray
    discount: float
    agrees: bool
    rewards_agree: bool


@dataclass(frozen=True, eq=False)
class Play:
    """What is kept of one pairing's play, from which its risks can be worked out for any stop.

    Attributes:
        mixes: How the pair played.
        holds_grudges: For each seat, whether one action of the other may change its play for the rest of the run.
    """

    mixes: Mixes
    noise: float
    runs: int
    holds_grudges: tuple[bool, ...]


class Risks:
    """The risks of one pairing after `stages` stages. Nothing is worked out until it is asked for."""

    def __init__(self, game: Game, play: Play, stages: int) -> None:
        self.game = game
        self.play = play
        self.stages = stages

    def of_reward(self, figure: Figure, seat: int = 0) -> Risk:
        """The risk in a seat's reward."""
        return self._risk(figure, self._excess(figure, seat))[0]

    def of_regret(self, figure: Figure, regret: float, in_hindsight: bool) -> Risk:
        """The risk in a regret of P1.

        Args:
            regret: Its mean over the runs.
            in_hindsight: Whether the baseline's level follows the actions that P2 drew.
        """
        if not in_hindsight:
            return self.of_reward(figure).negated()
        chain, excess = self._chain, self._excess(figure, 0)
        row, column = chain.slots
        best = np.full(column[-1] + 1, -np.inf)
        np.maximum.at(best, column, excess)
        worst = np.full(column[-1] + 1, np.inf)
        np.minimum.at(worst, column, np.where(chain.undominated(0)[row], excess, np.inf))
        risk, _ = self._risk(figure, best[column] - excess)
        # A rare action of P2 that punishes the alternatives takes away the regret of the runs that meet it.
        escape, share_of_runs = self._risk(figure, np.maximum(excess - worst[column], 0))
        risk = risk.joined(Risk(below=min(escape.above, _SAFETY * share_of_runs * max(regret, 0))))
        if structure(self.game).p1_affects_transitions:
            return risk.joined(self.of_reward(figure).negated())
        return risk

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self.game, self.play.mixes, self.play.noise, self.play.runs, self.stages)

    def _excess(self, figure: Figure, seat: int) -> np.ndarray:
        """[cell]: the reward, less what the runs earned on average in as much time."""
        game = self.game
        usual = figure.rewards.mean() / (game.horizon or 1) * (game.duration.mean if game.duration else 1)
        excess = game.reward_of(seat).mean - usual
        return np.where(np.abs(excess) <= 4 * np.spacing(np.abs(usual)), 0.0, excess)

    def _risk(self, figure: Figure, amounts: np.ndarray) -> tuple[Risk, float]:
        """The risk in a figure that adds up `amounts`, and the share of the runs that expect a rare rise in it."""
        game, chain = self.game, self._chain
        visits = chain.visits(figure.discount)
        times = np.concatenate([visits[chain.edges.source] * chain.edges.probability, game.start])
        if not figure.agrees and times[times > 0].min() * self.play.runs > _FEW:
            return Risk(), 0.0
        plays = visits[chain.state] * chain.chances
        length = self._length(figure, plays)
        worths = chain.worths(amounts, figure.discount)
        surprises = chain.extrapolated([self._surprises(amounts, worth, figure.discount) for worth in worths])
        falls = self._rare(-surprises, times)
        rises = self._rare(surprises, times)
        totals = times * np.abs(surprises)
        below = _SAFETY * totals[falls].sum() / length
        above = _SAFETY * totals[rises].sum() / length
        totals[falls] = totals[rises] = 0
        swing = _DEVIATIONS * math.sqrt((totals * np.abs(surprises)).sum()) / length

        unsure = figure.agrees and figure.rewards_agree and len(self.play.mixes.state) > 0
        provoked = self._chance_to_provoke(plays)
        if unsure or provoked:
            spread = float(np.ptp(self._rates(amounts)[self._plausible(plays)])) * self._time(plays) / length
            below += provoked * spread
            above += provoked * spread
            swing = max(swing, spread * unsure)
        return Risk(float(below), float(above), float(swing)), float(times[rises].sum())

    def _rates(self, amounts: np.ndarray) -> np.ndarray:
        return amounts / self.game.duration.mean if self.game.duration else amounts

    def _time(self, plays: np.ndarray) -> float:
        return float((plays * self.game.duration.mean).sum() if self.game.duration else plays.sum())

    def _length(self, figure: Figure, plays: np.ndarray) -> float:
        """What a run's total is divided by, to give the figure."""
        return 1.0 if figure.discount < 1 else self._time(plays) / (self.game.horizon or 1)

    def _surprises(self, amounts: np.ndarray, worth: np.ndarray, discount: float) -> np.ndarray:
        """For each edge of the chain and then each first state: what it is worth beyond what was expected."""
        game, edges = self.game, self._chain.edges
        gains = np.concatenate([amounts[edges.cell] + discount * worth[edges.target], worth])
        source = np.concatenate([edges.source, np.full(game.states, game.states)])
        expected = np.bincount(source, gains * np.concatenate([edges.probability, game.start]))[source]
        return np.where(np.abs(gains - expected) <= _ROUNDING * np.abs(gains), 0.0, gains - expected)

    def _rare(self, surprises: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Where the greatest positive surprises are, as many as all the runs together expect only a few times."""
        often = times * self.play.runs > _FEW
        candidates = np.flatnonzero(surprises > surprises.max(initial=0.0, where=often))
        candidates = candidates[np.argsort(-surprises[candidates], kind="stable")]
        return candidates[np.cumsum(times[candidates]) * self.play.runs <= _FEW]

    def _chance_to_provoke(self, plays: np.ndarray) -> float:
        """That a run has a rare action to which the other player, whose memory the chain lacks, may react for good."""
        chance = 0.0
        for seat, slots in enumerate(self._chain.slots):
            if self.play.holds_grudges[1 - seat]:
                rare = np.bincount(slots, self._chain.chances) < _RARE_ACTION
                times = float(np.bincount(slots, plays)[rare].sum())
                chance += times if times * self.play.runs <= _FEW else 0.0
        return min(chance, 1.0)

    def _plausible(self, plays: np.ndarray) -> np.ndarray:
        """[cell]: whether the runs may come to play it.

        A player with a memory may also turn to its safest action; and one with hidden draws, to any without a penalty.
        """
        chain = self._chain
        met = np.bincount(chain.state, plays)
        plausible = (met * self.play.runs >= min(1, met.max()))[chain.state]
        for seat, slots in enumerate(chain.slots):
            used = np.bincount(slots, chain.chances) >= min(_RARE_ACTION, 1 / self.game.actions[seat].width)
            if self.play.mixes.fixed[seat] is None:
                worst, _, secured = chain.worst_and_best(seat)
                used |= worst >= secured
                if self.play.mixes.hides_chance:
                    penalised = self.game.reward_of(seat).mean < reward_scale(self.game, seat).low
                    used |= np.bincount(slots, penalised) == 0
            plausible &= used[slots]
        return plausible
