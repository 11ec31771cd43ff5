"""`gamelang.analyze`: finds a game's value, the best responses to known opponents, and envelopes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.commands.analyze import slices
from gamelang.commands.analyze.analyzer import Analyzer, PointRequest
from gamelang.commands.analyze.answers import answer_properties, answer_property, load_property, prism_reader
from gamelang.commands.analyze.equilibria import Findings, find_equilibria, has_equilibria
from gamelang.commands.analyze.opponents import OpponentQueue, OpponentTable
from gamelang.commands.analyze.points import read_points
from gamelang.commands.analyze.questions import Question
from gamelang.commands.analyze.result import Analysis, Answers, Opponent, Point
from gamelang.commands.analyze.time_limit import TimeLimit
from gamelang.envelopes.core.best_responses import TIE_RULES
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.kinds import registry
from gamelang.formats.load import GameLike, as_game
from gamelang.formats.prism.provenance import provenance
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum
from gamelang.solvers.problem import uniform
from gamelang.solvers.value import Value
from gamelang.support import files
from gamelang.support.arguments import as_list, plain
from gamelang.support.errors import UsageError, comma_list
from gamelang.support.limits import how_to_raise
from gamelang.support.progress import Deadline

if TYPE_CHECKING:
    from gamelang.formats.prism.objective import Reading

_DEFAULT_LINE_POINTS = 5
_MOST_STATES_FOR_USUAL_OPPONENTS = 500_000
_EQUILIBRIA_SHARE = 0.5  # of the time, if nothing else was asked for
_PRIORITY_SHARE = 0.8  # of the time left, for a step that has steps of lower priority after it


@files.job()
def analyze(
    game: GameLike,
    envelope: str | Sequence[str] | None = None,
    *,
    at: Any = (),
    against: str | Sequence[str] = (),
    grid: int | bool | None = None,
    vary: str | Sequence[str] = (),
    ties: str = "all",
    counts: str = "actions",
    tol: float | None = None,
    time_limit: float | TimeLimit = 30.0,
    out: str | os.PathLike[str] | None = None,
    value_only: bool = False,
    property: str | os.PathLike[str] | None = None,
    constants: Mapping[str, object] | None = None,
) -> Analysis | Answers:
    """Finds the value and optimal strategies, the best response to each opponent, and each envelope's levels.

    An envelope is a reward level, as a function of how often the opponent played each action in each state. In a
    general-sum game, `value` is P1's security level, and P2's strategy is the worst case for P1. If such a game
    has one state, its Nash and correlated equilibria are found too.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        envelope: The name of an envelope, such as "cbe" or "bayes", or several. With `at`, the default is "cbe".
        at: The frequencies at which to evaluate the envelopes: text such as "heads=0.3,tails=0.7", a CSV file, a dict
            or an array; or a list of those.
        against: The name of an opponent, or several. The default is those that the spec declares.
        grid: The number of points along each axis of a slice, or True for the usual number. The slice runs between
            the points of `at` if a number is given with two or three of them, and otherwise through P2's strategies.
        vary: One or two actions of P2, whose probabilities are the axes of the slice.
        ties: Which best responses count: "all", "first" or "last".
        counts: What frequencies count in each state: P2's "actions", "signals", or the "joint" actions of both.
        tol: The gap to reach, as a share of how much the rewards that play earns vary. The default is 1e-4 for
            envelopes and 1e-8 for values.
        time_limit: Seconds for everything, or a limit that is already running.
        out: A file to write the strategies and best responses to: as source if it ends in .game, or as the rows of
            `Analysis.policy` if it ends in .csv.
        value_only: Whether to skip the opponents that were not named, and to leave the strategies out of the text and
            the JSON. On a large game, those take longer than the value.
        property: For a PRISM model, the question, such as 'Pmax=? [F "done"]', or the path of a file of properties.
        constants: For a PRISM model, the values of its constants, by name.

    Returns:
        Brackets that hold the true numbers, even where time ran out, and the strategies that prove them. For several
        PRISM properties, `Answers`, which has no strategies.
    """
    grid, ties, counts, tol, time_limit = plain((grid, ties, counts, tol, time_limit))
    _check_options(grid, ties, tol)
    limit = time_limit if isinstance(time_limit, TimeLimit) else TimeLimit(time_limit)
    out = files.output_path("--out", out, ".game", ".csv")
    asks_more = any(len(as_list(given)) for given in (envelope, against, vary)) or bool(grid) or _has_points(at)

    reader = prism_reader(game, property, constants)
    if reader and not (reader.properties or asks_more or reader.sets_objective):
        raise reader.missing_property()
    if reader and len(reader.properties) > 1:
        _refuse_beside_property(asks_more)
        if out:
            raise UsageError("--out writes the strategies for one property, but several were given")
        return answer_properties(reader, tol, limit)

    if reader and reader.properties and not out:
        game = limit.load(partial(load_property, reader, reader.properties[0], wants_strategy=not value_only))
    else:
        game = limit.load(reader.only_game if reader else partial(as_game, game))
    origin = provenance(game)
    if origin and origin.property:
        _refuse_beside_property(asks_more)
        return _analyze_property(game, origin.translation.reading, tol, limit, out, value_only)
    deadline = limit.for_questions()

    frequencies = Frequencies(game, counts)
    given_points = read_points(at, frequencies) if _has_points(at) else []
    envelopes = _distinct_names("envelope", envelope)
    if given_points and not envelopes:
        envelopes = ["cbe"]
    against = _distinct_names("against", against)
    if envelopes:
        game.require_long_run("envelopes bound the long-run reward")
    files.check_outputs([out])

    is_plain = not (envelopes or against or grid or vary)
    share = _EQUILIBRIA_SHARE if is_plain else 1 - _PRIORITY_SHARE
    equilibria = Findings() if value_only else find_equilibria(game, deadline.share(share))

    analyzer = Analyzer(frequencies, envelopes, ties, tol, deadline)
    queue = OpponentQueue(game, against)

    # First comes what was asked for. An envelope with nothing to apply it to is asked of the stationary opponents.
    tables = queue.tabulate(deadline.share(_PRIORITY_SHARE)) if against else {}
    first_opponent = next(iter(tables.values()), None)
    axes, requests = _point_requests(game, given_points, grid, _distinct_names("vary", vary), first_opponent)
    if envelopes and not (against or requests):
        tables = queue.tabulate(deadline.share(_PRIORITY_SHARE), with_memory=False)
    is_only_question = not (tables or requests or queue.names) and (value_only or not _wants_usual_opponents(game))
    analyzer.find_value(deadline.share(1 if is_only_question else _value_share(tables, requests, envelopes)))
    if tables or requests:
        _study_requested(analyzer, tables, requests, deadline, defaults_follow=not (against or value_only))

    # Then come the spec's other opponents or, if it has none, two that every game has.
    if not (against or value_only):
        default_tables = queue.tabulate(deadline.share(_PRIORITY_SHARE))
        default_line: list[PointRequest] = []
        if _wants_usual_opponents(game) and not (tables or default_tables):
            default_tables = {"uniform": uniform(game.dynamics, 1), "minimax": None}
            if envelopes and not requests:
                axes, default_line = _requests_on_strategies(slices.extremes(game), _DEFAULT_LINE_POINTS)
        analyzer.study(default_tables, default_line, deadline)
    analyzer.finish()

    value = analyzer.value
    order = {name: index for index, name in enumerate(queue.names)}
    opponents = sorted(analyzer.opponents(), key=lambda opponent: order.get(opponent.name, len(order)))
    points = analyzer.points()
    unconverged = analyzer.unconverged()
    notes = [*value.notes, *queue.notes(), *_cautions(game, opponents, points)]
    notes += equilibria.notes
    notes += limit.notes(cut_short=any(question.wants_time for question in unconverged))
    notes += _notes_on_convergence(unconverged)
    result = Analysis(
        game=game,
        value=value.bracket,
        strategies=value.strategies,
        guarantees=value.guarantees,
        optimal=value.optimal,
        envelopes={name: registry.attainability(name, game, counts) for name in envelopes},
        counts=counts,
        opponents=opponents,
        points=points,
        axes=axes,
        notes=notes,
        value_only=bool(value_only),
        equilibria=equilibria.nash,
        equilibria_complete=equilibria.complete,
        correlated=equilibria.correlated,
    )
    return _with_file(result, value, out)


def _analyze_property(
    game: Game, reading: "Reading", tol: float | None, limit: TimeLimit, out: Path | None, value_only: bool
) -> Analysis:
    """Analyses the game of one PRISM property. `reading` says how the game's value gives the property's."""
    files.check_outputs([out])
    result, value = answer_property(game, tol, limit)
    if out and not reading.is_plain:
        result.notes.append(f"{out} has the values of the game; the property is {reading}")
    if not (value_only or result.has_strategies):
        result.notes.append(f"no strategy is kept, since it has an entry for each step; {how_to_raise('states')}")
    return _with_file(replace(result, value_only=bool(value_only) or result.value_only), value, out)


def _has_points(at: Any) -> bool:
    return at is not None and not (isinstance(at, tuple | list) and not at)


def _refuse_beside_property(asks_more: bool) -> None:
    if asks_more:
        raise UsageError("opponents, envelopes and slices do not go with a property; `gamelang convert` it to a spec")


def _with_file(result: Analysis, value: Value, out: Path | None) -> Analysis:
    """Writes the file of `--out`, if there is one, and records that in the result."""
    if out is None:
        return result

    if out.suffix.lower() == ".csv":
        from gamelang.commands.analyze.policy_table import write_policy

        written, notes_on_file = write_policy(result, out)
    else:
        from gamelang.commands.analyze.writing import write_strategies

        written, notes_on_file = write_strategies(result, value, out)
    return replace(result, out=str(out), written=tuple(written), notes=result.notes + notes_on_file)


def _wants_usual_opponents(game: Game) -> bool:
    """Returns whether to study `uniform` and `minimax`. In a large game, that would multiply the wait for the value."""
    return game.actions[1].width > 1 and game.states <= _MOST_STATES_FOR_USUAL_OPPONENTS


def _check_options(grid: object, ties: str, tol: object) -> None:
    is_grid_size = isinstance(grid, Integral) and int(grid) >= 2
    if not (grid is None or isinstance(grid, bool) or is_grid_size):
        raise UsageError(f"--grid is the number of points along an axis, at least 2, not {grid}")
    if ties not in TIE_RULES:
        raise UsageError(f"--ties is one of {comma_list(TIE_RULES)}, not `{ties}`")
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise UsageError(f"--tol is a share of how much the rewards vary, above 0 and below 1, not {tol}")


def _distinct_names(option: str, given: object) -> list[str]:
    """Returns the names given for an option that takes one or several, each once."""
    names = as_list(given)
    for name in names:
        if not isinstance(name, str | int):
            raise UsageError(f"{option}: expected a name or several, not {name!r}")
    return list(dict.fromkeys(map(str, names)))


def _point_requests(
    game: Game, given_points: list[np.ndarray], grid: int | bool | None, vary: list[str], base: OpponentTable
) -> tuple[tuple[str, ...], list[PointRequest]]:
    """Returns the axes of the slice that the options ask for, if any, and all the points to evaluate.

    Args:
        game: The game.
        given_points: The frequencies from `at`.
        grid: As for `analyze`.
        vary: As for `analyze`.
        base: The first named opponent. The actions that are not varied keep its proportions.
    """
    size = None if isinstance(grid, bool) else grid
    if size and len(given_points) in (2, 3) and not vary:
        section = slices.between(given_points)
        requests = [
            PointRequest(frequencies=section.vector(position), position=tuple(position.tolist()))
            for position in section.positions(size)
        ]
        return section.axes, requests

    single_points = [PointRequest(frequencies=point) for point in given_points]
    if not (grid or vary):
        return (), single_points
    axes, slice_points = _requests_on_strategies(slices.of_strategies(game, vary, base), size)
    return axes, single_points + slice_points


def _requests_on_strategies(section: slices.Slice, size: int | None) -> tuple[tuple[str, ...], list[PointRequest]]:
    """Returns the axes of a slice through P2's strategies, and its points."""
    requests = [
        PointRequest(strategy=section.vector(position), position=tuple(position.tolist()))
        for position in section.positions(size)
    ]
    return section.axes, requests


