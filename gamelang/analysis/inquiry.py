"""Puts the questions of an analysis to the solvers and the envelopes, within one time limit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gamelang.analysis.findings import UNASKED, Opponent, Point
from gamelang.analysis.sharing import answers
from gamelang.envelopes import catalogue
from gamelang.envelopes.envelope import Level
from gamelang.envelopes.frequencies import Frequencies
from gamelang.envelopes.replies import Replies
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.progress import Deadline
from gamelang.solvers.chain import cell_shares, state_occupation
from gamelang.solvers.response import best_response
from gamelang.solvers.structure import structure
from gamelang.solvers.value import Value, game_value

VALUE_TOLERANCE, ENVELOPE_TOLERANCE = 1e-8, 1e-4
_GRACE_SECONDS = 0.5  # past the time limit, in which the remaining questions still get the bracket that comes at once
_BEFORE_ENVELOPES = 0.4  # the share of the time that each earlier step may take, when envelopes are still to come


class _Played(NamedTuple):
    bracket: Bracket
    frequencies: np.ndarray | None


class Inquiry:
    """Its methods are meant to be called in the order in which they stand."""

    def __init__(
        self, frequencies: Frequencies, names: Sequence[str], ties: str, tolerance: float | None, deadline: Deadline
    ) -> None:
        self._game, self._frequencies, self._deadline = frequencies.game, frequencies, deadline
        self._cutoff = Deadline(deadline.remaining + _GRACE_SECONDS)
        self._envelopes = {name: catalogue.envelope(name, self._game, ties, frequencies.counts) for name in names}
        breaks_ties = names and ties != "all" and structure(self._game).reachable
        self._replies = Replies(self._game, ties, frequencies.counts) if breaks_ties else None
        self._floor = -np.inf
        self._coarse, self._fine = tolerance or ENVELOPE_TOLERANCE, tolerance or VALUE_TOLERANCE
        if names:  # then a loose tolerance is meant for them
            self._fine = min(self._fine, VALUE_TOLERANCE)

    def value(self) -> Value:
        found = game_value(self._game, self._fine, self._share(0.7))
        self._floor = found.bracket.lower
        return found

    def opponents(self, plays: dict[str, np.ndarray | Controller], last: bool) -> list[Opponent]:
        questions = [partial(best_response, self._game, each, self._fine) for each in plays.values()]
        found = answers(questions, self._share(1 if last else 0.5), "best responses")
        return [
            Opponent(name, each if isinstance(each, np.ndarray) else None, response)
            for (name, each), response in zip(plays.items(), found, strict=True)
            if response
        ]

    def along(self, strategies: Sequence[np.ndarray], positions: np.ndarray) -> list[Point]:
        """For each of P2's strategies, the best response and the frequencies of that play."""
        found = answers([partial(self._played, g) for g in strategies], self._share(1), "the grid", self._cutoff)
        return [
            Point(each and each.frequencies, {}, tuple(position), g, (each or UNASKED).bracket)
            for g, position, each in zip(strategies, positions.tolist(), found, strict=True)
        ]

    def fill_in_envelopes(self, opponents: Sequence[Opponent], points: Sequence[Point]) -> None:
        """What was asked for by name comes before the slice, and is not starved by its many points."""
        # With one state a strategy produces only itself, so its guarantee is the level there.
        same = self._game.states == 1 and self._frequencies.counts == "actions"
        given, sliced = ([each for each in points if (each.position is None) == side] for side in (True, False))
        named = [("at", each.levels, each.frequencies) for each in given]
        named += [("guarantee", each.guarantees, each.strategy) for each in opponents if each.strategy is not None]
        self._fill_in(named, self._deadline.share(max(0.25, len(named) / (len(named) + len(sliced) or 1))))
        strategies = [each for each in sliced if each.strategy is not None]
        if not same:
            self._fill_in(
                [("guarantee", each.guarantees, each.strategy) for each in strategies], self._deadline.share(0.8)
            )
        self._fill_in([("at", each.levels, each.frequencies) for each in sliced], self._deadline)
        for point in strategies if same else ():
            point.guarantees.update(point.levels)
        opposed: list[Opponent | Point] = [*opponents, *strategies]
        for each in opposed:
            each.guarantees.update(
                {name: _capped(name, level, each.best_response) for name, level in each.guarantees.items()}
            )

    def _fill_in(self, wanted: Sequence[tuple[str, dict[str, Level], np.ndarray | None]], deadline: Deadline) -> None:
        """Each is a method of the envelopes, where to put their answers, and its argument."""
        homes, questions = [], []
        for method, levels, vector in wanted:
            levels.update(dict.fromkeys(self._envelopes, UNASKED))
            for name, envelope in self._envelopes.items() if vector is not None else ():
                homes.append((levels, name))
                questions.append(partial(getattr(envelope, method), vector, self._coarse))
        for (levels, name), level in zip(homes, answers(questions, deadline, "envelopes", self._cutoff), strict=True):
            if level and level.bracket and catalogue.KINDS[name].above_value and level.bracket.lower < self._floor:
                level = replace(level, bracket=replace(level.bracket, lower=min(self._floor, level.bracket.upper)))
            levels[name] = level or UNASKED

    def _share(self, otherwise: float) -> Deadline:
        return self._deadline.share(_BEFORE_ENVELOPES if self._envelopes else otherwise)

    def _played(self, g: np.ndarray, deadline: Deadline) -> _Played:
        game = self._game
        response = best_response(game, g, self._fine, deadline)
        if not self._envelopes:
            return _Played(response.bracket, None)
        preferred = self._replies.against(g, deadline) if self._replies else None
        f = np.asarray(preferred.origin.f if preferred else response.strategy)
        if (shares := state_occupation(game.dynamics, f, g, game.start, deadline)) is None:
            return _Played(replace(response.bracket, converged=False), None)  # so that it is asked again
        return _Played(response.bracket, self._frequencies.of(cell_shares(game.dynamics, shares, f, g)))


def _capped(name: str, level: Level, best_response: Bracket | None) -> Level:
    """No guarantee that is made of best responses beats the best response, however early its search stopped."""
    found = level.bracket
    if not (found and best_response and catalogue.KINDS[name].above_value and level.in_domain) or found.converged:
        return level
    if found.lower <= best_response.upper < found.upper:
        return replace(level, bracket=replace(found, upper=best_response.upper), witness=None)
    return level
