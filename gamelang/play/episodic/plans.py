"""A policy for one episode, as arrays. It may depend on the history, and on draws that the other player never sees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_starts
from gamelang.play.engine.intrinsics import hash_combine
from gamelang.play.episodic.model import Model
from gamelang.support.jit import F1, F2, I1, I2, routine

TERMS_A_HISTORY = 16  # times the limit on histories: the most entries in any array


class Plan(NamedTuple):
    """A *position* is a state with all that the policy remembers there. Edges lead to later positions.

    The edges that an outcome takes from a position are `edge_start[link[position] + outcome]` up to the next entry.
    Every outcome has some, unless the policy never plays its action there, or the episode is over.
    """

    size: I1  # one entry: how many positions are in use
    root: I2  # [policy, state of the first step]: a position, or -1 where the policy is not known
    state: I1  # [position]
    chance: F2  # [position, action within the state]
    link: I1  # [position]
    edge_start: I1
    target: I1  # [edge]: the next position
    share: F1  # [edge]: its probability, given the outcome


class Policies(NamedTuple):
    """Policies that may start with a draw. Each has a *piece* for each way that can fall: a row of `plan.root`."""

    plan: Plan
    piece_start: I1  # [policy + 1]
    odds: F1  # [piece]


def outcome_range(model: Model, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first outcome of each of these states, and how many it has."""
    first = model.first[model.cell_start[state]]
    return first, (model.last[model.cell_start[state + 1] - 1] - first) * (model.step[state] < model.step[-1])


def copied(plan: Plan, model: Model) -> Plan:
    """The part of a workspace that is in use."""
    size = int(plan.size[0])
    links = int(outcome_range(model, plan.state[:size])[1].sum())
    edges = plan.edge_start[links]
    ends = (1, len(plan.root), size, size, size, links + 1, edges, edges)
    return Plan(*(array[:end].copy() for array, end in zip(plan, ends, strict=True)))


def joined(plans: Sequence[Plan]) -> Plan:
    """Several policies in one plan, with the positions in the order of their states."""
    positions, links, edges = (
        group_starts(np.array(sizes))
        for sizes in zip(*((len(p.state), len(p.edge_start), len(p.target)) for p in plans))  # noqa: B905
    )

    def shifted(name: str, by: np.ndarray) -> np.ndarray:
        return np.concatenate([getattr(plan, name) + by[index] for index, plan in enumerate(plans)])

    state, known = np.concatenate([plan.state for plan in plans]), np.concatenate([plan.root for plan in plans]) >= 0
    order = np.argsort(state, kind="stable")
    renumbered = np.argsort(order)
    return Plan(
        size=positions[-1:],
        root=np.where(known, renumbered[shifted("root", positions)], -1),
        state=state[order],
        chance=np.concatenate([plan.chance for plan in plans])[order],
        link=shifted("link", links)[order],
        edge_start=shifted("edge_start", edges),
        target=renumbered[shifted("target", positions)],
        share=np.concatenate([plan.share for plan in plans]),
    )


def edges_of(plan: Plan, position: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges that each outcome takes from its position: which of the pairs each belongs to, and the edge."""
    at = plan.link[position] + outcome
    counts = plan.edge_start[at + 1] - plan.edge_start[at]
    return np.arange(len(at)).repeat(counts), concatenated_ranges(plan.edge_start[at], counts)


@routine
def sign(model: Model, plan: Plan, signatures: I1, result: I1) -> None:
    """A hash of how the other seat's plan behaves, whatever memory lies behind that. `signatures` is workspace."""
    for position in range(plan.size[0] - 1, -1, -1):
        state = plan.state[position]
        signature = state
        for b in range(model.other[state]):
            if plan.chance[position, b] > 0:
                signature += hash_combine(b, plan.chance[position, b])
                for a in range(model.own[state]):
                    cell = model.cell_start[state] + a * model.other[state] + b
                    for outcome in range(model.first[cell], model.last[cell]):
                        at = plan.link[position] + outcome
                        for edge in range(plan.edge_start[at], plan.edge_start[at + 1]):
                            signature += hash_combine(signatures[plan.target[edge]] + outcome, plan.share[edge])
        signatures[position] = signature
    result[0] = 0
    for root in plan.root[0]:
        result[0] = hash_combine(result[0], signatures[root] if root >= 0 else 0)
