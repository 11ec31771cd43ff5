"""The best general policy against a mixture of a few opposing policies, by backward induction over beliefs.

A *belief* is a state together with the likelihood of the history under each opposing policy. Histories are merged when
they give the same likelihoods and leave each policy with the same memory. The graph of beliefs does not depend on the
weights of the mixture, so one graph serves every mixture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts
from gamelang.model.hashing import hash_rows, quantise
from gamelang.play.episodic.model import Model
from gamelang.play.episodic.plans import ENTRIES_PER_HISTORY, Plan, edges_of, join_plans, outcome_range
from gamelang.support import limits
from gamelang.support.jit import F1, F2, F3, I1, I2, Call, kernel, routine

_LEAST_WEIGHT = 1e-200  # keeps a possible history from underflowing to an impossible one


class Beliefs(NamedTuple):
    """The graph of beliefs. Every edge leads to a belief with a higher number."""

    root: I1  # [state of the first step]: its belief, or -1 if no policy is known there
    state: I1  # [belief]
    likelihood: F2  # [belief, policy]
    chance: F3  # [belief, policy, action]: the probability that the policy plays the action
    link: I1  # [belief]: its offset into `child`
    child: I1  # [link + outcome]: the next belief, or -1 if no policy allows the outcome


class Observations(NamedTuple):
    """Which outcomes a player can tell apart."""

    look: np.ndarray  # [outcome]: the first outcome that looks the same to the player
    odds: np.ndarray  # [outcome]: its weight among the outcomes that look the same


class _Layer(NamedTuple):
    """The beliefs of one step, as sparse entries that are sorted by belief and then by position."""

    state: np.ndarray  # [belief of this step]
    belief: np.ndarray  # [entry]: counted within the step
    position: np.ndarray  # [entry]: in the joined plan
    policy: np.ndarray  # [entry]: the policy that the position belongs to
    weight: np.ndarray  # [entry]: the likelihood of the policy being at the position


def build_beliefs(
    model: Model, observations: Observations, plans: Sequence[Plan], task: str, way_forward: str
) -> Beliefs:
    """Builds the graph of beliefs about which of several policies the opponent follows, one step at a time.

    Args:
        model: The game, from the seat that holds the beliefs.
        observations: Which outcomes that seat can tell apart.
        plans: The opponent's policies.
        task: What the graph is for, as the subject of an error message.
        way_forward: The advice at the end of that message.

    Raises:
        LimitError: If the graph would exceed the limit on histories.
    """
    plan = join_plans(plans)
    policies = len(plans)
    opposing_action = _opposing_actions(model)
    belief_count = 0
    link_count = 0

    def require_room(entries: int) -> None:
        histories = max(belief_count, entries // ENTRIES_PER_HISTORY)
        limits.require("histories", histories, f"{task} needs at least {{}} histories", way_forward)

    layer = _first_layer(plan)
    root = np.full(plan.root.shape[1], -1)
    root[layer.state] = np.arange(len(layer.state))

    steps = []
    while True:
        belief_count += len(layer.state)
        require_room(belief_count * policies * plan.chance.shape[1])
        likelihood, chance = _likelihoods_and_chances(plan, layer, policies)

        first, sizes = outcome_range(model, layer.state)
        require_room(max(link_count + sizes.sum(), sizes[layer.belief].sum()))
        link = group_starts(sizes)[:-1] - first
        child = np.full(sizes.sum(), -1)
        steps.append((layer.state, likelihood, chance, link_count + link, child))
        if not len(child):
            return Beliefs(root, *map(np.concatenate, zip(*steps, strict=True)))
        link_count += len(child)

        entry, outcome, position, weight = _follow_outcomes(plan, layer, first, sizes, opposing_action, observations)
        history = link[layer.belief[entry]] + observations.look[outcome]
        layer, histories, next_belief = _merge_histories(plan, history, position, layer.policy[entry], weight)
        child[histories] = belief_count + next_belief
        # Outcomes that look the same lead to the same belief.
        child[:] = child[link.repeat(sizes) + observations.look[concatenated_ranges(first, sizes)]]


def _opposing_actions(model: Model) -> np.ndarray:
    """Returns the other seat's action in the cell of each outcome."""
    sizes = model.last - model.first
    cell = group_of_items(group_starts(sizes))
    state = group_of_items(model.cell_start)[cell]
    actions = np.zeros(len(model.successor), np.int64)
    actions[concatenated_ranges(model.first, sizes)] = (cell - model.cell_start[state]) % model.other[state]
    return actions


