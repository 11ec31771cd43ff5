"""Classes of policies, each with a way to evaluate all of its members at once against one plan of the other seat."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import log10

import numpy as np

from gamelang.language.codegen.native import FAILURE
from gamelang.model.game import Game
from gamelang.play.episodic.model import Model, layer_start
from gamelang.play.episodic.native import TOO_LARGE, blend
from gamelang.play.episodic.plans import Plan, Policies
from gamelang.play.episodic.traits import Traits
from gamelang.solvers.structure import structure
from gamelang.support import limits
from gamelang.support.jit import F1, I1, Call, aligned, routine

_VALUES_PER_HISTORY = 32  # times the limit on histories: the most values that are kept for the positions of a plan
_DIGITS_OF_INT64 = log10(2**62)

Evaluator = Callable[[Model, np.ndarray, np.ndarray], Call]
"""Takes a model, weights on the first states, and scores. Returns a call that adds weighted values to the scores."""


class PolicyClass(ABC):
    """A set of policies whose values are held in one array of scores.

    The scores are divided into groups. A member of the class picks one score from each group, and its value is their
    sum. With a single group, there is simply one score for each policy.

    Attributes:
        groups: int [group + 1], where each group of scores starts, and then where the last one ends.
    """

    groups: np.ndarray

    @property
    def size(self) -> int:
        """The number of scores."""
        return int(self.groups[-1])

    @abstractmethod
    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        """Returns an evaluator of the members against a plan. Its calls share one workspace.

        Args:
            plan: The other seat's policy. Each call reads it afresh, so it may change between calls.
            status: The stage's status words, where a call reports that its workspace is full.
        """

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Returns the value of the best member in each run, given `scores` [run, score]."""
        return np.maximum.reduceat(scores, self.groups[:-1], axis=1).sum(axis=1)


