"""Turns the opponents and points of an analysis into questions for the solvers, and collects the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gamelang.commands.analyze.opponents import OpponentTable
from gamelang.commands.analyze.questions import Question, share_time
from gamelang.commands.analyze.result import UNKNOWN_LEVEL, UNKNOWN_RESPONSE, Opponent, Point
from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.kinds import registry
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.wording import value_name
from gamelang.solvers.chain import cell_occupation, state_occupation
from gamelang.solvers.response import Response, best_response, evaluate
from gamelang.solvers.structure import structure
from gamelang.solvers.value import Value, game_value
from gamelang.support.progress import Deadline

VALUE_TOLERANCE = 1e-8
ENVELOPE_TOLERANCE = 1e-4

# For this long past the time limit, the remaining questions still get the bracket that comes at once.
_GRACE_SECONDS = 0.5

# Shares of the time that is left when a step begins.
_SAFE_SHARE = 0.1  # for the safe policy, which is quick to evaluate
_RESPONSES_SHARE = 0.4  # for best responses, when envelopes are still to come
_LEAST_SINGLES_SHARE = 0.25  # for the envelopes of opponents and single points, however large the slice is
_SLICE_STEP_SHARE = 0.8  # for each step on the slice but the last


class PointRequest(NamedTuple):
    """A point to evaluate. It has either frequencies or a strategy.

    Attributes:
        frequencies: A vector in the coordinates of `Frequencies`.
        strategy: A stationary strategy, over P2's state-action pairs.
        position: The coordinates on the slice, or None for a single point.
    """

    frequencies: np.ndarray | None = None
    strategy: np.ndarray | None = None
    position: tuple[float, ...] | None = None


class _ResponseFrequencies(NamedTuple):
    """What a best response earns, and the frequencies that it produces if they were found."""

    bracket: Bracket
    frequencies: np.ndarray | None


class _Earnings(NamedTuple):
    """What a strategy earns."""

    bracket: Bracket


EnvelopeQuestions = dict[str, Question[EnvelopeValue]]
"""One question for each envelope, by name."""


@dataclass
class _OpponentQuestions:
    table: np.ndarray | Controller
    response: Question[Response]
    guarantees: EnvelopeQuestions
    safe: Question[_Earnings] | None = None
    safe_strategy: np.ndarray | None = None  # P1's strategy that `safe` is about


@dataclass
class _PointQuestions:
    request: PointRequest
    response: Question[_ResponseFrequencies] | None = None  # only if the point is a strategy
    levels: EnvelopeQuestions = field(default_factory=dict)
    guarantees: EnvelopeQuestions = field(default_factory=dict)


class Analyzer:
    """Holds all the questions of one analysis.

    Call `find_value`, then `study` for each group of opponents and points in order of priority, and then `finish`.
    After that, `value`, `opponents` and `points` give the answers.
    """

    def __init__(
        self, frequencies: Frequencies, envelopes: Sequence[str], ties: str, tolerance: float | None, deadline: Deadline
    ) -> None:
        """Prepares the envelopes, and solves nothing yet.

        Args:
            frequencies: The game, and what the coordinates of a point count.
            envelopes: The names of the envelopes to evaluate.
            ties: Which best responses count: "all", "first" or "last".
            tolerance: The gap that the user asked for, or None for the defaults.
            deadline: For the whole analysis.
        """
        game = frequencies.game
        self._game = game
        self._frequencies = frequencies
        self._deadline = deadline
        self._cutoff = Deadline(deadline.remaining + _GRACE_SECONDS)

        self._envelopes = {name: registry.make_envelope(name, game, ties, frequencies.counts) for name in envelopes}
        self._attainable = {
            name for name in envelopes if registry.attainability(name, game, frequencies.counts).attainable
        }
        self._tie_breaker: BestResponses | None = None
        if envelopes and ties != "all" and structure(game).reachable:
            self._tie_breaker = BestResponses(game, ties, frequencies.counts)

        self._envelope_tolerance = tolerance or ENVELOPE_TOLERANCE
        self._value_tolerance = tolerance or VALUE_TOLERANCE
        if envelopes:  # then a loose tolerance is meant for them
            self._value_tolerance = min(self._value_tolerance, VALUE_TOLERANCE)

        self._value = Question(f"the {value_name(game)}", partial(game_value, game, self._value_tolerance))
        self._minimax_in_use = False
        self._opponents: dict[str, _OpponentQuestions] = {}
        self._points: list[_PointQuestions] = []
        self._groups: list[list[Question]] = []  # for each call of `study`, the questions that may be asked again

    def find_value(self, deadline: Deadline) -> None:
        """Solves for the value, unless that is done, or the opponent `minimax` is the strategy already found."""
        if not self._minimax_in_use:
            share_time([self._value], deadline, self._value.subject)

    def study(self, tables: dict[str, OpponentTable], requests: Sequence[PointRequest], deadline: Deadline) -> None:
        """Finds what the safe policy earns, best responses and then envelopes, for some opponents and points.

        Opponents and single points come before a slice, so that its many points do not take all the time.

        Args:
            tables: The opponents, by name.
            requests: The single points, and the points of the slice.
            deadline: For this group.
        """
        opponents = [self._add_opponent(name, table) for name, table in tables.items()]
        points = [self._add_point(request) for request in requests]
        single_points = [point for point in points if point.request.position is None]
        slice_points = [point for point in points if point.request.position is not None]

        if self._minimax_in_use or not self._value.wants_time:  # or else the safe policy may still change
            self._evaluate_safe_policy(deadline.share(_SAFE_SHARE))

        # The largest opponent goes last, where its one turn can have all the time that the others left.
        by_size = sorted(opponents, key=lambda opponent: _table_size(opponent.table))
        responses: list[Question] = [opponent.response for opponent in by_size]
        slice_responses = [point.response for point in slice_points if point.response]
        responses_deadline = deadline.share(_RESPONSES_SHARE if self._envelopes else 1)
        self._ask(responses, responses_deadline.share(0.5 if slice_responses else 1), "best responses")
        self._ask(slice_responses, responses_deadline, "the grid")

        singles = _flatten([point.levels for point in single_points] + [each.guarantees for each in opponents])
        singles_share = len(singles) / max(1, len(singles) + len(slice_points) * len(self._envelopes))
        self._ask(singles, deadline.share(max(_LEAST_SINGLES_SHARE, singles_share)), "envelopes")

        slice_guarantees = _flatten([point.guarantees for point in slice_points])
        self._ask(slice_guarantees, deadline.share(_SLICE_STEP_SHARE), "envelopes")
        self._ask(slice_responses, deadline.share(_SLICE_STEP_SHARE), "the grid")
        for point in slice_points:
            self._add_levels_at_response(point)
        slice_levels = _flatten([point.levels for point in slice_points])
        self._ask(slice_levels, deadline, "envelopes")

        # With envelopes, a point's best response must stay as it is, since its levels are at that one's frequencies.
        group = [*responses, *singles, *slice_guarantees, *slice_levels]
        if not self._envelopes:
            group += slice_responses
        self._groups.append(group)
        self._ask(group, deadline, "narrowing brackets")

    def finish(self) -> None:
        """Spends the time that is left on the questions that were cut short, in order of priority."""
        self._evaluate_safe_policy(self._deadline.share(_SAFE_SHARE if self._value.wants_time else 1))
        for group in self._groups:
            self._ask(group, self._deadline, "narrowing brackets")
            self.find_value(self._deadline)
        self._evaluate_safe_policy(self._deadline)

    @property
    def value(self) -> Value:
        """The best answer so far for the game's value. `find_value` must have been called."""
        assert self._value.answer is not None
        return self._value.answer

    def opponents(self) -> list[Opponent]:
        """Returns what was found against each opponent, in the order in which they were studied."""
        opponents = []
        for name, questions in self._opponents.items():
            response = questions.response.answer or UNKNOWN_RESPONSE
            safe = self._safe_bracket(questions, response.bracket)
            guarantees = self._answers(questions.guarantees, response.bracket)
            strategy = questions.table if isinstance(questions.table, np.ndarray) else None
            opponents.append(Opponent(name, strategy, response, safe, guarantees))
        return opponents

    def points(self) -> list[Point]:
        """Returns what was found at each point."""
        points = []
        for questions in self._points:
            request = questions.request
            point = Point(request.frequencies, self._answers(questions.levels), request.position)
            if questions.response is not None:
                best = (questions.response.answer or UNKNOWN_RESPONSE).bracket
                guarantee_questions = questions.levels if self._guarantee_is_level else questions.guarantees
                guarantees = self._answers(guarantee_questions, best)
                point = replace(point, strategy=request.strategy, best_response=best, guarantees=guarantees)
            points.append(point)
        return points

    def unconverged(self) -> list[Question]:
        """Returns the questions whose brackets have not converged."""
        questions: list[Question] = [self._value]
        for group in self._groups:
            questions += group
        questions += [opponent.safe for opponent in self._opponents.values() if opponent.safe]
        if self._envelopes:  # then these are in no group
            questions += [point.response for point in self._points if point.response]
        return [question for question in questions if not question.converged]

    @property
    def _guarantee_is_level(self) -> bool:
        """Whether a strategy can produce no frequencies but its own probabilities, as in a repeated game."""
        return self._game.states == 1 and self._frequencies.counts == "actions"

    def _ask(self, questions: Sequence[Question], deadline: Deadline, description: str) -> None:
        share_time(questions, deadline, description, self._cutoff)

    def _add_opponent(self, name: str, table: OpponentTable) -> _OpponentQuestions:
        if table is None:
            table = self.value.strategies[1]
            self._minimax_in_use = True
        search = partial(best_response, self._game, table, self._value_tolerance)
        guarantees = self._guarantee_questions(table, f"against {name}")
        self._opponents[name] = _OpponentQuestions(table, Question(f"the best response to {name}", search), guarantees)
        return self._opponents[name]

    def _evaluate_safe_policy(self, deadline: Deadline) -> None:
        """Finds what P1's strategy from the value earns against each opponent. A new strategy starts that afresh."""
        f = self.value.strategies[0]
        questions = []
        for name, opponent in self._opponents.items():
            if opponent.safe is None or opponent.safe_strategy is not f:
                opponent.safe = Question(f"the safe policy against {name}", partial(self._earnings, f, opponent.table))
                opponent.safe_strategy = f
            questions.append(opponent.safe)
        self._ask(questions, deadline, "the safe policy")

    def _earnings(self, f: np.ndarray, table: np.ndarray | Controller, deadline: Deadline) -> _Earnings:
        return _Earnings(evaluate(self._game, f, table, self._value_tolerance, deadline))

    def _safe_bracket(self, opponent: _OpponentQuestions, best: Bracket) -> Bracket:
        """Returns what the safe policy earns. Even with no time, that lies between the value and the best response."""
        answer = opponent.safe.answer if opponent.safe else None
        found = (answer or UNKNOWN_RESPONSE).bracket
        if found.converged:
            return found
        return Bracket(max(found.lower, self.value.guarantees.lower), min(found.upper, best.upper), False)

    def _add_point(self, request: PointRequest) -> _PointQuestions:
        point = _PointQuestions(request)
        if request.frequencies is not None:
            where = "at the given points" if request.position is None else "on the grid"
            point.levels = self._level_questions(request.frequencies, where)
        if request.strategy is not None:
            point.response = Question("the best responses on the grid", partial(self._respond, request.strategy))
            if not self._guarantee_is_level:
                point.guarantees = self._guarantee_questions(request.strategy, "on the grid")
        self._points.append(point)
        return point

    def _add_levels_at_response(self, point: _PointQuestions) -> None:
        """Adds questions for the envelopes at the frequencies of a point's best response, if those were found."""
        answer = point.response.answer if point.response else None
        if answer is not None and answer.frequencies is not None:
            point.request = point.request._replace(frequencies=answer.frequencies)
            point.levels = self._level_questions(answer.frequencies, "on the grid")

    def _level_questions(self, frequencies: np.ndarray, where: str) -> EnvelopeQuestions:
        return {
            name: Question(f"{name} {where}", partial(envelope.at, frequencies, self._envelope_tolerance))
            for name, envelope in self._envelopes.items()
        }

    def _guarantee_questions(self, strategy: np.ndarray | Controller, where: str) -> EnvelopeQuestions:
        return {
            name: Question(f"{name} {where}", partial(envelope.guarantee, strategy, self._envelope_tolerance))
            for name, envelope in self._envelopes.items()
        }

    def _respond(self, g: np.ndarray, deadline: Deadline) -> _ResponseFrequencies:
        """Finds a best response f to P2's stationary strategy g and, for the envelopes, the frequencies of (f, g)."""
        game = self._game
        response = best_response(game, g, self._value_tolerance, deadline)
        if not self._envelopes:
            return _ResponseFrequencies(response.bracket, None)

        preferred = self._tie_breaker.against(g, deadline) if self._tie_breaker else None
        f = np.asarray(preferred.origin.f if preferred else response.strategy)
        state_shares = state_occupation(game.dynamics, f, g, game.start, deadline)
        if state_shares is None:
            return _ResponseFrequencies(replace(response.bracket, converged=False), None)  # so that it is asked again
        cell_shares = cell_occupation(game.dynamics, state_shares, f, g)
        return _ResponseFrequencies(response.bracket, self._frequencies.of(cell_shares))

    def _answers(self, questions: EnvelopeQuestions, best: Bracket | None = None) -> dict[str, EnvelopeValue]:
        """Returns each envelope's answer, tightened by the game's value and by what the best response earns."""
        levels = {}
        for name in self._envelopes:
            level = questions[name].answer if name in questions else None
            if level is not None and best is not None and name in self._attainable:
                level = _attained(level)
            if level is not None and registry.KINDS[name].above_value:
                level = _raise_to_value(level, self.value.bracket.lower)
                level = _lower_to_best_response(level, best)
            levels[name] = level or UNKNOWN_LEVEL
        return levels


