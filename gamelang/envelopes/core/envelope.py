"""What every envelope offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.model.bracket import Bracket
from gamelang.support.progress import Deadline

EXACT = 1e-9
"""Frequencies are equal when their absolute differences add up to no more than this."""

ROUNDING = 2e-3
"""A point this near the domain, in the same sense, is taken as rounded from it: 0.1% of the stages have to change."""


@dataclass(frozen=True)
class EnvelopeValue:
    """An envelope at one point."""

    in_domain: bool | None  # None when time ran out undecided
    bracket: Bracket | None  # None outside the domain
    witness: Any = None  # what proves the upper end, in a form that can be checked without this package's solvers
    moved_to: np.ndarray | None = None  # the point of the domain that stood in for one within ROUNDING of it


OUTSIDE = EnvelopeValue(False, None)


class Envelope(ABC):
    """A function of frequencies, for one game. `tolerance` is a share of the range of the rates that play can earn."""

    frequencies: Frequencies  # what the coordinates of a point count

    @abstractmethod
    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """`frequencies` sums to 1, over P2's slots unless the envelope counts something else."""

    @abstractmethod
    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """The least level over the frequencies that P2's stationary strategy can produce, whatever P1 plays."""
