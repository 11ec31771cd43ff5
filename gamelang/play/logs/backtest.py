"""Plays a learner through the exogenous part of a log. The learner has its own states, which the model moves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game, format_label
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Conditions, play
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.engine.totals import Totals
from gamelang.play.logs.conditioning import (
    CHANCE,
    IMPOSSIBLE,
    UNAVAILABLE,
    Conditioning,
    LoggedOpponent,
    index_outcomes,
)
from gamelang.play.logs.exogenous import Series
from gamelang.play.logs.pure_policies import play_pure_policies
from gamelang.play.matches.certainty import is_certain
from gamelang.support import progress
from gamelang.support.errors import GamelangError, comma_list, printable
from gamelang.support.threads import with_deep_stack

_MOST_TOGETHER = 64


class UnavailableAction(GamelangError):
    """A learner reached a state in which P2 could not have played its logged action."""


class Backtest(NamedTuple):
    """What a learner earned.

    Attributes:
        totals: The readings of `Totals`, of which "excess" and any "duration" are always there, as [stop, run].
        is_certain: Whether nothing was left to chance, in which case only one run was played.
    """

    totals: Mapping[str, np.ndarray]
    is_certain: bool


class Backtester:
    """Plays learners through one series."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self._opponent = LoggedOpponent(series)
        self._outcomes = index_outcomes(series)

    def play(self, learners: Sequence[PlayerFactory], stops: Sequence[int], conditions: Conditions) -> list[Backtest]:
        """Plays each learner through the series. Its runs come one after another, and a learner keeps its memory.

        Args:
            learners: Who plays P1.
            stops: The numbers of rows after which the totals are read, in ascending order.
            conditions: The runs and their seed.

        Raises:
            UnavailableAction: If P2's logged action is not available in a state that a learner reaches.
            GamelangError: If the logged values of a row have probability 0.
        """
        results = []
        for first in range(0, len(learners), _MOST_TOGETHER):
            batch = learners[first : first + _MOST_TOGETHER]
            settled = self._play_together(batch, stops)
            for index, learner in enumerate(batch):
                results.append(settled.get(index) or self._play_alone(learner, stops, conditions))
        return results

    def _play_together(self, learners: Sequence[PlayerFactory], stops: Sequence[int]) -> dict[int, Backtest]:
        """Plays the pure stationary learners all at once, which is far quicker than one by one.

        Returns:
            Their results, by position; or none, if the log left anything to chance or could not be replayed.
        """
        actions = _pure_stationary_actions(self.series.game, learners)
        if not actions:
            return {}

        totals = play_pure_policies(self.series, self._outcomes, np.array(list(actions.values())), stops)
        if totals is None:
            return {}
        return {
            index: Backtest({name: values[:, [run]] for name, values in totals.items()}, is_certain=True)
            for run, index in enumerate(actions)
        }

    def _play_alone(self, learner: PlayerFactory, stops: Sequence[int], conditions: Conditions) -> Backtest:
        block = Block(self.series.game, (learner, self._opponent), range(1), seed=0)
        observer = Conditioning(self.series, self._outcomes, learner).bind(block)
        never_draws = is_certain(block, len(self.series), outcomes_recorded=True)
        certain = never_draws and not observer.read()["events"][0, CHANCE]

        events, totals = self._play(learner, stops, replace(conditions, runs=1) if certain else conditions)
        self._check(learner, events)
        return Backtest(totals, certain)

    def _play(
        self, learner: PlayerFactory, stops: Sequence[int], conditions: Conditions
    ) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
        """Returns the events of a match, int [block, word], and its totals."""
        totals = Totals(realised=bool(self.series.draws or self.series.states))
        recorders = [Conditioning(self.series, self._outcomes, learner), totals]
        with progress.task(f"replaying {learner.name}") as report:
            record = play(self.series.game, (learner, self._opponent), recorders, stops, conditions, report)
        return record.readings[0]["events"][-1], record.readings[1]

    def _check(self, learner: PlayerFactory, events: np.ndarray) -> None:
        """Raises the error for the first row at which something went wrong. `events` is int [block, word]."""
        series = self.series
        failures = [(int(row) - 1, kind) for kind in (UNAVAILABLE, IMPOSSIBLE) for row in events[:, kind] if row]
        if not failures:
            return
        row, kind = min(failures)
        if kind == UNAVAILABLE:
            opponent = series.game.actions[1]
            action = format_label(opponent.labels[series.opponent[row]])
            problem = f"`{learner.name}` reaches a state in which {opponent.player} cannot play `{action}`"
            raise UnavailableAction(f"{series.place(row)}: {printable(problem)}")
        values = [*(f"this `{name}`" for name in series.draws), *(f"the next `{name}`" for name in series.states)]
        raise GamelangError(
            f"{series.place(row)}: {printable(f'the spec gives probability 0 to {comma_list(values)}')}"
        )


def _pure_stationary_actions(game: Game, learners: Sequence[PlayerFactory]) -> dict[int, np.ndarray]:
    """Returns int [state], the actions of each learner that is a pure stationary strategy, by its position."""
    actions = {}

    def tabulate() -> None:
        for index, learner in enumerate(learners):
            strategy = learner.bind(Stage(game, range(1), seed=0)).fixed_strategy
            if strategy is not None and np.count_nonzero(strategy) == game.states:
                actions[index] = np.flatnonzero(strategy) - game.state_action_start(0)[:-1]

    with_deep_stack(tabulate)  # or else each program would start a thread of its own
    return actions
