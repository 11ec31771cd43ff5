"""How much the play that really happened left on the table, and which policy would have done better."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Never

import numpy as np

from gamelang.commands.audit.counterfactual import Counterfactual, best_response_regret, counterfactual
from gamelang.commands.audit.hindsight import Policy, best_policy
from gamelang.commands.shared.result import strict_json
from gamelang.formats.load import as_game
from gamelang.model.bracket import Bracket
from gamelang.model.game import Label
from gamelang.play.engine.match import Conditions
from gamelang.play.logs import logs, spec_logs
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.logs import Log
from gamelang.play.logs.replay import CategoryOfRows, Recorded, RecordedCategories, replay
from gamelang.play.matches.lineup import factories_for_seat, steps_for
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import NONE, context_of
from gamelang.play.regret import registry
from gamelang.play.regret.baseline import DISTANCE, Played
from gamelang.solvers.structure import structure
from gamelang.support.arguments import several
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.progress import Deadline
from gamelang.tables.records import Table

_CURVE_POINTS = 200
_FEW_STAGES = 10
_BEST_RESPONSE = "best-response"


@dataclass(frozen=True)
class Amount:
    mean: float  # per stage, unit of time or episode
    total: float
    error: float = 0.0  # the most by which `mean` can be off, where a baseline is only bracketed


@dataclass(frozen=True)
class Rule:
    """One line of a policy."""

    when: dict[str, Label]
    action: Label
    stages: int
    regret: float | None  # in total, over those stages; None if the log has no choices


@dataclass(frozen=True)
class Audit:
    log: str
    stages: int
    per: str  # what a mean is taken over: "stage", "unit of time" or "episode"
    time: float  # how many of those the log has
    costs: bool  # whether the log has costs, of which rewards are the negatives
    by: list[str]
    reward: Amount | None  # None if the log has no choices
    would_earn: dict[str, Amount]  # `bayes`, `categories`, `clairvoyant`, and any others that were asked for
    regret: dict[str, Amount]  # against each of those; empty if the log has no choices
    fixed: list[Rule]  # the best action in each state, as in `bayes`
    policy: list[Rule]  # the best in each state and category, as in `categories`
    learners: list[Counterfactual]  # with no choices, gains here and below are over the best fixed action
    notes: list[str]
    steps: list[int] = field(repr=False)
    running: dict[str, np.ndarray] = field(repr=False, compare=False)  # total regrets at `steps`
    gains: list[np.ndarray] = field(repr=False, compare=False)  # and each learner's total gain

    def table(self) -> list[dict[str, Any]]:
        """The best conditional policy."""
        return [
            {**rule.when, "best_action": rule.action, "stages": rule.stages, "regret": rule.regret}
            for rule in self.policy
        ]

    def to_json(self) -> dict[str, Any]:
        return strict_json(
            {name: each for name, each in vars(self).items() if name not in ("steps", "running", "gains")}
        )


def audit(
    game: Any = None,
    log: Any = None,
    *,
    chose: str | None = None,
    costs: str | Sequence[str] = (),
    rewards: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    column: Mapping[str, str] | None = None,
    learner: object = (),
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
) -> Audit:
    """`audit(spec, log)`, or with no spec `audit(log, chose="route", costs=["A", "B"])`.

    A log is a CSV file, a pandas DataFrame or a dict of columns, with a row for each stage. `column` maps a player,
    a state variable or an action to its header. Without `chose`, the policies are compared with each other. The
    keywords from `learner` on are those of `simulate`; `runs`, `seed` and `jobs` apply to the learners.
    """
    if refused:
        raise UsageError(f"audit has no option `{min(refused)}`")
    settings = Options.among(locals())
    by = several(by)
    is_bare = game is None or log is None
    has_choices = chose is not None or not is_bare
    if by and settings.classifier:
        raise UsageError("give either --by or --classifier")
    table, found = _read(game, log, chose, _headers(costs), _headers(rewards), by, column or {})
    game, notes = found.game, list(found.notes)
    steers = structure(game).p1_affects_transitions
    settings = replace(settings, steps=len(found) // (game.horizon or 1))
    category, columns = _categories(table, found, by, settings)
    if by:
        settings = replace(settings, classifier=RecordedCategories(", ".join(by), category))
    learners = factories_for_seat(game, learner, 0, settings)
    steps_for(game, learners, settings)
    if learners and by and steers:
        raise GamelangError(
            f"{game.players[0]} steers the state, so a learner would not have met the log's `{by[0]}`; "
            "leave out --by or --learner"
        )

    time = float(found.duration.sum()) / (game.horizon or 1)
    fixed = best_policy(found, np.zeros_like(category))
    policy = best_policy(found, category) if columns else fixed
    policies = {"bayes": fixed, "categories": policy, "clairvoyant": best_policy(found, found.actions[1])}
    totals = {name: float(each.regret.sum()) for name, each in policies.items()}
    regret = {name: Amount(total / time, total) for name, total in totals.items()}
    asked = settings.baseline or [_BEST_RESPONSE] * steers + ["experts"] * bool(settings.experts)
    others = [name for name in asked if name not in (*regret, NONE)]
    if "swap" in others and not has_choices:
        raise UsageError("the baseline `swap` replaces the actions that were chosen, so it needs --chose")
    brackets = _regrets(found, [name for name in others if name != _BEST_RESPONSE], settings, notes)
    if _BEST_RESPONSE in others:
        brackets[_BEST_RESPONSE] = best_response_regret(found, Deadline(settings.time_limit))
    for name, each in brackets.items():
        regret[name] = Amount(each.middle, each.middle * time, each.gap / 2)

    steps = np.unique(np.linspace(0, len(found), _CURVE_POINTS + 1).round().astype(int))[1:]
    tried = [counterfactual(found, each, settings, steps.tolist()) for each in learners]
    earned = Amount(float(found.reward.sum()) / time, float(found.reward.sum()))
    would_earn = {
        name: Amount(earned.mean + each.mean, earned.total + each.total, each.error) for name, each in regret.items()
    }
    return Audit(
        log=table.path,
        stages=len(found),
        per=game.reward_unit,
        time=time,
        costs=bool(_headers(costs)),
        by=list(columns),
        reward=earned if has_choices else None,
        would_earn=would_earn,
        regret=regret if has_choices else {},
        fixed=_rules(found, fixed, {}, has_choices),
        policy=_rules(found, policy, columns, has_choices),
        learners=[each for each, _ in tried],
        notes=notes + _cautions(found, policy, bool(columns), bool(learners), bare=is_bare),
        steps=steps.tolist(),
        running={name: each.gained[steps - 1] for name, each in policies.items()},
        gains=[gains for _, gains in tried],
    )


def _headers(given: str | Sequence[str]) -> list[str]:
    """One text is split at its commas; in a list, a header may hold one."""
    if isinstance(given, str) and given:
        return [each.strip() for each in given.split(",")]
    return [] if isinstance(given, str) else [*map(str, several(given))]


def _read(
    game: Any,
    log: Any,
    chose: str | None,
    costs: Sequence[str],
    rewards: Sequence[str],
    by: list[str],
    column: Mapping[str, str],
) -> tuple[Table, Log]:
    if not isinstance(column, Mapping) or not all(
        isinstance(each, str) for each in [*by, *column.values(), chose or ""]
    ):
        raise UsageError("`chose` and `by` take headers, and `column` a dict from names to headers")
    if game is not None and log is not None:
        if chose or costs or rewards:
            raise UsageError("--chose, --costs and --rewards are for a log without a spec; leave out the spec, or them")
        game = as_game(game)
        headers = logs.headers_for(spec_logs.names_in(game), column)
        table = as_table(log, [*headers.values(), *by])
        return table, spec_logs.spec_log(table, game, headers)
    if bool(costs) == bool(rewards) or (game is None and log is None):
        raise UsageError(
            "give a spec and a log; or a log alone, with either --costs or --rewards, as in --chose route --costs A,B,C"
        )
    headers = logs.headers_for(costs or rewards, column)
    table = as_table(game if log is None else log, [*several(chose), *headers.values(), *by])
    return table, logs.log_without_spec(table, chose, headers, -1 if costs else 1)


def _categories(table: Table, log: Log, by: list[str], settings: Options) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's category, and the columns that name it."""
    if rule := context_of(log.game, settings).classifier:
        record = replay(log, None, [CategoryOfRows(rule, len(log))], [len(log)], Conditions(runs=1))
        _, first, category = np.unique(record.readings[0]["category"][0, 0], return_index=True, return_inverse=True)
        return category, {rule.name: np.array([f"as in stage {row + 1:,}" for row in first], object)[category]}
    category = np.zeros(len(log), np.int64)
    columns: dict[str, np.ndarray] = {}
    for header in by:
        values, index = table.distinct(header)
        category = np.unique(category * len(values) + index, return_inverse=True)[1] if columns else index
        columns[header] = np.array(values, object)[index]
    return category, columns


