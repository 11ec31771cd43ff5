"""Shares one time limit among many questions."""

from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from gamelang.model.bracket import Bracket
from gamelang.support import progress
from gamelang.support.progress import NEVER, Deadline

_ROUNDS = 4
# This share of its longest turn may still be enough for a question, because envelopes keep what they learn, and a
# first turn may have gone on loading kernels.
_LEAST_RETRY = 0.2


class Answer(Protocol):
    @property
    def bracket(self) -> Bracket | None:
        """None where there is proved to be no number."""


A = TypeVar("A", bound=Answer)


class Question(Generic[A]):
    """A search for one bracket, which may be run several times.

    Attributes:
        subject: What the bracket is of, for messages.
        answer: The best so far, or None if it has not been asked.
        wants_time: Whether it is still unasked, or its last search was cut short before it converged.
        longest_turn: The most seconds that it has been allowed.
    """

    def __init__(self, subject: str, search: Callable[[Deadline], A]) -> None:
        self.subject = subject
        self.answer: A | None = None
        self.wants_time = True
        self.longest_turn = 0.0
        self._search = search

    @property
    def converged(self) -> bool:
        return self.answer is not None and _converged(self.answer)

    def ask(self, seconds: float) -> None:
        deadline = Deadline(seconds)
        answer = self._search(deadline)
        if self.answer is None or _converged(answer) or _gap(answer) <= _gap(self.answer):
            self.answer = answer
        self.wants_time = deadline.cut_short and not self.converged
        self.longest_turn = max(self.longest_turn, seconds)


def share_out(questions: Sequence[Question], deadline: Deadline, description: str, cutoff: Deadline = NEVER) -> None:
    """Gives the questions equal turns. Those that are cut short then share what the others left.

    Args:
        questions: Those that want no more time are skipped.
        deadline: When the last turn ends.
        description: For the progress bar.
        cutoff: Until this passes too, a new question is still asked for the bracket that comes at once.
    """
    with progress.task(description) as report:
        for _ in range(_ROUNDS):
            pending = _worth_asking(questions, deadline.remaining)
            if not pending:
                return
            equal_turn = deadline.remaining / len(pending)
            waiting = 0  # those of this round that were cut short
            for done, question in enumerate(pending):
                if not (cutoff if question.answer is None else deadline).remaining:
                    continue
                left = len(pending) - done
                # Time that earlier questions left is split with those that wait for another turn.
                seconds = max(min(equal_turn, deadline.remaining / left), deadline.remaining / (left + waiting))
                question.ask(seconds)
                waiting += question.wants_time
                report(1 - (left - 1 + waiting) / len(questions))


def _worth_asking(questions: Sequence[Question], seconds: float) -> list[Question]:
    """Of those that want time, as many as can split `seconds` and have a longer turn than before.

    If none can, it is as many as can have a turn that is not much shorter. Those never asked are always included.
    """
    wanting = [question for question in questions if question.wants_time]
    for ratio in (1.0, _LEAST_RETRY):
        kept = sorted(wanting, key=lambda question: (question.answer is not None, question.longest_turn))
        while kept and kept[-1].answer is not None and seconds / len(kept) <= ratio * kept[-1].longest_turn:
            kept.pop()
        if chosen := set(kept):
            return [question for question in wanting if question in chosen]
    return []


def _converged(answer: Answer) -> bool:
    return answer.bracket is None or answer.bracket.converged


def _gap(answer: Answer) -> float:
    return answer.bracket.gap if answer.bracket else 0.0
