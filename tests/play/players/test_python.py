"""Learners written in Python: both forms, what they are shown, and their errors."""

import signal
import threading
import traceback
from dataclasses import dataclass

import numpy as np
import pytest

import gamelang
from gamelang.support.errors import GamelangError, UsageError

ROOMS = """
actions gate: reject
actions gate: admit when queue < 2
actions gate: flush when queue > 0
actions server: fast when queue < 2
actions server: slow, idle
state queue: 0..2 = 0
chance served = bernoulli(if server == fast then 0.7 else 0.2)
transition queue = if gate == flush then 0 else max(0, queue + (gate == admit) - served)
reward gate = 2 * (gate == admit) + served - queue
reward server = queue - 3 * served
duration = 1 + served
signal = served
"""


@pytest.fixture(scope="module")
def rooms():
    return gamelang.parse(ROOMS)


@dataclass
class Hedge:
    rate: float

    def start(self, seat):
        self.seat = seat
        self.scores = np.zeros(seat.available.shape)

    def play(self, state):
        weights = np.exp(self.rate * self.scores[state] / np.ptp(self.seat.reward_bounds)) * self.seat.available[state]
        return weights / weights.sum()

    def update(self, outcome):
        self.scores[outcome.state] += self.seat.payoff[outcome.state, :, outcome.other]


class ManyHedges:
    def start(self, seat):
        self.seat = seat
        self.runs = np.arange(seat.runs)
        self.scores = np.zeros((seat.runs, *seat.available.shape))

    def play_all(self, states):
        scores = self.scores[self.runs, states] / np.ptp(self.seat.reward_bounds)
        weights = np.exp(0.3 * scores) * self.seat.available[states]
        return weights / weights.sum(axis=1, keepdims=True)

    def update_all(self, outcomes):
        self.scores[self.runs, outcomes.state] += self.seat.payoff[outcomes.state, :, outcomes.other]


def run(game, *players, **options):
    return gamelang.simulate(game, *players, **{"steps": 40, "runs": 3, "baseline": "none", **options})


def answering(answer, method="play"):
    return type("Faulty", (), {method: lambda self, state: answer})


@pytest.mark.parametrize("seat", [0, 1])
def test_both_forms_play_exactly_as_the_built_in_does(rooms, seat):
    given = Hedge(0.3)
    rewards = []
    for learner in ("hedge(rate=0.3)", given, ManyHedges):
        players = ("uniform", learner) if seat else (learner, "uniform")
        rewards.append(run(rooms, *players, runs=70, noise=0.1).results[0].reward)
    assert rewards[0] == rewards[1] == rewards[2]
    assert vars(given) == {"rate": 0.3}


def test_outcomes_agree_with_the_report_and_can_be_kept(rooms):
    seen = []

    class Watcher(Hedge):
        update = staticmethod(seen.append)

    result = run(rooms, Watcher(0), "uniform", runs=1).results[0]
    assert result.learner == "Watcher(rate=0)"
    assert [each.t for each in seen] == list(range(40))
    assert [each.next_state for each in seen[:-1]] == [each.state for each in seen[1:]]
    seat = gamelang.Seat(rooms, 0, 40)
    cells = [(each.state, each.me, each.other) for each in seen]
    reward, duration = (sum(table[cell] for cell in cells) for table in (seat.payoff, seat.duration))
    assert reward / duration == pytest.approx(result.reward.mean)
    for each in seen:
        served = rooms.signal.labels[each.signal]
        admitted = rooms.actions[0].labels[each.me] == "admit"
        assert each.reward == 2 * admitted + served - rooms.assignment(each.state)["queue"]


def test_a_runs_own_stream_depends_only_on_the_seed_and_the_run():
    class One:
        def start(self, seat):
            self.rng = seat.rng

        def play(self, state):
            return self.rng.integers(3)

    class Many:
        def start(self, seat):
            self.rngs = seat.rngs

        def play_all(self, states):
            return [each.integers(3) for each in self.rngs]

    def ends(learner, **options):
        return [row["reward"] for row in run("rock-paper-scissors", learner, **options).curves() if row["step"] == 40]

    assert ends(One) == ends(Many, runs=5)[:3] != ends(One, seed=1)


def test_feedback_hides_from_p1_alone(rooms):
    with pytest.raises(GamelangError, match=r"`outcome\.other`: --feedback signal hides it"):
        run(rooms, Hedge(1), "uniform", feedback="signal")
    assert run(rooms, "uniform", Hedge(1), feedback="reward").results


@pytest.mark.parametrize(
    "answer, message",
    [
        ([0.5, 0.4, 0], r"sum to 0.9, not 1, in run 1, at stage 1 \(t = 0\), when queue = 0"),
        ([1.5, -0.5, 0], "gave `admit` the probability -0.5"),
        ([np.nan, 1, 0], "gave `reject` the probability nan"),
        ([np.inf, 1, 0], "sum to inf"),
        (2, "gave `flush`, which is not available, the probability 1"),
        *[
            (each, "must return 3 probabilities or an action's index from 0 to 2")
            for each in (3, -1, None, "admit", 1.0, [0.5, 0.5], [[1], [0, 0]], {"admit": 1})
        ],
    ],
)
def test_bad_answers(rooms, answer, message):
    with pytest.raises(GamelangError, match=message):
        run(rooms, answering(answer), "uniform")


def test_bad_classes(rooms):
    with pytest.raises(GamelangError, match="for each of the 3 runs"):
        run(rooms, answering(np.ones((2, 3)) / 3, "play_all"), "uniform")
    with pytest.raises(UsageError, match="a class with `play` or `play_all`"):
        run(rooms, lambda state: 0)
    with pytest.raises(UsageError, match="learns in `update_all`"):
        run(rooms, type("Mixed", (), {"play_all": None, "update": None}))


def test_it_is_not_asked_where_it_has_no_choice():
    game = gamelang.parse("actions a: x  actions b: u, v  reward a = 1")
    assert run(game, answering("never read"), "uniform").results[0].reward.mean == 1


def test_an_exception_comes_back_with_its_traceback(rooms):
    class Divides(Hedge):
        def update(self, outcome):
            return 1 / (outcome.t - 7)

    with pytest.raises(ZeroDivisionError) as raised:
        run(rooms, Divides(1), "uniform")
    shown = "".join(traceback.format_exception(raised.value))
    assert "1 / (outcome.t - 7)" in shown
    assert "in run 1, at stage 8" in shown


def test_ctrl_c_stops_it(rooms, hears_ctrl_c):
    playing = []

    class Interrupts(Hedge):
        def update(self, outcome):
            if outcome.t == 5:
                playing.append(threading.current_thread())
                signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run(rooms, Interrupts(0), "uniform", steps=10**9, runs=1)
    (thread,) = playing
    thread.join(60)
    assert not thread.is_alive()


def test_audit_and_attack_take_one(tmp_path):
    game = gamelang.Game.from_arrays([[2, 0], [0, 1]])
    log = tmp_path / "log.csv"
    run(game, "uniform", "uniform", trace=log)
    audits = [gamelang.audit(game, log, learner=each, runs=3) for each in ("hedge(rate=0.3)", Hedge(0.3))]
    assert audits[0].learners[0].reward == audits[1].learners[0].reward
    options = {"steps": 3, "runs": 8, "nodes": 1, "time_limit": 600}
    attacks = [gamelang.attack(game, each, **options) for each in ("hedge(rate=0.3)", ManyHedges)]
    assert attacks[0].regret.mean == pytest.approx(attacks[1].regret.mean)
