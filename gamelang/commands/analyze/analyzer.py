"""Puts the questions of an analysis to the solvers and the envelopes, and collects the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gamelang.commands.analyze.answers import UNANSWERED, UNASKED, Opponent, Point
from gamelang.commands.analyze.opponents import Plays
from gamelang.commands.analyze.sharing import Question, share_out
from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.kinds import registry
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.wording import value_name
from gamelang.solvers.chain import cell_occupation, state_occupation
from gamelang.solvers.response import Response, best_response
from gamelang.solvers.structure import structure
from gamelang.solvers.value import Value, game_value
from gamelang.support.progress import Deadline

VALUE_TOLERANCE = 1e-8
ENVELOPE_TOLERANCE = 1e-4
_GRACE_SECONDS = 0.5  # past the time limit, in which the remaining questions still get the bracket that comes at once
_BEFORE_ENVELOPES = 0.4  # the share of the time that best responses may take, when envelopes are still to come


class Place(NamedTuple):
    """A point to evaluate: frequencies, or a stationary strategy of P2."""

    frequencies: np.ndarray | None = None
    strategy: np.ndarray | None = None
    position: tuple[float, ...] | None = None  # on the slice, if it is on one


class _Played(NamedTuple):
    """A best response, and the frequencies that it produces."""

    bracket: Bracket
    frequencies: np.ndarray | None


Levels = dict[str, Question[EnvelopeValue]]
"""One question for each envelope, by name."""


@dataclass
class _OpponentQuestions:
    plays: np.ndarray | Controller
    response: Question[Response]
    guarantees: Levels


@dataclass
class _PointQuestions:
    place: Place
    played: Question[_Played] | None = None
    levels: Levels = field(default_factory=dict)
    guarantees: Levels = field(default_factory=dict)


class Analyzer:
    """Call `find_value`, then `study` for each group of questions in order of priority, then `finish`."""

    def __init__(
        self, frequencies: Frequencies, names: Sequence[str], ties: str, tolerance: float | None, deadline: Deadline
    ) -> None:
        """Asks nothing yet.

        Args:
            frequencies: The game, and what the coordinates of a point count.
            names: Of the envelopes.
            ties: Which best replies count.
            tolerance: The user's, or None for the defaults.
            deadline: For the whole analysis.
        """
        game = frequencies.game
        self._game = game
        self._frequencies = frequencies
        self._deadline = deadline
        self._cutoff = Deadline(deadline.remaining + _GRACE_SECONDS)
        self._envelopes = {name: registry.make_envelope(name, game, ties, frequencies.counts) for name in names}
        breaks_ties = names and ties != "all" and structure(game).reachable
        self._replies = BestResponses(game, ties, frequencies.counts) if breaks_ties else None
        self._coarse = tolerance or ENVELOPE_TOLERANCE
        self._fine = tolerance or VALUE_TOLERANCE
        if names:  # then a loose tolerance is meant for them
            self._fine = min(self._fine, VALUE_TOLERANCE)
        self._value = Question(f"the {value_name(game)}", partial(game_value, game, self._fine))
        self._minimax_in_use = False
        self._opponents: dict[str, _OpponentQuestions] = {}
        self._points: list[_PointQuestions] = []
        self._groups: list[list[Question]] = []  # those that may be asked again, for each call of `study`

    def find_value(self, deadline: Deadline) -> None:
        """Solves for the value, unless that is done, or an opponent rests on the strategy already found."""
        if not self._minimax_in_use:
            share_out([self._value], deadline, self._value.subject)

    def study(self, plays: dict[str, Plays], places: Sequence[Place], deadline: Deadline) -> None:
        """Finds best responses and then envelopes, for some opponents and points.

        Opponents and single points come before a slice, so that its many points do not starve them.
        """
        opponents = [self._add_opponent(name, each) for name, each in plays.items()]
        points = [self._add_point(place) for place in places]
        given = [point for point in points if point.place.position is None]
        sliced = [point for point in points if point.place.position is not None]

        # The largest goes last, where its one turn can have all the time that the others left.
        responses: list[Question] = [each.response for each in sorted(opponents, key=lambda each: _size(each.plays))]
        played = [point.played for point in sliced if point.played]
        responding = deadline.share(_BEFORE_ENVELOPES if self._envelopes else 1)
        self._share_out(responses, responding.share(0.5 if played else 1), "best responses")
        self._share_out(played, responding, "the grid")

        named = _flat([point.levels for point in given] + [each.guarantees for each in opponents])
        proportion = len(named) / max(1, len(named) + len(sliced) * len(self._envelopes))
        self._share_out(named, deadline.share(max(0.25, proportion)), "envelopes")
        guarantees = _flat([point.guarantees for point in sliced])
        self._share_out(guarantees, deadline.share(0.8), "envelopes")
        self._share_out(played, deadline.share(0.8), "the grid")
        for point in sliced:
            self._add_levels_of_play(point)
        levels = _flat([point.levels for point in sliced])
        self._share_out(levels, deadline, "envelopes")

        # With envelopes, a point's best reply is final by now, since its levels are for that reply's frequencies.
        group = [*responses, *named, *guarantees, *levels, *([] if self._envelopes else played)]
        self._groups.append(group)
        self._share_out(group, deadline, "narrowing brackets")

    def finish(self) -> None:
        """Spends what time is left on the questions that were cut short, in order of priority."""
        for group in self._groups:
            self._share_out(group, self._deadline, "narrowing brackets")
            self.find_value(self._deadline)

    @property
    def value(self) -> Value:
        assert self._value.answer is not None
        return self._value.answer

    def opponents(self) -> list[Opponent]:
        found = []
        for name, each in self._opponents.items():
            response = each.response.answer or UNANSWERED
            if isinstance(each.plays, np.ndarray):
                found.append(Opponent(name, each.plays, response, self._answers(each.guarantees, response.bracket)))
            else:
                found.append(Opponent(name, None, response))
        return found

    def points(self) -> list[Point]:
        found = []
        for each in self._points:
            frequencies, strategy, position = each.place
            levels = self._answers(each.levels)
            if each.played is None:
                found.append(Point(frequencies, levels, position))
                continue
            best = (each.played.answer or UNANSWERED).bracket
            guarantees = self._answers(each.levels if self._produces_itself else each.guarantees, best)
            found.append(Point(frequencies, levels, position, strategy, best, guarantees))
        return found

    def unconverged(self) -> list[Question]:
        questions = [self._value, *(question for group in self._groups for question in group)]
        questions += [point.played for point in self._points if point.played and self._envelopes]
        return [question for question in questions if not question.converged]

    @property
    def _produces_itself(self) -> bool:
        """Whether a strategy's only frequencies are its own probabilities, so that its guarantee is the level there."""
        return self._game.states == 1 and self._frequencies.counts == "actions"

    def _share_out(self, questions: Sequence[Question], deadline: Deadline, description: str) -> None:
        share_out(questions, deadline, description, self._cutoff)

    def _add_opponent(self, name: str, plays: Plays) -> _OpponentQuestions:
        if plays is None:
            plays = self.value.strategies[1]
            self._minimax_in_use = True
        response = Question(f"the best response to {name}", partial(best_response, self._game, plays, self._fine))
        guarantees = self._levels("guarantee", plays, f"against {name}") if isinstance(plays, np.ndarray) else {}
        self._opponents[name] = _OpponentQuestions(plays, response, guarantees)
        return self._opponents[name]

    def _add_point(self, place: Place) -> _PointQuestions:
        point = _PointQuestions(place)
        if place.frequencies is not None:
            where = "at the given points" if place.position is None else "on the grid"
            point.levels = self._levels("at", place.frequencies, where)
        if place.strategy is not None:
            point.played = Question("the best responses on the grid", partial(self._played, place.strategy))
            if not self._produces_itself:
                point.guarantees = self._levels("guarantee", place.strategy, "on the grid")
        self._points.append(point)
        return point

    def _add_levels_of_play(self, point: _PointQuestions) -> None:
        """On a slice of strategies, the levels are at the frequencies of a best reply, if those were found."""
        answer = point.played.answer if point.played else None
        if answer is not None and answer.frequencies is not None:
            point.place = point.place._replace(frequencies=answer.frequencies)
            point.levels = self._levels("at", answer.frequencies, "on the grid")

    def _levels(self, method: str, vector: np.ndarray, where: str) -> Levels:
        """Questions that call each envelope's `method`, which is `at` or `guarantee`, on `vector`."""
        return {
            name: Question(f"{name} {where}", partial(getattr(envelope, method), vector, self._coarse))
            for name, envelope in self._envelopes.items()
        }

    def _played(self, g: np.ndarray, deadline: Deadline) -> _Played:
        game = self._game
        response = best_response(game, g, self._fine, deadline)
        if not self._envelopes:
            return _Played(response.bracket, None)
        preferred = self._replies.against(g, deadline) if self._replies else None
        f = np.asarray(preferred.origin.f if preferred else response.strategy)
        if (shares := state_occupation(game.dynamics, f, g, game.start, deadline)) is None:
            return _Played(replace(response.bracket, converged=False), None)  # so that it is asked again
        return _Played(response.bracket, self._frequencies.of(cell_occupation(game.dynamics, shares, f, g)))

    def _answers(self, questions: Levels, best: Bracket | None = None) -> dict[str, EnvelopeValue]:
        """Every envelope's level, tightened by the value and by the best response `best`."""
        levels = {}
        for name in self._envelopes:
            level = questions[name].answer if name in questions else None
            if level is not None and registry.KINDS[name].above_value:
                level = _capped(_floored(level, self.value.bracket.lower), best)
            levels[name] = level or UNASKED
        return levels


def _flat(levels: Sequence[Levels]) -> list[Question]:
    return [question for each in levels for question in each.values()]


def _size(plays: np.ndarray | Controller) -> int:
    return len(plays.edge_target) if isinstance(plays, Controller) else 0


def _floored(level: EnvelopeValue, value: float) -> EnvelopeValue:
    """No level that is made of best responses is below the value."""
    found = level.bracket
    if found and found.lower < value:
        return replace(level, bracket=replace(found, lower=min(value, found.upper)))
    return level


def _capped(level: EnvelopeValue, best_response: Bracket | None) -> EnvelopeValue:
    """No guarantee that is made of best responses beats the best response, however early its search stopped."""
    found = level.bracket
    if not (found and best_response and level.in_domain) or found.converged:
        return level
    if found.lower <= best_response.upper < found.upper:
        return replace(level, bracket=replace(found, upper=best_response.upper), witness=None)
    return level
