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
from gamelang.support.jit import F1, F2, I1, U1, routine

# Counts are kept over several spans of the past. Each keeps this share of its counts from one estimate to the next.
_RETENTIONS = np.array([1.0, 0.8, 0.2])
_SCORE_RETENTION = 0.8  # the same, for the record of how well each span has predicted
_SWITCHING_MARGIN = 5.0  # the log-likelihood by which a span must beat the whole past
_SCORING_STRENGTH = 20.0  # of the prior in those predictions
_LEAST_PROBABILITY = 1e-3  # that a prediction is taken to have given to what happened

_LEAST_CHANGES = 5.0  # added to the changes of action, so that a few chance repeats are not taken for spells
_REFIT_GROWTH = 1.3  # the prior's strength is fitted again whenever the time has grown by this factor
_OPTIMISM = 1.0  # times √t: the imagined observations, over all states, of the actions that suit the learner best
_NEGLIGIBLE_PROBABILITY = 1e-5


class Evidence:
    """What each outcome reveals about the opponent's action. It is read-only in play.

    Args:
        planner: The learner.
        advantage: float64 [cell] of the learner's own game, how good each cell is for the learner.

    Attributes:
        estimator: The estimator of the opponent's strategy.
        state: int [state-action pair], the state of each of the opponent's pairs.
        first_pair: int64 [outcome], the first state-action pair of the opponent that may have been played.
        likelihood: float64 [outcome, pair from that one on], the probability of what the learner sees. If the learner
            sees the action, this is a single column of ones.
        label: int64 [outcome], the opponent's action among all of its labels, or -1 if signals hide it.
        favourable: float64 [state-action pair], the opponent's pure strategy that leaves the learner the best cells.
    """

    def __init__(self, planner: Planner, advantage: np.ndarray) -> None:
        game = planner.own_game
        self.estimator = StrategyEstimator(game, 1, by_region=True)
        column_start = game.dynamics.column_start
        self.state = group_of_items(column_start)
        pair_of_cell = cell_state_actions(game.dynamics)[1]
        pair = pair_of_cell[group_of_items(game.dynamics.outcome_start)].astype(np.int64)
        if planner.by_signal:
            first_pair = column_start[self.state[pair]].astype(np.int64)
            likelihood = _signal_likelihoods(game, pair - first_pair)
            label = np.full(len(pair), -1)
        else:
            first_pair = pair
            likelihood = np.ones((len(pair), 1))
            label = game.actions[1].index(self.state[pair], pair - column_start[self.state[pair]])
        self.label = planner.renumbered(label.astype(np.int64))
        self.first_pair = planner.renumbered(first_pair)
        self.likelihood = planner.renumbered(likelihood)

        best_cell = np.full(len(self.state), -np.inf)
        np.maximum.at(best_cell, pair_of_cell, advantage)
        best_first = np.lexsort((-best_cell, self.state))
        self.favourable = np.zeros(len(best_cell))
        self.favourable[best_first[column_start[:-1]]] = 1.0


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
    """Counts the opponent's actions in each run, and estimates its strategy.

    Attributes:
        latest: float64 [run, state-action pair], the counts since the last estimate.
        counts: float64 [span, run, state-action pair], the earlier counts, the older ones discounted.
        last_label: int64 [run], the opponent's last action.
        changes: float64 [span, run], how often it differed from the one before, discounted likewise.
        latest_changes: float64 [run], the same since the last estimate.
        scores: float64 [span, run], the discounted log-likelihood of later counts under earlier ones.
        strengths: float64 [run, depth], the fitted strengths of the priors.
        next_fit: The time from which they are to be fitted again.
        belief: float64 [run, state-action pair], the last estimate.
    """

    state_fields = (
        "latest",
        "counts",
        "last_label",
        "changes",
        "latest_changes",
        "scores",
        "strengths",
        "next_fit",
        "belief",
    )

    def __init__(self, stage: Stage, evidence: Evidence) -> None:
        self.evidence = evidence
        self.latest = np.zeros((len(stage), len(evidence.favourable)))
        self.counts = np.zeros((len(_RETENTIONS), *self.latest.shape))
        self.last_label = np.full(len(stage), -1, np.int64)
        self.changes = np.zeros((len(_RETENTIONS), len(stage)))
        self.latest_changes = np.zeros(len(stage))
        self.scores = np.zeros_like(self.changes)
        self.strengths = np.ones((len(stage), evidence.estimator.depth))
        self.next_fit = 1
        self.belief = evidence.estimator.frequencies(self.latest)
        self.after = [
            _count_action(stage.outcome, evidence.first_pair, evidence.likelihood, self.belief, self.latest),
            _count_change(stage.outcome, evidence.label, self.last_label, self.latest_changes),
        ]

    def estimate(self, time: int, may_explore: np.ndarray, may_pool: np.ndarray) -> np.ndarray:
        """Takes in the latest counts, and returns float64 [run, state-action pair], the strategy to respond to.

        Args:
            time: The number of stages played.
            may_explore: bool [run], whether the run can afford to be optimistic.
            may_pool: bool [run], whether it can afford an estimate that does not fit its frequencies state by state.
        """
        estimator = self.evidence.estimator
        self._score_spans()
        self._add_latest()
        best_span = (self.scores - _SWITCHING_MARGIN * (_RETENTIONS < 1)[:, None]).argmax(axis=0)
        runs = np.arange(len(best_span))
        counts = self.counts[best_span, runs]

        if time >= self.next_fit:
            self.strengths[...] = estimator.fit_strengths(counts)
            self.next_fit = math.ceil(_REFIT_GROWTH * time)
        self.belief[...] = estimator.posterior_mean(counts, self.strengths)

        # An opponent that plays in long spells drives the state to where it is then seen: it seems to be dry whenever
        # the reservoir is low. The state does not cause its action, so all states are pooled.
        in_spells = may_pool & self._plays_in_spells(counts, self.changes[best_span, runs])
        if in_spells.any():
            self.belief[in_spells] = estimator.pooled_frequencies(counts[in_spells])

        # Tiny probabilities change no decision, and make the best response slow to find.
        hoped = self._with_optimism(time, may_explore)
        return estimator.frequencies(np.where(hoped < _NEGLIGIBLE_PROBABILITY, 0.0, hoped))

    def _score_spans(self) -> None:
        """Credits each span with how well it predicted the latest counts. A short one wins after a change."""
        samples = self.counts.reshape(self.scores.size, -1)
        estimator = self.evidence.estimator
        predicted = estimator.posterior_mean(samples, np.full((1, estimator.depth), _SCORING_STRENGTH))
        log_probability = np.log(predicted + _LEAST_PROBABILITY).reshape(self.counts.shape)
        self.scores *= _SCORE_RETENTION
        self.scores += (log_probability * self.latest).sum(axis=2)

    def _add_latest(self) -> None:
        """Discounts the counts of each span, and adds the latest."""
        self.counts *= _RETENTIONS[:, None, None]
        self.counts += self.latest
        self.latest[...] = 0.0
        self.changes *= _RETENTIONS[:, None]
        self.changes += self.latest_changes
        self.latest_changes[...] = 0.0

    def _plays_in_spells(self, counts: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Returns bool [run], whether the opponent's last action predicts its next much better than the state does.

        A stationary strategy changes its action, on average, at least as often as it differs from a second draw in the
        same state.
        """
        differences = (counts * (1 - self.evidence.estimator.frequencies(counts))).sum(axis=1)
        return 2 * (changes + _LEAST_CHANGES) < differences

    def _with_optimism(self, time: int, may_explore: np.ndarray) -> np.ndarray:
        """Returns the belief, moved towards the favourable strategy in states of which little is known.

        Otherwise the learner could shun a state for ever, on a guess that it never puts to the test.
        """
        estimator = self.evidence.estimator
        visits = estimator.visits(self.counts[0])
        states_seen = np.count_nonzero(visits, axis=1)
        known = visits + np.minimum(self.strengths.min(axis=1), states_seen**2)[:, None]
        imagined = _OPTIMISM * math.sqrt(time) / visits.shape[1] * may_explore[:, None]
        share = (imagined / (imagined + known + 1)).take(self.evidence.state, axis=1)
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


@routine
def _count_change(outcome: U1, label: I1, last_label: I1, changes: F1) -> None:
    """Counts a change of action. A hidden action counts as one."""
    for run in range(len(outcome)):
        played = label[outcome[run]]
        changes[run] += played < 0 or played != last_label[run]
        last_label[run] = played
