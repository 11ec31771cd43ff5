"""The stationary strategy that `approach` takes its opponent to be playing, estimated from what it has seen.

No guarantee rests on the estimate: a best response to any stationary strategy gives a point of the target set.
"""

import math

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.estimation import StrategyEstimator
from gamelang.model.game import Game
from gamelang.play.engine.stage import Participant, Stage
from gamelang.play.players.planner import Planner
from gamelang.support.jit import F2, I1, U1, routine

# Counts are kept over several spans of the past. Each span keeps this share of its counts from one epoch to the next.
_RETENTIONS = np.array([1.0, 0.8, 0.2])
_SCORE_RETENTION = 0.8  # the same, for the record of how well each span has predicted
_SCORING_STRENGTH = 20.0  # of the prior in those predictions
_LEAST_PROBABILITY = 1e-3  # that a prediction is taken to have given to what happened

_REFIT_GROWTH = 1.3  # the prior's strength is fitted again whenever the time has grown by this factor
_OPTIMISM = 0.1  # times ∛t: the imagined observations, in each state, of the action that suits the learner best
_TRUST_PER_STATE = 1.0  # times the square of the number of states seen: the most observations that the prior is worth


class Evidence:
    """What each outcome reveals about the opponent's action. It is read-only in play.

    Args:
        planner: The learner.
        advantage: float64 [cell] of the learner's own game, how good each cell is for the learner.

    Attributes:
        estimator: The estimator of the opponent's strategy.
        first_pair: int64 [outcome], the first state-action pair of the opponent that may have been played.
        likelihood: float64 [outcome, pair from that one on], the probability of what the learner sees. If the learner
            sees the action, this is a single column of ones.
        favourable: float64 [state-action pair], the opponent's pure strategy that leaves the learner the best cells.
    """

    def __init__(self, planner: Planner, advantage: np.ndarray) -> None:
        game = planner.own_game
        self.estimator = StrategyEstimator(game, 1)
        pair_of_cell = cell_state_actions(game.dynamics)[1]
        pair = pair_of_cell[group_of_items(game.dynamics.outcome_start)].astype(np.int64)
        if planner.by_signal:
            first_pair = self.estimator.first_pair[self.estimator.state[pair]].astype(np.int64)
            likelihood = _signal_likelihoods(game, pair - first_pair)
        else:
            first_pair = pair
            likelihood = np.ones((len(pair), 1))
        self.first_pair = planner.renumbered(first_pair)
        self.likelihood = planner.renumbered(likelihood)

        best_cell = np.full(len(self.estimator.state), -np.inf)
        np.maximum.at(best_cell, pair_of_cell, advantage)
        best_first = np.lexsort((-best_cell, self.estimator.state))
        self.favourable = np.zeros(len(best_cell))
        self.favourable[best_first[self.estimator.first_pair]] = 1.0


def _signal_likelihoods(game: Game, action: np.ndarray) -> np.ndarray:
    """Returns float64 [outcome, action of P2], the probability that P1 sees what it sees in that outcome.

    Args:
        game: A game with signals. P1 sees its own action, reward and duration, the signal and both states.
        action: int [outcome], P2's action, numbered within its state.
    """
    assert game.signal is not None
    dynamics = game.dynamics
    cell = group_of_items(dynamics.outcome_start)
    seen = [cell_state_actions(dynamics)[0][cell], game.signal.index, dynamics.successor]
    seen += [quantity.at(cell, slice(None)) for quantity in (game.reward, game.duration) if quantity]
    observation = np.unique(np.column_stack(seen), axis=0, return_inverse=True)[1].ravel()

    likelihood = np.zeros((observation.max() + 1, game.actions[1].width))
    np.add.at(likelihood, (observation, action), dynamics.probability)
    return likelihood[observation]


class OpponentModel(Participant):
    """Counts the opponent's actions in each run, and estimates its strategy once an epoch.

    Attributes:
        latest: float64 [run, state-action pair], the counts of this epoch.
        counts: float64 [span, run, state-action pair], the counts of earlier epochs, the older ones discounted.
        scores: float64 [span, run], the discounted log-likelihood of each epoch under the counts before it.
        strength: float64 [run], the fitted strength of the prior.
        next_fit: The time from which it is to be fitted again.
        belief: float64 [run, state-action pair], the last estimate.
    """

    state_fields = ("latest", "counts", "scores", "strength", "next_fit", "belief")

    def __init__(self, stage: Stage, evidence: Evidence) -> None:
        self.evidence = evidence
        self.latest = np.zeros((len(stage), len(evidence.favourable)))
        self.counts = np.zeros((len(_RETENTIONS), *self.latest.shape))
        self.scores = np.zeros((len(_RETENTIONS), len(stage)))
        self.strength = np.ones(len(stage))
        self.next_fit = 1
        self.belief = np.ascontiguousarray(evidence.estimator.pooled_frequencies(self.latest))
        self.after = [_count_action(stage.outcome, evidence.first_pair, evidence.likelihood, self.belief, self.latest)]

    def estimate(self, time: int) -> np.ndarray:
        """Ends an epoch at stage `time`, and returns float64 [run, state-action pair], the strategy to respond to."""
        estimator = self.evidence.estimator
        self._score_spans()
        self.counts *= _RETENTIONS[:, None, None]
        self.counts += self.latest
        self.latest[...] = 0.0
        counts = self.counts[self.scores.argmax(axis=0), np.arange(len(self.latest))]

        if time >= self.next_fit:
            self.strength[...] = estimator.fit_strength(counts)
            self.next_fit = math.ceil(_REFIT_GROWTH * time)
        self.belief[...] = estimator.posterior_mean(counts, self.strength)
        return self._with_optimism(time)

    def _score_spans(self) -> None:
        """Credits each span with how well it predicted this epoch. A short span wins after the opponent changes."""
        samples = self.counts.reshape(self.scores.size, -1)
        predicted = self.evidence.estimator.posterior_mean(samples, np.full(len(samples), _SCORING_STRENGTH))
        log_probability = np.log(predicted + _LEAST_PROBABILITY, order="C").reshape(self.counts.shape)
        self.scores *= _SCORE_RETENTION
        self.scores += (log_probability * self.latest).sum(axis=2).round(6)  # rounding errors must not break ties

    def _with_optimism(self, time: int) -> np.ndarray:
        """Returns the belief, moved towards the favourable strategy in states of which little is known.

        Otherwise the learner could shun a state for ever, on a guess that it never puts to the test.
        """
        estimator = self.evidence.estimator
        visits = estimator.visits(self.counts[0])
        states_seen = np.count_nonzero(visits, axis=1)
        known = visits + np.minimum(self.strength, _TRUST_PER_STATE * states_seen**2)[:, None]
        imagined = _OPTIMISM * math.cbrt(time)
        share = (imagined / np.maximum(imagined + known, 1.0))[:, estimator.state]
        return self.belief + share * (self.evidence.favourable - self.belief)


@routine
def _count_action(outcome: U1, first_pair: I1, likelihood: F2, belief: F2, counts: F2) -> None:
    """Shares one count among the actions that the opponent may have played, by Bayes' rule."""
    for run in range(len(outcome)):
        first = first_pair[outcome[run]]
        actions = min(likelihood.shape[1], counts.shape[1] - first)
        total = 0.0
        for action in range(actions):
            total += likelihood[outcome[run], action] * (belief[run, first + action] + _LEAST_PROBABILITY)
        for action in range(actions):
            weight = likelihood[outcome[run], action] * (belief[run, first + action] + _LEAST_PROBABILITY)
            counts[run, first + action] += weight / total
