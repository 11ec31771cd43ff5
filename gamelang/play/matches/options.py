"""The options that the commands which play games share, and the checks of their values."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from gamelang.model.game import Game
from gamelang.play.engine.advice import Classifier
from gamelang.play.engine.match import Conditions
from gamelang.play.players.options import MIXED, PlayerOptions
from gamelang.support import limits
from gamelang.support.arguments import as_list
from gamelang.support.checks import number_up_to, whole_number
from gamelang.support.errors import UsageError, comma_list

DEFAULT_STEPS = 10_000
_MOST_STAGES = 2**53  # a float counts exactly up to here
_MOST_JOBS = 1024
_BYTES_PER_RUN = 256  # of results, at the least

# What each kind of feedback keeps from P1.
HIDDEN_BY_FEEDBACK = {
    "actions": ("policy",),
    "reward": ("other", "signal", "policy"),
    "signal": ("other", "policy"),
    "policy": (),
    MIXED: (),  # a learner is checked for this one as it is made
}


@dataclass(frozen=True)
class Options:
    """The keywords of `simulate` that say how to play and how to score. Creating an instance checks them.

    Attributes:
        steps: The length of a run, in stages or episodes. If None, `lineup.steps_for` settles it.
        runs: The number of independent runs.
        seed: The seed of all their random streams.
        jobs: The most threads to use. The default is every core.
        noise: The probability that an action is replaced by another.
        experts: The names of P1's experts.
        classifier: What sorts the stages into categories for P1.
        refine: The schedule by which the classifier's categories are refined.
        feedback: What P1 is shown, as a key of `HIDDEN_BY_FEEDBACK`. If None, it is shown whatever it reads.
        baseline: The names of the baselines. If there are none, `choice.default_baselines` picks them.
        time_limit: The seconds allowed for working out baselines. Play itself is never cut short.
    """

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
            "jobs": None if self.jobs is None else whole_number("jobs", self.jobs, 1, _MOST_JOBS),
            "noise": number_up_to("noise", self.noise, 1, "a probability, from 0 to 1"),
            "time_limit": number_up_to("time limit", self.time_limit, math.inf, "a number of seconds, from 0"),
            "experts": _list_names("experts", self.experts),
            "baseline": _list_names("baseline", self.baseline),
        }
        vars(self).update(checked)
        if self.feedback not in (None, *HIDDEN_BY_FEEDBACK):
            raise UsageError(f"feedback must be one of {comma_list(HIDDEN_BY_FEEDBACK)}, not {self.feedback!r}")
        if self.mixed and self.noise:
            raise UsageError("--feedback mixed does not go with --noise, which replaces the actions that are drawn")
        if not isinstance(self.classifier, str | Classifier | None):
            raise UsageError(f"the classifier must be a name, not {self.classifier!r}")
        limits.require("bytes", _BYTES_PER_RUN * self.runs, "the results of that many runs need {} bytes")

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> "Options":
        """Makes options from a command's keywords, ignoring those that are not options."""
        return cls(**{each.name: keywords[each.name] for each in fields(cls) if each.name in keywords})

    @property
    def mixed(self) -> bool:
        """Whether learners are updated with expected payoffs."""
        return self.feedback == MIXED

    @property
    def conditions(self) -> Conditions:
        """The options that the engine needs."""
        return Conditions(self.runs, self.seed, self.jobs, self.noise)

    def player_options(self, game: Game) -> PlayerOptions:
        """Returns the options that players are built with."""
        stages = (self.steps or DEFAULT_STEPS) * (game.horizon or 1)
        return PlayerOptions(stages, self.experts, self.classifier, self.refine, self.feedback, self.noise)


def _list_names(option: str, given: object) -> tuple[str, ...]:
    """Lists the names given for an option, each once. One text may hold several: `a, b(1, 2)` or `[a, b(1, 2)]`."""
    found = []
    for text in as_list(given):
        if not isinstance(text, str):
            raise UsageError(f"{option} takes names, not {text!r}")
        found += split_at_commas(re.sub(r"^\[(.*)\]$", r"\1", text.strip()))
    return tuple(dict.fromkeys(found))


def split_at_commas(text: str) -> list[str]:
    """Splits text at the commas that are outside all brackets and quotes, and strips the parts."""
    parts = []
    depth = 0
    start = 0
    for mark in re.finditer(r'"[^"]*"|[][(){},]', text):
        if mark[0] in "[({":
            depth += 1
        elif mark[0] in "])}":
            depth -= 1
        elif mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()]