def _flatten(groups: Sequence[EnvelopeQuestions]) -> list[Question]:
    return [question for group in groups for question in group.values()]


def _table_size(table: np.ndarray | Controller) -> int:
    return len(table.edge_target) if isinstance(table, Controller) else 0


def _raise_to_value(level: EnvelopeValue, value: float) -> EnvelopeValue:
    """Tightens a lower end, since an envelope that is made of best responses is never below the game's value."""
    bracket = level.bracket
    if bracket and bracket.lower < value:
        return replace(level, bracket=replace(bracket, lower=min(value, bracket.upper)))
    return level


def _attained(guarantee: EnvelopeValue) -> EnvelopeValue:
    """Settles that a guarantee exists: a learner that attains the envelope brings play into its domain."""
    return replace(guarantee, in_domain=True) if guarantee.in_domain is None else guarantee


def _lower_to_best_response(level: EnvelopeValue, best: Bracket | None) -> EnvelopeValue:
    """Tightens the upper end of a guarantee whose search stopped early, since none beats the best response."""
    bracket = level.bracket
    if not (bracket and best and level.in_domain) or bracket.converged:
        return level
    if bracket.lower <= best.upper < bracket.upper:
        # The witness was for the old upper end.
        return replace(level, bracket=replace(bracket, upper=best.upper), witness=None)
    return level
