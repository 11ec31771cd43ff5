"""Where play can end, and where P1 can make sure that it does. Only which outcomes are possible matters here."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics, cell_state_actions, group_of_items
from gamelang.solvers.graphs import Attractor, Incoming, empty_attractor, extend_attractor, incoming


class AlmostSure(NamedTuple):
    """The states from which P1 can reach a target with probability 1, whatever P2 does.

    Attributes:
        wins: bool [state].
        safe: bool [cell], whether P1's action keeps play among those states, whatever P2 does.
        spoiling: bool [state-action pair of P2]. Where the players take turns, any one of these in each of the other
            states keeps P1 from making sure.
    """

    wins: np.ndarray
    safe: np.ndarray
    spoiling: np.ndarray


class Backwards:
    """Searches that follow the transitions of one game backwards."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics

    @cached_property
    def graph(self) -> Incoming:
        """The reversed transitions."""
        return incoming(self._dynamics)

    @cached_property
    def _state_actions(self) -> tuple[np.ndarray, np.ndarray]:
        if self._dynamics.columns.max() == 1:
            return np.arange(len(self.graph.owner)), self.graph.owner
        return cell_state_actions(self._dynamics)

    def _attract(self, group: np.ndarray, needed: np.ndarray, target: np.ndarray) -> Attractor:
        attractor = empty_attractor(group, needed)
        extend_attractor(self.graph, attractor, 0, np.flatnonzero(target))
        return attractor

    def reaching(self, target: np.ndarray, usable: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Finds the states from which some play of the usable cells reaches a target.

        Args:
            target: bool [state].
            usable: bool [cell].

        Returns:
            bool [state], true for those states and the target; and int [state], a cell that may lead nearer, or -1.
        """
        via = np.full(len(target), -1)
        if not target.any():
            return target.copy(), via
        attractor = self._attract(np.where(usable, self.graph.owner, -1), np.ones(len(target)), target)
        via[: len(attractor.via)] = attractor.via
        via[target] = -1  # one target may have joined by way of another
        return attractor.missing <= 0, via

    def forcing(self, target: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Finds the states from which P1 has a chance of reaching a target by the usable cells, whatever P2 does.

        Returns:
            bool [state], true for those states and the target; and int [state-action pair of P2], the cell by which P1
            answers it, or -1.
        """
        dynamics = self._dynamics
        attractor = self._attract(np.where(usable, self._state_actions[1], -1), dynamics.columns, target)
        via = np.full(dynamics.column_start[-1], -1)
        via[: len(attractor.via)] = attractor.via
        return attractor.missing <= 0, via

    def almost_sure(self, target: np.ndarray) -> AlmostSure:
        """Finds where P1 can reach the states of the mask `target` with probability 1.

        Claim: P1 loses wherever its safe actions leave it no chance, and an action that may lead to such a state is not
        safe. Once that removes nothing more, mixing all safe actions wins (de Alfaro, Henzinger and Kupferman).
        """
        dynamics = self._dynamics
        row, column = self._state_actions
        column_owner = group_of_items(dynamics.column_start)
        at_target = target[self.graph.owner]
        losing = empty_attractor(row, dynamics.rows)
        losing.group[at_target] = -1
        safe = np.ones(len(row), bool)
        spoiling = np.zeros(len(column_owner), bool)
        was_trapped = np.zeros(len(target), bool)
        size = 0
        while True:
            has_chance, answer = self.forcing(target, safe)
            trapped = ~has_chance & (losing.missing > 0)
            if not trapped.any():
                break
            spoiling |= trapped[column_owner] & (answer < 0)
            was_trapped |= trapped
            size, _ = extend_attractor(self.graph, losing, size, np.flatnonzero(trapped))
            safe = (losing.via[row] < 0) & (losing.missing > 0)[self.graph.owner]

        wins = losing.missing > 0
        punishments = losing.via[losing.via >= 0]
        spoiling[column[punishments[(~wins & ~was_trapped)[self.graph.owner[punishments]]]]] = True
        return AlmostSure(wins, safe, spoiling)
