"""Estimates the opponent's stationary strategy from a log, and checks whether a stationary one will do."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from gamelang.commands.fit.result import Opponent, StateStrategy
from gamelang.model.dynamics import group_of_items
from gamelang.model.estimation import estimate_strategy
from gamelang.model.game import Game, format_label
from gamelang.play.logs.spec_rows import SpecRows

_DECIMALS = 6
_LEVEL = 1e-3


def estimate_opponent(rows: SpecRows, game: Game) -> tuple[Opponent, np.ndarray]:
    """Estimates P2's strategy.

    Args:
        rows: The log.
        game: The fitted game, which may number its states differently from the log's.

    Returns:
        A summary, and the strategy as float64 [state-action pair] of `game`.
    """
    actions = game.actions[1]
    first = game.dynamics.column_start
    state = matching_states(rows.game, game)[rows.state]
    counts = np.bincount((first[state] + rows.actions[1])[state >= 0], minlength=first[-1])
    strategy = _rounded(estimate_strategy(game, 1, counts), first)

    visits = np.add.reduceat(counts, first[:-1])
    states = []
    for each in np.flatnonzero((visits > 0) & (game.dynamics.columns > 1)).tolist():
        labels = map(format_label, actions.available(each))
        probabilities = dict(zip(labels, strategy[first[each] : first[each + 1]].tolist(), strict=True))
        states.append(StateStrategy(game.assignment(each), int(visits[each]), probabilities))

    logged = rows.game.actions[1]
    played = np.bincount(logged.index(rows.state, rows.actions[1]), minlength=len(logged.labels)) / len(rows)
    frequencies = dict(zip(map(format_label, logged.labels), played.tolist(), strict=True))
    return Opponent(actions.player, frequencies, states), strategy


def matching_states(source: Game, target: Game) -> np.ndarray:
    """Returns, for each state of one game of a spec, its number in another, or -1 if that lacks it."""

    def values(game: Game) -> np.ndarray:
        step = np.zeros(game.states, np.int64) if game.step is None else game.step
        return np.column_stack([step, game.valuation])

    distinct, code = np.unique(np.vstack([values(source), values(target)]), axis=0, return_inverse=True)
    number = np.full(len(distinct), -1)
    number[code[source.states :]] = np.arange(target.states)
    return number[code[: source.states]]


def _rounded(strategy: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Rounds a strategy so that it reads well. The likeliest action of each state takes up the difference."""
    rounded = strategy.round(_DECIMALS)
    likeliest = np.lexsort((-strategy, group_of_items(first)))[first[:-1]]
    rounded[likeliest] += 1 - np.add.reduceat(rounded, first[:-1])
    return rounded.round(_DECIMALS)


def signs_of_memory(rows: SpecRows) -> Iterator[str]:
    """Yields a note if P2's action depends on the stage before, given the state.

    The likelihood-ratio statistic must pass both a χ² test and the Bayesian information criterion. The second keeps
    states with few rows from raising a false alarm.
    """
    game = rows.game
    before = np.flatnonzero(rows.successor >= 0)
    if not len(before):
        return
    state = rows.state[before + 1]
    action = rows.actions[1][before + 1]
    width = game.actions[1].width
    plain_fit, _ = _log_likelihood(state, action, width)
    plain_freedom = (game.dynamics.columns[np.unique(state)] - 1).sum()

    for seat, whose in (1, "its own"), (0, f"{game.players[0]}'s"):
        actions = game.actions[seat]
        context = state * len(actions.labels) + actions.index(rows.state[before], rows.actions[seat][before])
        fit, contexts = _log_likelihood(context, action, width)
        freedom = (game.dynamics.columns[contexts // len(actions.labels)] - 1).sum() - plain_freedom
        statistic = 2 * (fit - plain_fit)
        if freedom > 0 and statistic > freedom * math.log(len(before)) and chdtrc(freedom, statistic) < _LEVEL:
            yield (
                f"the action of {game.players[1]} depends on {whose} previous action, which a stationary strategy "
                "cannot show; the params are not affected, but results against that strategy may mislead"
            )
            return


def _log_likelihood(context: np.ndarray, action: np.ndarray, width: int) -> tuple[float, np.ndarray]:
    """Returns the log-likelihood of actions under their own frequencies in each context, and the distinct contexts."""
    _, joint = np.unique(context * width + action, return_counts=True)
    contexts, totals = np.unique(context, return_counts=True)
    return float(joint @ np.log(joint) - totals @ np.log(totals)), contexts
