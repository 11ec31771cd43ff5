"""What can be guaranteed in a game: its value, best responses to known opponents, and envelopes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from gamelang import files, progress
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
from gamelang.players.lookup import programs_of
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
    _check_options(grid, ties, tol, time_limit)
    out = files.output_path("--out", out, ".game")
    deadline, game = Deadline(time_limit), as_game(game)
    frequencies = Frequencies(game, counts)
    asked = [] if at is None else read_points(at, frequencies)
    names = _distinct(envelope) or (["cbe"] if asked else [])
    if names:
        game.require_long_run("envelopes bound the long-run reward")
    inquiry = Inquiry(frequencies, names, ties, tol, deadline)
    plays, notes = _opponents(game, _distinct(against), deadline.share(0.5))
    files.check_outputs([out])
    has_choice, size = game.actions[1].width > 1, None if isinstance(grid, bool) else grid
    section = None
    if spanning := bool(size and len(asked) in (2, 3) and not vary):
        section = slices.between(asked)
    elif grid or vary:
        section = slices.of_strategies(game, _distinct(vary), next(iter(plays.values()), None) if against else None)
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
    if out is None:
        return result
    from gamelang.analysis.writing import write_strategies

    written, left_out = write_strategies(game, value, opponents, out)
    return replace(result, out=str(out), written=tuple(written), notes=notes + left_out)


def _distinct(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def _check_options(grid: object, ties: str, tol: object, time_limit: object) -> None:
    if not (grid is None or isinstance(grid, bool) or (isinstance(grid, Integral) and int(grid) >= 2)):
        raise UsageError(f"--grid is the number of points along an axis, at least 2, not {grid}")
    if ties not in TIES:
        raise UsageError(f"--ties is one of {listing(TIES)}, not `{ties}`")
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise UsageError(f"--tol is a share of the reward range, above 0 and below 1, not {tol}")
    if not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise UsageError(f"--time-limit is a positive number of seconds, not {time_limit}")


def _opponents(game: Game, against: list[str], deadline: Deadline) -> tuple[dict[str, Plays], list[str]]:
    """Those that were named, or else those declared that can be analysed; and a note on the rest."""
    plays: dict[str, Plays] = {}
    general, late = [], []
    texts: Sequence[str | None] = against or (None,)
    for text in texts:
        if text == "minimax" and text not in programs_of(game):
            plays[text] = None
            continue
        for entrant in players.declared(game, 1) if text is None else players.entrants(game, text, 1):
            try:
                with progress.within(deadline):
                    found = entrant.stationary()
                    table = entrant.controller() if found is None else found
            except progress.OutOfTime:
                late.append(entrant.name)
                continue
            if table is None:
                general.append(entrant.name)
            else:
                plays[entrant.name] = table
    fault = f"an exact best response needs a stationary strategy or a finite automaton, unlike {listing(general)}"
    if general and against:
        raise GamelangError(f"{fault}; `gamelang simulate` can play against any program")
    unfinished = f"time ran out before all the memories of {listing(late)} were found; raise --time-limit"
    return plays, [note for note, names in ((fault, general), (unfinished, late)) if names]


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
