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


def make_baseline(name: str, context: Context) -> Baseline:
    """Returns the baseline that a user named, such as `bayes` or `order(2)`, or raises a `UsageError`."""
    name = "".join(name.split()).replace("_", "-")
    kind = re.sub(r"\((k=)?\d{1,9}\)$", "(k)", name)
    if kind not in BASELINES or name.endswith("(k)"):
        known = [each.replace("(k)", "(2)") for each in BASELINES]
        hint = did_you_mean(name, known) or f"the choices are {comma_list(known, 99)}"
        raise UsageError(f"there is no baseline `{name}`; {hint}")
    make = import_from("gamelang.play.regret", BASELINES[kind])
    return make(name, context)


def classical(game: Game) -> list[str]:
    """Lists, best first, the baselines in hindsight that follow the game's objective if the opponent does not react.

    `bayes` takes the states visited as given and weighs all stages alike, so steering or a discount rules it out.
    """
    names = ["markov-policies"] if game.horizon else []
    if game.discount is None and not structure(game).p1_affects_transitions:
        names.append("bayes")
    return names
