"""`gamelang.audit`: measures the regret of logged play, and finds the policy that would have done better."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Never

import numpy as np

from gamelang.commands.audit.bandit import audit_bandit_log
from gamelang.commands.audit.baselines import choose_baselines, measure_regrets
from gamelang.commands.audit.counterfactual import compare_with_log, elapsed_time, ranked, try_learners
from gamelang.commands.audit.hindsight import Policy, best_policy, clairvoyant_regret, rules_of
from gamelang.commands.audit.holdout import LEAST_LENGTH, holdout_gain
from gamelang.commands.audit.out_of_sample import Gains, learned_gains
from gamelang.commands.audit.reading import categorize_rows, read_bandit_log, read_log, split_headers
from gamelang.commands.audit.result import Amount, Audit, BanditAudit, SeriesAudit, curve_steps, running_totals
from gamelang.commands.audit.series import audit_series
from gamelang.play.logs.grouping import Groups
from gamelang.play.logs.logs import Log
from gamelang.play.logs.replay import RecordedCategories
from gamelang.play.matches.lineup import factories_for_seat, steps_for
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import NONE
from gamelang.solvers.structure import structure
from gamelang.support.arguments import as_list
from gamelang.support.checks import whole_number
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.progress import Deadline

_MOST_BANDS = 10_000
_FEW_STAGES = 10  # for each rule of a policy


def audit(
    game: Any = None,
    log: Any = None,
    *,
    chose: str | None = None,
    costs: str | Sequence[str] = (),
    rewards: str | Sequence[str] = (),
    cost: str | None = None,
    reward: str | None = None,
    propensity: str | None = None,
    by: str | Sequence[str] = (),
    bands: int | None = None,
    run: str | None = None,
    column: Mapping[str, str] | None = None,
    learner: object = (),
    simulated: bool = False,
    runs: int = Options.runs,
    seed: int = Options.seed,
    jobs: int | None = None,
    experts: str | Sequence[str] = (),
    classifier: str | None = None,
    refine: str | None = None,
    feedback: str | None = None,
    baseline: str | Sequence[str] = (),
    time_limit: float = Options.time_limit,
    **refused: Never,
) -> Audit | BanditAudit | SeriesAudit:
    """Measures the regret of play that really happened, from a log with a row for each stage.

    Call it as `audit(spec, log)` or, with no spec, as `audit(log, chose="route", costs=["A", "B"])`. For a bandit
    log, which has only the chosen action's reward, call `audit(log, chose="ad", reward="click", propensity="p")`.

    Args:
        game: A `Game`, a path, or the name of a bundled example. If it is the only positional argument, it is the log.
        log: A CSV file, a pandas DataFrame or a dict of columns. With a spec, its columns are named after the players
            and the state variables.
        chose: With no spec, the column of the chosen action. Without it, the policies are compared with each other.
        costs: With no spec, a column of costs for each action, as a list or as text with commas.
        rewards: The same for rewards. Give either this or `costs`.
        cost: In a bandit log, the column of the chosen action's cost.
        reward: The same for its reward. Give either this or `cost`.
        propensity: In a bandit log, the column of the chosen action's probability. Without it, that is estimated.
        by: Columns on which the best policy may depend.
        bands: The number of bands into which those that hold numbers are cut, or 0 for a category for each value. The
            default grows with the log, and leaves small sets of whole numbers alone.
        run: The column that names each row's trajectory, if the log has several. They may be interleaved.
        column: The header of a player, a state variable or an action, by its name, where the two differ.
        learner: Learners to try on the log: a name, a learner written in Python, or a list of those.
        simulated: Where P1 steers the state, the learners meet a strategy of P2 that is estimated from the log, in
            place of P2's logged actions. Use it if P2 goes by the state.
        runs: The number of runs of each learner.
        seed: Fixes the learners' random draws.
        jobs: The number of threads for the learners. The default is every core.
        experts: Strategies to compare with, and for the learners to learn over, as for `simulate`.
        classifier: A rule that sorts the stages into categories, in place of `by`.
        refine: How a family of classifiers is refined: "time" or "class".
        feedback: What a learner sees: "actions", "reward" or "signal". The default is what it needs.
        baseline: Further baselines to measure regret against, as for `simulate`.
        time_limit: Seconds for working out those baselines, past which they are less precise.
        refused: Any other keyword is an error, including `steps` and `noise`, which the log fixes.

    Returns:
        The gain of a policy learned from earlier rows, the log's regrets in hindsight, the best policy, and what each
        learner would have earned. For a bandit log, estimates of what each action and the learned policy would earn.
        For a log that has no column for P1, only what each learner would have earned.
    """
    if refused:
        raise UsageError(f"audit has no option `{min(refused)}`")
    options = Options.among(locals())
    by = as_list(by)
    has_spec = game is not None and log is not None
    has_choices = has_spec or chose is not None
    if by and options.classifier:
        raise UsageError("give either --by or --classifier")
    if bands is not None and whole_number("bands", bands, 0, _MOST_BANDS) == 1:
        raise UsageError("one band would tell nothing; give at least 2, or 0 for a category for each value")
    bands = None if bands is None else int(bands)
    costs = split_headers(costs)
    rewards = split_headers(rewards)

    if cost is not None or reward is not None or propensity is not None:
        if has_spec:
            raise UsageError("--reward, --cost and --propensity are for a log without a spec; try --column reward=NAME")
        _refuse_for_bandit_log(options, costs=costs, rewards=rewards, column=column, learner=as_list(learner))
        source = game if log is None else log
        table, rows = read_bandit_log(
            source, chose=chose, cost=cost, reward=reward, propensity=propensity, by=by, bands=bands, run=run
        )
        return audit_bandit_log(rows, table.path, has_costs=cost is not None)

    given = as_list(learner)
    table, log, series = read_log(
        game,
        log,
        chose=chose,
        costs=costs,
        rewards=rewards,
        by=by,
        column=column or {},
        run=run,
        has_learners=bool(given),
        will_replay=bool(given or options.baseline or options.experts or options.classifier),
    )
    if log is None:
        assert series is not None
        for name, value in {"by": by, "baseline": options.baseline, "simulated": simulated}.items():
            if value:
                raise UsageError(f"--{name} needs a log that has the column `{series.game.players[0]}`")
        return audit_series(series, given, options)

    game = log.game
    if simulated and structure(game).p1_affects_transitions:
        series = None
    options = replace(options, steps=len(log) // (game.horizon or 1))
    contexts = categorize_rows(table, log, by, bands, options)
    notes = [*log.notes, *contexts.notes]
    log_name = table.path
    del table  # whose text may take as much memory as all the rest
    if by:
        options = replace(options, classifier=RecordedCategories(", ".join(by), contexts.category))

    learners = factories_for_seat(game, given, 0, options)
    steps_for(game, learners, options)  # which refuses a learner that cannot play for so long
    if learners and by and structure(game).p1_affects_transitions:
        raise GamelangError(
            f"{game.players[0]} steers the state, so a learner might not have met the log's `{by[0]}`; leave out --by "
            f'or --learner. If it would have, give --classifier a rule that reads `context("{by[0]}")`'
        )

    fixed = best_policy(log, log.groups())
    conditional = best_policy(log, log.groups(contexts.category)) if contexts.columns else fixed
    row_regrets = {"bayes": fixed.regret, "categories": conditional.regret, "clairvoyant": clairvoyant_regret(log)}
    regret = _regrets(log, row_regrets, options, has_choices, notes)

    time = elapsed_time(log)
    total_reward = float(log.reward.sum())
    earned = Amount(total_reward / time, total_reward)
    would_earn = {
        name: Amount(earned.mean + each.mean, earned.total + each.total, each.error) for name, each in regret.items()
    }

    steps = curve_steps(len(log))
    running = {name: running_totals(by_row, steps) for name, by_row in row_regrets.items()}
    learned = _out_of_sample(log, fixed.groups, conditional.groups if contexts.columns else None, options, notes)
    if learned.by_row is not None:
        running["out_of_sample"] = running_totals(learned.by_row, steps)

    may_react = bool(learners) and has_spec and series is None
    notes += _cautions(log, conditional, is_conditional=bool(contexts.columns), may_react=may_react)
    trials = try_learners(log, series, learners, options, steps.tolist(), notes)
    if len(trials) > len(given):  # a family is among them
        trials = ranked(trials, notes)
    counterfactuals = [compare_with_log(trial, log, steps.tolist()) for trial in trials]
    return Audit(
        log=log_name,
        stages=len(log),
        per=game.reward_unit,
        time=time,
        costs=bool(costs),
        by=list(contexts.columns),
        out_of_sample=learned.policy,
        out_of_sample_fixed=learned.fixed,
        context_gain=learned.context,
        basis="model" if structure(game).p1_affects_transitions else "replay",
        reward=earned if has_choices else None,
        would_earn=would_earn,
        regret=regret if has_choices else {},
        fixed=rules_of(log, fixed, None, has_choices),
        policy=rules_of(log, conditional, contexts, has_choices),
        learners=[summary for summary, _ in counterfactuals],
        notes=notes,
        steps=steps.tolist(),
        running=running,
        gains=[gains for _, gains in counterfactuals],
    )


def _refuse_for_bandit_log(options: Options, **given: object) -> None:
    """Raises a `UsageError` if an option was given that needs the reward of every action in every row."""
    given |= {name: getattr(options, name) for name in ("baseline", "experts", "classifier", "refine", "feedback")}
    for name, value in given.items():
        if value:
            raise UsageError(f"--{name} does not apply to a bandit log, which has only the chosen action's reward")


def _out_of_sample(log: Log, by_state: Groups, by_category: Groups | None, options: Options, notes: list[str]) -> Gains:
    """Scores the learned policies on the log's rows or, where P1 steers the state, on the spec. May add to `notes`."""
    if not structure(log.game).p1_affects_transitions:
        return learned_gains(log, by_state, by_category)
    if NONE in options.baseline:
        return Gains()

    gain = holdout_gain(log, Deadline(options.time_limit))
    if gain is None:
        units = "episodes" if log.game.horizon else "stages"
        notes.append(f"a gain out of sample needs at least {LEAST_LENGTH} {units} in this game")
    else:
        notes.append(
            "the gain out of sample relies on the spec: the best response to the first half of the log is scored "
            f"against the strategy of {log.game.players[1]} in the second half, taken to depend on the state alone"
        )
    return Gains(policy=gain, fixed=gain)


