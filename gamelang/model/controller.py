"""Finite-state controllers: strategies with finite memory, as arrays that solvers can compute responses to."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Controller:
    """A strategy with finitely many memory states, tabulated against one game.

    A *position* is a pair of a game state and a node (a value of the program's memory) that play can reach. The edges
    of position n are `edge_start[n]` up to `edge_start[n + 1]`, sorted by outcome. They cover the game's outcomes in
    that state for every action that the program may play there; given an outcome, their probabilities sum to 1.
    """

    seat: int  # 0 for P1, 1 for P2
    state: np.ndarray  # int [position]: the game's state
    node: np.ndarray  # int [position]: the memory's value, numbered from 0
    start: np.ndarray  # float [position]: the probability of starting there
    policy: np.ndarray  # float [position, action within the state]: probabilities, padded with zeros
    edge_start: np.ndarray  # int [position + 1]: the position's first edge
    edge_outcome: np.ndarray  # int [edge]: an index into the game's outcomes
    edge_target: np.ndarray  # int [edge]: the next position
    edge_probability: np.ndarray  # float [edge]: given the position and the outcome

    @property
    def nodes(self) -> int:
        """The number of nodes."""
        return int(self.node.max()) + 1
