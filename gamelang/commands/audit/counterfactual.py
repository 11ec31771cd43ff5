"""Works out what a learner, or the best response, would have earned in place of the player of a log.

Sums are taken over each reward's *excess* above the game's common offset, so that a huge offset costs no precision.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamelang.commands.audit.result import Counterfactual
from gamelang.model.bracket import Bracket
from gamelang.model.estimation import estimate_strategy
from gamelang.model.game import Game
from gamelang.model.offset import without_offset
from gamelang.play.engine.match import play
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.engine.totals import Totals
from gamelang.play.logs.backtest import Backtest, Backtester, UnavailableAction
from gamelang.play.logs.exogenous import Series
from gamelang.play.logs.logs import Log
from gamelang.play.logs.replay import replay, replays_alike
from gamelang.play.matches.estimate import Estimate, agree
from gamelang.play.matches.options import Options
from gamelang.play.matches.summary import rate_range
from gamelang.play.players.scale import reward_scale
from gamelang.play.players.stationary import Stationary
from gamelang.solvers.response import best_response
from gamelang.solvers.structure import structure
from gamelang.support import progress
from gamelang.support.errors import GamelangError, comma_list
from gamelang.support.progress import Deadline


def elapsed_time(log: Log) -> float:
    """Returns what a log's means are taken over: its number of stages or episodes, or its total duration."""
    return float(log.duration.sum()) / (log.game.horizon or 1)


class Trial(NamedTuple):
    """One learner's play through a log.

    Attributes:
        learner: The learner's name.
        basis: As in `Counterfactual`.
        excess: Its mean reward, less the game's offset.
        rates: float [stop, run], its excess per stage or unit of time, up to each stop.
        time: float [stop, run], the stages or the time that it took to get there.
    """

    learner: str
    basis: str
    excess: Estimate
    rates: np.ndarray
    time: np.ndarray

    @classmethod
    def of(cls, learner: str, basis: str, game: Game, result: Backtest, stops: list[int]) -> "Trial":
        """Sums up the totals that were read at `stops`."""
        totals = result.totals
        time = np.broadcast_to(totals.get("duration", np.array(stops)[:, None]), totals["excess"].shape)
        rates = totals["excess"] / time
        possible_range = None if result.is_certain else _reward_range(without_offset(game))
        return cls(learner, basis, Estimate.of(rates[-1] * (game.horizon or 1), possible_range), rates, time)


def try_learners(
    log: Log, series: Series | None, learners: list[PlayerFactory], options: Options, stops: list[int], notes: list[str]
) -> list[Trial]:
    """Plays each learner in place of the log's player.

    A learner meets the log's own states if P1 cannot affect them. Otherwise it meets the log's exogenous part, with
    states of its own. Failing that, all the learners are simulated, against a strategy estimated from the log.

    Args:
        log: The log.
        series: Its exogenous part, or None if that is not to be replayed.
        learners: Who plays P1.
        options: The runs, the seed and the threads.
        stops: The stages at which to record the totals. The last is the log's end.
        notes: A list to which it adds what the figures assume.

    Raises:
        GamelangError: If a learner needs to see the opponent's policy.
    """
    if not learners:
        return []
    if series is not None:
        try:
            return backtest_learners(series, learners, options, stops, notes)
        except UnavailableAction as error:
            notes.append(f"the log cannot be replayed ({error})")

    _refuse_unplayable(learners)
    if structure(log.game).p1_affects_transitions:
        notes.append(
            "what a learner would have earned is simulated on the spec, against the stationary strategy that the log "
            "suggests, which has none of the log's bursts or seasons"
        )
        return [
            Trial.of(each.name, "model", log.game, _simulate(log, each, options, stops), stops) for each in learners
        ]
    return [Trial.of(each.name, "replay", log.game, _replay(log, each, options, stops), stops) for each in learners]


def backtest_learners(
    series: Series, learners: list[PlayerFactory], options: Options, stops: list[int], notes: list[str]
) -> list[Trial]:
    """Plays each learner through a log's exogenous part, with states of its own. The rest is as in `try_learners`."""
    _refuse_unplayable(learners)
    results = Backtester(series).play(learners, stops, options.conditions)
    trials = []
    for learner, result in zip(learners, results, strict=True):
        trials.append(Trial.of(learner.name, "backtest", series.game, result, stops))

    names = comma_list([f"`{name}`" for name in series.names]) or "first state"
    first, _ = series.game.players
    notes.append(
        f"each learner meets the log's {names}, row by row; the spec gives it its own states and rewards, and draws "
        f"anything else. This assumes that other play by {first} would not have changed what is replayed"
    )
    if series.endogenous:
        notes.append(describe_endogenous(series))
    return trials


