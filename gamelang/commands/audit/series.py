"""Audits a log that does not have P1's play, such as a bare series of demand, by playing learners through it."""

from dataclasses import replace

from gamelang.commands.audit.counterfactual import backtest_learners, describe_endogenous, ranked
from gamelang.commands.audit.result import Earnings, SeriesAudit, curve_steps
from gamelang.model.offset import reward_offset, without_offset
from gamelang.play.logs.exogenous import Series, chance_names
from gamelang.play.matches.estimate import Estimate, agree
from gamelang.play.matches.lineup import factories_for_seat, steps_for
from gamelang.play.matches.options import Options
from gamelang.support.arguments import as_list
from gamelang.support.errors import GamelangError, comma_list


def audit_series(series: Series, learner: object, options: Options) -> SeriesAudit:
    """Returns what each learner would have earned against a series.

    Args:
        series: What the log has.
        learner: The learners, in any form that `audit` takes.
        options: The runs, the seed, the experts and so on.

    Raises:
        GamelangError: If nothing in the log can be replayed.
    """
    game = series.game
    first, _ = game.players
    if not series.names:
        choices = comma_list([f"`{name}`" for name in chance_names(game)]) or "a chance variable"
        problem = f"none to replay, such as {choices}; name one with --column NAME=HEADER"
        if series.endogenous:
            problem = describe_endogenous(series)
        raise GamelangError(f"{series.table.path}: there is no column `{first}`, and {problem}")

    stages_per_step = game.horizon or 1
    options = replace(options, steps=len(series) // stages_per_step)
    learners = factories_for_seat(game, learner, 0, options)
    steps_for(game, learners, options)  # which refuses a learner that cannot play for so long
    steps = curve_steps(len(series)).tolist()
    notes = [*series.notes]
    trials = backtest_learners(series, learners, options, steps, notes)
    if len(trials) > len(as_list(learner)):
        trials = ranked(trials, notes)

    offset = 0.0 if without_offset(game) is game else reward_offset(game)
    earnings = []
    running = []
    for trial in trials:
        reward = trial.excess.moved(offset * stages_per_step)
        totals = (trial.rates + offset) * trial.time
        total = reward.moved(0, float(trial.time[-1].mean()) / stages_per_step)
        if not agree(trial.time[-1]):  # with durations, the runs may take different times
            total = Estimate.of(totals[-1])
        earnings.append(Earnings(trial.learner, reward, total))
        running.append(totals.mean(axis=1))
    return SeriesAudit(
        log=series.table.path,
        stages=len(series),
        per=game.reward_unit,
        replayed=series.names,
        learners=earnings,
        notes=notes,
        steps=steps,
        running=running,
    )
