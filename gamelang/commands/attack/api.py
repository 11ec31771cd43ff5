"""Searches for the opponent that gives a learner the most regret, and confirms it on fresh seeds."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from gamelang.commands.attack.search import Exact, Search, Searched
from gamelang.commands.attack.trials import Trials
from gamelang.commands.shared.result import strict_json
from gamelang.commands.simulate.api import Simulation, simulate
from gamelang.formats.load import GameLike, as_game
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.export.schedule_source import dominating_source, free_name, opponent_source
from gamelang.play.export.strategy_source import strategies_source
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.lineup import factories_for_seat, steps_for
from gamelang.play.matches.options import Options, whole_number
from gamelang.play.matches.runner import NONE
from gamelang.play.players.dominance import Dominating, check_dominance, greedy_path, least_gain
from gamelang.play.players.schedule import Schedule, pure_strategies, scheduled
from gamelang.play.regret import registry as baselines
from gamelang.support import files
from gamelang.support.arguments import several
from gamelang.support.errors import GamelangError, UsageError, printable
from gamelang.support.progress import Deadline, OutOfTime

_SEARCH_SHARE = 0.75
_DOUBT = 3  # standard errors: an estimate must lead an exact figure by this much
_LEAST_RUNS = 4
_FIRST_SECONDS = 5.0  # however short the limit, since the first play also loads the libraries
_GRACE_SECONDS = 1.0
_DOMINANCE_PLAYS = 4


@dataclass(frozen=True)
class Opponent:
    name: str  # in the source
    kind: str  # the class that it came from
    source: str


@dataclass(frozen=True)
class Dominance:
    """Gains are the dominating strategy's mean reward less the learner's, run by run."""

    strategy: str  # its name in the source
    path: Opponent
    gain: Estimate  # against the path
    least_gain: float  # that Hart's argument promises there
    gain_against_uniform: Estimate
    greatest_loss: float  # against any oblivious opponent: one stage's worth
    source: str | None  # none for a learner that was not given by name


@dataclass(frozen=True)
class Attack:
    learner: str
    baseline: str
    seed: int
    steps: int
    runs: int  # that confirmed it
    step: int  # where the regret was greatest
    regret: Estimate
    lower_bound: float  # on the worst case: exact, or else the lower end of the 95% interval
    opponent: Opponent
    command: str | None  # that repeats the confirmation from the file written; none for a Python learner
    classes: list[Searched]
    exact: list[Exact]
    dominance: Dominance | None
    timed_out: bool
    notes: list[str]
    simulation: Simulation = field(repr=False, compare=False)  # the confirmation

    def table(self) -> list[dict[str, Any]]:
        """A row for each class of opponents."""
        return [dict(vars(each)) for each in self.classes]

    def to_json(self) -> dict[str, Any]:
        return strict_json({each.name: getattr(self, each.name) for each in fields(self) if each.repr})


@files.job()
def attack(
    game: GameLike,
    learner: object = "regret-matching",
    *,
    steps: int | None = None,
    runs: int = Options.runs,
    seed: int = Options.seed,
    jobs: int | None = None,
    noise: float = 0.0,
    experts: str | Sequence[str] = (),
    classifier: str | None = None,
    refine: str | None = None,
    feedback: str | None = None,
    baseline: str | None = None,
    time_limit: float = Options.time_limit,
    nodes: int = 2,
    dominate: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Attack:
    """Finds the greatest mean regret that it can, at any step from a third of `steps` on.

    The keywords are the flags of `gamelang attack`. `runs` and `seed` are those of the confirmation; the search has
    other streams. Unless time runs out, the result depends on nothing else.
    """
    options = Options.among(locals())
    out = files.output_path("--out", out, ".game")
    deadline, game = Deadline(options.time_limit), as_game(game)
    files.check_outputs([out])
    if dominate:
        check_dominance(game)
        if noise:
            raise UsageError("--dominate cannot go with --noise, which would soon take any opponent off its path")
    entrant, options = _target(game, learner, options)
    trials = Trials(game, entrant, options)
    search = Search(trials, whole_number("nodes", nodes, 1, 100))
    dominance = None
    try:
        search.begin(Deadline(max(deadline.remaining / 2, _FIRST_SECONDS)))
        if dominate:
            dominance = _dominance(search, learner, deadline)
    except OutOfTime:
        raise GamelangError(
            f"time ran out before one opponent could be tried for {trials.steps:,} steps; "
            "lower --steps or raise --time-limit, or choose a --baseline that is quicker to work out"
        ) from None
    search.run(deadline.share(_SEARCH_SHARE))

    kind, worst = max(search.best.items(), key=lambda item: item[1].regret - _DOUBT * item[1].error)
    found = worst.opponent
    if isinstance(found, Schedule):
        found = found.until(game, worst.step * (game.horizon or 1))
    opponent = _described(game, found, kind, "worst")
    found.name = opponent.name
    confirming = _fitted(replace(options, steps=worst.step), worst.seconds, deadline)
    simulation = simulate(game, entrant, found, **vars(confirming))
    (name,), regret = options.baseline, next(iter(simulation.results[0].regret.values()))
    notes = list(simulation.notes)
    if late := [each.name for each in search.classes if not each.finished]:
        notes.append(f"time ran out in the search of {', '.join(late)}; a longer --time-limit may find more regret")
    if confirming.runs < options.runs:
        notes.append(f"time was short, so only {confirming.runs} runs confirm it")
    by_name = not entrant.in_python
    result = Attack(
        learner=entrant.name,
        baseline=name,
        seed=options.seed,
        steps=trials.steps,
        runs=confirming.runs,
        step=worst.step,
        regret=regret,
        lower_bound=worst.regret if kind == "sequences" else regret.ci95[0],
        opponent=opponent,
        command=_command(out, entrant, opponent.name, confirming, trials.steps) if out and by_name else None,
        classes=search.classes,
        exact=search.exact,
        dominance=dominance,
        timed_out=bool(late) or confirming.runs < options.runs,
        notes=notes,
        simulation=simulation,
    )
    if out is not None:
        _write(game, result, out)
    return result


def _target(game: Game, learner: object, options: Options) -> tuple[PlayerFactory, Options]:
    """The learner, and the options with their steps and their one baseline settled."""
    if len(entrants := factories_for_seat(game, learner, 0, options)) != 1:
        raise UsageError(f"attack takes one learner, not {len(entrants)}")
    if len(options.baseline) > 1 or NONE in options.baseline:
        raise UsageError("attack takes one baseline, whose regret it makes as great as it can")
    usual = next(iter(baselines.classical(game)), "best-response")
    implied = "experts" if options.experts else "categories" if options.classifier else usual
    settled = replace(options, steps=steps_for(game, entrants, options), baseline=options.baseline or implied)
    return entrants[0], settled


def _described(game: Game, opponent: PlayerFactory, kind: str, wanted: str) -> Opponent:
    name = free_name(game, wanted)
    return Opponent(name, kind, opponent_source(game, opponent, name))


def _fitted(options: Options, seconds_per_run: float, deadline: Deadline) -> Options:
    """With as many of the runs as there is time for."""
    remaining = max(deadline.remaining, _GRACE_SECONDS)
    affordable = min(0.8 * remaining / max(seconds_per_run, 1e-9), options.runs)
    runs = min(options.runs, max(int(affordable), _LEAST_RUNS))
    return replace(options, runs=runs, time_limit=max(remaining, 2 * runs * seconds_per_run))


def _dominance(search: Search, given: object, deadline: Deadline) -> Dominance:
    trials, game = search.trials, search.game
    trials.deadline = Deadline(max(deadline.remaining / 2, _FIRST_SECONDS))
    with trials.timed():
        search.path = greedy_path(game, trials.learner, trials.steps)
    name, greedy = free_name(game, "dominating"), scheduled("greedy", game, pure_strategies(game), search.path)
    learners = [trials.learner, Dominating(name, game, trials.learner, search.path)]
    options = _fitted(trials.options, _DOMINANCE_PLAYS * search.best["switching"].seconds, deadline.share(0.4))
    on_path, off_path = simulate(game, learners, [greedy, "uniform"], **{**vars(options), "baseline": NONE}).differences
    alias = dominating_source(game, given, name) if isinstance(given, str) else None
    path, loss = _described(game, greedy, "greedy", "greedy"), float(np.ptp(game.reward.bounds)) / trials.steps
    return Dominance(name, path, on_path.reward, least_gain(game), off_path.reward, loss, alias)


def _command(path: Path, learner: PlayerFactory, opponent: str, options: Options, planned_steps: int) -> str:
    words, usual = ["gamelang", "simulate", str(path), "--learner", learner.name, "--opponent", opponent], Options()
    if learner.tuned_to_length and options.steps != planned_steps:
        words, options = [*words, "--checkpoints", str(options.steps)], replace(options, steps=planned_steps)
    for name, value in vars(options).items():
        if name not in ("jobs", "time_limit") and value != getattr(usual, name):
            words += [word for each in several(value) for word in (f"--{name}", str(each))]
    return shlex.join(words)


def _write(game: Game, result: Attack, path: Path) -> None:
    model, _, notes = strategies_source(game, [], path.parent)
    result.notes.extend(notes)
    learner = printable(result.learner)
    found = f"{result.regret.mean:.4g} at step {result.step}"
    blocks = [f"# Against {learner}, `{result.baseline}` regret of about {found}.\n{result.opponent.source}"]
    if dominance := result.dominance:
        blocks.append(f"# The greedy path of {learner}, for {result.steps} stages.\n{dominance.path.source}")
        if dominance.source:
            blocks.append(
                f"# Best-replies while the opponent follows that path, then plays as {learner}.\n{dominance.source}"
            )
    files.write_text(path, "\n".join([model, "\n\n".join(blocks), ""]))