def describe_endogenous(series: Series) -> str:
    """Says why some of the log's chance variables are not replayed."""
    names = comma_list([f"`{name}`" for name in series.endogenous])
    first, _ = series.game.players
    return (
        f"the log's {names} cannot be replayed, as it depends on {first}'s play or on a state variable with no column"
    )


def ranked(trials: list[Trial], notes: list[str]) -> list[Trial]:
    """Sorts trials, best first. It adds a note on how the best of the log's first half did in the second."""
    trials = sorted(trials, key=lambda trial: -trial.excess.mean)
    middle = len(trials[0].rates) // 2 - 1
    if middle < 0:
        return trials

    early = [trial.rates[middle].mean() for trial in trials]
    late = []
    for trial in trials:
        totals = (trial.rates * trial.time).mean(axis=1)
        late.append((totals[-1] - totals[middle]) / (trial.time[-1] - trial.time[middle]).mean())
    chosen = int(np.argmax(early))
    rank = 1 + sum(rate > late[chosen] for rate in late)
    notes.append(
        f"hindsight flatters the best of {len(trials):,}: `{trials[chosen].learner}` did best in the first half of "
        f"the log, and is number {rank:,} in the second"
    )
    return trials


def compare_with_log(trial: Trial, log: Log, stops: list[int]) -> tuple[Counterfactual, np.ndarray]:
    """Returns a learner's reward and its gain over the log; and float [stop], its mean total gain so far."""
    # A gain is what the learner's rate would earn in the log's time, less what the log earned.
    last_rows = np.array(stops) - 1
    gains = trial.rates * np.cumsum(log.duration)[last_rows, None] - np.cumsum(log.excess)[last_rows, None]

    time = elapsed_time(log)
    offset = float((log.reward - log.excess).sum()) / time
    earned = float(log.excess.sum()) / time
    if agree(np.array([earned, trial.excess.mean])):  # as when the learner is the log's own policy
        earned = trial.excess.mean
    gain = trial.excess.moved(-earned)
    summary = Counterfactual(
        learner=trial.learner,
        basis=trial.basis,
        reward=trial.excess.moved(offset),
        gain=gain,
        total_gain=gain.moved(0, time),
    )
    return summary, gains.mean(axis=1)


def best_response_regret(log: Log, deadline: Deadline) -> Bracket:
    """Returns the log's mean regret against the best response to the opponent's strategy, as estimated from the log.

    Like every figure of an audit, it is not discounted.
    """
    game = replace(without_offset(log.game), discount=None)
    if game.horizon is None:
        game = replace(game, start=log.from_its_start().start)
    best = best_response(game, _estimate_opponent(log), deadline=deadline).bracket
    earned = float(log.excess.sum()) / elapsed_time(log)
    return Bracket(best.lower - earned, best.upper - earned, best.converged)


def _reward_range(game: Game) -> tuple[float, float]:
    """Returns the least and the most that a learner can earn on average, if it avoids actions with a huge penalty."""
    if game.duration:
        return rate_range(game)
    scale = reward_scale(game, 0)
    stages = game.horizon or 1
    return scale.low * stages, scale.high * stages


def _refuse_unplayable(learners: list[PlayerFactory]) -> None:
    for learner in learners:
        if "policy" in learner.sees:
            raise GamelangError(f"`{learner.name}` needs the opponent's policy, which a log does not show")


def _replay(log: Log, learner: PlayerFactory, options: Options, stops: list[int]) -> Backtest:
    (totals,) = replay(log, learner, [Totals(given_successor=True)], stops, options.conditions).readings
    rates = totals["excess"][-1] / totals.get("duration", np.ones(1))[-1]
    return Backtest(totals, is_certain=agree(rates) and replays_alike(log, learner))


def _simulate(log: Log, learner: PlayerFactory, options: Options, stops: list[int]) -> Backtest:
    opponent = Stationary("the log's opponent", log.game, 1, _estimate_opponent(log))
    with progress.task(f"simulating {learner.name}") as report:
        record = play(log.from_its_start(), (learner, opponent), [Totals()], stops, options.conditions, report)
    return Backtest(record.readings[0], is_certain=False)


def _estimate_opponent(log: Log) -> np.ndarray:
    """Returns the stationary strategy of P2 that the log's rows suggest, over P2's state-action pairs."""
    start = log.game.dynamics.column_start
    counts = np.bincount(start[log.state] + log.actions[1], minlength=start[-1])
    return estimate_strategy(log.game, 1, counts)
