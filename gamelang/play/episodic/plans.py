"""A policy for one episode, as arrays. It may depend on the history, and on draws that the other player never sees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_starts
from gamelang.play.engine.intrinsics import hash_combine
from gamelang.play.episodic.model import Model
from gamelang.support.jit import F1, F2, I1, I2, routine

ENTRIES_PER_HISTORY = 16  # times the limit on histories: the most entries in any array


class Plan(NamedTuple):
    """A policy as an acyclic graph, whose nodes are called positions.

    A *position* is a state together with all that the policy remembers there. Edges lead to later positions. The edges
    that an outcome takes from a position are those from `edge_start[link[position] + outcome]` up to the next entry.
    Every outcome has some, unless the policy never plays its action there, or the episode is over.
    """

    size: I1  # one entry: how many positions are in use
    root: I2  # [policy, state of the first step]: a position, or -1 where the policy is not known
    state: I1  # [position]
    chance: F2  # [position, action within the state]: the probability of playing the action
    link: I1  # [position]: its offset into `edge_start`
    edge_start: I1  # [link + outcome]
    target: I1  # [edge]: the next position
    share: F1  # [edge]: its probability, given the outcome


class Policies(NamedTuple):
    """Policies that may start with a draw. Each has a *piece*, a row of `plan.root`, for each result of its draw."""

    plan: Plan
    piece_start: I1  # [policy + 1]: where each policy's pieces start
    odds: F1  # [piece]: its probability


def outcome_range(model: Model, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first outcome of each of the given states, and how many it has. The last step's states have none."""
    first = model.first[model.cell_start[state]]
    end = model.last[model.cell_start[state + 1] - 1]
    return first, np.where(model.step[state] < model.step[-1], end - first, 0)


def copy_plan(plan: Plan, model: Model) -> Plan:
    """Copies a plan out of a workspace, leaving the room that is not in use."""
    size = int(plan.size[0])
    _, outcomes = outcome_range(model, plan.state[:size])
    links = int(outcomes.sum())
    edges = plan.edge_start[links]
    return Plan(
        size=plan.size.copy(),
        root=plan.root.copy(),
        state=plan.state[:size].copy(),
        chance=plan.chance[:size].copy(),
        link=plan.link[:size].copy(),
        edge_start=plan.edge_start[: links + 1].copy(),
        target=plan.target[:edges].copy(),
        share=plan.share[:edges].copy(),
    )


def join_plans(plans: Sequence[Plan]) -> Plan:
    """Returns one plan that holds several, with the positions in the order of their states."""

    def starts(field: str) -> np.ndarray:
        return group_starts(np.array([len(getattr(plan, field)) for plan in plans]))

    def concatenate(field: str) -> np.ndarray:
        return np.concatenate([getattr(plan, field) for plan in plans])

    def concatenate_shifted(field: str, shifts: np.ndarray) -> np.ndarray:
        return np.concatenate([getattr(plan, field) + shifts[index] for index, plan in enumerate(plans)])

    position_start = starts("state")
    state = concatenate("state")
    order = np.argsort(state, kind="stable")
    new_number = np.argsort(order)
    return Plan(
        size=position_start[-1:],
        root=np.where(concatenate("root") >= 0, new_number[concatenate_shifted("root", position_start)], -1),
        state=state[order],
        chance=concatenate("chance")[order],
        link=concatenate_shifted("link", starts("edge_start"))[order],
        edge_start=concatenate_shifted("edge_start", starts("target")),
        target=new_number[concatenate_shifted("target", position_start)],
        share=concatenate("share"),
    )


def edges_of(plan: Plan, position: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lists the edges that leave each of the pairs (`position[i]`, `outcome[i]`).

    Returns:
        Two arrays with an entry for each edge found: the index i of its pair, and the edge.
    """
    link = plan.link[position] + outcome
    counts = plan.edge_start[link + 1] - plan.edge_start[link]
    return np.arange(len(link)).repeat(counts), concatenated_ranges(plan.edge_start[link], counts)


@routine
def hash_behaviour(model: Model, plan: Plan, signatures: I1, result: I1) -> None:
    """Computes a plan's *signature*: a hash of how it behaves, whatever memory lies behind that.

    Args:
        model: The game, from the seat that faces the plan.
        plan: The other seat's policy.
        signatures: [position], a workspace.
        result: One entry, which receives the signature.
    """
    for position in range(plan.size[0] - 1, -1, -1):
        state = plan.state[position]
        signature = state
        for b in range(model.other[state]):
            if plan.chance[position, b] > 0:
                signature += hash_combine(b, plan.chance[position, b])
                for a in range(model.own[state]):
                    cell = model.cell_start[state] + a * model.other[state] + b
                    for outcome in range(model.first[cell], model.last[cell]):
                        link = plan.link[position] + outcome
                        for edge in range(plan.edge_start[link], plan.edge_start[link + 1]):
                            signature += hash_combine(signatures[plan.target[edge]] + outcome, plan.share[edge])
        signatures[position] = signature

    result[0] = 0
    for root in plan.root[0]:
        result[0] = hash_combine(result[0], signatures[root] if root >= 0 else 0)
