"""What can be guaranteed in a game: its value, best responses to known opponents, and envelopes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from gamelang.commands.analyze import slices
from gamelang.commands.analyze.analyzer import Analyzer, Place
from gamelang.commands.analyze.answers import Opponent, Point
from gamelang.commands.analyze.naming import Naming
from gamelang.commands.analyze.opponents import Plays, Roster
from gamelang.commands.analyze.points import read_points
from gamelang.commands.analyze.sharing import Question
from gamelang.commands.analyze.time_limit import TimeLimit
from gamelang.commands.shared.result import strict_json
from gamelang.envelopes.core.best_responses import TIE_RULES
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.kinds import registry
from gamelang.envelopes.kinds.registry import Attainability
from gamelang.formats.load import GameLike, as_game
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum
from gamelang.solvers.problem import Strategies, uniform
from gamelang.solvers.structure import Structure, structure
from gamelang.support import files
from gamelang.support.arguments import plain, several
from gamelang.support.errors import UsageError, comma_list

_LINE_POINTS = 5
_PRIORITY_SHARE = 0.8  # of the time left, for a step that has steps of lower priority after it


@dataclass(frozen=True, eq=False)
class Analysis:
    game: Game
    value: Bracket
    strategies: Strategies = field(repr=False)  # over each player's slots; they guarantee the ends of `value`
    structure: Structure = field(repr=False)
    envelopes: dict[str, Attainability]
    counts: str
    opponents: list[Opponent]
    points: list[Point] = field(repr=False)
    axes: tuple[str, ...]  # of the slice on which the points with a position lie
    notes: list[str]
    out: str | None = None
    written: tuple[str, ...] = ()  # the names of the strategies in `out`

    @property
    def states(self) -> int:
        return self.game.states

    @property
    def envelope(self) -> str | None:
        """The first one asked for."""
        return next(iter(self.envelopes), None)

    @property
    def objective(self) -> str:
        return self.game.objective

    def table(self) -> list[dict[str, Any]]:
        """A row for each bracket."""
        rows: list[dict[str, Any]] = []

        def add(quantity: str, bracket: Bracket | None, **about: Any) -> None:
            blank = dict.fromkeys(["envelope", "opponent", "point", *["x", "y"][: len(self.axes)]])
            ends = dict.fromkeys(["lower", "upper", "converged"]) if bracket is None else vars(bracket)
            rows.append(strict_json({"quantity": quantity, **blank, **about, **ends}))

        add("value", self.value)
        subjects: list[tuple[Opponent | Point, dict[str, Any]]] = [
            (each, {"opponent": each.name}) for each in self.opponents
        ]
        subjects += [
            (each, {"point": index, **dict(zip("xy", each.position or (), strict=False))})
            for index, each in enumerate(self.points)
        ]
        for subject, about in subjects:
            for name, level in subject.levels.items() if isinstance(subject, Point) else ():
                add("level", level.bracket, envelope=name, **about)
            if subject.best_response:
                add("best_response", subject.best_response, **about)
            for name, level in subject.guarantees.items():
                add("guarantee", level.bracket, envelope=name, **about)
        return rows

    def to_json(self) -> dict[str, Any]:
        naming, found = Naming(self.game, self.counts), self.structure
        return strict_json(
            {
                "states": self.states,
                "objective": self.objective,
                "general_sum": is_general_sum(self.game),
                "value": self.value,
                "strategies": {
                    player: naming.strategy(seat, self.strategies[seat])
                    for seat, player in enumerate(self.game.players)
                },
                "structure": {
                    "reachable": found.reachable,
                    "irreducible": found.irreducible,
                    "controller": found.controller,
                    "anchor": None if found.anchor is None else self.game.state_name(found.anchor),
                },
                "envelope": self.envelope,
                "envelopes": {name: promise._asdict() for name, promise in self.envelopes.items()},
                "axes": self.axes,
                "points": [point.to_json(naming) for point in self.points],
                "opponents": [opponent.to_json(naming) for opponent in self.opponents],
                "out": self.out and {"path": self.out, "strategies": self.written},
                "notes": self.notes,
            }
        )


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
) -> Analysis:
    """Finds the value and optimal strategies, the best response to each opponent, and each envelope's levels.

    In a general-sum game, `value` is P1's security level, and P2's strategy is the worst case for P1.

    Args:
        game: A game, a path, or the name of a bundled example.
        envelope: The name of an envelope, or several.
        at: A point or several: text such as "heads=0.3,tails=0.7", a CSV file, a dict or an array.
        against: The name of an opponent, or several. The default is those that the spec declares.
        grid: The number of points along each axis of a slice, or True for the usual number.
        vary: One or two actions of P2, whose probabilities are the axes of the slice.
        ties: Which best replies count: "all", "first" or "last".
        counts: What frequencies count: "actions", "signals" or "joint".
        tol: The gap to reach, as a share of how much the rewards that play earns vary.
        time_limit: Seconds for everything, or a limit that is already running.
        out: A .game file for the strategies.
    """
    grid, ties, counts, tol, time_limit = plain((grid, ties, counts, tol, time_limit))
    _check_options(grid, ties, tol)
    limit = time_limit if isinstance(time_limit, TimeLimit) else TimeLimit(time_limit)
    out = files.output_path("--out", out, ".game")
    game = limit.load(partial(as_game, game))
    deadline = limit.for_questions()
    frequencies = Frequencies(game, counts)
    given = [] if at is None else read_points(at, frequencies)
    names = _distinct("envelope", envelope) or (["cbe"] if given else [])
    against = _distinct("against", against)
    if names:
        game.require_long_run("envelopes bound the long-run reward")
    files.check_outputs([out])
    inquiry = Analyzer(frequencies, names, ties, tol, deadline)
    roster = Roster(game, against)

    # First comes what was asked for. An envelope with nothing to apply it to is asked of the stationary opponents.
    asked = roster.tabulate(deadline.share(_PRIORITY_SHARE)) if against else {}
    axes, places = _places(game, given, grid, _distinct("vary", vary), next(iter(asked.values()), None))
    if names and not (against or places):
        asked = roster.tabulate(deadline.share(_PRIORITY_SHARE), with_memory=False)
    inquiry.find_value(deadline.share(_value_share(asked, places, names)))
    if asked or places:
        more_to_come = not against or not inquiry.value.bracket.converged
        inquiry.study(asked, places, deadline.share(_PRIORITY_SHARE if more_to_come else 1))
        inquiry.find_value(deadline.share(1 if against else _PRIORITY_SHARE))

    if not against:
        defaults = roster.tabulate(deadline.share(_PRIORITY_SHARE))
        line: list[Place] = []
        if game.actions[1].width > 1 and not (asked or defaults):
            defaults = {"uniform": uniform(game.dynamics, 1), "minimax": None}
            if names and not places:
                axes, line = _on_strategies(slices.extremes(game), _LINE_POINTS)
        inquiry.study(defaults, line, deadline)
    inquiry.finish()

    value = inquiry.value
    order = {name: index for index, name in enumerate(roster.names)}
    opponents = sorted(inquiry.opponents(), key=lambda each: order.get(each.name, len(order)))
    points = inquiry.points()
    unconverged = inquiry.unconverged()
    notes = [*value.notes, *roster.notes(), *_caveats(game, opponents, points)]
    notes += limit.notes(cut_short=any(question.wants_time for question in unconverged))
    notes += _advice(unconverged)
    promises = {name: registry.attainability(name, game, counts) for name in names}
    result = Analysis(
        game, value.bracket, value.strategies, structure(game), promises, counts, opponents, points, axes, notes
    )
    if out is None:
        return result
    from gamelang.commands.analyze.writing import write_strategies

    written, left_out = write_strategies(game, value, opponents, out)
    return replace(result, out=str(out), written=tuple(written), notes=notes + left_out)


def _distinct(option: str, given: object) -> list[str]:
    """The names given for an option that takes one or several, each once."""
    names = several(given)
    for name in names:
        if not isinstance(name, str | int):
            raise UsageError(f"{option}: expected a name or several, not {name!r}")
    return list(dict.fromkeys(map(str, names)))


def _check_options(grid: object, ties: str, tol: object) -> None:
    if not (grid is None or isinstance(grid, bool) or (isinstance(grid, Integral) and int(grid) >= 2)):
        raise UsageError(f"--grid is the number of points along an axis, at least 2, not {grid}")
    if ties not in TIE_RULES:
        raise UsageError(f"--ties is one of {comma_list(TIE_RULES)}, not `{ties}`")
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise UsageError(f"--tol is a share of how much the rewards vary, above 0 and below 1, not {tol}")


def _places(
    game: Game, given: list[np.ndarray], grid: int | bool | None, vary: list[str], base: Plays
) -> tuple[tuple[str, ...], list[Place]]:
    """The axes of the slice that the options ask for, if any, and all the points to evaluate.

    Args:
        game: The game.
        given: The frequencies from `at`.
        grid: As for `analyze`.
        vary: As for `analyze`.
        base: The first named opponent, whose proportions the actions that are not varied keep.
    """
    size = None if isinstance(grid, bool) else grid
    if size and len(given) in (2, 3) and not vary:
        section = slices.between(given)
        places = [Place(section.vector(each), position=tuple(each.tolist())) for each in section.positions(size)]
        return section.axes, places
    axes, sliced = _on_strategies(slices.of_strategies(game, vary, base), size) if grid or vary else ((), [])
    return axes, [*map(Place, given), *sliced]


def _on_strategies(section: slices.Slice, size: int | None) -> tuple[tuple[str, ...], list[Place]]:
    """The axes of a slice through P2's strategies, and its points."""
    places = [Place(strategy=section.vector(each), position=tuple(each.tolist())) for each in section.positions(size)]
    return section.axes, places