def _regrets(
    log: Log, row_regrets: dict[str, np.ndarray], options: Options, has_choices: bool, notes: list[str]
) -> dict[str, Amount]:
    """Returns the regret against each policy and each further baseline. The baselines may add to `notes`."""
    time = elapsed_time(log)
    regret = {}
    for name, by_row in row_regrets.items():
        total = float(by_row.sum())
        regret[name] = Amount(total / time, total)

    others = [name for name in choose_baselines(log, options) if name not in regret]
    if "swap" in others and not has_choices:
        raise UsageError("the baseline `swap` replaces the actions that were chosen, so it needs --chose")
    for name, bracket in measure_regrets(log, others, options, notes).items():
        regret[name] = Amount(bracket.middle, bracket.middle * time, error=bracket.gap / 2)
    return regret


def _cautions(log: Log, policy: Policy, *, is_conditional: bool, may_react: bool) -> list[str]:
    """Says which of the audit's assumptions could mislead for this log."""
    first, second = log.game.players
    notes = []
    if structure(log.game).p1_affects_transitions:
        notes.append(
            f"{first} steers the state, and other actions would have led elsewhere: the best actions here take the "
            "log's states as given, so they can mislead. `best-response` allows for the steering: it is the most that "
            f"the spec lets {first} earn against the strategy of {second} that the log suggests"
        )
    if is_conditional and len(log) < _FEW_STAGES * len(policy.action):
        notes.append(f"the policy has fewer than {_FEW_STAGES} stages for each of its rules, so hindsight flatters it")
    if may_react and log.game.actions[1].width > 1:
        notes.append(f"this assumes that {second} would not have reacted to different play")
    return notes
