"""The envelopes by name, and whether each is attainable in a given game.

To add an envelope, subclass `ScaledEnvelope` (or `Envelope`) in a module of this package, and add a `Kind` to `KINDS`.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from gamelang.envelopes.core.envelope import Envelope
from gamelang.model.game import Game
from gamelang.solvers.structure import structure
from gamelang.support.errors import UsageError, comma_list, did_you_mean
from gamelang.support.lazy import import_from


class Attainability(NamedTuple):
    """Whether P1 is known to be able to earn the envelope against every opponent, and the reason, for the user."""

    attainable: bool
    rests_on: str


def _if_passive(game: Game, counts: str) -> Attainability:
    """The rule for an envelope that is attainable if P1 affects neither the frequencies nor the durations."""
    player = game.players[0]
    if structure(game).p1_affects_transitions:
        affected = "transitions"
    elif counts != "actions":
        affected = "frequencies"
    elif structure(game).p1_affects_durations:
        affected = "durations"
    else:
        return Attainability(True, f"{player} affects neither transitions nor durations")
    return Attainability(False, f"{player} affects the {affected}, so this is a benchmark that may be out of reach")


def _if_passive_with_anchor(game: Game, counts: str) -> Attainability:
    """The rule for an envelope that also needs Assumption 1."""
    failure = structure(game).unreachable
    if failure is not None:
        return Attainability(False, f"Assumption 1 fails: {failure.sentence}. {failure.remedy}")
    return _if_passive(game, counts)


def _if_anchor(game: Game, counts: str) -> Attainability:
    """The rule for an envelope that needs only Assumption 1."""
    anchor = structure(game).anchor
    if anchor is None:
        return _if_passive_with_anchor(game, counts)
    if game.states == 1:
        return Attainability(True, "with one state, it needs no assumption")
    return Attainability(True, f"each player can force play to reach state {game.state_text(anchor)} (Assumption 1)")


class Kind(NamedTuple):
    """All that the rest of gamelang knows of an envelope, beyond the `Envelope` interface.

    Attributes:
        implementation: "module:Class" in this package. The class takes (game, ties, counts), and is imported on demand.
        attainability: Decides, from the game and what the frequencies count, whether the envelope is attainable.
        domain: Which frequencies have a level: all, those that obey flow balance, or those of best responses.
        convex: Whether the envelope is convex. A run's distance from it is then reported.
        above_value: Whether it is made of best responses, and so lies between the game's value and those.
        counts_signals: Whether it can do without P2's actions.
        any_objective: Whether it gives the long-run level even if the game has a horizon or a discount.
        in_bulk: Whether it has `at_many`, which is far quicker than calling `at` for each point.
    """

    implementation: str
    attainability: Callable[[Game, str], Attainability]
    domain: Literal["everywhere", "balanced", "best replies"] = "everywhere"
    convex: bool = False
    above_value: bool = False
    counts_signals: bool = False
    any_objective: bool = False
    in_bulk: bool = False


_CBE = Kind("cbe:ConvexBayes", _if_anchor, domain="best replies", convex=True, above_value=True, counts_signals=True)

KINDS = {
    "bayes": Kind("bayes:Bayes", _if_passive, any_objective=True, in_bulk=True),
    "ebe": Kind("ebe:EmpiricalBayes", _if_passive_with_anchor, domain="best replies", above_value=True),
    "cbe": _CBE,
    "ebe-state": Kind(
        "ebe_state:StateBased", _if_passive_with_anchor, above_value=True, any_objective=True, in_bulk=True
    ),
    "cbe-state": Kind("cbe_state:ConvexStateBased", _if_anchor, convex=True, above_value=True),
    "ebe-feasible": Kind("ebe_feasible:Feasible", _if_passive_with_anchor, domain="balanced", above_value=True),
    "cbe-feasible": Kind(
        "cbe_feasible:ConvexFeasible", _if_anchor, domain="balanced", convex=True, above_value=True, counts_signals=True
    ),
    # With one state a forecast is a stationary strategy, so what calibrated play attains is `cbe`, word for word.
    "calibration": _CBE,
    "temporal": Kind("temporal:Temporal", _if_anchor, above_value=True),
}
NAMES = tuple(KINDS)


def make_envelope(name: str, game: Game, ties: str = "all", counts: str = "actions") -> Envelope:
    """Builds an envelope of a game.

    Args:
        name: One of `NAMES`.
        game: The game.
        ties: Which best responses count: "all", "first" or "last".
        counts: What the frequencies count: "actions", "signals" or "joint".

    Raises:
        GamelangError: If the name is unknown, or the envelope does not apply to this game or these options.
    """
    if name not in KINDS:
        advice = did_you_mean(name, NAMES) or f"use {comma_list(NAMES, 99)}"
        raise UsageError(f"there is no envelope `{name}`; {advice}")
    kind = KINDS[name]
    if not kind.any_objective:
        game.require_long_run(f"`{name}` bounds the long-run reward")
    envelope_class = import_from("gamelang.envelopes.kinds", kind.implementation)
    return envelope_class(game, ties, counts)


def attainability(name: str, game: Game, counts: str = "actions") -> Attainability:
    """Returns whether the envelope `name` is attainable in a game that it accepts, and why."""
    return KINDS[name].attainability(game, counts)
