"""From each run's curves to means with intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamelang.baselines.baseline import Bounds
from gamelang.matches.estimate import Estimate, agree
from gamelang.matches.pairing import Curves
from gamelang.model.game import Game

_ROUNDING = 1e-13
_LOOSE = 1e-3  # of the reward range: a bracket wider than this is remarked on


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Averages per stage, unit of time or episode, except for the discounted return."""

    reward: Estimate
    regret: dict[str, Estimate]  # by baseline
    opponent_reward: Estimate | None = None  # in a general-sum game
    discounted_return: Estimate | None = None  # in a discounted game
    distance: Estimate | None = None  # to the set that is approached, with a baseline such as `cbe`
    figures: dict[str, Estimate] | None = None  # the learner's own, such as a calibration score

    def measures(self) -> dict[str, Estimate]:
        return flattened(self)


def flattened(scores: Scores | Curves) -> dict[str, Any]:
    """What was measured, named as in a tidy table: `reward`, `regret_bayes` and so on."""
    regrets = {f"regret_{name}": each for name, each in scores.regret.items()}
    others = {name: getattr(scores, name) for name in ("opponent_reward", "discounted_return", "distance")}
    figures = {f"learner_{name}": each for name, each in (scores.figures or {}).items()}
    measures = {"reward": scores.reward, **regrets, **others, **figures}
    return {name: each for name, each in measures.items() if each is not None}


def bounded(values: np.ndarray | Bounds) -> Bounds:
    return values if isinstance(values, Bounds) else Bounds.exact(values)


def scores_at(game: Game, curves: Curves, stop: int, certain: bool) -> Scores:
    """`certain` says that nothing in the play was left to chance."""
    least, most = rate_range(game)
    stages = curves.steps[stop]
    weight = 0.0 if game.discount is None else (1 - game.discount**stages) / (1 - game.discount)

    def estimate(values: np.ndarray | Bounds, least: float, most: float) -> Estimate:
        lower, upper = bounded(values)
        return _estimate(lower[stop], upper[stop], least, most, certain)

    def optional(values: np.ndarray | Bounds | None, least: float, most: float) -> Estimate | None:
        return None if values is None else estimate(values, least, most)

    return Scores(
        reward=estimate(curves.reward, least, most),
        regret={name: estimate(each, least - most, most - least) for name, each in curves.regret.items()},
        opponent_reward=optional(curves.opponent_reward, *rate_range(game, 1)),
        discounted_return=optional(curves.discounted_return, least * weight, most * weight),
        distance=optional(curves.distance, 0, 2),
        figures={name: estimate(each, -np.inf, np.inf) for name, each in curves.figures.items()} or None,
    )


def paired(game: Game, first: Curves, second: Curves, certain: bool) -> dict[str, Any]:
    """The reward and the regrets of `first` less those of `second`, run by run, at the last stop."""
    spread = float(np.ptp(rate_range(game)))

    def difference(left: Bounds, right: Bounds, most: float) -> Estimate:
        return _estimate(left.lower[-1] - right.upper[-1], left.upper[-1] - right.lower[-1], -most, most, certain)

    shared = [name for name in first.regret if name in second.regret]
    return {
        "reward": difference(bounded(first.reward), bounded(second.reward), spread),
        "regret": {name: difference(first.regret[name], second.regret[name], 2 * spread) for name in shared},
    }


def _estimate(lower: np.ndarray, upper: np.ndarray, least: float, most: float, certain: bool) -> Estimate:
    """Of a figure that lies between `least` and `most`, without what rounding leaves of 0."""
    noise = _ROUNDING * max(abs(least), abs(most)) if math.isfinite(most) else 0.0
    cleaned = Bounds(*(np.where(np.abs(each) < noise, 0.0, each) for each in (lower, upper)))
    found = Estimate.of(cleaned, None if certain else (least, most))
    if len(lower) == 1:
        return found
    low, high = found.ci95
    return Estimate(found.mean, (min(max(low, least), found.mean), max(min(high, most), found.mean)))


def all_agree(curves: Curves) -> bool:
    """Whether the runs have the same reward at every stop, as they do when nothing is left to chance."""
    return all(map(agree, curves.reward))


def loose_brackets(game: Game, curves: Curves) -> Iterator[str]:
    spread = float(np.ptp(rate_range(game)))
    measures = [(f"`{name}` regret", each, spread) for name, each in curves.regret.items()]
    for name, bounds, scale in measures + ([("distance", curves.distance, 1.0)] if curves.distance else []):
        if (gap := float((bounds.upper - bounds.lower).mean(axis=1).max())) > _LOOSE * scale > 0:
            yield f"the {name} is only known to within {gap:.2g}, and its interval allows for that"


def rate_range(game: Game, seat: int = 0) -> tuple[float, float]:
    """The least and the most that a run can earn per stage, unit of time or episode."""
    durations = game.duration.bounds if game.duration else (1.0,)
    rates = [(game.horizon or 1) * reward / time for reward in game.reward_of(seat).bounds for time in durations]
    return min(rates), max(rates)
