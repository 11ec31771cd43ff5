"""The envelopes by name, and what each promises in a given game."""

from collections.abc import Callable
from importlib import import_module
from typing import Literal, NamedTuple

from gamelang.envelopes.core.envelope import Envelope
from gamelang.model.game import Game
from gamelang.solvers.structure import structure
from gamelang.support.errors import UsageError, comma_list, did_you_mean


class Attainability(NamedTuple):
    """Whether P1 is known to be able to earn the envelope against every opponent, and what that rests on."""

    attainable: bool
    rests_on: str


def _by_state(game: Game, counts: str) -> Attainability:
    found, player = structure(game), game.players[0]
    if found.p1_affects_transitions or found.p1_affects_durations or counts != "actions":
        what = "transitions" if found.p1_affects_transitions else "durations" if counts == "actions" else "frequencies"
        return Attainability(False, f"{player} affects the {what}, so this is a benchmark that may be out of reach")
    return Attainability(True, f"{player} affects neither transitions nor durations")


def _by_state_with_anchor(game: Game, counts: str) -> Attainability:
    fault, promise = structure(game).unreachable, _by_state(game, counts)
    return promise if fault is None else Attainability(False, f"Assumption 1 fails: {fault.sentence}")


def _by_anchor(game: Game, counts: str) -> Attainability:
    anchor = structure(game).anchor
    if anchor is None:
        return _by_state_with_anchor(game, counts)
    if game.states == 1:
        return Attainability(True, "with one state, it needs no assumption")
    return Attainability(True, f"each player can force play to reach state {game.state_name(anchor)} (Assumption 1)")


class Kind(NamedTuple):
    """All that the rest of gamelang knows of an envelope, beyond what `Envelope` offers."""

    home: str  # the module and the class, which takes (game, ties, counts)
    promise: Callable[[Game, str], Attainability]
    domain: Literal["everywhere", "balanced", "best replies"] = "everywhere"  # which frequencies have a level
    convex: bool = False  # then a run's distance from it is reported
    above_value: bool = False  # it is made of best responses, so it lies between the game's value and those
    counts_signals: bool = False  # it can do without P2's actions
    any_objective: bool = False  # it finds the long-run reward even if the game has a horizon or a discount
    in_bulk: bool = False  # it has `at_many`, which is far quicker than `at` for each point


KINDS = {
    "bayes": Kind("bayes:Bayes", _by_state, any_objective=True, in_bulk=True),
    "ebe": Kind("ebe:EmpiricalBayes", _by_state_with_anchor, "best replies", above_value=True),
    "cbe": Kind("cbe:ConvexBayes", _by_anchor, "best replies", convex=True, above_value=True, counts_signals=True),
    "ebe-state": Kind(
        "ebe_state:StateBased", _by_state_with_anchor, above_value=True, any_objective=True, in_bulk=True
    ),
    "cbe-state": Kind("cbe_state:ConvexStateBased", _by_anchor, convex=True, above_value=True),
    "ebe-feasible": Kind("ebe_feasible:Feasible", _by_state_with_anchor, "balanced", above_value=True),
    "cbe-feasible": Kind(
        "cbe_feasible:ConvexFeasible", _by_anchor, "balanced", convex=True, above_value=True, counts_signals=True
    ),
    # With one state a forecast is a stationary strategy, so what calibrated play attains is `cbe`, word for word.
    "calibration": Kind(
        "cbe:ConvexBayes", _by_anchor, "best replies", convex=True, above_value=True, counts_signals=True
    ),
    "temporal": Kind("temporal:Temporal", _by_anchor, above_value=True),
}
NAMES = tuple(KINDS)


def make_envelope(name: str, game: Game, ties: str = "all", counts: str = "actions") -> Envelope:
    if name not in KINDS:
        raise UsageError(
            f"there is no envelope `{name}`; {did_you_mean(name, NAMES) or f'use {comma_list(NAMES, 99)}'}"
        )
    if not KINDS[name].any_objective:
        game.require_long_run(f"`{name}` bounds the long-run reward")
    module, _, kind = KINDS[name].home.partition(":")
    return getattr(import_module(f"gamelang.envelopes.kinds.{module}"), kind)(game, ties, counts)


def attainability(name: str, game: Game, counts: str = "actions") -> Attainability:
    """For an envelope that accepts the game."""
    return KINDS[name].promise(game, counts)
