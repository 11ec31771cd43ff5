"""Plays every learner of a simulation against every opponent, and keeps the results for tables, plots and traces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.wording import notes_on_averaging
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import MatchPlayers, is_learner
from gamelang.play.matches.paths import PathOfPlay, paths_of
from gamelang.play.matches.run_data import RunData
from gamelang.play.matches.runner import Curves, MatchRunner, Tallies
from gamelang.play.matches.self_play import SelfPlay
from gamelang.play.matches.summary import as_bounds, flatten_scores, rate_range, remarks
from gamelang.play.matches.theorems import regret_bounds
from gamelang.play.regret.baseline import Bounds
from gamelang.solvers.value import game_value
from gamelang.support import progress
from gamelang.support.progress import Deadline
from gamelang.tables.writing import write_columns

MOST_PATHS = 4  # of pairings, which a plot shows
_VALUE_SECONDS = 2.0  # for solving the game, whose value is shown beside the curves
_BYTES_KEPT = 2**28  # for the curves of all pairings
_LEAST_CURVE_STOPS = 4
_STAGES_PER_STOP = 2000  # a run's reading costs much less than playing this many stages
_CHEAP_READINGS = 2**16  # of one run at one stop: this many are cheap, however short the runs
_MOST_SOLVED_READINGS = 400  # of one run at one stop, where each takes a solver
_CELLS_PER_STAGE = 64  # a reading may go over all cells, and playing a stage costs about as much as this many
_STOPS_IN_A_DECADE = (10, 15, 20, 30, 50, 70)  # in tenths
_NEGLIGIBLE_WEIGHT = 1e-6


@dataclass(frozen=True)
class MatchResult:
    """The result of one pairing."""

    learner: PlayerFactory
    opponent: PlayerFactory
    tallies: Tallies  # at all the stops of its curves
    reported: Curves  # at the checkpoints and at the end
    certain: bool  # whether nothing was left to chance
    data: RunData


@dataclass(frozen=True)
class LearningCurve:
    """The measures of one pairing at all of its stops."""

    learner: str
    opponent: str
    curves: Curves
    certain: bool  # whether nothing was left to chance
    bounds: dict[str, float]  # for some baselines, a theorem keeps the mean regret below this over √steps


class Matches:
    """All the pairings of a simulation. Creating an instance plays them; their curves are computed on demand.

    Args:
        game: The game to play.
        lineup: The players and the options.
        reported: The steps at which the results are reported, in ascending order.

    Attributes:
        results: The result of each pairing, by learner and then by opponent.
    """

    def __init__(self, game: Game, lineup: MatchPlayers, reported: list[int]) -> None:
        began = progress.now()
        self.game = game
        self.options = lineup.options
        self._runner = MatchRunner(game, lineup.options, lineup.opponents)
        self._stages = self._runner.context.stages
        self._self_play = SelfPlay(self._runner) if any(map(is_learner, lineup.opponents)) else None
        pairs = [(learner, opponent) for learner in lineup.learners for opponent in lineup.opponents]
        stops = sorted({*reported, *self._curve_stops(reported[-1], len(pairs))})

        self._paths: dict[int, list[PathOfPlay]] = {}
        self.results: list[MatchResult] = []
        seconds_left = self.options.time_limit - (progress.now() - began)
        for index, pair in enumerate(pairs):
            data = RunData(game, pair, self.options, reported)
            player = self._self_play if self._self_play and is_learner(pair[1]) else self._runner
            tallies = player.play(*pair, stops, watchers=data.watchers(len(stops)))
            data.take(tallies.watched, stops, tallies.record.readings[0]["reward"][-1])
            curves = tallies.curves(Deadline(seconds_left / (len(pairs) - index)), reported)
            seconds_left -= curves.seconds - tallies.record.seconds  # play does not count against the limit
            self.results.append(MatchResult(*pair, tallies, curves, self._runner.is_certain(pair, curves), data))

    def _curve_stops(self, steps: int, pairs: int) -> list[int]:
        """Chooses the stops of the curves: evenly spaced on a log axis at first, and then at each tenth of the run.

        There are fewer where reading would cost more than playing, or would take too much memory.
        """
        logarithmic = [tenths * 10**power // 10 for power in range(len(str(steps))) for tenths in _STOPS_IN_A_DECADE]
        early = {step for step in logarithmic if min(10, steps // 10) <= step < steps / 5}
        late = {steps * tenth // 10 for tenth in range(2, 11)}
        stops = sorted((early | late) - {0})

        most = max(self._stages // _STAGES_PER_STOP, _CHEAP_READINGS // self.options.runs, _LEAST_CURVE_STOPS)
        most = min(most, _LEAST_CURVE_STOPS + _CELLS_PER_STAGE * self._stages // self.game.cells)
        bytes_per_stop = self._runner.bytes_per_stop
        if self._self_play:
            bytes_per_stop += self._self_play.bytes_per_stop
            if self._self_play.gaps and self._self_play.gaps.is_costly:
                most = min(most, max(_LEAST_CURVE_STOPS, _MOST_SOLVED_READINGS // self.options.runs))
        most = min(most, _BYTES_KEPT // (pairs * bytes_per_stop))
        if most == 0:
            return []
        stride = (len(stops) - 1) // most + 1
        return stops[::-stride]

    @cached_property
    def is_certain(self) -> bool:
        """Whether nothing was left to chance in any pairing."""
        return all(result.certain for result in self.results)

    def notes(self) -> list[str]:
        """Returns what the reader of the results should know, with no repeats."""
        game = self.game
        notes = self._runner.notes + notes_on_averaging(game)
        if self.options.runs == 1 and not self.is_certain:
            notes.append("one run gives no interval")
        weight_left = 0.0 if game.discount is None or game.restarts_at_goal else game.discount**self._stages
        if weight_left > _NEGLIGIBLE_WEIGHT:
            share = f"{100 * weight_left:.3g}% of the weight"
            notes.append(f"the discounted return leaves out the stages after the last, which have {share}")
        for result in self.results:
            notes += result.reported.notes
            pairing = f"{result.learner.name} against {result.opponent.name}"
            notes += [f"{pairing}: {remark}" for remark in remarks(game, result.reported, result.certain)]
            if self.options.mixed and result.certain and _stays_at_equilibrium(result.reported):
                notes.append(f"{pairing}: play starts at an equilibrium and stays; try 'hedge(start=[…])' off it")
        return list(dict.fromkeys(notes))

    @cached_property
    def value(self) -> Bracket:
        """A bracket on the game's value, from a short solve."""
        return game_value(self.game, deadline=Deadline(min(_VALUE_SECONDS, self.options.time_limit))).bracket

    @cached_property
    def pairing_curves(self) -> list[LearningCurve]:
        """The learning curve of each pairing. Computing them has a time limit of its own."""
        deadline = Deadline(self.options.time_limit)
        learning_curves = []
        for index, each in enumerate(self.results):
            curves = each.tallies.complete(each.reported, deadline.share(1 / (len(self.results) - index)))
            bounds = regret_bounds(each.learner, self._runner.context)
            learning_curves.append(LearningCurve(each.learner.name, each.opponent.name, curves, each.certain, bounds))
        return learning_curves

    def paths(self, pairing: int) -> list[PathOfPlay]:
        """Returns each seat's path in the first run of a pairing, in a game of one state. It plays that run again."""
        if pairing not in self._paths:
            result = self.results[pairing]
            block = self._runner.first_run((result.learner, result.opponent))
            self._paths[pairing] = paths_of(block, self._stages, self.options.mixed)
        return self._paths[pairing]

    def tidy_curves(self) -> Iterator[dict[str, np.ndarray]]:
        """Yields, for each pairing, the columns of a table with a row for each run and stop.

        A measure that is only bracketed is given as the middle, with half of the width in a column `…_error`.
        """
        measured = [
            {name: as_bounds(values) for name, values in flatten_scores(pairing.curves).items()}
            for pairing in self.pairing_curves
        ]
        tolerance = 1e-8 * np.ptp(rate_range(self.game))
        is_inexact: dict[str, bool] = {}  # for every measure of any pairing
        for measures in measured:
            for name, bounds in measures.items():
                differs = not np.allclose(bounds.lower, bounds.upper, rtol=1e-9, atol=tolerance)
                is_inexact[name] = is_inexact.get(name, False) or differs

        for pairing, measures in zip(self.pairing_curves, measured, strict=True):
            run, step = np.meshgrid(range(pairing.curves.runs), pairing.curves.steps, indexing="ij")
            columns = {
                "learner": np.full(run.size, pairing.learner),
                "opponent": np.full(run.size, pairing.opponent),
                "run": run.ravel() + 1,
                "step": step.ravel(),
            }
            for name, inexact in is_inexact.items():
                middle, error = _middle_and_error(measures.get(name), run.size)
                columns[name] = middle
                if inexact:
                    columns[f"{name}_error"] = error
            yield columns

    def write_curves(self, path: Path) -> None:
        """Writes the table of `tidy_curves` to a file."""
        write_columns(path, (list(part.items()) for part in self.tidy_curves()))

    def write_trace(self, path: Path) -> None:
        """Writes every stage of the first run of the first pairing to a file."""
        from gamelang.play.matches.trace import write_trace

        first = self.results[0]
        if len(self.results) > 1:
            progress.notice(f"{path} has the first pairing: {first.learner.name} against {first.opponent.name}")
        write_trace(path, self._runner.first_run((first.learner, first.opponent)), self._stages)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled, so a copy has the answers in place of the players."""
        if "results" in vars(self) and self.game.states == 1:
            for index, result in enumerate(self.results[:MOST_PATHS]):
                if result.reported.gaps and min(actions.width for actions in self.game.actions) <= 3:
                    self.paths(index)
        return {
            "_paths": self._paths,
            "game": replace(self.game, spec=None),
            "options": self.options,
            "value": self.value,
            "is_certain": self.is_certain,
            "pairing_curves": self.pairing_curves,
        }


def _stays_at_equilibrium(curves: Curves) -> bool:
    return bool(curves.gaps and not any(bounds.upper.any() for bounds in curves.gaps.values()))


def _middle_and_error(bounds: Bounds | None, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns two columns, ordered by run and then by stop. They are blank for a measure that the pairing lacks."""
    if bounds is None:
        return np.full(rows, None), np.full(rows, None)
    lower = bounds.lower.T.ravel()
    upper = bounds.upper.T.ravel()
    return lower / 2 + upper / 2, upper / 2 - lower / 2