def _regrets(log: Log, asked: list[str], settings: Options, notes: list[str]) -> dict[str, Bracket]:
    """Against the baselines of `simulate`."""
    if not asked:
        return {}
    context = context_of(log.game, settings)
    baselines = [registry.make_baseline(name, context) for name in asked]
    for name, baseline in zip(asked, baselines, strict=True):
        if baseline.needs_strategy:
            raise GamelangError(f"`{name}` needs the opponent's strategy, which a log does not show")
    record, deadline = replay(log, None, baselines, [len(log)], Conditions(runs=1)), Deadline(settings.time_limit)
    time = np.full((1, 1), log.duration.sum() / (log.game.horizon or 1))
    played = Played(Recorded(log, 1), np.full((1, 1), len(log)), time, log.excess.sum() / time, deadline, notes)
    return {
        name: Bracket(bounds.lower.item(), bounds.upper.item())
        for baseline, readings in zip(baselines, record.readings, strict=True)
        for name, bounds in baseline.regrets(readings, played).items()
        if name != DISTANCE
    }


def _rules(log: Log, policy: Policy, columns: Mapping[str, np.ndarray], has_choices: bool) -> list[Rule]:
    game, actions, state = log.game, log.game.actions[0], log.state[policy.first_row]
    when = {name: values[policy.first_row].tolist() for name, values in columns.items()}
    states = {each: game.assignment(each) for each in set(state.tolist())}
    label = actions.index(state, policy.action)
    regrets = policy.regret.tolist() if has_choices else [None] * len(state)
    lines = zip(state.tolist(), label.tolist(), policy.stages.tolist(), regrets, *when.values(), strict=True)
    return [
        Rule(dict(zip(when, values, strict=True)) | states[here], actions.labels[action], stages, regret)
        for here, action, stages, regret, *values in lines
    ]


def _cautions(log: Log, policy: Policy, conditional: bool, learners: bool, bare: bool) -> list[str]:
    (first, second), notes = log.game.players, []
    if structure(log.game).p1_affects_transitions:
        notes.append(
            f"{first} steers the state, and other actions would have led elsewhere: the best actions here take the "
            "log's states as given, so they can mislead. `best-response` allows for the steering: it is the most that "
            f"the spec lets {first} earn against the strategy of {second} that the log suggests"
        )
        if learners:
            notes.append(
                "what a learner would have earned cannot be known from the log, so it is simulated on the spec, "
                "against that strategy"
            )
    if conditional and len(log) < _FEW_STAGES * len(policy.stages):
        notes.append(f"the policy has fewer than {_FEW_STAGES} stages for each of its rules, so hindsight flatters it")
    if learners and not bare and log.game.actions[1].width > 1:
        notes.append(f"this assumes that {second} would not have reacted to different play")
    return notes
