"""Prepares learners for `--feedback mixed`, under which they are updated with expected payoffs."""

from dataclasses import replace

from gamelang.language.checker.program_resolver import Seating
from gamelang.language.checker.programs import Program
from gamelang.play.players.options import MIXED
from gamelang.play.players.resolve import Selection
from gamelang.support.errors import SpecError

_REASONS = {
    "other": ("the opponent's action", "it gives the mixed action, which `payoff(a, other)` and `reward` can use"),
    "signal": ("the signal", "it gives expected payoffs, in `payoff(a, other)` and `reward`"),
}


def checked_learner(learner: Selection, seating: Seating, feedback: str | None) -> Program:
    """Checks a `learner` program for the feedback that it will get.

    Under mixed feedback, `other` is the opponent's mixed action. So is `me` the learner's own, unless the program needs
    it as an action, as in `loss[me]`. Then it is the action drawn, throughout the program.

    Raises:
        SpecError: If it reads something that mixed feedback does not give.
    """
    program = learner.checked(seating)
    if feedback != MIXED:
        return program

    seat = seating.seat
    other = (1 - seat,) if seating.game.actions[1 - seat].width > 1 else ()
    program = learner.checked(replace(seating, mixed=(seat, *other)))
    for what, (description, hint) in _REASONS.items():
        if what in program.sees and (other or what != "other"):
            message = f"`{learner.names[0]}` reads {description}, which --feedback mixed does not give"
            raise SpecError.at(program.sees[what], message, hint)
    if "me" in program.sees:
        return learner.checked(replace(seating, mixed=other))
    return program
