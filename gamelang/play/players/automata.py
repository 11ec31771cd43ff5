"""Enumerates Moore machines, each behaviour once.

Every behaviour has one smallest machine, up to the numbering of its nodes. Numbering them in the order in which the
table of moves first names them settles that, so it is enough to go over such tables and keep the minimal machines.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

Numbers = tuple[int, ...]


def minimal_machines(nodes: int, inputs: int, outputs: int) -> Iterator[tuple[Numbers, Numbers]]:
    """Each node's output, and its move on each input, for the machines that need exactly this many nodes."""
    labellings = np.indices((outputs,) * nodes).reshape(nodes, -1)
    differ_at_once = labellings[:, None] != labellings[None]
    for moves in _tables(nodes, inputs):
        differ, after = differ_at_once, np.reshape(moves, (nodes, inputs))
        for _ in range(nodes - 2):  # no two nodes need a longer word than this to be told apart
            differ = differ | differ[after[:, None], after[None]].any(axis=2)
        for labelling in labellings.T[differ.sum(axis=(0, 1)) == nodes * (nodes - 1)]:
            yield tuple(labelling.tolist()), moves


def _tables(nodes: int, inputs: int) -> Iterator[Numbers]:
    """Node j is first named at `firsts[j - 1]`, in the row of an earlier node."""
    for firsts in combinations(range((nodes - 1) * inputs), nodes - 1):
        if all(first < (earlier + 1) * inputs for earlier, first in enumerate(firsts)):
            named = np.searchsorted(firsts, range(nodes * inputs), side="right").tolist()
            yield from product(*([last] if at in firsts else range(last + 1) for at, last in enumerate(named)))


def candidates(nodes: int, inputs: int, outputs: int) -> int:
    """How many machines `minimal_machines` goes over."""
    ways = [1] + [0] * (nodes - 1)  # to fill the table so far, by the last node that it names
    for at in range(nodes * inputs):
        ways = [
            ways[last] * (last + 1) + (ways[last - 1] if last and at < last * inputs else 0) for last in range(nodes)
        ]
    return ways[-1] * outputs**nodes
