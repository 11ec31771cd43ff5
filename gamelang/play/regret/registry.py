"""The baselines by name, and which of them a game gets by default."""

import re

from gamelang.envelopes.kinds.registry import NAMES as ENVELOPES
from gamelang.model.game import Game
from gamelang.play.regret.baseline import Baseline, Context
from gamelang.solvers.structure import structure
from gamelang.support.errors import UsageError, comma_list, did_you_mean
from gamelang.support.lazy import import_from

# Each value names a class or function of this package, `make(name, context) -> Baseline`, which is imported on demand.
BASELINES = {
    **dict.fromkeys(ENVELOPES, "envelopes:against_envelope"),
    "order(k)": "conditional:Order",
    "shifting(k)": "shifting:shifting",
    "experts": "experts:BestExpert",
    "categories": "conditional:ByCategory",
    "swap": "conditional:Swap",
    "clairvoyant": "conditional:Clairvoyant",
    "truth": "truth:Truth",
    "best-response": "response:BestResponse",
    "fixed-policies": "fixed:FixedPolicies",
    "markov-policies": "episodic:MarkovPolicies",
    "general-policies": "episodic:GeneralPolicies",
    "expert-policies": "episodic:ExpertPolicies",
}

# The baselines whose values depend on the opponent alone, so that their regrets follow the game's objective. In a
# discounted game, those regrets are discounted totals.
BY_OBJECTIVE = ("best-response", "fixed-policies")

# The baselines that apply under mixed feedback.
_UNDER_MIXED = {
    **dict.fromkeys(("bayes", "swap", "clairvoyant"), "mixed:MixedConditional"),
    **{kind: BASELINES[kind] for kind in ("shifting(k)", "experts", *BY_OBJECTIVE)},
}
_FOR_P1_ALONE = ("experts", "categories", "markov-policies", "general-policies", "expert-policies")


def make_baseline(name: str, context: Context) -> Baseline:
    """Returns the baseline that a user named, such as `bayes` or `order(2)`, or raises a `UsageError`."""
    name = _spelt_plainly(name)
    kind = _kind_of(name)
    if kind not in BASELINES or name.endswith("(k)"):
        known = [each.replace("(k)", "(2)") for each in BASELINES]
        hint = did_you_mean(name, known) or f"the choices are {comma_list(known, 99)}"
        raise UsageError(f"there is no baseline `{name}`; {hint}")
    reason = refusal(name, context)
    if reason:
        raise UsageError(reason)
    make = import_from("gamelang.play.regret", (_UNDER_MIXED if context.mixed else BASELINES)[kind])
    return make(name, context)


def refusal(name: str, context: Context) -> str | None:
    """Returns why a baseline does not apply to the context's game, feedback or seat, or None if it does."""
    kind = _kind_of(name)
    if context.game.restarts_at_goal and kind not in BY_OBJECTIVE:
        return f"`{name}` does not apply to a game with `until`; use {' or '.join(BY_OBJECTIVE)}"
    if context.mixed and kind not in _UNDER_MIXED:
        return f"`{name}` does not apply under --feedback mixed; those that do are {comma_list(_UNDER_MIXED, 99)}"
    if context.real_game is not None and kind in _FOR_P1_ALONE:
        return f"`{name}` is for {context.real_game.players[0]} alone"
    return None


def _spelt_plainly(name: str) -> str:
    return "".join(name.split()).replace("_", "-")


def _kind_of(name: str) -> str:
    """Returns a baseline's key in `BASELINES`, such as `order(k)` for `order(2)`."""
    return re.sub(r"\((k=)?\d{1,9}\)$", "(k)", _spelt_plainly(name))


def classical(game: Game) -> list[str]:
    """Lists, best first, the baselines in hindsight that follow the game's objective if the opponent does not react.

    `bayes` takes the states visited as given and weighs all stages alike, so steering, a goal or a discount rules it
    out.
    """
    names = ["markov-policies"] if game.horizon else []
    if game.discount is None and not game.restarts_at_goal and not structure(game).p1_affects_transitions:
        names.append("bayes")
    return names
