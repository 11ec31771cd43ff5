"""The best general policy against a mixture of a few policies, by backward induction over histories.

Histories that say the same of who the opponent is, and of what it remembers, are merged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts
from gamelang.model.hashing import hash_rows, quantise
from gamelang.play.episodic.model import Model
from gamelang.play.episodic.plans import TERMS_A_HISTORY, Plan, edges_of, joined, outcome_range
from gamelang.support import limits
from gamelang.support.jit import F1, F2, F3, I1, I2, Call, routine

_LEAST_WEIGHT = 1e-200


class Beliefs(NamedTuple):
    """A *belief* is a state with the likelihood of each policy. It serves every mixture, whose weights multiply in."""

    root: I1  # [state of the first step]: a belief, or -1
    state: I1  # [belief]
    likelihood: F2  # [belief, policy]
    chance: F3  # [belief, policy, action]
    link: I1  # [belief]
    child: I1  # [link + outcome]: the next belief, or -1 if no policy allows it


class Observations(NamedTuple):
    """What a player can tell of the outcomes."""

    look: np.ndarray  # [outcome]: the first that looks the same
    odds: np.ndarray  # [outcome]: its weight among those


def beliefs(model: Model, sight: Observations, plans: Sequence[Plan], what: str, way_forward: str) -> Beliefs:
    """`what` names the job in a refusal."""
    plan, policies = joined(plans), len(plans)
    outcomes = concatenated_ranges(model.first, model.last - model.first)
    answer, cell = np.zeros(len(model.successor), np.int64), group_of_items(group_starts(model.last - model.first))
    cell_state = group_of_items(model.cell_start)[cell]
    answer[outcomes] = (cell - model.cell_start[cell_state]) % model.other[cell_state]

    def require(terms: int) -> None:
        text = f"{what} needs at least {{}} histories"
        limits.require("histories", max(count, terms // TERMS_A_HISTORY), text, way_forward)

    # Each step's beliefs are entries of (belief, position, policy, weight), sorted by the first two.
    belief, policy = np.nonzero(plan.root.T >= 0)
    position = plan.root[policy, belief]
    weight: np.ndarray = np.ones(len(policy))
    first_states, belief = np.unique(belief, return_inverse=True)
    root = np.full(plan.root.shape[1], -1)
    root[first_states] = np.arange(len(first_states))
    state, count, links, layers = first_states, 0, 0, []
    while True:
        count += len(state)
        require(count * policies * plan.chance.shape[1])
        likelihood = np.bincount(belief * policies + policy, weight, len(state) * policies).reshape(-1, policies)
        chance = np.zeros((*likelihood.shape, plan.chance.shape[1]))
        np.add.at(chance, (belief, policy), plan.chance[position] * (weight / likelihood[belief, policy])[:, None])
        first, sizes = outcome_range(model, state)
        require(max(links + sizes.sum(), sizes[belief].sum()))
        link, child = group_starts(sizes)[:-1] - first, np.full(sizes.sum(), -1)
        layers.append((state, likelihood, chance, links + link, child))
        if not len(child):
            return Beliefs(root, *map(np.concatenate, zip(*layers, strict=True)))
        links += len(child)

        entry, outcome = group_of_items(group_starts(sizes[belief])), concatenated_ranges(first[belief], sizes[belief])
        possible = plan.chance[position[entry], answer[outcome]] > 0
        which, edge = edges_of(plan, position[entry[possible]], outcome[possible])
        entry, outcome = entry[possible][which], outcome[possible][which]
        mass = weight[entry] * plan.chance[position[entry], answer[outcome]] * sight.odds[outcome] * plan.share[edge]
        sighting = link[belief[entry]] + sight.look[outcome]
        keys, example, inverse = np.unique(sighting * len(plan.state) + plan.target[edge], True, True)
        (sighting, position), policy = np.divmod(keys, len(plan.state)), policy[entry[example]]
        sightings, begin, group = np.unique(sighting, True, True)
        weight = np.bincount(inverse, np.maximum(mass, _LEAST_WEIGHT))
        weight = weight / np.add.reduceat(weight, begin)[group]
        _, leader, number = np.unique(np.add.reduceat(hash_rows(position, quantise(weight)), begin), True, True)
        child[sightings] = count + number
        child[:] = child[link.repeat(sizes) + sight.look[concatenated_ranges(first, sizes)]]
        kept = leader[number[group]] == group
        state = plan.state[position[begin[leader]]]
        belief, position, policy, weight = number[group[kept]], position[kept], policy[kept], weight[kept]


class MixtureResponses(NamedTuple):
    """The best reply to each of several mixtures, and what it is worth against each policy."""

    mixtures: F2  # [policy, mixture]: positive weights
    action: I2  # [belief, mixture]
    value: F2  # [belief, mixture]
    worth: F3  # [belief, policy, mixture], where the policy's likelihood is positive

    @classmethod
    def blank(cls, graph: Beliefs, mixtures: np.ndarray) -> "MixtureResponses":
        shape = len(graph.state), mixtures.shape[1]
        return cls(mixtures, np.zeros(shape, np.int64), np.zeros(shape), np.zeros((shape[0], *mixtures.shape)))


def best_responses_to_mixtures(model: Model, graph: Beliefs, replies: MixtureResponses) -> Call:
    count = replies.mixtures.shape[1]
    return _reply(model, graph, replies, *np.zeros((3, count)), np.zeros((graph.chance.shape[2], count)))


@routine
def _reply(model: Model, graph: Beliefs, replies: MixtureResponses, total: F1, later: F1, sums: F1, chance: F2) -> None:
    """The ceiling applies to the mixture's value in choosing, and to each policy's in evaluating."""
    policies, count = replies.mixtures.shape
    for belief in range(len(graph.state) - 1, -1, -1):
        state, link = graph.state[belief], graph.link[belief]
        answers, ceiling = model.other[state], model.ceiling[model.step[state]]
        for g in range(count):
            total[g] = 0.0
        for b in range(answers):
            for g in range(count):
                chance[b, g] = 0.0
            for policy in range(policies):
                weight = graph.likelihood[belief, policy] * graph.chance[belief, policy, b]
                for g in range(count if weight > 0 else 0):
                    chance[b, g] += weight * replies.mixtures[policy, g]
            for g in range(count):
                total[g] += chance[b, g]
        for policy in range(-1, policies):  # the first round is for the mixtures
            for a in range(model.own[state] if policy < 0 or graph.likelihood[belief, policy] > 0 else 0):
                for g in range(count):
                    sums[g] = 0.0
                for b in range(answers):
                    cell = model.cell_start[state] + a * answers + b
                    played = chance[b, 0] if policy < 0 else graph.chance[belief, policy, b]
                    if played > 0:
                        for g in range(count):
                            later[g] = model.bonus[cell]
                        for outcome in range(model.first[cell], model.last[cell]):
                            child, weight = graph.child[link + outcome], model.probability[outcome]
                            then = replies.value[child] if policy < 0 else replies.worth[child, policy]
                            for g in range(count):
                                later[g] += weight * then[g]
                        reward = model.reward[cell]
                        for g in range(count):
                            share = chance[b, g] / total[g] if policy < 0 else played
                            sums[g] += share * (reward + min(ceiling, later[g]))
                for g in range(count):
                    if policy >= 0:
                        if replies.action[belief, g] == a:
                            replies.worth[belief, policy, g] = sums[g]
                    elif a == 0 or sums[g] > replies.value[belief, g]:
                        replies.value[belief, g], replies.action[belief, g] = sums[g], a
