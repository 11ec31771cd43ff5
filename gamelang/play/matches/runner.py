"""Plays a learner against an opponent, and computes each run's reward and regret.

A *stop* is a number of steps after which the figures are read. Play is tallied at every stop, and regret is computed
afterwards from the tallies.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Conditions, Observer, Record, Recorder, play
from gamelang.play.engine.mixes import Mixes, MixSampler
from gamelang.play.engine.stage import Player, PlayerFactory
from gamelang.play.engine.totals import Totals
from gamelang.play.matches.certainty import is_certain
from gamelang.play.matches.choice import default_baselines, named_baselines
from gamelang.play.matches.estimate import agree
from gamelang.play.matches.lineup import ignores_draws, is_reactive
from gamelang.play.matches.options import Options
from gamelang.play.matches.risks import PlaySummary
from gamelang.play.players import build as players
from gamelang.play.players.stationary import Stationary
from gamelang.play.regret.baseline import DISTANCE, Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support import limits, progress
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.progress import Deadline

NONE = "none"  # as the name of a baseline, it asks for no regret
_SHARE_FOR_BEST_RESPONSES = 0.75  # of the time limit
_BYTES_PER_MEASURE = 32  # for one run at one stop
_MEASURES = (
    "reward",
    "regret",
    "opponent_reward",
    "discounted_return",
    "distance",
    "figures",
    "of_episodes",
    "opponent",
    "gaps",
)


@dataclass(frozen=True)
class Curves:
    """The measures of each run at several stops. The arrays are [stop, run].

    All but the discounted return are averages from the start of the run, per stage, unit of time or episode.
    """

    steps: list[int]  # the stops
    reward: np.ndarray
    regret: dict[str, Bounds]  # by baseline
    opponent_reward: np.ndarray | None  # in a general-sum game
    discounted_return: np.ndarray | None  # a total, in a discounted game
    distance: Bounds | None  # to the approachable set of the first baseline that has one
    figures: dict[str, np.ndarray]  # the learner's own metrics, such as a calibration score
    seconds: float  # spent playing and computing regret
    notes: list[str]
    play: PlaySummary  # for the intervals
    opponent: "Curves | None" = None  # if P2 is a learner, its own measures in the game as it sees it
    gaps: dict[str, Bounds] | None = None  # from equilibrium, if P2 is a learner
    of_episodes: Readings | None = None  # those of `EpisodeSums`, in a game that restarts at its goal

    @property
    def length(self) -> np.ndarray | None:
        """The mean number of stages in an episode, in a game that restarts at its goal."""
        return self.of_episodes["length"] if self.of_episodes else None

    @property
    def runs(self) -> int:
        """The number of runs that were played, which is 1 if they would all have been the same."""
        return self.reward.shape[1]

    @property
    def opponent_regret(self) -> dict[str, Bounds] | None:
        """P2's regret by baseline, if it is a learner."""
        return self.opponent.regret if self.opponent else None


