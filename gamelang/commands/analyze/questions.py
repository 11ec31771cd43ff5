"""Shares one time limit among many searches, each of which narrows one bracket."""

from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from gamelang.model.bracket import Bracket
from gamelang.support import progress
from gamelang.support.progress import NEVER, Deadline

_ROUNDS = 4

# This share of its longest turn may still be enough for a question, because envelopes keep what they learn, and a
# first turn may have gone on loading kernels.
_LEAST_RETRY_SHARE = 0.2


class Answer(Protocol):
    """What a search returns."""

    @property
    def bracket(self) -> Bracket | None:
        """The bracket on the number, or None if it is proved that there is no number."""


AnswerType = TypeVar("AnswerType", bound=Answer)


class Question(Generic[AnswerType]):
    """A search for one bracket, which may be run several times. Each run is a turn.

    Attributes:
        subject: What the bracket is on, for messages.
        answer: The best answer so far, or None before the first turn.
        wants_time: Whether it has had no turn, or its last turn was cut short before the bracket converged.
        longest_turn: The most seconds that it has been allowed.
    """

    def __init__(self, subject: str, search: Callable[[Deadline], AnswerType]) -> None:
        self.subject = subject
        self.answer: AnswerType | None = None
        self.wants_time = True
        self.longest_turn = 0.0
        self._search = search

    @property
    def converged(self) -> bool:
        """Whether there is an answer, and nothing is left to narrow."""
        return self.answer is not None and _has_converged(self.answer)

    def ask(self, seconds: float) -> None:
        """Runs the search for up to so many seconds, and keeps its answer unless an earlier one was narrower."""
        deadline = Deadline(seconds)
        answer = self._search(deadline)
        if self.answer is None or _has_converged(answer) or _gap(answer) <= _gap(self.answer):
            self.answer = answer
        self.wants_time = deadline.cut_short and not self.converged
        self.longest_turn = max(self.longest_turn, seconds)


def share_time(questions: Sequence[Question], deadline: Deadline, description: str, cutoff: Deadline = NEVER) -> None:
    """Gives the questions equal turns. Those that are cut short then share what the others left, for a few rounds.

    Args:
        questions: The questions, in order. Those that want no more time are skipped.
        deadline: When the last turn ends.
        description: The label of the progress bar.
        cutoff: Until this passes too, a question that has no answer is still asked for the bracket that comes at once.
    """
    with progress.task(description) as report:
        for _ in range(_ROUNDS):
            pending = _worth_asking(questions, deadline.remaining)
            if not pending:
                return

            equal_turn = deadline.remaining / len(pending)
            cut_short = 0  # how many questions of this round want another turn
            for done, question in enumerate(pending):
                last_chance = cutoff if question.answer is None else deadline
                if not last_chance.remaining:
                    continue

                # Time that earlier questions left over is split with those that want another turn.
                left = len(pending) - done
                least_turn = min(equal_turn, deadline.remaining / left)
                question.ask(max(least_turn, deadline.remaining / (left + cut_short)))
                if question.wants_time:
                    cut_short += 1
                report(1 - (left - 1 + cut_short) / len(questions))


def _worth_asking(questions: Sequence[Question], seconds: float) -> list[Question]:
    """Chooses as many of the questions that want time as can split `seconds` and have a longer turn than before.

    If none can, it chooses as many as can have a turn that is not much shorter. Those never asked are always chosen.
    """
    candidates = [question for question in questions if question.wants_time]
    for least_share in (1.0, _LEAST_RETRY_SHARE):
        by_need = sorted(candidates, key=lambda question: (question.answer is not None, question.longest_turn))
        while by_need:
            neediest = by_need[-1]
            if neediest.answer is None or seconds / len(by_need) > least_share * neediest.longest_turn:
                chosen = set(by_need)
                return [question for question in candidates if question in chosen]
            by_need.pop()
    return []


def _has_converged(answer: Answer) -> bool:
    return answer.bracket is None or answer.bracket.converged


def _gap(answer: Answer) -> float:
    return answer.bracket.gap if answer.bracket else 0.0
