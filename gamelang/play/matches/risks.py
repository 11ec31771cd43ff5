"""What the runs may have missed: outcomes that the model allows, but that are too rare to be sure of coming up.

A run's total is its mean plus one *surprise* for each stage: what the stage paid, plus the value of the next state,
minus what was expected of both. The greatest surprises on each side are rare if all the runs together expect only a few
of them. Their expected total is the bias of a sample that has none. docs/concepts/intervals.md has the method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    """How far rare outcomes may move a measure, in the measure's own units.

    Attributes:
        below: How far rare outcomes may put the true mean below that of the runs.
        above: The same, above it.
        swing: If all the runs agree, how far from them another might be.
    """

    below: float = 0.0
    above: float = 0.0
    swing: float = 0.0

    def negated(self) -> "Risk":
        """Returns the risk of the measure's negative."""
        return Risk(self.above, self.below, self.swing)

    def combine(self, other: "Risk") -> "Risk":
        """Returns the greater of the two risks in each respect."""
        return Risk(max(self.below, other.below), max(self.above, other.above), max(self.swing, other.swing))

    def minus(self, other: "Risk") -> "Risk":
        """Returns the risk of a difference on the same random streams, where an outcome that both miss cancels."""
        fall = self.below - other.below
        rise = self.above - other.above
        if np.isnan(fall + rise):  # infinite risks do not cancel
            return Risk(np.inf, np.inf, self.swing + other.swing)
        return Risk(max(fall, 0) + max(-rise, 0), max(rise, 0) + max(-fall, 0), self.swing + other.swing)

    @classmethod
    def of_mean(cls, risks: Sequence["Risk"]) -> "Risk":
        """Returns the risk of the mean of several measures."""
        return cls(*np.mean([(each.below, each.above, each.swing) for each in risks], axis=0).tolist())


@dataclass(frozen=True)
class Measure:
    """A quantity that is measured in each run, such as a reward or a regret, whose risk is wanted.

    Attributes:
        rewards: [run]: the seat's mean reward in each, per stage, unit of time or episode.
        discount: Below 1 for a discounted total. Otherwise the measure is a mean, as `rewards` are.
        agrees: Whether the measure is the same in all runs. `Risk.swing` is worked out only then.
        rewards_agree: Whether `rewards` are.
    """

    rewards: np.ndarray
    discount: float
    agrees: bool
    rewards_agree: bool


@dataclass(frozen=True, eq=False)
class PlaySummary:
    """What is kept of one pairing's play, from which its risks can be worked out for any stop.

    Attributes:
        mixes: How the pair played.
        noise: The probability that an action was replaced by another.
        runs: The number of runs.
        may_hold_grudge: For each seat, whether one action of the other may change its play for the rest of the run.
    """

    mixes: Mixes
    noise: float
    runs: int
    may_hold_grudge: tuple[bool, ...]

    def from_other_seat(self) -> "PlaySummary":
        """Returns the summary with the seats exchanged."""
        mixes = replace(self.mixes, fixed=self.mixes.fixed[::-1], rows=self.mixes.rows[::-1])
        return replace(self, mixes=mixes, may_hold_grudge=self.may_hold_grudge[::-1])