@dataclass(frozen=True)
class Tallies:
    """What was read at each stop. Some baselines are costly, so regret is computed only where it is asked for."""

    game: Game
    learner: str
    opponent: PlayerFactory
    conditions: Conditions
    baselines: Sequence[Baseline]
    steps: list[int]  # the stops
    record: Record  # the readings of the totals, the metrics, the mixed actions, and then each baseline
    play: PlaySummary
    watched: Sequence[dict[str, np.ndarray]] = ()  # the readings of any further recorders

    def curves(self, deadline: Deadline, steps: Sequence[int] | None = None) -> Curves:
        """Computes the measures of each run.

        Args:
            deadline: Each baseline has a share of the time. One that runs out gives wider bounds, with a note.
            steps: Some of the stops. The default is all of them.
        """
        began = progress.now()
        steps = list(steps or self.steps)
        stops = [self.steps.index(step) for step in steps]
        readings = [{name: array[stops] for name, array in read.items()} for read in self.record.readings]
        totals, metrics, _, *baseline_readings = readings

        counts = np.array(steps)[:, None]
        time = totals.get("duration", np.broadcast_to(counts, totals["reward"].shape))
        played = Played(
            opponent=self.opponent,
            stages=counts * (self.game.horizon or 1),
            time=time,
            earned=totals["excess"] / time,
            deadline=deadline,
            notes=[],
            discounted=totals.get("discounted_excess"),
            conditions=self.conditions,
            learner=self.learner,
        )
        regrets = self._regrets(baseline_readings, played)
        distance = regrets.pop(DISTANCE, None)
        return Curves(
            steps=steps,
            reward=totals["reward"] / time,
            regret=regrets,
            opponent_reward=totals["opponent_reward"] / time if "opponent_reward" in totals else None,
            discounted_return=totals.get("discounted"),
            distance=distance,
            figures=metrics,
            seconds=self.record.seconds + progress.now() - began,
            notes=played.notes,
            play=self.play,
            of_episodes=totals if self.game.restarts_at_goal else None,
        )

    def _regrets(self, readings: Sequence[Readings], played: Played) -> dict[str, Bounds]:
        """Asks each baseline in turn, with an equal share of the time that is left. The first to give a name wins."""
        regrets: dict[str, Bounds] = {}
        for index, (baseline, own_readings) in enumerate(zip(self.baselines, readings, strict=True)):
            deadline = played.deadline.share(1 / (len(readings) - index))
            for name, bounds in baseline.regrets(own_readings, replace(played, deadline=deadline)).items():
                regrets.setdefault(name, bounds)
                if name not in BY_OBJECTIVE and deadline.passed and not np.allclose(*bounds, atol=0):
                    played.notes.append("time ran out while working out a baseline; raise --time-limit")
        return regrets

    def complete(self, known: Curves, deadline: Deadline) -> Curves:
        """Returns the measures at all the stops, computing only those that `known` lacks."""
        rest = [step for step in self.steps if step not in known.steps]
        if not rest:
            return known
        more = self.curves(deadline, rest)
        order = np.argsort(known.steps + rest)

        def merge(first: Any, second: Any) -> Any:
            if isinstance(first, Curves):
                measures = {name: merge(getattr(first, name), getattr(second, name)) for name in _MEASURES}
                return replace(first, steps=self.steps, **measures)
            if isinstance(first, dict):
                return {name: merge(first[name], second[name]) for name in first if name in second}
            if isinstance(first, Bounds):
                return Bounds(*map(merge, first, second))
            return None if first is None else np.concatenate([first, second])[order]

        return merge(known, more)


