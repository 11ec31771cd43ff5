"""The interface that every envelope implements, and the form of its answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.support.progress import Deadline

EXACT = 1e-9
"""Two frequency vectors count as equal when their L1 distance is at most this."""

ROUNDING = 2e-3
"""A point within this L1 distance of the domain is taken as rounded from it: 0.1% of the stages have to change."""


@dataclass(frozen=True)
class EnvelopeValue:
    """An envelope's answer to one question.

    Attributes:
        in_domain: Whether the envelope is defined at the point. None if time ran out before that was decided.
        bracket: Bounds on the level, in the user's units. None outside the domain.
        witness: What proves the upper end, as a named tuple that can be checked without this package's solvers.
        moved_to: If the point was within `ROUNDING` of the domain, the point of the domain that the answer is for.
    """

    in_domain: bool | None
    bracket: Bracket | None
    witness: Any = None
    moved_to: np.ndarray | None = None


OUTSIDE = EnvelopeValue(False, None)
"""The answer at a point that is proved to be outside the domain."""


class Envelope(ABC):
    """A reward level for each frequency vector y, in one game.

    Attributes:
        frequencies: What the coordinates of y count.
    """

    frequencies: Frequencies

    @abstractmethod
    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the level at one point.

        Args:
            frequencies: [coordinate], summing to 1. By default the coordinates are P2's state-action pairs.
            tolerance: The gap to aim for, as a share of the range of the rates that play can earn.
            deadline: When it passes, the bracket is wider but still true.
        """

    @abstractmethod
    def guarantee(self, opponent: np.ndarray | Controller, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the least level over the frequencies that an opponent can produce, whatever P1 plays.

        Args:
            opponent: P2's stationary strategy, over its state-action pairs, or its finite automaton.
            tolerance: As in `at`.
            deadline: As in `at`.
        """
