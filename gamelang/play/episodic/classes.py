"""Classes of policies, each with the way to evaluate all of its members against one plan of the other seat."""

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

_VALUES_A_HISTORY = 32  # times the limit on histories: the most values that are kept for the positions of a plan

Evaluator = Callable[[Model, np.ndarray, np.ndarray], Call]
"""Takes a model, weights on the first states, and scores. Its call adds the weighted values to the scores."""


class PolicyClass(ABC):
    """A member picks one score from each group, and is worth their sum."""

    groups: np.ndarray  # where each group of scores starts, and where the last ends

    @property
    def size(self) -> int:
        return int(self.groups[-1])

    @abstractmethod
    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        """`plan` may be a workspace. The calls share theirs."""

    def best(self, scores: np.ndarray) -> np.ndarray:
        """The worth of the best member, for each row of scores."""
        return np.maximum.reduceat(scores, self.groups[:-1], axis=1).sum(axis=1)


def _room(plan: Plan, values_a_position: int) -> tuple[np.ndarray, np.ndarray]:
    size = min(len(plan.state) * values_a_position, _VALUES_A_HISTORY * limits.limit("histories"))
    return aligned(size + 1), np.zeros(len(plan.state), np.int64)


def factorises(game: Game, seat: int, other: Traits) -> bool:
    """Whether the seat's actions change neither where play goes nor what the other does within an episode."""
    return not (other.reacts or structure(game).steers(seat))


def too_many_markov(game: Game, seat: int) -> str | None:
    """The start of a refusal, if the seat's deterministic Markov policies are past the limit."""
    counts = np.diff(game.state_action_start(seat))
    digits = float(np.log10(counts).sum())
    size = int(np.prod(counts)) if digits < log10(2**62) else None
    if size is not None and size <= limits.limit("policies"):
        return None
    figure = limits.format_count(size) if size else f"about 10^{digits:.0f}"
    return f"`{game.players[seat]}` has {figure} deterministic Markov policies; {limits.how_to_raise('policies')}"


class Markov(PolicyClass):
    """All deterministic Markov policies. One takes the action `pick[group[state]] // place[state] % actions`."""

    group: np.ndarray
    place: np.ndarray


class Factorised(Markov):
    """Where the problem `factorises`, each state is a group, and an action scores what it earns there."""

    def __init__(self, game: Game, seat: int) -> None:
        self.groups, self.group = game.state_action_start(seat), np.arange(game.states)
        self.place = np.ones(game.states, np.int64)

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        mass = np.zeros(len(plan.state))
        return lambda model, weights, scores: _add_gains(model, plan, weights, mass, scores)


@routine
def _add_gains(model: Model, plan: Plan, weights: F1, mass: F1, scores: F1) -> None:
    for state in range(len(weights)):
        if plan.root[0, state] >= 0:
            mass[plan.root[0, state]] = weights[state]
    for position in range(plan.size[0]):
        state = plan.state[position]
        for b in range(model.other[state]):
            weight, cell = mass[position] * plan.chance[position, b], model.cell_start[state] + b
            if weight > 0:
                for a in range(model.own[state]):
                    scores[model.state_action_start[state] + a] += weight * model.reward[cell + a * model.other[state]]
                for outcome in range(model.first[cell], model.last[cell]):
                    at = plan.link[position] + outcome
                    for edge in range(plan.edge_start[at], plan.edge_start[at + 1]):
                        mass[plan.target[edge]] += weight * model.probability[outcome] * plan.share[edge]
        mass[position] = 0.0


class Enumerated(Markov):
    """One score for each policy, whose digits are its actions, with the first state's the most significant.

    Policies that agree from some step on share their values there, so all are evaluated in a few operations each.
    """

    def __init__(self, game: Game, seat: int) -> None:
        from_state = np.append(np.cumprod(np.diff(game.state_action_start(seat))[::-1])[::-1], 1)
        self.groups, self.group = np.array([0, from_state[0]]), np.zeros(game.states, np.int64)
        self.place, self._tails = from_state[1:].copy(), from_state[layer_start(game)]

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        tail = int(self._tails[1])
        work = *_room(plan, tail), aligned(tail), aligned(tail)
        return lambda model, weights, scores: _add_markov(
            model, plan, weights, self._tails, self.place, *work, scores, status
        )


