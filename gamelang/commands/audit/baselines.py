"""Measures a log's regret against the baselines that `simulate` has, by replaying its rows."""

import numpy as np

from gamelang.commands.audit.counterfactual import best_response_regret
from gamelang.model.bracket import Bracket
from gamelang.play.engine.match import Conditions
from gamelang.play.logs.logs import Log
from gamelang.play.logs.replay import Recorded, replay
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import NONE, context_of
from gamelang.play.regret import registry
from gamelang.play.regret.baseline import DISTANCE, Played
from gamelang.solvers.structure import structure
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline

_BEST_RESPONSE = "best-response"


def choose_baselines(log: Log, options: Options) -> list[str]:
    """Returns the names of the baselines that were asked for or, if none were, of those that the log calls for."""
    if options.baseline:
        return [name for name in options.baseline if name != NONE]
    names = []
    if structure(log.game).p1_affects_transitions:
        names.append(_BEST_RESPONSE)
    if options.experts:
        names.append("experts")
    return names


def measure_regrets(log: Log, names: list[str], options: Options, notes: list[str]) -> dict[str, Bracket]:
    """Returns a bracket on the log's mean regret against each baseline.

    Args:
        log: The log.
        names: The names of the baselines.
        options: The experts, the classifier and the time limit.
        notes: A list to which the baselines add their cautions.

    Raises:
        GamelangError: If a baseline needs the opponent's true strategy.
    """
    replayable = [name for name in names if name != _BEST_RESPONSE]
    regrets = _regrets_by_replay(log, replayable, options, notes) if replayable else {}
    if _BEST_RESPONSE in names:
        regrets[_BEST_RESPONSE] = best_response_regret(log, Deadline(options.time_limit))
    return regrets


def _regrets_by_replay(log: Log, names: list[str], options: Options, notes: list[str]) -> dict[str, Bracket]:
    context = context_of(log.game, options)
    baselines = [registry.make_baseline(name, context) for name in names]
    for name, baseline in zip(names, baselines, strict=True):
        if baseline.needs_strategy:
            raise GamelangError(f"`{name}` needs the opponent's strategy, which a log does not show")
    record = replay(log, None, baselines, [len(log)], Conditions(runs=1))

    # The baselines take arrays of [stop, run], and a log is one run with one stop.
    stages = np.full((1, 1), len(log))
    time = np.full((1, 1), log.duration.sum() / (log.game.horizon or 1))
    played = Played(Recorded(log, 1), stages, time, log.excess.sum() / time, Deadline(options.time_limit), notes)

    regrets = {}
    for baseline, readings in zip(baselines, record.readings, strict=True):
        for name, bounds in baseline.regrets(readings, played).items():
            if name != DISTANCE:
                regrets[name] = Bracket(bounds.lower.item(), bounds.upper.item())
    return regrets
