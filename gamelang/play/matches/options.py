"""The options that every study of play shares, and the checks of their values."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from gamelang.model.game import Game
from gamelang.play.engine.advice import Classifier
from gamelang.play.engine.match import Conditions
from gamelang.play.players.options import PlayerOptions
from gamelang.support import limits
from gamelang.support.arguments import several
from gamelang.support.errors import UsageError, comma_list

DEFAULT_STEPS = 10_000
_MOST_STAGES = 2**53

# What each kind of feedback keeps from P1.
HIDDEN_BY_FEEDBACK = {
    "actions": ("policy",),
    "reward": ("other", "signal", "policy"),
    "signal": ("other", "policy"),
    "policy": (),
}


@dataclass(frozen=True)
class Options:
    """The keywords of `simulate` that say how to play and to judge. Making one checks them."""

    steps: int | None = None
    runs: int = 64
    seed: int = 0
    jobs: int | None = None
    noise: float = 0.0
    experts: str | Sequence[str] = ()
    classifier: str | Classifier | None = None
    refine: str | None = None
    feedback: str | None = None
    baseline: str | Sequence[str] = ()
    time_limit: float = 30.0

    def __post_init__(self) -> None:
        checked = {
            "steps": None if self.steps is None else whole_number("steps", self.steps, 1, _MOST_STAGES),
            "runs": whole_number("runs", self.runs, 1),
            "seed": whole_number("seed", self.seed, 0),
            "jobs": None if self.jobs is None else whole_number("jobs", self.jobs, 1, 1024),
            "noise": _between("noise", self.noise, 1, "a probability, from 0 to 1"),
            "time_limit": _between("time limit", self.time_limit, math.inf, "a number of seconds, from 0"),
            "experts": _names("experts", self.experts),
            "baseline": _names("baseline", self.baseline),
        }
        vars(self).update(checked)
        if self.feedback not in (None, *HIDDEN_BY_FEEDBACK):
            raise UsageError(f"feedback must be one of {comma_list(HIDDEN_BY_FEEDBACK)}, not {self.feedback!r}")
        if not isinstance(self.classifier, str | Classifier | None):
            raise UsageError(f"the classifier must be a name, not {self.classifier!r}")
        limits.require("bytes", 256 * self.runs, "the results of that many runs need {} bytes")

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> "Options":
        """From those of a study's keywords that are options."""
        return cls(**{each.name: keywords[each.name] for each in fields(cls) if each.name in keywords})

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.runs, self.seed, self.jobs, self.noise)

    def setup(self, game: Game) -> PlayerOptions:
        stages = (self.steps or DEFAULT_STEPS) * (game.horizon or 1)
        return PlayerOptions(stages, self.experts, self.classifier, self.refine, self.feedback)


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """An integer, which may be written as 1e6."""
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0 or not least <= value <= most:  # type: ignore[operator]
        limit = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
        raise UsageError(f"{name} must be a whole number {limit}, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def _between(name: str, value: Any, most: float, meaning: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise UsageError(f"the {name} must be {meaning}, not {value!r}")
    return float(value)


def _names(option: str, given: object) -> tuple[str, ...]:
    """Each once. Several may share one text, as in `a, b(1, 2)` or `[a, b(1, 2)]`."""
    found = []
    for text in several(given):
        if not isinstance(text, str):
            raise UsageError(f"{option} takes names, not {text!r}")
        found += split_at_commas(re.sub(r"^\[(.*)\]$", r"\1", text.strip()))
    return tuple(dict.fromkeys(found))


def split_at_commas(text: str) -> list[str]:
    """At those that are outside all brackets and quotes."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[][(){},]', text):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        if mark[0] == "," and not depth:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()]
