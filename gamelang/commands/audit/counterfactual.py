"""What a learner would have earned in place of the player of a log."""

from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.estimation import estimate_strategy
from gamelang.model.game import Game
from gamelang.model.offset import less_offset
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


@dataclass(frozen=True)
class Counterfactual:
    """The intervals are over the learner's own draws and chance, for this one log."""

    learner: str
    basis: str  # "replay" on the log's states and opposing actions, or "model" where the learner would change them
    reward: Estimate
    gain: Estimate  # over the log's reward
    total_gain: Estimate


def counterfactual(
    log: Log, learner: PlayerFactory, options: Options, stops: list[int]
) -> tuple[Counterfactual, np.ndarray]:
    """Also the mean total gain at each stop, of which the last is the log's end."""
    game, steers = log.game, structure(log.game).p1_affects_transitions
    if "policy" in learner.sees:
        raise GamelangError(f"`{learner.name}` needs the opponent's policy, which a log does not show")
    record = (
        _modelled(log, learner, options, stops)
        if steers
        else replay(log, learner, [Totals(given_successor=True)], stops, options.conditions)
    )
    totals, rows = record.readings[0], np.array(stops) - 1
    rates = totals["excess"] / totals.get("duration", rows[:, None] + 1)
    gains = rates * np.cumsum(log.duration)[rows, None] - np.cumsum(log.excess)[rows, None]
    time = float(log.duration.sum()) / (game.horizon or 1)
    certain = not steers and agree(rates[-1]) and replays_alike(log, learner)
    excess = Estimate.of(rates[-1] * (game.horizon or 1), None if certain else _possible(less_offset(game)))
    reward = excess.moved(float((log.reward - log.excess).sum()) / time)
    gain = excess.moved(-float(log.excess.sum()) / time)
    found = Counterfactual(learner.name, "model" if steers else "replay", reward, gain, gain.moved(0, time))
    return found, gains.mean(axis=1)


def _possible(game: Game) -> tuple[float, float]:
    """The least and the most that a learner can earn on average, if it shuns the actions that a penalty forbids."""
    if game.duration:
        return rate_range(game)
    scale = reward_scale(game, 0)
    return scale.low * (game.horizon or 1), scale.high * (game.horizon or 1)


def _modelled(log: Log, learner: PlayerFactory, options: Options, stops: list[int]) -> Record:
    """Simulates the learner on the spec, against the opponent's strategy as estimated from the log."""
    opponent = Stationary("the log's opponent", log.game, 1, _estimated_opponent(log))
    with progress.task(f"simulating {learner.name}") as report:
        return play(log.from_its_start(), (learner, opponent), [Totals()], stops, options.conditions, report)


def best_response_regret(log: Log, deadline: Deadline) -> Bracket:
    """Returns the log's mean regret against the best response to the opponent's strategy, as estimated from the log.

    Like every figure of an audit, it is not discounted.
    """
    game = replace(less_offset(log.game), discount=None)
    if game.horizon is None:
        game = replace(game, start=log.from_its_start().start)
    level = best_response(game, _estimated_opponent(log), deadline=deadline).bracket
    time = float(log.duration.sum()) / (game.horizon or 1)
    earned = float(log.excess.sum()) / time
    return Bracket(level.lower - earned, level.upper - earned, level.converged)


def _estimated_opponent(log: Log) -> np.ndarray:
    """The stationary strategy of P2 that the log's rows suggest."""
    first_pair = log.game.dynamics.column_start
    counts = np.bincount(first_pair[log.state] + log.actions[1], minlength=first_pair[-1])
    return estimate_strategy(log.game, 1, counts)
