"""Plays a pair of entrants, and gives each run's reward and regret at any of its stops."""

from collections.abc import Sequence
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
from gamelang.play.matches.choice import default_baselines, named_baselines
from gamelang.play.matches.estimate import agree
from gamelang.play.matches.lineup import is_reactive
from gamelang.play.matches.options import Options
from gamelang.play.matches.risks import Play
from gamelang.play.players import build as players
from gamelang.play.players.stationary import Stationary
from gamelang.play.regret.baseline import DISTANCE, Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support import limits, progress
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.progress import Deadline

NONE = "none"
_SHARE_FOR_BEST_RESPONSES = 0.75  # of the time limit
_MEASURES = ("reward", "regret", "opponent_reward", "discounted_return", "distance", "figures")


@dataclass(frozen=True)
class Curves:
    """Averages from the start of each run, per stage, unit of time or episode. The arrays are [stop, run]."""

    steps: list[int]
    reward: np.ndarray
    regret: dict[str, Bounds]
    opponent_reward: np.ndarray | None  # in a general-sum game
    discounted_return: np.ndarray | None  # a total, in a discounted game
    distance: Bounds | None  # for the first baseline that is a hull
    figures: dict[str, np.ndarray]  # the learner's own, such as a calibration score
    seconds: float  # spent playing and accounting
    notes: list[str]
    play: Play


@dataclass(frozen=True)
class Tallies:
    """What was read at each stop. Some baselines are costly, so regret is worked out only where it is asked for."""

    game: Game
    learner: str
    opponent: PlayerFactory
    conditions: Conditions
    baselines: Sequence[Baseline]
    steps: list[int]
    record: Record
    play: Play

    def curves(self, deadline: Deadline, steps: Sequence[int] | None = None) -> Curves:
        """At some of the stops, or at all. Each baseline has a share of the time, and says what it cannot finish."""
        began, steps = progress.now(), list(steps or self.steps)
        stops = [self.steps.index(step) for step in steps]
        totals, figures, _, *tallies = (
            {name: each[stops] for name, each in read.items()} for read in self.record.readings
        )
        counts = np.array(steps)[:, None]
        time = totals.get("duration", np.broadcast_to(counts, totals["reward"].shape))
        reward, stages = totals["reward"] / time, counts * (self.game.horizon or 1)
        notes: list[str] = []
        found: dict[str, Bounds] = {}
        for index, (baseline, readings) in enumerate(zip(self.baselines, tallies, strict=True)):
            played = Played(
                self.opponent,
                stages,
                time,
                earned=totals["excess"] / time,
                deadline=deadline.share(1 / (len(tallies) - index)),
                notes=notes,
                discounted=totals.get("discounted_excess"),
                conditions=self.conditions,
                learner=self.learner,
            )
            for name, bounds in baseline.regrets(readings, played).items():
                found.setdefault(name, bounds)
                if name not in BY_OBJECTIVE and played.deadline.passed and not np.allclose(*bounds, atol=0):
                    notes.append("time ran out while working out a baseline; raise --time-limit")
        distance, seconds = found.pop(DISTANCE, None), self.record.seconds + progress.now() - began
        other = totals["opponent_reward"] / time if "opponent_reward" in totals else None
        return Curves(
            steps, reward, found, other, totals.get("discounted"), distance, figures, seconds, notes, self.play
        )

    def completed(self, known: Curves, deadline: Deadline) -> Curves:
        """At all the stops, agreeing with `known` at those that it has."""
        rest = [step for step in self.steps if step not in known.steps]
        if not rest:
            return known
        more, order = self.curves(deadline, rest), np.argsort(known.steps + rest)

        def joined(first: Any, second: Any) -> Any:
            if isinstance(first, dict):
                return {name: joined(first[name], second[name]) for name in first if name in second}
            if isinstance(first, Bounds):
                return Bounds(*map(joined, first, second))
            return None if first is None else np.concatenate([first, second])[order]

        measures = {name: joined(getattr(known, name), getattr(more, name)) for name in _MEASURES}
        return replace(known, steps=self.steps, **measures)


class MatchRunner:
    """A game, with options whose `steps` are settled and the baselines that they ask for."""

    def __init__(self, game: Game, options: Options, opponents: Sequence[PlayerFactory] = ()) -> None:
        """With no baseline among the options, each of `opponents` gets its default ones."""
        self.game, self.options, self.context = game, options, context_of(game, options)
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
        """Refuses an opponent to which a baseline does not apply."""
        for baseline in self.baselines:
            if obstacle := baseline.obstacle(opponent):
                raise GamelangError(obstacle)

    def play(
        self, learner: PlayerFactory, opponent: PlayerFactory, steps: Sequence[int], more: Sequence[Baseline] = ()
    ) -> Tallies:
        """`steps` ascend, and count episodes in an episodic game. `more` are baselines for this pairing alone."""
        self.check(opponent)
        baselines, stops = [*self._chosen.against(opponent), *more], [step * (self.game.horizon or 1) for step in steps]
        limits.require("bytes", len(stops) * self.bytes_per_stop, "the results of the runs need {} bytes")
        with progress.task(f"{learner.name} against {opponent.name}") as report:
            recorders = [Totals(), _Figures(), MixSampler(stops[-1], self.options.runs), *baselines]
            record = play(self.game, (learner, opponent), recorders, stops, self.options.conditions, report)
        pair = enumerate((learner, opponent))
        grudges = tuple(each.scripted and is_reactive(self.game, each, seat) for seat, each in pair)
        kept = Play(Mixes.joined(record.readings[2]), self.options.noise, self.options.runs, grudges)
        return Tallies(self.game, learner.name, opponent, self.options.conditions, baselines, list(steps), record, kept)

    def first_run(self, pair: Sequence[PlayerFactory]) -> Block:
        return Block(self.game, pair, range(1), self.options.seed, self.options.noise)

    def is_certain(self, pair: Sequence[PlayerFactory], curves: Curves) -> bool:
        """Whether nothing in their play is left to chance. Runs that differ settle that without playing again."""
        rewards = [curves.reward] if curves.opponent_reward is None else [curves.reward, curves.opponent_reward]
        if self.options.runs == 1 or not all(agree(runs) for each in rewards for runs in each):
            return False
        from gamelang.play.matches.trace import is_certain

        return is_certain(self.first_run(pair), self.context.stages)

    @property
    def bytes_per_stop(self) -> int:
        return self.options.runs * sum((32 + each.bytes_per_reading for each in self.baselines), 32)


def context_of(game: Game, options: Options) -> Context:
    setup = options.setup(game)
    advisers = players.experts(game, 0, setup), players.classifier(game, 0, setup)
    seated = partial(Stationary, "a fixed policy", game, 0)
    return Context(game, setup.stages, options.noise, options.feedback == "signal", *advisers, seated)


class _Figures(Recorder):
    def bind(self, block: Block) -> Observer:
        return _OwnFigures(block.players[0])


class _OwnFigures(Observer):
    def __init__(self, player: Player) -> None:
        self._player = player

    def read(self) -> Readings:
        return {name: np.array(values) for name, values in self._player.metrics().items()}