def _value_share(asked: dict[str, Plays], places: list[Place], envelopes: list[str]) -> float:
    """The share of the time for the value's first turn: little, unless it is what was asked for or part of that."""
    if any(plays is None for plays in asked.values()):  # `minimax`
        return 0.5
    if envelopes:
        return 0.3
    return 0.1 if asked or places else _PRIORITY_SHARE


def _caveats(game: Game, opponents: list[Opponent], points: list[Point]) -> list[str]:
    first, second = game.players
    notes = [f"against {each.name}, {note}" for each in opponents for note in each.response.notes]
    if is_general_sum(game):
        notes.append(
            f"the game is general-sum, and only the reward of {first} counts here: the security level is what {first} "
            f"can guarantee if {second} plays against it at any cost; it is not an equilibrium payoff"
        )
    if any(level.moved_to is not None for point in points for level in point.levels.values()):
        notes.append("a point that lies just outside the domain is taken as rounded, and moved to the nearest inside")
    return notes


def _advice(unconverged: list[Question]) -> list[str]:
    """Advises more time for just the searches that were cut short."""
    if not unconverged:
        return []
    hurried = list(dict.fromkeys(each.subject for each in unconverged if each.wants_time))
    stalled = list(dict.fromkeys(each.subject for each in unconverged if not each.wants_time))
    stalled = [subject for subject in stalled if subject not in hurried]
    parts = ["a bracket that has not converged still holds the true number"]
    if hurried:
        parts.append(f"raise --time-limit to narrow {comma_list(hurried)}")
    if stalled:
        parts.append(f"more time is unlikely to help with {comma_list(stalled)}")
    return ["; ".join(parts)]
