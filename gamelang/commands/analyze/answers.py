"""Answers the properties of a PRISM model: one as a whole analysis, or several as a list."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gamelang.commands.analyze.result import Analysis, Answer, Answers
from gamelang.commands.analyze.time_limit import TimeLimit
from gamelang.formats.load import find
from gamelang.formats.prism.provenance import provenance
from gamelang.formats.registry import is_prism
from gamelang.model.game import Game
from gamelang.solvers.horizon import value_of_first_steps
from gamelang.solvers.value import Value, game_value
from gamelang.support import limits
from gamelang.support.errors import GamelangError, SpecError, UsageError

if TYPE_CHECKING:
    from gamelang.formats.prism.properties import Property
    from gamelang.formats.prism.reader import Reader

_TOLERANCE = 1e-8
_FEW_STATES = 200_000  # past this, a copy of the states for each step costs more than a second compilation


def prism_reader(game: object, asked: object, constants: Mapping[str, object] | None) -> "Reader | None":
    """Returns the reader of a PRISM model with its properties, or None if `game` needs no reading as one.

    Args:
        game: As for `analyze`.
        asked: The text or the file of the properties, or None.
        constants: The values of constants, or None.
    """
    origin = provenance(game) if isinstance(game, Game) else None
    is_file = isinstance(game, str | os.PathLike) and is_prism(os.fspath(game))
    if not is_file and asked is None and not constants:
        return None
    if not (is_file or origin):
        option = "`constants`" if asked is None else "--property"
        raise UsageError(f"{option} is for a PRISM model: a .prism, .nm or .pm file")
    if not isinstance(constants, Mapping | None):
        raise UsageError(f"`constants` is a dict of values by name, not {constants!r}")

    from gamelang.formats.prism.reader import Reader

    if origin:
        earlier = origin.reader
        return Reader(earlier.model, {**earlier.params, **(constants or {})}, earlier.asked if asked is None else asked)
    return Reader(find(game), constants or {}, asked)  # type: ignore[arg-type]


def load_property(reader: "Reader", asked: "Property", wants_strategy: bool) -> Game:
    """Compiles the game of a property. A bound on the steps is left out of it if that would make too many states."""
    query = asked.query
    if isinstance(query, SpecError) or query.bound is None:
        return reader.game(asked)
    most = limits.limit("states")
    if not wants_strategy:
        with suppress(limits.LimitError), limits.with_limits(states=min(most, _FEW_STATES)):
            return reader.game(asked)
    for unrolled in (wants_strategy, not wants_strategy):
        try:
            return reader.game(asked, unrolled)
        except limits.LimitError as error:
            too_large = error
    raise too_large


def answer_property(game: Game, tol: float | None, limit: TimeLimit) -> tuple[Analysis, Value]:
    """Solves the game of a property.

    Returns:
        The analysis, in the property's own sign, and the game's value, in the sign of P1's reward.
    """
    from gamelang.formats.prism.thresholds import verdict

    origin = provenance(game)
    assert origin and origin.property and origin.query
    deadline = limit.for_questions()
    steps_apart = None if game.horizon else origin.translation.horizon
    if steps_apart:
        found = value_of_first_steps(game, steps_apart, deadline)
        no_play = np.empty(0)
        value = Value(found, (no_play, no_play), found, optimal=(False, False))
    else:
        value = game_value(game, tol or _TOLERANCE, deadline, remark_on_ending=False)
    reading = origin.translation.reading
    bracket = reading.apply(value.bracket)

    query = origin.query
    holds = verdict(query, origin.translation, game, value.bracket, deadline) if query.relation else None
    notes = [*value.notes, *limit.notes(cut_short=not bracket.converged)]
    if query.relation and holds is None:
        notes.append("the threshold lies within the bracket, which therefore does not decide it")
    if query.path == "F" and bracket.lower == math.inf:
        notes.append("the goal may be missed, and PRISM gives such a path an infinite reward")
    if not bracket.converged and deadline.passed:
        notes.append("raise --time-limit to narrow the bracket")

    answer = Answer(origin.property.name, origin.property.text, bracket, holds, bool(query.relation), game.states)
    analysis = Analysis(
        game=game,
        value=bracket,
        strategies=value.strategies,
        guarantees=reading.apply(value.guarantees),
        optimal=value.optimal,
        envelopes={},
        counts="actions",
        opponents=[],
        points=[],
        axes=(),
        notes=notes,
        value_only=bool(steps_apart),
        answer=answer,
        minimises=reading.sign < 0,
    )
    return analysis, value


def answer_properties(reader: "Reader", tol: float | None, limit: TimeLimit) -> Answers:
    """Answers each property in turn, with the whole time limit. One that fails does not stop the others.

    Raises:
        GamelangError: If none can be answered, as when the model has a mistake.
    """
    answers = []
    errors: list[GamelangError] = []
    for each in reader.properties:
        limit = limit.afresh()
        try:
            analysis, _ = answer_property(
                limit.load(partial(load_property, reader, each, wants_strategy=False)), tol, limit
            )
        except GamelangError as error:
            errors.append(error)
            answers.append(Answer(each.name, each.text, error=_reason(error)))
        else:
            assert analysis.answer
            answers.append(replace(analysis.answer, notes=tuple(analysis.notes)))
    if len(errors) < len(answers):
        return Answers(reader.model.source.name, answers)
    diagnostics = [each for error in errors if isinstance(error, SpecError) for each in error.diagnostics]
    raise SpecError(*dict.fromkeys(diagnostics)) if diagnostics else errors[0]


def _reason(error: GamelangError) -> str:
    """Returns an error's message and place on one line."""
    if not isinstance(error, SpecError):
        return str(error)
    first = error.diagnostics[0]
    return "; ".join([f"{first.span.source.name}:{first.span.line}: {first.message}", *first.notes])
