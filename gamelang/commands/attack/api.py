"""`gamelang.attack`: searches for the opponent that gives a learner the most regret, and confirms it on fresh runs."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamelang.commands.attack.result import Attack, Dominance, Opponent
from gamelang.commands.attack.search import Search
from gamelang.commands.attack.trials import Trials
from gamelang.commands.attack.writing import repeat_command, write_opponents
from gamelang.commands.simulate.api import simulate
from gamelang.formats.load import GameLike, as_game
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.export.schedule_source import dominating_source, free_name, opponent_source
from gamelang.play.matches.lineup import factories_for_seat, steps_for
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import NONE
from gamelang.play.players.dominance import DominatingStrategy, check_dominance, least_gain
from gamelang.play.players.schedule import Schedule
from gamelang.play.regret import registry as baselines
from gamelang.support import files
from gamelang.support.checks import whole_number
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.progress import Deadline, OutOfTime

# Shares of the time that is left when a step begins.
_SEARCH_SHARE = 0.75
_DOMINANCE_SHARE = 0.4
_PLANNED_SHARE = 0.8  # what the runs of a simulation are planned to fill

_FIRST_SECONDS = 5.0  # the first trial gets this however short the limit, since it also loads the libraries
_GRACE_SECONDS = 1.0  # and a simulation gets this
_LEAST_RUNS = 4
_MOST_NODES = 100
_DOMINANCE_MATCHES = 4  # two learners against two opponents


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
    """Searches for the opponent that gives a learner the greatest mean regret, at any step from a third of `steps` on.

    The best opponent found is then played again on fresh random streams, so that luck in the search does not inflate
    the figure. Unless time runs out, the result depends on the arguments alone.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        learner: Who is attacked: a name such as "hedge(rate=0.1)", or a learner written in Python.
        steps: The number of stages in a run, or of episodes in an episodic game. The default is 10,000.
        runs: The number of runs in the confirmation. There are fewer if time is short.
        seed: The seed of the confirmation. The search uses other streams, derived from it.
        jobs: The number of threads, which does not change the numbers. The default is every core.
        noise: The probability that an action is replaced by another.
        experts: Strategies for the learner to learn over, as for `simulate`.
        classifier: A rule in each of whose categories the learner learns separately, as for `simulate`.
        refine: How a family of classifiers is refined: "time" or "class".
        feedback: What P1 sees: "actions", "reward", "signal" or "policy". The default is what the learner needs.
        baseline: The one baseline that regret is measured against. The default is "experts" with `experts`,
            "categories" with `classifier`, and otherwise the game's usual one.
        time_limit: Seconds for everything.
        nodes: The size of the largest automata to try.
        dominate: Whether to also give the strategy that dominates the learner, and its gain.
        out: A .game file to write, with the opponent that was found.

    Returns:
        The opponent and its confirmed regret. Other opponents may do worse, so that is a lower bound.
    """
    options = Options.among(locals())
    out = files.output_path("--out", out, ".game")
    deadline = Deadline(options.time_limit)
    game = as_game(game)
    game.refuse_goal("attack")
    files.check_outputs([out])
    if dominate:
        check_dominance(game)
        if noise:
            raise UsageError("--dominate cannot go with --noise, which would soon take any opponent off its path")

    target, options = _resolve_target(game, learner, options)
    trials = Trials(game, target, options)
    search = Search(trials, whole_number("nodes", nodes, 1, _MOST_NODES))
    try:
        search.try_uniform(_first_deadline(deadline))
        dominance = _measure_dominance(search, learner, deadline) if dominate else None
    except OutOfTime:
        raise GamelangError(
            f"time ran out before one opponent could be tried for {trials.steps:,} steps; "
            "lower --steps or raise --time-limit, or choose a --baseline that is quicker to work out"
        ) from None
    search.run(deadline.share(_SEARCH_SHARE))

    kind, worst = search.worst_trial()
    factory = worst.opponent
    if isinstance(factory, Schedule):
        factory = factory.until(game, worst.step * (game.horizon or 1))
    opponent = _describe(game, factory, kind, preferred_name="worst")
    factory.name = opponent.name

    confirmation = _fit_runs_to_time(replace(options, steps=worst.step), worst.seconds, deadline)
    simulation = simulate(game, target, factory, **vars(confirmation))
    regret = next(iter(simulation.results[0].regret.values()))
    notes_on_time = _notes_on_time(search, confirmation.runs, options.runs)
    command = None
    if out and not target.in_python:
        command = repeat_command(out, target, opponent.name, confirmation, trials.steps)

    result = Attack(
        learner=target.name,
        baseline=options.baseline[0],
        seed=options.seed,
        steps=trials.steps,
        runs=confirmation.runs,
        step=worst.step,
        regret=regret,
        lower_bound=worst.regret if kind == "sequences" else regret.ci95[0],
        opponent=opponent,
        command=command,
        classes=search.classes,
        exact=search.worst_sequences,
        dominance=dominance,
        timed_out=bool(notes_on_time),
        notes=simulation.notes + notes_on_time,
        simulation=simulation,
    )
    if out is not None:
        result.notes.extend(write_opponents(game, result, out))
    return result


def _resolve_target(game: Game, learner: object, options: Options) -> tuple[PlayerFactory, Options]:
    """Returns the one learner, and the options with the defaults of `steps` and `baseline` filled in."""
    learners = factories_for_seat(game, learner, 0, options)
    if len(learners) != 1:
        raise UsageError(f"attack takes one learner, not {len(learners)}")
    if len(options.baseline) > 1 or NONE in options.baseline:
        raise UsageError("attack takes one baseline, whose regret it makes as great as it can")
    baseline = options.baseline or _default_baseline(game, options)
    return learners[0], replace(options, steps=steps_for(game, learners, options), baseline=baseline)


def _default_baseline(game: Game, options: Options) -> str:
    if options.experts:
        return "experts"
    if options.classifier:
        return "categories"
    return next(iter(baselines.classical(game)), "best-response")


def _first_deadline(deadline: Deadline) -> Deadline:
    """Returns the deadline for a step without which there is no result."""
    return Deadline(max(deadline.remaining / 2, _FIRST_SECONDS))


def _describe(game: Game, factory: PlayerFactory, kind: str, preferred_name: str) -> Opponent:
    """Writes an opponent as source, under a name that the spec does not use."""
    name = free_name(game, preferred_name)
    return Opponent(name, kind, opponent_source(game, factory, name))


def _fit_runs_to_time(options: Options, seconds_per_run: float, deadline: Deadline) -> Options:
    """Returns the options with as many of their runs as there is time for, and a time limit that allows for those."""
    remaining = max(deadline.remaining, _GRACE_SECONDS)
    affordable_runs = min(_PLANNED_SHARE * remaining / max(seconds_per_run, 1e-9), options.runs)
    runs = min(options.runs, max(int(affordable_runs), _LEAST_RUNS))
    return replace(options, runs=runs, time_limit=max(remaining, 2 * runs * seconds_per_run))


def _measure_dominance(search: Search, learner: object, deadline: Deadline) -> Dominance:
    """Builds the strategy that dominates the learner, and compares the two on the greedy path and off it.

    Args:
        search: A search that has tried `uniform`, which shows how long a run takes.
        learner: The learner as the user gave it.
        deadline: For the whole command.
    """
    trials = search.trials
    game = trials.game
    trials.deadline = _first_deadline(deadline)
    greedy = search.greedy_opponent()
    name = free_name(game, "dominating")
    dominating = DominatingStrategy(name, game, trials.learner, search.greedy_path)

    seconds_per_run = _DOMINANCE_MATCHES * search.best_trials["switching"].seconds
    options = _fit_runs_to_time(trials.options, seconds_per_run, deadline.share(_DOMINANCE_SHARE))
    keywords = vars(replace(options, baseline=NONE))
    on_path, off_path = simulate(game, [trials.learner, dominating], [greedy, "uniform"], **keywords).differences

    source = dominating_source(game, learner, name) if isinstance(learner, str) else None
    return Dominance(
        strategy=name,
        path=_describe(game, greedy, kind="greedy", preferred_name="greedy"),
        gain=on_path.reward,
        least_gain=least_gain(game),
        gain_against_uniform=off_path.reward,
        greatest_loss=float(np.ptp(game.reward.bounds)) / trials.steps,
        source=source,
    )


def _notes_on_time(search: Search, runs: int, wanted_runs: int) -> list[str]:
    """Says what the time limit cut short."""
    notes = []
    unfinished = [each.name for each in search.classes if not each.finished]
    if unfinished:
        names = ", ".join(unfinished)
        notes.append(f"time ran out in the search of {names}; a longer --time-limit may find more regret")
    if runs < wanted_runs:
        notes.append(f"time was short, so only {runs} runs confirm it")
    return notes
