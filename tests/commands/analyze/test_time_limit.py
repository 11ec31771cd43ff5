"""What `analyze` does first when time is short. The clock moves only when a test moves it."""

import threading
from dataclasses import replace

import pytest

import gamelang
from gamelang.commands.analyze import analyzer
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.formats import load
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.support import progress
from gamelang.support.errors import GamelangError

PENNIES = """
actions guesser: heads, tails
actions coin: heads, tails
reward guesser = guesser == coin
strategy alternating for coin {
  memory k: 0..1 = 0
  play if k == 0 then heads else tails
  update { k = 1 - k }
}
strategy biased for coin = {heads: 0.7, tails: 0.3}
"""


@pytest.fixture
def clock(monkeypatch):
    seconds = [0.0]
    monkeypatch.setattr(progress, "now", lambda: seconds[0])
    return seconds


def slow_down(solver, clock, needs):
    """Makes `solver`, whose last argument is a deadline, take `needs(*arguments)` seconds or else be cut short."""

    def solve(*arguments):
        deadline = arguments[-1]
        seconds = needs(*arguments)
        found = solver(*arguments[:-1], progress.Deadline())
        if not seconds or deadline.allows(seconds):
            clock[0] += seconds
            return found
        clock[0] += deadline.remaining
        return replace(found, bracket=Bracket(-9, 9, False))

    return solve


def slow_automata(monkeypatch, clock, seconds):
    def needs(game, opponent, *_):
        return seconds if isinstance(opponent, Controller) else 0

    monkeypatch.setattr(analyzer, "best_response", slow_down(analyzer.best_response, clock, needs))


def test_a_given_point_comes_before_the_declared_opponents(monkeypatch, clock):
    slow_automata(monkeypatch, clock, 1000)
    monkeypatch.setattr(ConvexBayes, "at", slow_down(ConvexBayes.at, clock, lambda *_: 7))
    result = gamelang.analyze(gamelang.parse(PENNIES), at="heads=0.6,tails=0.4", time_limit=10)
    assert result.points[0].converged and result.points[0].upper == pytest.approx(0.6, abs=1e-4)
    assert result.notes[-1].endswith("raise --time-limit to narrow the best response to alternating")
    assert clock[0] == pytest.approx(10)


def test_a_named_opponent_comes_before_the_value(monkeypatch, clock):
    slow_automata(monkeypatch, clock, 7)
    monkeypatch.setattr(analyzer, "game_value", slow_down(analyzer.game_value, clock, lambda *_: 1000))
    result = gamelang.analyze(gamelang.parse(PENNIES), against="alternating", time_limit=10)
    assert result.opponents[0].best_response.middle == pytest.approx(1)
    assert result.notes[-1].endswith("raise --time-limit to narrow the value")
    assert clock[0] <= 10


def test_a_best_response_gets_the_time_that_the_envelopes_left(monkeypatch, clock):
    slow_automata(monkeypatch, clock, 5.5)
    result = gamelang.analyze(gamelang.parse(PENNIES), "cbe", time_limit=10)
    assert [each.name for each in result.opponents] == ["alternating", "biased"]
    assert [each.best_response.middle for each in result.opponents] == pytest.approx([1, 0.7])
    assert result.notes == []


def test_more_time_is_not_advised_for_a_search_that_stopped_by_itself(monkeypatch, clock):
    def stalling(*_):
        clock[0] += 6
        return EnvelopeValue(True, Bracket(0.6, 0.7, False))

    monkeypatch.setattr(ConvexBayes, "guarantee", stalling)
    result = gamelang.analyze(gamelang.parse(PENNIES), "cbe", against="biased", time_limit=10)
    assert result.notes[-1].endswith("number; more time is unlikely to help with cbe against biased")


def test_cheap_answers_are_still_given_when_compiling_took_all_the_time(monkeypatch, clock):
    def slow_check(*arguments):
        clock[0] += 8
        return check_model(*arguments)

    check_model = load.check_model
    monkeypatch.setattr(load, "check_model", slow_check)
    result = gamelang.analyze("example-1", time_limit=3)
    assert result.value.converged and 1 / 4 in result.value
    assert result.notes == ["compiling the game took 8.0 s, and the time limit is 3 s"]


def test_exploring_the_states_stops_at_the_limit(monkeypatch, tmp_path):
    spec = tmp_path / "dice.game"
    spec.write_text(
        "actions p: 0..9  state s: 0..9999  chance a = uniform(0..999)  chance b = uniform(0..999)\n"
        "transition s = (s + p + (a * b == 77)) % 10000  reward p = s"
    )
    minutes = iter(range(0, 10**6, 60))
    monkeypatch.setattr(progress, "now", lambda: next(minutes))
    threads = threading.active_count()
    with pytest.raises(GamelangError, match=r"limit of 30 s ran out while compiling the game: it had explored \d+ of"):
        gamelang.analyze(spec)
    assert threading.active_count() == threads