def _workspace(plan: Plan, values_per_position: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocates the values of a plan's positions, and the offset of each position into them."""
    size = min(len(plan.state) * values_per_position, _VALUES_PER_HISTORY * limits.limit("histories"))
    return aligned(size + 1), np.zeros(len(plan.state), np.int64)


def factorises(game: Game, seat: int, other: Traits) -> bool:
    """Returns whether the seat's actions change neither the states nor the other seat's play within an episode."""
    return not (other.reacts or structure(game).steers(seat))


def too_many_markov(game: Game, seat: int) -> str | None:
    """Returns the start of an error message if the seat has too many deterministic Markov policies, or else None."""
    counts = np.diff(game.state_action_start(seat))
    digits = float(np.log10(counts).sum())
    if digits < _DIGITS_OF_INT64:
        size = int(np.prod(counts))
        if size <= limits.limit("policies"):
            return None
        figure = limits.format_count(size)
    else:
        figure = f"about 10^{digits:.0f}"
    return f"`{game.players[seat]}` has {figure} deterministic Markov policies; {limits.how_to_raise('policies')}"


class Markov(PolicyClass):
    """All deterministic Markov policies.

    The member that picks score `pick[g]` in each group g plays `pick[group[state]] // place[state] % actions`.

    Attributes:
        group: int [state], the group that decides the state's action.
        place: int [state], the place value of the state's digit in that group's pick.
    """

    group: np.ndarray
    place: np.ndarray


class Factorised(Markov):
    """The Markov policies of a problem that `factorises`: each state is a group, with a score for each action."""

    def __init__(self, game: Game, seat: int) -> None:
        self.groups = game.state_action_start(seat)
        self.group = np.arange(game.states)
        self.place = np.ones(game.states, np.int64)

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        mass = np.zeros(len(plan.state))
        return lambda model, weights, scores: _add_factorised(model, plan, weights, mass, scores)


@routine
def _add_factorised(model: Model, plan: Plan, weights: F1, mass: F1, scores: F1) -> None:
    """Pushes probability forward through the plan, and adds what each action would earn in each state."""
    for state in range(len(weights)):
        if plan.root[0, state] >= 0:
            mass[plan.root[0, state]] = weights[state]

    for position in range(plan.size[0]):
        state = plan.state[position]
        for b in range(model.other[state]):
            weight = mass[position] * plan.chance[position, b]
            cell = model.cell_start[state] + b  # of our first action, which leads where all of ours do
            if weight > 0:
                for a in range(model.own[state]):
                    scores[model.state_action_start[state] + a] += weight * model.reward[cell + a * model.other[state]]
                for outcome in range(model.first[cell], model.last[cell]):
                    link = plan.link[position] + outcome
                    for edge in range(plan.edge_start[link], plan.edge_start[link + 1]):
                        mass[plan.target[edge]] += weight * model.probability[outcome] * plan.share[edge]
        mass[position] = 0.0


class Enumerated(Markov):
    """The Markov policies with one score each.

    The digits of a policy's number are its actions, and the first state's is the most significant. A *tail* is a way to
    play from some step on. Policies with the same tail share its values, so each costs only a few operations.
    """

    def __init__(self, game: Game, seat: int) -> None:
        actions = np.diff(game.state_action_start(seat))
        ways_from_state = np.append(np.cumprod(actions[::-1])[::-1], 1)
        self.groups = np.array([0, ways_from_state[0]])
        self.group = np.zeros(game.states, np.int64)
        self.place = ways_from_state[1:].copy()
        self._tails = ways_from_state[layer_start(game)]

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        most_tails = int(self._tails[1])
        values, offset = _workspace(plan, most_tails)
        later = aligned(most_tails)
        action_values = aligned(most_tails)
        return lambda model, weights, scores: _add_enumerated(
            model, plan, weights, self._tails, self.place, values, offset, later, action_values, scores, status
        )


@routine
def _add_enumerated(
    model: Model,
    plan: Plan,
    weights: F1,
    tails: I1,
    place: I1,
    values: F1,
    offset: I1,
    later: F1,
    action_values: F1,
    scores: F1,
    status: I1,
) -> None:
    """Backward induction for all tails at once.

    `tails[step]` counts the tails from that step on. A position has a value for each, in `values` from its `offset`.
    The factors `has_later` and `has_value` are 0 until their arrays are first written, which saves clearing them.
    """
    used = 0
    for position in range(plan.size[0] - 1, -1, -1):
        state = plan.state[position]
        step = model.step[state]
        actions = model.own[state]
        count = tails[step + 1]
        ceiling = model.ceiling[step]
        offset[position] = used
        if step > 0:
            used += tails[step]
        elif plan.root[0, state] < 0:
            continue
        if used > len(values):
            status[FAILURE] = TOO_LARGE
            return

        for a in range(actions):
            # Compute the value of playing `a` and then each tail.
            has_value = 0.0
            for b in range(model.other[state]):
                chance = plan.chance[position, b]
                cell = model.cell_start[state] + a * model.other[state] + b
                if chance > 0:
                    has_later = 0.0
                    for outcome in range(model.first[cell], model.last[cell]):
                        link = plan.link[position] + outcome
                        for edge in range(plan.edge_start[link], plan.edge_start[link + 1]):
                            weight = model.probability[outcome] * plan.share[edge]
                            blend(later, 0, has_later, values, offset[plan.target[edge]], weight, count)
                            has_later = 1.0
                    reward = model.reward[cell]
                    bonus = model.bonus[cell]
                    for tail in range(count):
                        cell_value = reward + min(ceiling, bonus + has_later * later[tail])
                        action_values[tail] = has_value * action_values[tail] + chance * cell_value
                    has_value = 1.0

            # Copy those values to every tail from this step whose digit for this state is `a`.
            run_start = a * place[state]
            while run_start < tails[step]:
                index = run_start
                run_end = run_start + place[state]
                run_start += place[state] * actions
                while index < run_end:
                    if step > 0:
                        blend(values, offset[position] + index, 0.0, action_values, 0, has_value, count)
                    else:
                        blend(scores, index, 1.0, action_values, 0, weights[state], count)
                    index += count


class Listed(PolicyClass):
    """A given list of policies of any kind, with one score each."""

    def __init__(self, game: Game, policies: Policies) -> None:
        self.policies = policies
        self.groups = np.array([0, len(policies.piece_start) - 1])
        self._state_start = np.searchsorted(policies.plan.state, np.arange(game.states + 1))

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        values, offset = _workspace(plan, int(np.diff(self._state_start).max()))
        return lambda model, weights, scores: _add_listed(
            model, self.policies, self._state_start, plan, weights, values, offset, scores, status
        )


@routine
def _add_listed(
    model: Model,
    policies: Policies,
    state_start: I1,
    plan: Plan,
    weights: F1,
    values: F1,
    offset: I1,
    scores: F1,
    status: I1,
) -> None:
    """Backward induction over pairs of positions that are in the same state.

    The value of a position of `plan` paired with one of the listed policies is `values[offset[position] + own]`.
    """
    ours = policies.plan
    used = 0
    for position in range(plan.size[0] - 1, -1, -1):
        state = plan.state[position]
        offset[position] = used - state_start[state]
        used += state_start[state + 1] - state_start[state]
        if used > len(values):
            status[FAILURE] = TOO_LARGE
            return

        for own in range(state_start[state], state_start[state + 1]):
            value = 0.0
            cell = model.cell_start[state]
            for a in range(model.own[state]):
                for b in range(model.other[state]):
                    chance = ours.chance[own, a] * plan.chance[position, b]
                    if chance > 0:
                        later = model.bonus[cell]
                        for outcome in range(model.first[cell], model.last[cell]):
                            link = plan.link[position] + outcome
                            our_link = ours.link[own] + outcome
                            for edge in range(plan.edge_start[link], plan.edge_start[link + 1]):
                                weight = model.probability[outcome] * plan.share[edge]
                                first = offset[plan.target[edge]]
                                for our_edge in range(ours.edge_start[our_link], ours.edge_start[our_link + 1]):
                                    later += weight * ours.share[our_edge] * values[first + ours.target[our_edge]]
                        value += chance * (model.reward[cell] + min(model.ceiling[model.step[state]], later))
                    cell += 1
            values[offset[position] + own] = value

    for state in range(len(weights)):
        root = plan.root[0, state]
        if root < 0:
            continue
        for member in range(len(scores)):
            for piece in range(policies.piece_start[member], policies.piece_start[member + 1]):
                if ours.root[piece, state] >= 0:
                    value = values[offset[root] + ours.root[piece, state]]
                    scores[member] += weights[state] * policies.odds[piece] * value
