"""Plays a learner against a learner, and also measures P2's regret and the gaps from equilibrium."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

from gamelang.model.game import Game
from gamelang.model.rearrange import from_seat
from gamelang.play.engine.match import Record, Recorder
from gamelang.play.engine.other_seat import FromOtherSeat
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.engine.totals import Totals
from gamelang.play.matches.choice import default_baselines
from gamelang.play.matches.gaps import Gaps, gaps_of
from gamelang.play.matches.runner import NONE, Curves, MatchRunner, Tallies
from gamelang.play.players.stationary import Stationary
from gamelang.play.regret import registry
from gamelang.play.regret.baseline import Baseline, Readings
from gamelang.support import progress
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline

_MOST_CELLS_TO_SOLVE = 10**7  # in all the runs together
_LEFT_OUT = "the gaps from equilibrium are left out, because"
_SHARE_FOR_CHOOSING = 0.1  # of the time limit, for each learner

_other_seats: WeakKeyDictionary[Game, Game] = WeakKeyDictionary()


def other_seat(game: Game) -> Game:
    """Returns the game as P2 sees it. It is zero-sum if the game is."""
    if game not in _other_seats:
        view, _ = from_seat(game, 1)
        _other_seats[game] = view if game.opponent_reward else replace(view, opponent_reward=None)
    return _other_seats[game]


@dataclass(frozen=True, kw_only=True)
class SelfPlayTallies(Tallies):
    """What was read at each stop of a match between two learners."""

    other_side: Tallies | None  # P2's, in the game as it sees it, if it has a baseline
    gaps: Gaps | None
    gap_readings: Sequence[Readings]
    notes: list[str]

    def curves(self, deadline: Deadline, steps: Sequence[int] | None = None) -> Curves:
        own = super().curves(deadline.share(1 / 3), steps)
        began = progress.now()
        other = self.other_side.curves(deadline.share(1 / 2), steps) if self.other_side else None
        notes = [*own.notes, *self.notes]
        if other:
            notes += [f"for {self.game.players[1]}, {note}" for note in other.notes]

        gaps = None
        if self.gaps:
            stops = [self.steps.index(step) for step in own.steps]
            readings = [{name: array[stops] for name, array in read.items()} for read in self.gap_readings]
            time_for_gaps = deadline.share(1)
            gaps = self.gaps.measure(readings, time_for_gaps)
            if time_for_gaps.cut_short:
                notes.append("time ran out while working out the gaps; raise --time-limit, or use fewer --runs")
            elif not gaps:
                notes.append(f"{_LEFT_OUT} a strategy or its best response may earn an infinite total")
        return replace(own, opponent=other, gaps=gaps, notes=notes, seconds=own.seconds + progress.now() - began)


class SelfPlay:
    """Plays the pairings in which P2 is a learner.

    Args:
        runner: The runner of all the pairings.

    Attributes:
        gaps: The gaps that are measured, if any are.
    """

    def __init__(self, runner: MatchRunner) -> None:
        game = runner.game
        self._runner = runner
        self._view = other_seat(game)
        self._own_reward_only = replace(self._view, opponent_reward=None)  # which spares a sum
        self._context = replace(
            runner.context,
            game=self._view,
            real_game=game,
            signals=False,
            experts=None,
            classifier=None,
            stationary_player=partial(Stationary, "a fixed policy", game, 1),
        )
        gaps = gaps_of((game, self._view), runner.context.stages, runner.options.mixed)
        self.gaps: Gaps | None = gaps
        self._notes = []
        if gaps.is_costly and game.cells * runner.options.runs > _MOST_CELLS_TO_SOLVE:
            self.gaps = None
            self._notes.append(f"{_LEFT_OUT} cells times runs is over {_MOST_CELLS_TO_SOLVE:,}; use fewer --runs")

    @property
    def bytes_per_stop(self) -> int:
        """The memory that the gaps of one pairing need at each stop."""
        recorders = self.gaps.recorders if self.gaps else ()
        return self._runner.options.runs * sum(each.bytes_per_reading for each in recorders)

    def play(
        self, learner: PlayerFactory, opponent: PlayerFactory, steps: Sequence[int], watchers: Sequence[Recorder] = ()
    ) -> Tallies:
        """Plays all the runs of one pairing, as `MatchRunner.play` does."""
        notes = list(self._notes)
        baselines = self._baselines(learner, notes)
        for_p2 = [FromOtherSeat(each, self._view) for each in baselines]
        if baselines:
            for_p2.insert(0, FromOtherSeat(Totals(mixed=self._context.mixed), self._own_reward_only))
        for_gaps = self.gaps.recorders if self.gaps else ()
        tallies = self._runner.play(learner, opponent, steps, watchers=[*for_p2, *for_gaps, *watchers])

        other_side = None
        if baselines:
            totals, *tallied = tallies.watched[: len(for_p2)]
            other_side = replace(
                tallies,
                game=self._view,
                learner=opponent.name,
                opponent=learner,
                baselines=baselines,
                record=Record([totals, {}, {}, *tallied], seconds=0.0),
                play=tallies.play.from_other_seat(),
            )
        rest = tallies.watched[len(for_p2) :]
        fields = {**vars(tallies), "watched": rest[len(for_gaps) :]}
        return SelfPlayTallies(
            **fields, other_side=other_side, gaps=self.gaps, gap_readings=rest[: len(for_gaps)], notes=notes
        )

    def _baselines(self, learner: PlayerFactory, notes: list[str]) -> list[Baseline]:
        """Returns P2's baselines against a learner: its own default ones, or those of the user's that apply."""
        options = self._runner.options
        if not options.baseline:
            deadline = Deadline(_SHARE_FOR_CHOOSING * options.time_limit)
            return default_baselines(self._context, [learner], deadline).against(learner)

        baselines = []
        for name in options.baseline:
            if name == NONE or registry.refusal(name, self._context):
                continue
            try:
                baseline = registry.make_baseline(name, self._context)
                obstacle = baseline.obstacle(learner)
            except GamelangError as error:  # it applies to P1, which is enough to go on
                obstacle = str(error)
            if obstacle:
                notes.append(f"{self._view.players[0]} has no `{name}` regret: {obstacle}")
            else:
                baselines.append(baseline)
        return baselines
