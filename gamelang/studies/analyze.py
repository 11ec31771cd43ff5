"""What can be guaranteed in a game: its value, best responses to known opponents, and envelopes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from gamelang import files, limits
from gamelang.analysis import slices
from gamelang.analysis.findings import Opponent, Point
from gamelang.analysis.inquiry import Inquiry
from gamelang.analysis.naming import Naming
from gamelang.envelopes import catalogue
from gamelang.envelopes.catalogue import Promise
from gamelang.envelopes.frequencies import Frequencies
from gamelang.envelopes.replies import TIES
from gamelang.errors import GamelangError, UsageError, listing
from gamelang.formats.points import read_points
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.players import catalogue as players
from gamelang.players.lookup import modules_of
from gamelang.progress import Deadline
from gamelang.solvers.problem import Strategies, uniform
from gamelang.solvers.structure import Structure, structure
from gamelang.studies.load import GameLike, as_game
from gamelang.studies.result import strict_json

_LINE_POINTS = 5

Plays = np.ndarray | Controller | None
"""An opponent: stationary, finite, or None for the `minimax` that the analysis itself will find."""


@dataclass(frozen=True, eq=False)
class Analysis:
    game: Game
    value: Bracket
    strategies: Strategies = field(repr=False)  # optimal ones, over each player's slots
    structure: Structure = field(repr=False)
    envelopes: dict[str, Promise]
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
    time_limit: float = 30.0,
    out: str | os.PathLike[str] | None = None,
) -> Analysis:
    """The value and optimal strategies, the best response to each opponent, and each envelope's levels.

    `at` is a point or several: text such as "heads=0.3,tails=0.7", a CSV file, a dict or an array. `against` names
    opponents. `grid` is the number of points along each axis of a slice (True for the usual number), and `vary` chooses
    its axes. `tol` is a share of the reward range. `out` is a .game file for the strategies.
    """
    _check_options(grid, ties, tol, time_limit, out)
    deadline, game = Deadline(time_limit), as_game(game)
    frequencies = Frequencies(game, counts)
    asked = [] if at is None else read_points(at, frequencies)
    names = _distinct(envelope) or (["cbe"] if asked else [])
    if names:
        game.require_long_run("envelopes bound the long-run reward")
    inquiry = Inquiry(frequencies, names, ties, tol, deadline)
    plays, notes = _opponents(game, _distinct(against))
    files.check_outputs([None if out is None else Path(out)])
    has_choice, size = game.actions[1].width > 1, None if isinstance(grid, bool) else grid
    section = None
    if spanning := bool(size and len(asked) in (2, 3) and not vary):
        section = slices.between(asked)
    elif grid or vary:
        section = slices.of_strategies(game, _distinct(vary), next(iter(plays.values())) if against else None)
    elif names and has_choice and not (asked or plays):
        section, size = slices.extremes(game), _LINE_POINTS
    positions = section.positions(size) if section else np.empty((0, 0))
    vectors = [section.vector(each) for each in positions] if section else []
    if has_choice and not plays:
        plays = {"uniform": uniform(game.dynamics, 1), "minimax": None}

    value = inquiry.value()
    known = {name: value.strategies[1] if each is None else each for name, each in plays.items()}
    opponents = inquiry.opponents(known, last=section is None)
    if spanning:
        points = [Point(vector, {}, tuple(each)) for vector, each in zip(vectors, positions.tolist(), strict=True)]
    else:
        points = [Point(each, {}) for each in asked] + inquiry.along(vectors, positions)
    inquiry.fill_in_envelopes(opponents, points)

    promises = {name: catalogue.promise(name, game, counts) for name in names}
    axes, notes = section.axes if section else (), [*value.notes, *notes]
    result = Analysis(
        game, value.bracket, value.strategies, structure(game), promises, counts, opponents, points, axes, notes
    )
    notes += _caveats(result, hurried=deadline.remaining < 0.9 * time_limit)
    return result if out is None else _written(result, Path(out))


def _distinct(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def _check_options(grid: object, ties: str, tol: object, time_limit: object, out: Any) -> None:
    if not (grid is None or isinstance(grid, bool) or (isinstance(grid, Integral) and int(grid) >= 2)):
        raise UsageError(f"--grid is the number of points along an axis, at least 2, not {grid}")
    if ties not in TIES:
        raise UsageError(f"--ties is one of {listing(TIES)}, not `{ties}`")
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise UsageError(f"--tol is a share of the reward range, above 0 and below 1, not {tol}")
    if not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise UsageError(f"--time-limit is a positive number of seconds, not {time_limit}")
    if out is not None and Path(out).suffix.lower() != ".game":
        raise UsageError(f"--out writes .game source, so its name must end in .game, unlike {out}")


def _opponents(game: Game, against: list[str]) -> tuple[dict[str, Plays], list[str]]:
    """Those that were named, or else those declared that can be analysed; and a note on the rest."""
    declared = {name for module in modules_of(game) for name in module.programs}
    plays: dict[str, Plays] = {}
    general = []
    texts: Sequence[str | None] = against or (None,)
    for text in texts:
        if text == "minimax" and text not in declared:
            plays[text] = None
            continue
        for entrant in players.declared(game, 1) if text is None else players.entrants(game, text, 1):
            found = entrant.stationary()
            if (table := entrant.controller() if found is None else found) is None:
                general.append(entrant.name)
            else:
                plays[entrant.name] = table
    fault = f"an exact best response needs a stationary strategy or a finite automaton, unlike {listing(general)}"
    if general and against:
        raise GamelangError(f"{fault}; `gamelang simulate` can play against any program")
    return plays, [fault] if general else []


def _caveats(result: Analysis, hurried: bool) -> list[str]:
    first, second = result.game.players
    notes = [f"against {each.name}, {note}" for each in result.opponents for note in each.response.notes]
    if result.game.opponent_reward is not None:
        notes.append(f"only the reward of {first} counts here: the value takes {second} to be against it")
    if any(level.moved_to is not None for point in result.points for level in point.levels.values()):
        notes.append("a point that lies just outside the domain is taken as rounded, and moved to the nearest inside")
    levels = [level for each in result.opponents for level in each.guarantees.values()]
    levels += [level for each in result.points for level in (*each.levels.values(), *each.guarantees.values())]
    brackets = [level.bracket for level in levels] + [point.best_response for point in result.points]
    brackets += [each.best_response for each in result.opponents if not each.response.notes]
    if any(each and not each.converged for each in brackets):
        way_forward = "raise --time-limit or --tol" if hurried else "more time is unlikely to help"
        notes.append(f"a bracket that has not converged still holds the true number; {way_forward}")
    return notes


def _written(result: Analysis, path: Path) -> Analysis:
    from gamelang.formats.strategy_source import Entry, strategies_source

    game, (first, second) = result.game, result.game.players
    comments = (
        f"Earns at least {_figure(result.value, 'lower')}, whatever {second} does.",
        f"Holds {first} to at most {_figure(result.value, 'upper')}.",
    )
    entries = [
        Entry(f"optimal_{player}", seat, result.strategies[seat], comments[seat])
        for seat, player in enumerate(game.players)
        if game.actions[seat].width > 1
    ]
    for each in result.opponents if game.actions[0].width > 1 else ():
        comment = f"Earns at least {_figure(each.best_response, 'lower')} against {each.name}."
        entries.append(
            Entry(f"best_against_{each.name}", 0, each.response.policy or np.asarray(each.response.strategy), comment)
        )
    text, names, notes = strategies_source(game, entries, path.parent)
    limits.require("source", len(text.encode()), "as source the strategies take {} bytes")
    files.write_text(path, text)
    return replace(result, out=str(path), written=tuple(names), notes=result.notes + notes)


def _figure(bracket: Bracket, end: str) -> str:
    """Six digits where the bracket settles them, and otherwise the very end."""
    if bracket.converged and 0 in bracket and bracket.gap < 1e-12:
        return "0"
    return (
        f"{bracket.lower:.6g}"
        if f"{bracket.lower:.6g}" == f"{bracket.upper:.6g}"
        else repr(float(getattr(bracket, end)))
    )
