"""Works out what a learner, or the best response, would have earned in place of the player of a log.

Sums are taken over each reward's *excess* above the game's common offset, so that a huge offset costs no precision.
"""

from dataclasses import replace

import numpy as np

from gamelang.commands.audit.result import Counterfactual
from gamelang.model.bracket import Bracket
from gamelang.model.estimation import estimate_strategy
from gamelang.model.game import Game
from gamelang.model.offset import without_offset
from gamelang.play.engine.match import Record, play
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.engine.totals import Totals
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
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline


def elapsed_time(log: Log) -> float:
    """Returns what a log's means are taken over: its number of stages or episodes, or its total duration."""
    return float(log.duration.sum()) / (log.game.horizon or 1)


def counterfactual(
    log: Log, learner: PlayerFactory, options: Options, stops: list[int]
) -> tuple[Counterfactual, np.ndarray]:
    """Estimates what a learner would have earned in place of the log's player.

    The learner meets the log's own states and opposing actions, unless P1's actions affect the transitions. Then it is
    simulated on the spec, against the opponent's strategy as estimated from the log.

    Args:
        log: The log.
        learner: Who plays P1.
        options: The runs, the seed and the threads.
        stops: The stages at which to record the gain. The last is the log's end.

    Returns:
        The learner's reward and gain; and float [stop], its mean total gain so far.

    Raises:
        GamelangError: If the learner needs to see the opponent's policy.
    """
    game = log.game
    if "policy" in learner.sees:
        raise GamelangError(f"`{learner.name}` needs the opponent's policy, which a log does not show")
    is_simulated = structure(game).p1_affects_transitions
    if is_simulated:
        record = _simulate_on_spec(log, learner, options, stops)
    else:
        record = replay(log, learner, [Totals(given_successor=True)], stops, options.conditions)

    # These are [stop, run]. A gain is what the learner's rate would earn in the log's time, less what the log earned.
    totals = record.readings[0]
    last_rows = np.array(stops) - 1
    rates = totals["excess"] / totals.get("duration", last_rows[:, None] + 1)
    gains = rates * np.cumsum(log.duration)[last_rows, None] - np.cumsum(log.excess)[last_rows, None]

    is_certain = not is_simulated and agree(rates[-1]) and replays_alike(log, learner)
    possible_range = None if is_certain else _reward_range(without_offset(game))
    excess = Estimate.of(rates[-1] * (game.horizon or 1), possible_range)

    time = elapsed_time(log)
    offset = float((log.reward - log.excess).sum()) / time
    gain = excess.moved(-float(log.excess.sum()) / time)
    summary = Counterfactual(
        learner=learner.name,
        basis="model" if is_simulated else "replay",
        reward=excess.moved(offset),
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


def _simulate_on_spec(log: Log, learner: PlayerFactory, options: Options, stops: list[int]) -> Record:
    opponent = Stationary("the log's opponent", log.game, 1, _estimate_opponent(log))
    with progress.task(f"simulating {learner.name}") as report:
        return play(log.from_its_start(), (learner, opponent), [Totals()], stops, options.conditions, report)


def _estimate_opponent(log: Log) -> np.ndarray:
    """Returns the stationary strategy of P2 that the log's rows suggest, over P2's state-action pairs."""
    start = log.game.dynamics.column_start
    counts = np.bincount(start[log.state] + log.actions[1], minlength=start[-1])
    return estimate_strategy(log.game, 1, counts)