def _first_layer(plan: Plan) -> _Layer:
    """Returns one belief for each first state in which some policy is known."""
    state_of_entry, policy = np.nonzero(plan.root.T >= 0)
    states, belief = np.unique(state_of_entry, return_inverse=True)
    return _Layer(states, belief, plan.root[policy, state_of_entry], policy, np.ones(len(policy)))


def _likelihoods_and_chances(plan: Plan, layer: _Layer, policies: int) -> tuple[np.ndarray, np.ndarray]:
    """Sums over positions, to give the layer's rows of `Beliefs.likelihood` and `Beliefs.chance`."""
    pair = layer.belief * policies + layer.policy
    likelihood = np.bincount(pair, layer.weight, len(layer.state) * policies).reshape(-1, policies)
    share = layer.weight / likelihood[layer.belief, layer.policy]
    chance = np.zeros((*likelihood.shape, plan.chance.shape[1]))
    np.add.at(chance, (layer.belief, layer.policy), plan.chance[layer.position] * share[:, None])
    return likelihood, chance


def _follow_outcomes(
    plan: Plan,
    layer: _Layer,
    first: np.ndarray,
    sizes: np.ndarray,
    opposing_action: np.ndarray,
    observations: Observations,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Lists the plan's edges out of the layer: for each, its entry, its outcome, its target and its weight."""
    entry = group_of_items(group_starts(sizes[layer.belief]))
    outcome = concatenated_ranges(first[layer.belief], sizes[layer.belief])
    chance = plan.chance[layer.position[entry], opposing_action[outcome]]

    possible = np.flatnonzero(chance > 0)
    pair, edge = edges_of(plan, layer.position[entry[possible]], outcome[possible])
    source = possible[pair]
    entry = entry[source]
    outcome = outcome[source]
    weight = layer.weight[entry] * chance[source] * observations.odds[outcome] * plan.share[edge]
    return entry, outcome, plan.target[edge], weight


def _merge_histories(
    plan: Plan, history: np.ndarray, position: np.ndarray, policy: np.ndarray, weight: np.ndarray
) -> tuple[_Layer, np.ndarray, np.ndarray]:
    """Makes one belief of all the histories that give the same distribution over positions.

    Returns:
        The next layer, the distinct histories, and the belief that each of them has in that layer.
    """
    keys, example, inverse = np.unique(history * len(plan.state) + position, return_index=True, return_inverse=True)
    history, position = np.divmod(keys, len(plan.state))
    policy = policy[example]
    weight = np.bincount(inverse, np.maximum(weight, _LEAST_WEIGHT))

    histories, start, group = np.unique(history, return_index=True, return_inverse=True)
    weight = weight / np.add.reduceat(weight, start)[group]

    hashes = np.add.reduceat(hash_rows(position, quantise(weight)), start)
    _, representative, belief = np.unique(hashes, return_index=True, return_inverse=True)
    keep = representative[belief[group]] == group
    state = plan.state[position[start[representative]]]
    return _Layer(state, belief[group[keep]], position[keep], policy[keep], weight[keep]), histories, belief


class MixtureResponses(NamedTuple):
    """The best response to each of several mixtures, and its value against each policy."""

    mixtures: F2  # [policy, mixture]: positive weights
    action: I2  # [belief, mixture]: the best response
    value: F2  # [belief, mixture]: its value against the mixture
    worth: F3  # [belief, policy, mixture]: its value against the policy, where that has a positive likelihood

    @classmethod
    def blank(cls, graph: Beliefs, mixtures: np.ndarray) -> "MixtureResponses":
        """Allocates the arrays that `best_responses_to_mixtures` fills. `mixtures` is [policy, mixture]."""
        beliefs = len(graph.state)
        shape = (beliefs, mixtures.shape[1])
        return cls(mixtures, np.zeros(shape, np.int64), np.zeros(shape), np.zeros((beliefs, *mixtures.shape)))


def best_responses_to_mixtures(model: Model, graph: Beliefs, responses: MixtureResponses) -> Call:
    """Returns a call that fills `responses` by backward induction, from the model and mixtures as they then are.

    The model's ceiling applies to the mixture's value in choosing an action, and to each policy's in evaluating it.
    """
    count = responses.mixtures.shape[1]
    total, later, sums = np.zeros((3, count))
    chance = np.zeros((graph.chance.shape[2], count))
    return _respond(model, graph, responses, total, later, sums, chance)


@kernel
def _mix_policies(graph: Beliefs, belief: int, actions: int, mixtures: F2, chance: F2, total: F1) -> None:
    """Writes each mixture's weight on each opposing action to `chance[action, mixture]`, and their sums to `total`."""
    policies, count = mixtures.shape
    for mixture in range(count):
        total[mixture] = 0.0
    for b in range(actions):
        for mixture in range(count):
            chance[b, mixture] = 0.0
        for policy in range(policies):
            weight = graph.likelihood[belief, policy] * graph.chance[belief, policy, b]
            if weight > 0:
                for mixture in range(count):
                    chance[b, mixture] += weight * mixtures[policy, mixture]
        for mixture in range(count):
            total[mixture] += chance[b, mixture]


@routine
def _respond(
    model: Model, graph: Beliefs, responses: MixtureResponses, total: F1, later: F1, sums: F1, chance: F2
) -> None:
    """Backward induction. The mixtures are the innermost loops, so that they are vectorised."""
    policies, count = responses.mixtures.shape
    for belief in range(len(graph.state) - 1, -1, -1):
        state = graph.state[belief]
        link = graph.link[belief]
        opposing_actions = model.other[state]
        ceiling = model.ceiling[model.step[state]]
        _mix_policies(graph, belief, opposing_actions, responses.mixtures, chance, total)

        # The first pass chooses the actions against the mixtures. The others evaluate them against each policy.
        for policy in range(-1, policies):
            choosing = policy < 0
            if not (choosing or graph.likelihood[belief, policy] > 0):
                continue
            for a in range(model.own[state]):
                for mixture in range(count):
                    sums[mixture] = 0.0

                for b in range(opposing_actions):
                    cell = model.cell_start[state] + a * opposing_actions + b
                    played = chance[b, 0] if choosing else graph.chance[belief, policy, b]
                    if played > 0:
                        for mixture in range(count):
                            later[mixture] = model.bonus[cell]
                        for outcome in range(model.first[cell], model.last[cell]):
                            child = graph.child[link + outcome]
                            weight = model.probability[outcome]
                            child_values = responses.value[child] if choosing else responses.worth[child, policy]
                            for mixture in range(count):
                                later[mixture] += weight * child_values[mixture]
                        reward = model.reward[cell]
                        for mixture in range(count):
                            share = chance[b, mixture] / total[mixture] if choosing else played
                            sums[mixture] += share * (reward + min(ceiling, later[mixture]))

                for mixture in range(count):
                    if not choosing:
                        if responses.action[belief, mixture] == a:
                            responses.worth[belief, policy, mixture] = sums[mixture]
                    elif a == 0 or sums[mixture] > responses.value[belief, mixture]:
                        responses.value[belief, mixture] = sums[mixture]
                        responses.action[belief, mixture] = a
