"""How questions share a time limit. The clock moves only when a test moves it."""

from typing import NamedTuple

import pytest

from gamelang.commands.analyze.questions import Question, share_time
from gamelang.model.bracket import Bracket
from gamelang.support import progress
from gamelang.support.progress import Deadline


class Answer(NamedTuple):
    bracket: Bracket


@pytest.fixture
def clock(monkeypatch):
    seconds = [0.0]
    monkeypatch.setattr(progress, "now", lambda: seconds[0])
    return seconds


def slow_question(clock, needs, turns, converges=True):
    """A question that starts afresh on each turn, and records how long each lasted."""

    def search(deadline):
        finishes = deadline.allows(needs)
        turns.append(needs if finishes else deadline.remaining)
        clock[0] += turns[-1]
        return Answer(Bracket(0, 1, finishes and converges))

    return Question("", search)


def test_time_is_shared_fairly(clock):
    turns = [[], [], [], []]
    questions = [slow_question(clock, needs, own) for needs, own in zip([99, 1, 1, 99], turns, strict=True)]
    share_time(questions, Deadline(40), "")
    assert turns == [[10, 14], [1], [1], [14]]
    assert [each.wants_time for each in questions] == [True, False, False, True]


def test_a_question_that_was_cut_short_gets_what_the_others_left(clock):
    questions = [slow_question(clock, needs, []) for needs in (20, 1, 1, 1)]
    share_time(questions, Deadline(40), "")
    assert all(each.converged for each in questions)


def test_a_search_that_stops_by_itself_wants_no_more_time(clock):
    turns = []
    question = slow_question(clock, 9, turns, converges=False)
    share_time([question], Deadline(10), "")
    share_time([question], Deadline(1000), "")
    assert turns == [9]
    assert not question.converged and not question.wants_time


def test_a_search_that_stops_early_at_a_share_of_its_turn_wants_more(clock):
    def search(deadline):
        return Answer(Bracket(0, 1, deadline.share(0.01).allows(1)))

    question = Question("", search)
    share_time([question], Deadline(10), "")
    assert question.wants_time
    share_time([question], Deadline(1000), "")
    assert question.converged


def test_a_question_keeps_its_narrowest_answer():
    brackets = iter([Bracket(0, 4, False), Bracket(1, 2, False), Bracket(0, 3, False)])
    question = Question("", lambda deadline: Answer(next(brackets)))
    for _ in range(3):
        question.ask(1)
    assert question.answer.bracket == Bracket(1, 2, False)
