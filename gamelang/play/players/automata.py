"""Enumerates Moore machines so that each behaviour appears once.

A machine has nodes, an output at each node, and a table of moves: the next node for each node and input. It starts at
node 0. Every behaviour has one smallest machine, up to the numbering of its nodes. Numbering the nodes in the order in
which the table first names them settles that, so it is enough to go over such tables and keep the minimal machines.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

Numbers = tuple[int, ...]


def minimal_machines(nodes: int, inputs: int, outputs: int) -> Iterator[tuple[Numbers, Numbers]]:
    """Yields the machines whose behaviour needs exactly `nodes` nodes.

    A machine is minimal if some word of inputs tells apart every two of its nodes (Moore's algorithm).

    Yields:
        The output of each node, and the table of moves, flattened from [node, input].
    """
    labellings = np.indices((outputs,) * nodes).reshape(nodes, -1)  # [node, labelling]: an output for each node
    outputs_differ = labellings[:, None] != labellings[None]  # [node, node, labelling]
    for moves in _canonical_tables(nodes, inputs):
        successor = np.reshape(moves, (nodes, inputs))
        differ = outputs_differ
        for _ in range(nodes - 2):  # no two nodes need a longer word than this to be told apart
            successors_differ = differ[successor[:, None], successor[None]].any(axis=2)
            differ = differ | successors_differ

        is_minimal = differ.sum(axis=(0, 1)) == nodes * (nodes - 1)
        for labelling in labellings.T[is_minimal]:
            yield tuple(labelling.tolist()), moves


def _canonical_tables(nodes: int, inputs: int) -> Iterator[Numbers]:
    """Yields the tables of moves that first name the nodes 1, 2, … in order, each in the row of an earlier node."""
    for first_entries in combinations(range((nodes - 1) * inputs), nodes - 1):
        if any(entry >= node * inputs for node, entry in enumerate(first_entries, 1)):
            continue
        highest_named = np.searchsorted(first_entries, range(nodes * inputs), side="right").tolist()
        choices = [
            [highest] if entry in first_entries else range(highest + 1) for entry, highest in enumerate(highest_named)
        ]
        yield from product(*choices)


def candidates(nodes: int, inputs: int, outputs: int) -> int:
    """Returns how many machines `minimal_machines` goes over, without listing them."""
    ways = [1] + [0] * (nodes - 1)  # to fill the table so far, by the highest node that it names
    for entry in range(nodes * inputs):
        previous = ways
        ways = [count * (highest + 1) for highest, count in enumerate(previous)]  # the entry repeats a node
        for highest in range(1, nodes):
            if entry < highest * inputs:  # or it names the next, if it is in an earlier node's row
                ways[highest] += previous[highest - 1]
    return ways[-1] * outputs**nodes
