"""The tree of a branch and bound over which states play visits, as the guarantees of the empirical envelopes need."""

import heapq
from itertools import count

import numpy as np


class StateBranching:
    """The open nodes of a minimisation, least lower bound first.

    A node stands for all play that visits the states of one mask and avoids those of another.

    Args:
        lower: A lower bound at the root.
        visited: bool [state], the states that all play visits.
        avoided: bool [state], the states that no play may visit.
    """

    def __init__(self, lower: float, visited: np.ndarray, avoided: np.ndarray) -> None:
        self._order = count()  # breaks ties, so that masks are never compared
        self._nodes = [(lower, next(self._order), visited, avoided)]
        self._least_closed = np.inf

    def has_node_below(self, level: float) -> bool:
        """Returns whether some open node has a lower bound below `level`."""
        return bool(self._nodes) and self._nodes[0][0] < level

    def pop(self) -> tuple[float, np.ndarray, np.ndarray]:
        """Removes the node with the least bound, and returns that bound and its masks of visited and avoided states.

        The caller must `branch` on the node or `close` it, unless it holds no play that counts.
        """
        lower, _, visited, avoided = heapq.heappop(self._nodes)
        return lower, visited, avoided

    def branch(self, lower: float, visited: np.ndarray, avoided: np.ndarray, state: int) -> None:
        """Adds a node's two children, with the bound `lower`: one avoids `state`, and the other visits it."""
        single = np.arange(len(visited)) == state
        heapq.heappush(self._nodes, (lower, next(self._order), visited, avoided | single))
        heapq.heappush(self._nodes, (lower, next(self._order), visited | single, avoided))

    def close(self, lower: float) -> None:
        """Records the bound of a node that will not be split."""
        self._least_closed = min(self._least_closed, lower)

    def lower_bound(self) -> float:
        """Returns the least bound over the open and the closed nodes."""
        return min([self._least_closed, *(node[0] for node in self._nodes)])
