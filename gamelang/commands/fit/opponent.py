"""Estimates the opponent's stationary strategy from a log, and checks whether a stationary one will do."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from gamelang.commands.fit.result import Opponent, StateStrategy
from gamelang.model.dynamics import group_of_items
from gamelang.model.estimation import estimate_strategy
from gamelang.model.game import Game, format_label
from gamelang.play.logs.grouping import count_keys, number_keys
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
    logged_first = rows.game.dynamics.column_start
    logged_counts = np.bincount(logged_first[rows.state] + rows.actions[1], minlength=logged_first[-1])
    logged_state = group_of_items(logged_first)
    position = np.arange(len(logged_state)) - logged_first[logged_state]
    state = matching_states(rows.game, game)[logged_state]
    counts = np.zeros(first[-1], np.int64)
    counts[(first[state] + position)[state >= 0]] = logged_counts[state >= 0]
    strategy = _rounded(estimate_strategy(game, 1, counts), first)

    visits = np.add.reduceat(counts, first[:-1])
    states = []
    for each in np.flatnonzero((visits > 0) & (game.dynamics.columns > 1)).tolist():
        labels = map(format_label, actions.available(each))
        probabilities = dict(zip(labels, strategy[first[each] : first[each + 1]].tolist(), strict=True))
        states.append(StateStrategy(game.assignment(each), int(visits[each]), probabilities))

    logged = rows.game.actions[1]
    played = np.bincount(logged.index(logged_state, position), logged_counts, minlength=len(logged.labels)) / len(rows)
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
    stages = len(rows) - (len(rows.run_start) - 1)  # that have one before them
    if not stages:
        return
    cell_before, state, action, count = _count_sequels(rows)
    width = game.actions[1].width
    plain_fit, _ = _log_likelihood(state, action, count, width)
    plain_freedom = (game.dynamics.columns[np.unique(state)] - 1).sum()

    state_before = np.searchsorted(game.dynamics.cell_start, cell_before, side="right") - 1
    played = np.divmod(cell_before - game.dynamics.cell_start[state_before], game.dynamics.columns[state_before])
    for seat, whose in (1, "its own"), (0, f"{game.players[0]}'s"):
        actions = game.actions[seat]
        context = state * len(actions.labels) + actions.index(state_before, played[seat])
        fit, contexts = _log_likelihood(context, action, count, width)
        freedom = (game.dynamics.columns[contexts // len(actions.labels)] - 1).sum() - plain_freedom
        statistic = 2 * (fit - plain_fit)
        if freedom > 0 and statistic > freedom * math.log(stages) and chdtrc(freedom, statistic) < _LEVEL:
            yield (
                f"the action of {game.players[1]} depends on {whose} previous action, which a stationary strategy "
                "cannot show; the params are not affected, but results against that strategy may mislead"
            )
            return


def _count_sequels(rows: SpecRows) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns each combination of a row's cell with the next row's state and action of P2, and how often it occurs."""
    first = rows.game.dynamics.column_start
    key = rows.cell[:-1] * first[-1]
    key += first[rows.state[1:]]
    key += rows.actions[1][1:]
    keys, count = count_keys(key if len(rows.run_start) == 2 else key[rows.successor[:-1] >= 0])
    cell, pair = np.divmod(keys, first[-1])
    state = np.searchsorted(first, pair, side="right") - 1
    return cell, state, pair - first[state], count


def _log_likelihood(context: np.ndarray, action: np.ndarray, count: np.ndarray, width: int) -> tuple[float, np.ndarray]:
    """Returns the log-likelihood of counted actions under their own frequencies in each context, and the contexts."""
    joint = np.bincount(number_keys(context * width + action)[1], count)
    contexts, position, _ = number_keys(context)
    totals = np.bincount(position, count)
    return float(joint @ np.log(joint) - totals @ np.log(totals)), contexts