class MatchRunner:
    """Plays pairings in one game, under one set of options and baselines.

    Args:
        game: The game to play.
        options: What the user asked for, with `steps` settled.
        opponents: If the options name no baseline, each of these gets its default ones.

    Attributes:
        context: What the baselines were made from.
        baselines: The baselines that all opponents share.
        notes: What the user should know about the choice of baselines.
    """

    def __init__(self, game: Game, options: Options, opponents: Sequence[PlayerFactory] = ()) -> None:
        self.game = game
        self.options = options
        self.context = context_of(game, options)
        if NONE in options.baseline and len(options.baseline) > 1:
            raise UsageError(f"--baseline {NONE} cannot go with another baseline")

        deadline = Deadline(_SHARE_FOR_BEST_RESPONSES * options.time_limit)
        if options.baseline:
            names = [name for name in options.baseline if name != NONE]
            chosen = named_baselines(names, self.context, opponents, deadline)
        else:
            chosen = default_baselines(self.context, opponents, deadline)
        self.baselines = chosen.shared
        self.notes = chosen.notes
        self._chosen = chosen
        for opponent in opponents:
            self.check(opponent)

    def check(self, opponent: PlayerFactory) -> None:
        """Raises a `GamelangError` if one of the shared baselines does not apply to the opponent."""
        for baseline in self.baselines:
            obstacle = baseline.obstacle(opponent)
            if obstacle:
                raise GamelangError(obstacle)

    def play(
        self,
        learner: PlayerFactory,
        opponent: PlayerFactory,
        steps: Sequence[int],
        more: Sequence[Baseline] = (),
        watchers: Sequence[Recorder] = (),
    ) -> Tallies:
        """Plays all the runs of one pairing.

        Args:
            learner: The player of P1.
            opponent: The player of P2.
            steps: The stops, in ascending order. In an episodic game they count episodes.
            more: Further baselines, for this pairing alone.
            watchers: Further recorders, whose readings are `Tallies.watched`.
        """
        self.check(opponent)
        options = self.options
        pair = (learner, opponent)
        baselines = [*self._chosen.against(opponent), *more]
        stops = [step * (self.game.horizon or 1) for step in steps]
        limits.require("bytes", len(stops) * self.bytes_per_stop, "the results of the runs need {} bytes")
        conditions = replace(options.conditions, runs=1) if self.is_deterministic(pair) else options.conditions

        with progress.task(f"{learner.name} against {opponent.name}") as report:
            recorders = [Totals(mixed=options.mixed), _Metrics(), MixSampler(stops[-1], options.runs), *baselines]
            record = play(self.game, pair, [*recorders, *watchers], stops, conditions, report)
        watched = record.readings[len(recorders) :]
        record = replace(record, readings=record.readings[: len(recorders)])

        _, _, mixes, *_ = record.readings
        grudges = tuple(each.scripted and is_reactive(self.game, each, seat) for seat, each in enumerate(pair))
        summary = PlaySummary(Mixes.from_readings(mixes), options.noise, options.runs, grudges)
        return Tallies(self.game, learner.name, opponent, conditions, baselines, list(steps), record, summary, watched)

    def from_totals(self, pair: Sequence[PlayerFactory], totals: Mapping[str, float], steps: int) -> Tallies:
        """Returns the tallies of a pairing without baselines, in which every run has the same `Totals`."""
        options = self.options
        readings = {name: np.full((1, options.runs), total) for name, total in totals.items()}
        none = np.zeros(0, np.int64)
        mixes = Mixes((None, None), False, none, none, none, (np.zeros((0, 0)),) * 2)
        summary = PlaySummary(mixes, options.noise, options.runs, (False, False))
        record = Record([readings, {}, {}], 0.0)
        return Tallies(self.game, pair[0].name, pair[1], options.conditions, [], [steps], record, summary)

    def first_run(self, pair: Sequence[PlayerFactory]) -> Block:
        """Returns a block that holds only a pairing's first run, at its start."""
        return Block(self.game, pair, range(1), self.options.seed, self.options.noise)

    def is_deterministic(self, pair: Sequence[PlayerFactory]) -> bool:
        """Returns whether mixed feedback is sure to give the same mixed actions in every run, so that one is enough."""
        if not (self.options.mixed and self.game.states == 1 and all(map(ignores_draws, pair))):
            return False
        return not any(each.in_python for each in pair) and not self.first_run(pair).stage.hides_chance

    def is_certain(self, pair: Sequence[PlayerFactory], curves: Curves) -> bool:
        """Returns whether nothing in a pairing is left to chance. If its runs agree, the first is replayed to see."""
        if self.is_deterministic(pair):
            return True
        rewards = [curves.reward] if curves.opponent_reward is None else [curves.reward, curves.opponent_reward]
        if self.options.runs == 1 or not all(agree(runs) for each in rewards for runs in each):
            return False
        if self.options.mixed and self.game.states == 1 and any(each.in_python for each in pair):
            # What Python code reads cannot be known, so runs that agree throughout are taken to be deterministic.
            others = [each for each in pair if not each.in_python]
            if all(map(ignores_draws, others)) and all(agree(runs) for runs in _all_measures(curves)):
                return True
        return is_certain(self.first_run(pair), self.context.stages)

    @property
    def bytes_per_stop(self) -> int:
        """The memory that one pairing's readings need at each stop."""
        baselines = sum(_BYTES_PER_MEASURE + each.bytes_per_reading for each in self.baselines)
        return self.options.runs * (_BYTES_PER_MEASURE + baselines)


def _all_measures(curves: Curves) -> Iterator[np.ndarray]:
    """Yields each regret and gap at each stop, [run]."""
    for measures in (curves.regret, curves.opponent_regret, curves.gaps):
        for bounds in (measures or {}).values():
            yield from bounds.lower


def context_of(game: Game, options: Options) -> Context:
    """Returns what baselines are made from, under the given options."""
    player_options = options.player_options(game)
    return Context(
        game=game,
        stages=player_options.stages,
        noise=options.noise,
        signals=options.feedback == "signal",
        experts=players.experts(game, 0, player_options),
        classifier=players.classifier(game, 0, player_options),
        stationary_player=partial(Stationary, "a fixed policy", game, 0),
        mixed=options.mixed,
    )


class _Metrics(Recorder):
    """Records the learner's own metrics."""

    def bind(self, block: Block) -> Observer:
        return _MetricsObserver(block.players[0])


class _MetricsObserver(Observer):
    def __init__(self, player: Player) -> None:
        self._player = player

    def read(self) -> Readings:
        return {name: np.array(values) for name, values in self._player.metrics().items()}
