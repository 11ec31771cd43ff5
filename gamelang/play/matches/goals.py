"""What the results of a match need in a game that restarts at its goal: counts of episodes, and risks per episode.

`engine/episodes.py` explains a run's figures, and the readings that are used here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.model.selection import add_restarts
from gamelang.play.matches.risks import Measure, PlaySummary, Risk, Risks
from gamelang.play.regret.baseline import Readings
from gamelang.support.reprs import Record

_MUCH_LONGER = 3  # times the longest finished episode: one that has lasted so long is not expected to end
_FEW_RUNS = 5  # Student's interval copes with an outcome that this many runs have

_ranges: WeakKeyDictionary[Game, dict[int, tuple[float, float]]] = WeakKeyDictionary()
_restarted_games: WeakKeyDictionary[Game, Game] = WeakKeyDictionary()


@dataclass(frozen=True)
class EpisodeCounts(Record):
    """Counts of episodes, over all the runs.

    Attributes:
        finished: How many reached a terminal state.
        unended: How many were cut off by the end of their run after an unusually long time: half of the run, or three
            times as long as any that finished. The ordinary episode that a run stops in is in neither count.
    """

    finished: int
    unended: int

    @classmethod
    def of(cls, readings: Readings, stages: int) -> "EpisodeCounts":
        """Counts the episodes in the readings of one stop, each [run], which came after this many stages."""
        return cls(int(readings["episodes"].sum()), int(_is_unended(readings, stages).sum()))


def _is_unended(readings: Readings, stages: int) -> np.ndarray:
    """Returns bool [run], whether the episode under way counts as one that did not end."""
    return readings["age"] > min(stages / 2, _MUCH_LONGER * readings["longest"].max())


def seems_endless(readings: Readings) -> bool:
    """Returns whether some play has lasted much longer than any that finished."""
    return bool(readings["age"].max() > _MUCH_LONGER * readings["longest"].max())


def unended_remarks(game: Game, readings: Readings, stages: int) -> Iterator[str]:
    """Yields a sentence on the plays that did not end, if there are any. The readings are those of the last stop."""
    counts = EpisodeCounts.of(readings, stages)
    if not counts.unended:
        return
    plays = f"{counts.unended:,} of {counts.finished + counts.unended:,} plays did not end"
    remark = f"{plays}, so the figures are for a play that is cut off after {stages:,} stages"
    if game.unending_reward is not None:
        remark += f"; one that never ends earns {game.unending_reward}"
    yield remark


def total_range(game: Game, seat: int) -> tuple[float, float]:
    """Returns bounds on what a seat earns in an episode. One is finite if only the last stage can move towards it."""
    known = _ranges.setdefault(game, {})
    if seat not in known:
        known[seat] = _total_range(game, game.reward_of(seat))
    return known[seat]


def _total_range(game: Game, reward: Quantity) -> tuple[float, float]:
    assert game.terminal is not None
    amounts = reward.at(group_of_items(game.dynamics.outcome_start), slice(None))
    on_the_way = amounts[~game.terminal[game.dynamics.successor]]
    least = -np.inf if (on_the_way < 0).any() else amounts.min(initial=0.0)
    most = np.inf if (on_the_way > 0).any() else amounts.max(initial=0.0)
    return float(least), float(most)


class EpisodeRisks(Risks):
    """The risks in a mean per episode. They are found in the chain that goes on from each goal to the start.

    Args:
        game: The game played.
        play: How it was played.
        stages: The length of a run so far.
        readings: The readings of `EpisodeSums` at that time, each [run].
    """

    def __init__(self, game: Game, play: PlaySummary, stages: int, readings: Readings) -> None:
        assert game.terminal is not None
        super().__init__(_restarted(game, game.terminal), play, stages)
        self._readings = readings
        self._is_last_cell = np.repeat(game.terminal, np.diff(game.dynamics.cell_start))

    def of_reward(self, measure: Measure, seat: int = 0) -> Risk:
        # A discounted return is given the risk of the plain total, since its discount restarts with each episode.
        risk = super().of_reward(replace(measure, discount=1.0), seat)
        bias = self._bias_from_unended(seat, is_discounted=measure.discount < 1)
        return Risk(risk.below + max(-bias, 0), risk.above + max(bias, 0), risk.swing)

    def of_length(self, lengths: np.ndarray, agrees: bool) -> Risk:
        """Returns the risk in the mean length of an episode, given each run's."""
        amounts = np.where(self._is_last_cell, -lengths.mean(), 1.0)
        risk, _ = self._risk(Measure(lengths, 1.0, agrees, agrees), amounts)
        bias = self._bias(lengths, self._readings["age"])
        return replace(risk, above=risk.above + max(bias, 0))

    def _bias_from_unended(self, seat: int, is_discounted: bool) -> float:
        readings = self._readings
        is_own = seat == 1 and "opponent_reward" in readings
        names = ("discounted", "opponent_discounted") if is_discounted else ("reward", "opponent_reward")
        name = names[is_own]
        means = readings[name] if is_discounted else readings[name] / readings["duration"]
        bias = self._bias(means, readings[f"{name} so far"])
        return -bias if seat == 1 and not is_own else bias

    def _bias(self, means: np.ndarray, so_far: np.ndarray) -> float:
        """Returns how far the plays that did not end would move a mean, if too few runs began with one to show that.

        Args:
            means: [run], the mean over its finished episodes.
            so_far: [run], the same measure of its episode under way.
        """
        finished = self._readings["episodes"]
        left_out = _is_unended(self._readings, self.stages) & (finished > 0)
        if (finished == 0).sum() >= _FEW_RUNS or not left_out.any():
            return 0.0
        count = left_out.sum()
        most_count = count + 2 * np.sqrt(count)  # their number is itself a sample
        return float((so_far[left_out].mean() - means.mean()) * most_count / (finished.sum() + most_count))

    def _excess(self, measure: Measure, seat: int) -> np.ndarray:
        """Returns float [cell]: the reward, less what an episode earned on average at the end of each."""
        return self.game.reward_of(seat).mean - measure.rewards.mean() * self._is_last_cell

    def _length(self, measure: Measure, plays: np.ndarray) -> float:
        """Returns the episodes in the chain's plays. A large chain is not followed far enough to count their ends."""
        episodes_per_stage = self._readings["duration"].mean() / self.stages
        return max(1.0, float(plays[~self._is_last_cell].sum() * episodes_per_stage))

    def _stages_affected(self) -> int:
        return int(max(self._readings["longest"].max(), self._readings["age"].max()))


def _restarted(game: Game, terminal: np.ndarray) -> Game:
    """Returns the game with the same cells, in which a terminal state leads to the start."""
    if game not in _restarted_games:
        restarted = game.select(add_restarts(game.dynamics, game.start, is_final=terminal))
        _restarted_games[game] = replace(restarted, terminal=None, unending_reward=None, discount=None)
    return _restarted_games[game]
