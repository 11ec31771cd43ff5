"""Explains and guards against the effects of distributions that have no greatest value, such as `poisson`."""

from collections.abc import Iterator

import numpy as np

from gamelang.language.checker.spec import Draw, Spec
from gamelang.language.ir import terms
from gamelang.language.ir.terms import Const, Fail
from gamelang.language.syntax import tree
from gamelang.model.dynamics import group_of_items, read_only
from gamelang.model.game import Game, Quantity
from gamelang.solvers.graphs import reachable_states
from gamelang.support.errors import SpecError

# A reward comes from the far tail if outcomes that are this rare make up more than this share of its expected size.
_FAR_TAIL = 1e-21
_NEGLIGIBLE_SHARE = 1e-9
_LEAST_GROWTH = 1e6  # of such a reward over the smallest; this tells it from an ordinary reward for a rare event
_RAREST_STEP_TO_GOAL = 1e-15  # the mass that is left out is at most 1e-9 of this


def advice_on_tail(spec: Spec, failure: Fail) -> str:
    """Returns what to write if a failure says that a value which comes from such a distribution is out of range."""
    if failure.message[-2:-1] != ("..",):  # such a message ends with the range
        return ""
    # The failure may be a copy, in a template, so it is known by its place in the source.
    parts = terms.walk(*(draw.value for draw in _unbounded_draws(spec)))
    if not any(isinstance(part, Fail) and part.span.start == failure.span.start for part in parts):
        return ""
    low, _, high = failure.message[-3:]
    cap = "`clamp`"
    if isinstance(low, Const) and isinstance(high, Const):
        cap = f"`min({high.value}, …)` or `clamp(…, {low.value}, {high.value})`"
    return f"`poisson` and `geometric` have no greatest value: name the draw with `chance`, and cap this with {cap}"


def refuse_reward_from_tail(game: Game) -> None:
    """Raises a `SpecError` if a reward or the duration grows so fast that the tails that were left out would matter."""
    for draw in _unbounded_draws(game.spec):
        name = next((each.name for each in game.spec.yields if each.place is draw.target.place), "signal")
        if name != "signal" and _comes_from_tail(game, getattr(game, name)):
            message = "this grows so fast with a draw that its mean depends on the far tail, and may be infinite"
            raise SpecError.at(draw.loop.span, message, "cap the draw with `min`")


def refuse_goal_in_tail(game: Game) -> None:
    """Raises a `SpecError` if only the far tail could end play. With no discount or horizon, it would in the end."""
    spec: Spec = game.spec
    moved = {draw.target.place for draw in _unbounded_draws(spec)}
    if game.objective != "total" or spec.goal is None or moved.isdisjoint(_places_read(spec.goal)):
        return

    dynamics = game.dynamics
    own_state = group_of_items(dynamics.cell_start)[group_of_items(dynamics.outcome_start)]
    successor = np.where(dynamics.probability < _RAREST_STEP_TO_GOAL, own_state, dynamics.successor)
    without_tails = dynamics._replace(successor=read_only(successor, np.int32))
    if not (reachable_states(without_tails, game.start > 0) & game.terminal).any():
        until = next(each for each in spec.module.declarations if isinstance(each, tree.Until))
        message = f"this is never reached, unless by a step with a probability below {_RAREST_STEP_TO_GOAL:g}"
        hint = "the far tails of `poisson` and `geometric` are left out, so give a horizon, or a goal that is less rare"
        raise SpecError.at(until.value.span, message, hint)


def _places_read(term: terms.Term) -> set[terms.Place]:
    return {read for read in term.reads if isinstance(read, terms.Place)}


def _comes_from_tail(game: Game, quantity: Quantity) -> bool:
    if quantity.realised is None:
        return False
    dynamics = game.dynamics
    size = np.abs(quantity.realised)
    smallest = size.min(where=size > 0, initial=np.inf)
    is_far = (dynamics.probability < _FAR_TAIL) & (size > _LEAST_GROWTH * smallest)
    if not is_far.any():
        return False
    shares = size * dynamics.probability
    first = dynamics.outcome_start[:-1]
    return bool(np.any(np.add.reduceat(shares * is_far, first) > _NEGLIGIBLE_SHARE * np.add.reduceat(shares, first)))


def _unbounded_draws(spec: Spec) -> Iterator[Draw]:
    """Yields the assignments that draw from such a distribution, or read what was drawn from one in the same stage."""
    for draws in (spec.start, spec.stage):
        places: set[object] = set()
        for draw in draws:
            if not places.isdisjoint(draw.value.reads) or _is_unbounded(draw.value):
                places.add(draw.target.place)
                yield draw


def _is_unbounded(term: terms.Term) -> bool:
    if isinstance(term, terms.Weighted) and term.rule == "ratios":
        return True
    return any(_is_unbounded(part) for part in term.parts() if part.random)
