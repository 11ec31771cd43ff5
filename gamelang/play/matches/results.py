"""The play behind a simulation: every learner against every opponent, with curves that are worked out on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import MatchPlayers
from gamelang.play.matches.runner import Curves, MatchRunner, Tallies
from gamelang.play.matches.summary import bounded, flattened, rate_range, remarks
from gamelang.play.matches.theorems import regret_bounds
from gamelang.solvers.value import game_value
from gamelang.support import progress
from gamelang.support.progress import Deadline
from gamelang.tables.writing import write_columns

_VALUE_SECONDS = 2.0
_BYTES_KEPT = 2**28  # for the curves of all pairings
_LEAST_CURVE_STOPS = 4


@dataclass(frozen=True)
class MatchResult:
    learner: PlayerFactory
    opponent: PlayerFactory
    tallies: Tallies
    reported: Curves  # at the checkpoints and at the end
    certain: bool  # whether nothing was left to chance


@dataclass(frozen=True)
class LearningCurve:
    """One pairing along the way."""

    learner: str
    opponent: str
    curves: Curves
    certain: bool
    bounds: dict[str, float]  # for some baselines, a theorem keeps the mean regret below this over √steps


class Matches:
    def __init__(self, game: Game, lineup: MatchPlayers, reported: list[int]) -> None:
        self.game, self.options = game, lineup.options
        began = progress.now()
        self._arena = arena = MatchRunner(game, lineup.options, lineup.opponents)
        self._stages = arena.context.stages
        pairs = [(learner, opponent) for learner in lineup.learners for opponent in lineup.opponents]
        stops = sorted({*reported, *self._curve_stops(reported[-1], len(pairs))})
        self.held: list[MatchResult] = []
        seconds = self.options.time_limit - (progress.now() - began)
        for index, pair in enumerate(pairs):
            tallies = arena.play(*pair, stops)
            curves = tallies.curves(Deadline(seconds / (len(pairs) - index)), reported)
            seconds -= curves.seconds - tallies.record.seconds
            self.held.append(MatchResult(*pair, tallies, curves, arena.is_certain(pair, curves)))

    def _curve_stops(self, steps: int, pairs: int) -> list[int]:
        """Evenly spaced on a log axis, then in tenths. There are fewer where reading would cost more than playing."""
        ladder = [rung * 10**power // 10 for power in range(len(str(steps))) for rung in (10, 15, 20, 30, 50, 70)]
        stops = {step for step in ladder if min(10, steps // 10) <= step < steps / 5}
        ordered = sorted((stops | {steps * tenth // 10 for tenth in range(2, 11)}) - {0})
        worthwhile = max(self._stages // 2000, 2**16 // self.options.runs, _LEAST_CURVE_STOPS)
        worthwhile = min(worthwhile, _LEAST_CURVE_STOPS + 64 * self._stages // self.game.cells)
        most = min(worthwhile, _BYTES_KEPT // (pairs * self._arena.bytes_per_stop))
        return ordered[:: -((len(ordered) - 1) // most + 1)] if most else []

    def notes(self) -> list[str]:
        notes, game = list(self._arena.notes), self.game
        if self.options.runs == 1:
            notes.append("one run gives no interval")
        if game.discount is not None and (rest := game.discount**self._stages) > 1e-6:
            share = f"{100 * rest:.3g}% of the weight"
            notes.append(f"the discounted return leaves out the stages after the last, which have {share}")
        for each in self.held:
            notes += each.reported.notes
            pairing = f"{each.learner.name} against {each.opponent.name}"
            notes += [f"{pairing}: {remark}" for remark in remarks(game, each.reported, each.certain)]
        return list(dict.fromkeys(notes))

    @cached_property
    def value(self) -> Bracket:
        return game_value(self.game, deadline=Deadline(min(_VALUE_SECONDS, self.options.time_limit))).bracket

    @cached_property
    def courses(self) -> list[LearningCurve]:
        deadline, courses = Deadline(self.options.time_limit), []
        for index, each in enumerate(self.held):
            curves = each.tallies.completed(each.reported, deadline.share(1 / (len(self.held) - index)))
            bounds = regret_bounds(each.learner, self._arena.context)
            courses.append(LearningCurve(each.learner.name, each.opponent.name, curves, each.certain, bounds))
        return courses

    def tidy_curves(self) -> Iterator[dict[str, np.ndarray]]:
        """The columns of each pairing. A figure that is only bracketed is the middle, with its `…_error` beside it."""
        measured = [{name: bounded(each) for name, each in flattened(one.curves).items()} for one in self.courses]
        names = dict.fromkeys(name for each in measured for name in each)
        exact = 1e-8 * np.ptp(rate_range(self.game))
        inexact = {
            name for each in measured for name, (low, high) in each.items() if not np.allclose(low, high, 1e-9, exact)
        }
        for course, measures in zip(self.courses, measured, strict=True):
            run, step = (
                each.ravel() for each in np.meshgrid(range(self.options.runs), course.curves.steps, indexing="ij")
            )
            columns = {"learner": np.full(len(run), course.learner), "opponent": np.full(len(run), course.opponent)}
            columns |= {"run": run + 1, "step": step}
            for name in names:
                lower, upper = (each.T.ravel() for each in measures[name]) if name in measures else (None, None)
                missing = np.full(len(run), None)
                columns[name] = missing if lower is None or upper is None else lower / 2 + upper / 2
                if name in inexact:
                    columns[f"{name}_error"] = missing if lower is None or upper is None else upper / 2 - lower / 2
            yield columns

    def write_curves(self, path: Path) -> None:
        write_columns(path, (list(part.items()) for part in self.tidy_curves()))

    def write_trace(self, path: Path) -> None:
        from gamelang.play.matches.trace import write_trace

        first = self.held[0]
        if len(self.held) > 1:
            progress.notice(f"{path} has the first pairing: {first.learner.name} against {first.opponent.name}")
        write_trace(path, self._arena.first_run((first.learner, first.opponent)), self._stages)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled, so a copy has the answers in place of the players."""
        return {
            "game": replace(self.game, spec=None),
            "options": self.options,
            "value": self.value,
            "courses": self.courses,
        }