@routine
def _add_markov(
    model: Model,
    plan: Plan,
    weights: F1,
    tails: I1,
    place: I1,
    values: F1,
    offset: I1,
    later: F1,
    worth: F1,
    scores: F1,
    status: I1,
) -> None:
    """`tails[step]` counts the ways to play from that step on. A position has a value for each, from its `offset`."""
    used = 0
    for position in range(plan.size[0] - 1, -1, -1):
        state = plan.state[position]
        step, actions = model.step[state], model.own[state]
        count, ceiling = tails[step + 1], model.ceiling[step]
        offset[position] = used
        if step == 0 and plan.root[0, state] < 0:
            continue
        used += tails[step] if step else 0
        if used > len(values):
            status[FAILURE] = TOO_LARGE
            return
        for a in range(actions):
            keep = 0.0
            for b in range(model.other[state]):
                chance, cell = plan.chance[position, b], model.cell_start[state] + a * model.other[state] + b
                if chance > 0:
                    begun, reward, bonus = 0.0, model.reward[cell], model.bonus[cell]
                    for outcome in range(model.first[cell], model.last[cell]):
                        at = plan.link[position] + outcome
                        for edge in range(plan.edge_start[at], plan.edge_start[at + 1]):
                            weight = model.probability[outcome] * plan.share[edge]
                            blend(later, 0, begun, values, offset[plan.target[edge]], weight, count)
                            begun = 1.0
                    for tail in range(count):
                        worth[tail] = keep * worth[tail] + chance * (reward + min(ceiling, bonus + begun * later[tail]))
                    keep = 1.0
            first = a * place[state]
            while first < tails[step]:
                at, first = first, first + place[state] * actions
                end = at + place[state]
                while at < end:
                    if step:
                        blend(values, offset[position] + at, 0.0, worth, 0, keep, count)
                    else:
                        blend(scores, at, 1.0, worth, 0, weights[state], count)
                    at += count


class Listed(PolicyClass):
    """Any policies at all, with a score for each."""

    def __init__(self, game: Game, policies: Policies) -> None:
        self.policies, self.groups = policies, np.array([0, len(policies.piece_start) - 1])
        self._state_start = np.searchsorted(policies.plan.state, np.arange(game.states + 1))

    def against(self, plan: Plan, status: np.ndarray) -> Evaluator:
        work = _room(plan, int(np.diff(self._state_start).max()))
        return lambda model, weights, scores: _add_listed(
            model, self.policies, self._state_start, plan, weights, *work, scores, status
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
    """Each position of `plan` has a value for each of ours in its state, at `offset` plus the number of ours."""
    ours, used = policies.plan, 0
    for position in range(plan.size[0] - 1, -1, -1):
        state = plan.state[position]
        offset[position] = used - state_start[state]
        used += state_start[state + 1] - state_start[state]
        if used > len(values):
            status[FAILURE] = TOO_LARGE
            return
        for own in range(state_start[state], state_start[state + 1]):
            value, cell = 0.0, model.cell_start[state]
            for a in range(model.own[state]):
                for b in range(model.other[state]):
                    chance = ours.chance[own, a] * plan.chance[position, b]
                    if chance > 0:
                        later = model.bonus[cell]
                        for outcome in range(model.first[cell], model.last[cell]):
                            at, our_at = plan.link[position] + outcome, ours.link[own] + outcome
                            for edge in range(plan.edge_start[at], plan.edge_start[at + 1]):
                                weight, first = model.probability[outcome] * plan.share[edge], offset[plan.target[edge]]
                                for each in range(ours.edge_start[our_at], ours.edge_start[our_at + 1]):
                                    later += weight * ours.share[each] * values[first + ours.target[each]]
                        value += chance * (model.reward[cell] + min(model.ceiling[model.step[state]], later))
                    cell += 1
            values[offset[position] + own] = value
    for state in range(len(weights)):
        for member in range(len(scores) if plan.root[0, state] >= 0 else 0):
            for piece in range(policies.piece_start[member], policies.piece_start[member + 1]):
                if ours.root[piece, state] >= 0:
                    value = values[offset[plan.root[0, state]] + ours.root[piece, state]]
                    scores[member] += weights[state] * policies.odds[piece] * value