class Risks:
    """The risks of one pairing after `stages` stages. Nothing is worked out until it is asked for."""

    def __init__(self, game: Game, play: PlaySummary, stages: int) -> None:
        self.game = game
        self.play = play
        self.stages = stages

    def of_reward(self, measure: Measure, seat: int = 0) -> Risk:
        """Returns the risk in a seat's reward."""
        risk, _ = self._risk(measure, self._excess(measure, seat))
        return risk

    def of_regret(self, measure: Measure, regret: float, in_hindsight: bool) -> Risk:
        """Returns the risk in a regret of P1.

        Args:
            measure: The regret.
            regret: Its mean over the runs.
            in_hindsight: Whether the baseline's value follows the actions that P2 drew.
        """
        if not in_hindsight:
            return self.of_reward(measure).negated()

        chain = self._chain
        excess = self._excess(measure, 0)
        row, column = chain.state_actions
        best = np.full(column[-1] + 1, -np.inf)
        np.maximum.at(best, column, excess)
        worst = np.full(column[-1] + 1, np.inf)
        np.minimum.at(worst, column, np.where(chain.undominated(0)[row], excess, np.inf))
        risk, _ = self._risk(measure, best[column] - excess)

        # A rare action of P2 that punishes the alternatives takes away the regret of the runs that meet it.
        escape, share_of_runs = self._risk(measure, np.maximum(excess - worst[column], 0))
        risk = risk.combine(Risk(below=min(escape.above, _SAFETY * share_of_runs * max(regret, 0))))
        if structure(self.game).p1_affects_transitions:
            return risk.combine(self.of_reward(measure).negated())
        return risk

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self.game, self.play.mixes, self.play.noise, self.play.runs, self.stages)

    def _excess(self, measure: Measure, seat: int) -> np.ndarray:
        """Returns float [cell]: the reward, minus what the runs earned on average in as much time."""
        game = self.game
        usual = measure.rewards.mean() / (game.horizon or 1) * (game.duration.mean if game.duration else 1)
        excess = game.reward_of(seat).mean - usual
        return np.where(np.abs(excess) <= 4 * np.spacing(np.abs(usual)), 0.0, excess)

    def _risk(self, measure: Measure, amounts: np.ndarray) -> tuple[Risk, float]:
        """Computes the risk in a measure that adds up `amounts`, [cell].

        Returns:
            The risk, and the share of the runs that expect a rare rise in the measure.
        """
        chain = self._chain
        visits = chain.visits(measure.discount)
        # How often a run expects each edge of the chain, and then each first state.
        times = np.concatenate([visits[chain.edges.source] * chain.edges.probability, self.game.start])
        nothing_is_rare = times[times > 0].min() * self.play.runs > _FEW
        if nothing_is_rare and not measure.agrees:
            return Risk(), 0.0

        plays = visits[chain.state] * chain.chances
        length = self._length(measure, plays)
        values = chain.values(amounts, measure.discount)
        rows = [self._surprises(amounts, row, measure.discount) for row in values]
        surprises = chain.extrapolate(rows, self._stages_affected())

        # The rare surprises bias the mean. The others give the standard deviation of a run.
        falls = self._rare(-surprises, times)
        rises = self._rare(surprises, times)
        totals = times * np.abs(surprises)
        below = _SAFETY * totals[falls].sum() / length
        above = _SAFETY * totals[rises].sum() / length
        totals[falls] = 0
        totals[rises] = 0
        swing = _DEVIATIONS * math.sqrt((totals * np.abs(surprises)).sum()) / length

        # The chain lacks the players' memories, which can move a run anywhere within the range of its rewards.
        memory_may_differ = measure.agrees and measure.rewards_agree and len(self.play.mixes.state) > 0
        provoked = self._chance_to_provoke(plays)
        if memory_may_differ or provoked:
            spread = float(np.ptp(self._rates(amounts)[self._plausible(plays)])) * self._time(plays) / length
            below += provoked * spread
            above += provoked * spread
            if memory_may_differ:
                swing = max(swing, spread)
        return Risk(float(below), float(above), float(swing)), float(times[rises].sum())

    def _stages_affected(self) -> int:
        """Returns for how many stages an outcome can go on making a difference."""
        return self.stages

    def _rates(self, amounts: np.ndarray) -> np.ndarray:
        return amounts / self.game.duration.mean if self.game.duration else amounts

    def _time(self, plays: np.ndarray) -> float:
        """Returns the time that a run takes, given how often it plays each cell."""
        return float((plays * self.game.duration.mean).sum() if self.game.duration else plays.sum())

    def _length(self, measure: Measure, plays: np.ndarray) -> float:
        """Returns what a run's total is divided by, to give the measure."""
        return 1.0 if measure.discount < 1 else self._time(plays) / (self.game.horizon or 1)

    def _surprises(self, amounts: np.ndarray, value: np.ndarray, discount: float) -> np.ndarray:
        """Returns how far each edge of the chain, and then each first state, pays more than was expected."""
        game = self.game
        edges = self._chain.edges
        gains = np.concatenate([amounts[edges.cell] + discount * value[edges.target], value])
        source = np.concatenate([edges.source, np.full(game.states, game.states)])
        expected = np.bincount(source, gains * np.concatenate([edges.probability, game.start]))[source]
        return np.where(np.abs(gains - expected) <= _ROUNDING * np.abs(gains), 0.0, gains - expected)

    def _rare(self, surprises: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Returns the indices of the greatest positive surprises, up to a few expected in all the runs together."""
        often = times * self.play.runs > _FEW
        candidates = np.flatnonzero(surprises > surprises.max(initial=0.0, where=often))
        candidates = candidates[np.argsort(-surprises[candidates], kind="stable")]
        return candidates[np.cumsum(times[candidates]) * self.play.runs <= _FEW]

    def _chance_to_provoke(self, plays: np.ndarray) -> float:
        """Returns the chance that a run has a rare action to which the other player may react for good."""
        chance = 0.0
        for seat, state_actions in enumerate(self._chain.state_actions):
            if self.play.may_hold_grudge[1 - seat]:
                rare = np.bincount(state_actions, self._chain.chances) < _RARE_ACTION
                times = float(np.bincount(state_actions, plays)[rare].sum())
                if times * self.play.runs <= _FEW:
                    chance += times
        return min(chance, 1.0)

    def _plausible(self, plays: np.ndarray) -> np.ndarray:
        """Returns bool [cell]: whether the runs may come to play it.

        A player with a memory may also turn to its safest action; and one with hidden draws, to any without a penalty.
        """
        chain = self._chain
        met = np.bincount(chain.state, plays)
        plausible = (met * self.play.runs >= min(1, met.max()))[chain.state]
        for seat, state_actions in enumerate(chain.state_actions):
            used = np.bincount(state_actions, chain.chances) >= min(_RARE_ACTION, 1 / self.game.actions[seat].width)
            if self.play.mixes.fixed[seat] is None:
                worst, _, secured = chain.worst_and_best(seat)
                used |= worst >= secured
                if self.play.mixes.hides_chance:
                    penalised = self.game.reward_of(seat).mean < reward_scale(self.game, seat).low
                    used |= np.bincount(state_actions, penalised) == 0
            plausible &= used[state_actions]
        return plausible