def _value_share(tables: dict[str, OpponentTable], requests: list[PointRequest], envelopes: list[str]) -> float:
    """Returns the share of the time for the value's first turn. It is small unless what was asked for needs it."""
    needs_minimax = any(table is None for table in tables.values())
    if needs_minimax:
        return 0.5
    if envelopes:
        return 0.3
    return 0.1 if tables or requests else _PRIORITY_SHARE


def _study_requested(
    analyzer: Analyzer,
    tables: dict[str, OpponentTable],
    requests: list[PointRequest],
    deadline: Deadline,
    defaults_follow: bool,
) -> None:
    """Studies what the user asked for, and then gives the value another turn. Each leaves time for what follows."""
    more_follows = defaults_follow or not analyzer.value.bracket.converged
    analyzer.study(tables, requests, deadline.share(_PRIORITY_SHARE if more_follows else 1))
    analyzer.find_value(deadline.share(_PRIORITY_SHARE if defaults_follow else 1))


def _cautions(game: Game, opponents: list[Opponent], points: list[Point]) -> list[str]:
    first, second = game.players
    notes = [f"against {opponent.name}, {note}" for opponent in opponents for note in opponent.response.notes]
    if is_general_sum(game):
        where = "outside the equilibria" if has_equilibria(game) else "here"
        notes.append(
            f"the game is general-sum, and only the reward of {first} counts {where}: the security level is what "
            f"{first} can guarantee if {second} plays against it at any cost; it is not an equilibrium payoff"
        )
    if any(level.moved_to is not None for point in points for level in point.levels.values()):
        notes.append("a point that lies just outside the domain is taken as rounded, and moved to the nearest inside")
    return notes


def _notes_on_convergence(unconverged: list[Question]) -> list[str]:
    """Says which brackets more time would narrow, and which it probably would not."""
    if not unconverged:
        return []
    cut_short = list(dict.fromkeys(question.subject for question in unconverged if question.wants_time))
    stalled = list(dict.fromkeys(question.subject for question in unconverged if question.subject not in cut_short))

    parts = ["a bracket that has not converged still holds the true number"]
    if cut_short:
        parts.append(f"raise --time-limit to narrow {comma_list(cut_short)}")
    if stalled:
        parts.append(f"more time is unlikely to help with {comma_list(stalled)}")
    return ["; ".join(parts)]
