"""The parts of an analysis: what was found at a point, and against an opponent."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.commands.analyze.naming import Naming
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.model.bracket import Bracket
from gamelang.solvers.response import Response

_UNKNOWN = Bracket(-math.inf, math.inf, False)

# These stand for questions that there was no time to begin.
UNASKED = EnvelopeValue(None, _UNKNOWN)
UNANSWERED = Response(_UNKNOWN, None)


@dataclass(frozen=True, eq=False)
class Opponent:
    name: str
    strategy: np.ndarray | None  # over P2's slots, if it is stationary
    response: Response = field(repr=False)
    guarantees: dict[str, EnvelopeValue] = field(default_factory=dict, repr=False)  # by envelope

    @property
    def best_response(self) -> Bracket:
        return self.response.bracket

    @property
    def guarantee(self) -> Bracket | None:
        """Under the first envelope."""
        return next((level.bracket for level in self.guarantees.values()), None)

    def to_json(self, naming: Naming) -> dict[str, Any]:
        reply = self.response.strategy
        levels = {
            name: _ends(level.bracket) | {"witness": naming.witness(level.witness)}
            for name, level in self.guarantees.items()
        }
        return {
            "name": self.name,
            "best_response": _ends(self.best_response),
            "strategy": None if self.strategy is None else naming.strategy(1, self.strategy),
            "reply": None if reply is None else naming.strategy(0, reply),
            **_guarantees(levels),
        }


@dataclass(frozen=True, eq=False)
class Point:
    """`in_domain`, `lower`, `upper` and `converged` are those of the first envelope.

    On a slice through P2's strategies, the frequencies are those of a best reply to `strategy`.
    """

    frequencies: np.ndarray | None  # None without an envelope, or if time ran out before they were found
    levels: dict[str, EnvelopeValue] = field(repr=False)  # by envelope
    position: tuple[float, ...] | None = None  # on the slice
    strategy: np.ndarray | None = field(default=None, repr=False)
    best_response: Bracket | None = None
    guarantees: dict[str, EnvelopeValue] = field(default_factory=dict, repr=False)

    @property
    def _first(self) -> EnvelopeValue:
        return next(iter(self.levels.values()), EnvelopeValue(None, None))

    @property
    def in_domain(self) -> bool | None:
        return self._first.in_domain

    @property
    def lower(self) -> float | None:
        return _ends(self._first.bracket)["lower"]

    @property
    def upper(self) -> float | None:
        return _ends(self._first.bracket)["upper"]

    @property
    def converged(self) -> bool:
        return _ends(self._first.bracket)["converged"]

    def to_json(self, naming: Naming) -> dict[str, Any]:
        levels = {}
        for name, level in self.levels.items():
            levels[name] = {"in_domain": level.in_domain, **_ends(level.bracket)}
            if level.moved_to is not None:
                levels[name]["moved_to"] = naming.frequencies(level.moved_to)
            if self.position is None:
                levels[name]["witness"] = naming.witness(level.witness)
        found: dict[str, Any] = {"at": None if self.frequencies is None else naming.frequencies(self.frequencies)}
        found |= next(iter(levels.values()), {}) | ({"levels": levels} if len(levels) > 1 else {})
        if self.position is not None:
            found["position"] = self.position
        if self.best_response is not None:
            guarantees = {name: _ends(level.bracket) for name, level in self.guarantees.items()}
            found |= {"best_response": _ends(self.best_response), **_guarantees(guarantees)}
        return found


def _ends(bracket: Bracket | None) -> dict[str, Any]:
    """Outside the domain there is nothing left to narrow."""
    return {"lower": None, "upper": None, "converged": True} if bracket is None else dict(vars(bracket))


def _guarantees(levels: dict[str, Any]) -> dict[str, Any]:
    return {"guarantee": next(iter(levels.values()), None)} | ({"guarantees": levels} if len(levels) > 1 else {})
