"""The scores, intervals, files and plots of `simulate`."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest

import gamelang
from gamelang.play.players.stationary import Stationary
from gamelang.support.errors import GamelangError, SpecError, UsageError
from tests.games import DILEMMA, MARKET, MARKET_PAYOFF
from tests.playing import levels_of, load, parse, rows_of


@pytest.fixture
def rps():
    return load("rock-paper-scissors")


def test_with_no_spec_it_takes_the_one_here_or_the_bundled_one(cli, tmp_path):
    result = cli("simulate", "--json")
    document = json.loads(result.stdout)
    (first,) = document["results"]
    assert "bundled rock-paper-scissors" in result.stderr
    assert (document["seed"], document["steps"], document["runs"]) == (0, 10_000, 64)
    assert list(first) == ["learner", "opponent", "reward", "regret", "seconds"]
    assert (first["learner"], first["opponent"]) == ("regret-matching", "biased")
    assert 0 < first["regret"]["bayes"]["ci95"][0] < first["regret"]["bayes"]["ci95"][1] < 2 * np.sqrt(3 / 10_000)
    (tmp_path / "a.game").write_text("actions p: a, b  actions q: a, b  reward p = [[1, 0], [0, 3]]")
    shown = cli("simulate", "--learner", "uniform", "--steps", "1e2").stdout
    assert "100 stages" in shown and "value is 0.75" in shown and "minimax" in shown
    (tmp_path / "b.game").write_text("")
    ambiguous = cli("simulate")
    assert ambiguous.exit_code == 2 and "a.game, b.game" in ambiguous.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"steps": each}, "steps must be") for each in (0, -1, 1.5, "9", True, np.nan, np.inf, 10**30)),
        *(({"noise": each}, "noise must be") for each in (-0.1, 1.5, np.nan, None)),
        *(({"baseline": each}, "there is no baseline") for each in ("bays", "order(k)", "order(-1)")),
        ({"baseline": "experts"}, "needs --experts"),
        ({"baseline": "categories"}, "needs --classifier"),
        ({"baseline": "none,swap"}, "cannot go with another"),
        *(({"checkpoints": each}, "a checkpoint must be") for each in (0, [5, 10_001], "5")),
        *(({name: 0}, f"{name} must be") for name in ("runs", "jobs", "classifier", "feedback")),
        *(({name: 0}, f"{name} takes") for name in ("baseline", "experts", "out")),
        ({"seed": -1}, "seed must be"),
        ({"time_limit": -1}, "time limit must be"),
        ({"refine": "time"}, "needs a family of rules"),
        ({"learner": []}, "no learner"),
        ({"out": "same.csv", "trace": "same.csv"}, "named for two outputs"),
    ],
    ids=str,
)
def test_bad_options_are_refused(rps, options, message):
    with pytest.raises(UsageError, match=message):
        gamelang.simulate(rps, **options)


def test_a_read_that_the_feedback_hides_is_marked_in_the_source():
    with pytest.raises(
        SpecError, match=r"`follower` reads the opponent's action, which --feedback signal hides"
    ) as error:
        gamelang.simulate(parse(MARKET), "follower", "steady", feedback="signal")
    assert "other" in error.value.diagnostics[0].span.text
    peeking = Stationary("peeking", parse(DILEMMA), 0, np.array([1.0, 0.0]))
    peeking.sees = {"policy": None}
    with pytest.raises(GamelangError, match="it needs --feedback policy"):
        gamelang.simulate(parse(DILEMMA), peeking, "kind", feedback="actions")
    assert gamelang.simulate(parse(DILEMMA), peeking, "grim", feedback="policy", steps=9).results[0].reward.mean == 3


def test_a_replay_sets_the_steps_and_never_wraps():
    result = gamelang.simulate(load("rain"), runs=4)
    assert result.steps == 1461
    assert levels_of(result.results[0])["bayes"] == pytest.approx(838 / 1461)
    with pytest.raises(GamelangError, match="only 1,461 stages to replay, not 1,462"):
        gamelang.simulate(load("rain"), steps=1462)


def test_certain_play_is_exact_and_a_reactive_opponent_gets_a_note():
    result = gamelang.simulate(parse(DILEMMA), ["kind", "mean"], "grim", steps=100)
    kind, mean = result.results
    assert (kind.reward.ci95, kind.opponent_reward.ci95) == ((3, 3), (3, 3))
    assert (mean.reward.mean, mean.opponent_reward.mean) == pytest.approx((1.04, 0.99))
    assert [each.regret["bayes"].mean for each in result.results] == pytest.approx([2, 0])
    assert [each.regret["best-response"].mean for each in result.results] == pytest.approx([0, 1.96], abs=1e-6)
    assert result.differences[0].reward.ci95 == pytest.approx((-1.96, -1.96))
    assert "low `bayes` regret does not mean high reward" in result.notes[0]


def test_a_discounted_return_is_set_against_the_discounted_best_response():
    (mean,) = gamelang.simulate(parse(DILEMMA, discount=0.75), "mean", "grim", steps=100).results
    assert (mean.discounted_return.mean, mean.regret["best-response"].mean) == pytest.approx((8, 4))


def test_runs_that_agree_by_luck_are_not_exact():
    lottery = parse("actions p: lose, win  reward p = p == win  strategy lucky = {win: 1e-7, lose: 1 - 1e-7}")
    result = gamelang.simulate(lottery, "lucky", "uniform", steps=10)
    assert result.results[0].reward.mean == 0
    assert result.results[0].reward.ci95[1] > 1e-7


def test_intervals_cover_the_true_reward_and_paired_ones_are_narrower(rps):
    first, second, opponent = (
        Stationary(name, rps, seat, np.array(mixed))
        for name, seat, mixed in [("a", 0, [0.2, 0.8, 0]), ("b", 0, [0.3, 0.7, 0]), ("c", 1, [0.5, 0.3, 0.2])]
    )
    options = {"steps": 20, "runs": 8, "baseline": "none"}
    results = [gamelang.simulate(rps, [first, second], opponent, seed=seed, **options) for seed in range(300)]
    rewards = np.array([each.results[0].reward.ci95 for each in results])
    gaps = np.array([each.differences[0].reward.ci95 for each in results])
    for intervals, truth in ((rewards, 0.22), (gaps, -0.04)):
        assert 0.92 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.99
    assert np.diff(gaps).mean() < 0.75 * np.diff(rewards).mean()


def test_checkpoints_curves_and_the_trace_agree_with_the_result(tmp_path):
    def simulate_market(**options):
        return gamelang.simulate(parse(MARKET), "regret-matching", "moody", runs=3, noise=0.1, **options)

    result = simulate_market(steps=700, checkpoints=[333], out=tmp_path / "out.csv", trace=tmp_path / "trace.csv")
    early, last = result.table()
    assert [early] == simulate_market(steps=333).table() and [last] == simulate_market(steps=700).table()
    curves = rows_of(tmp_path / "out.csv")
    trace = rows_of(tmp_path / "trace.csv")
    early_regrets = [float(row["regret_bayes"]) for row in curves if row["step"] == "333"]
    assert np.mean(early_regrets) == pytest.approx(early["regret_bayes"])
    expected = [MARKET_PAYOFF[row["mood"], row["buyer"], row["seller"]] for row in trace]
    running = np.cumsum(expected) / np.arange(1, 701)
    first = [row for row in curves if row["run"] == "1"]
    assert [float(row["reward"]) for row in first] == pytest.approx([running[int(row["step"]) - 1] for row in first])
    assert len(first) > 10


@pytest.mark.parametrize("options", [{}, {"classifier": "phase"}], ids=str)
def test_the_trace_shows_the_memory_behind_each_mixed_action(tmp_path, options):
    gamelang.simulate(parse(MARKET), "regret-matching", "moody", steps=300, runs=2, trace=tmp_path / "t.csv", **options)
    rows = rows_of(tmp_path / "t.csv")
    actions = ("hold", "buy", "hedge")
    regrets = np.array([[max(0, float(row[f"buyer.regret[{a}]"])) for a in actions] for row in rows])
    mixed = np.array([[float(row[f"P(buyer={a})"]) for a in actions] for row in rows])
    learnt = regrets.sum(axis=1) > 0
    assert learnt.mean() > 0.5
    assert mixed[learnt] == pytest.approx(regrets[learnt] / regrets[learnt].sum(axis=1, keepdims=True))
    if options:
        assert [int(row["buyer.category"]) for row in rows] == [t % 3 for t in range(300)]


def test_labels_in_the_trace_stay_text(tmp_path):
    odd = gamelang.Game.from_arrays([[1, 0], [0, 1]], actions=[["=1+1", 'a,"b"'], ["x;y", "z"]])
    result = gamelang.simulate(odd, "uniform", "uniform", steps=40, runs=1, trace=tmp_path / "t.csv")
    assert {row["p1"] for row in rows_of(tmp_path / "t.csv")} == {"'=1+1", 'a,"b"'}
    assert gamelang.audit(odd, tmp_path / "t.csv").reward.mean == result.results[0].reward.mean


def test_memory_does_not_grow_with_the_steps(rps):
    def play(steps):
        # A long match would otherwise get more threads, each with working memory of its own.
        gamelang.simulate(rps, "uniform", "biased", steps=steps, runs=4, jobs=1, baseline="bayes,swap,order(2),truth")

    def peak(steps):
        tracemalloc.start()
        play(steps)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    play(10)
    # Compiling better code takes memory too, but only once, at a moment that depends on the clock.
    assert min(peak(10**6), peak(10**6)) < peak(10**4) + 200_000


def test_where_markov_policies_are_too_many_the_default_is_the_best_response():
    queue = load("admission", horizon=12)
    result = gamelang.simulate(queue, "uniform", "outages", steps=5, runs=2)
    assert list(result.results[0].regret) == ["best-response"]
    assert "not against `markov-policies`" in result.notes[0]
    with pytest.raises(GamelangError, match="Markov policies"):
        gamelang.simulate(queue, "uniform", "outages", baseline="markov-policies")


def test_a_family_is_several_opponents():
    result = gamelang.simulate(load("duration"), "uniform", "left_then_right[:2]", steps=10, runs=2)
    assert [each.opponent for each in result.results] == ["left_then_right(1)", "left_then_right(2)"]


def test_a_result_plots_its_curves_under_the_bound_even_after_pickling(rps):
    result = gamelang.simulate(rps, ["regret-matching", "uniform"], steps=1000, runs=8)
    reward, regret = gamelang.plot(pickle.loads(pickle.dumps(result))).axes
    learning, bound, _ = regret.lines
    assert (regret.get_xscale(), regret.get_yscale()) == ("log", "log")
    assert reward.lines[0].get_ydata()[-1] == result.results[0].reward.mean
    assert bound.get_ydata() == pytest.approx(2 * np.sqrt(3 / bound.get_xdata()))
    assert (learning.get_ydata() < bound.get_ydata()).all()


def test_an_experts_rare_draw_is_not_taken_for_certainty():
    game = gamelang.parse(
        """actions p: a, b  actions q: c  reward p = p == a
        strategy fickle { memory odd = bernoulli(1e-6)  play if odd then b else a }  strategy steady = a"""
    )
    fickle, steady = (
        gamelang.simulate(game, "fictitious-play", "uniform", experts=each, steps=20).results[0].reward
        for each in ("fickle", "steady")
    )
    assert fickle.ci95[0] < fickle.mean == steady.ci95[0] == 1


@pytest.mark.parametrize("option", ["out", "trace"])
def test_a_table_is_not_written_under_another_formats_name(tmp_path, option):
    with pytest.raises(gamelang.UsageError, match=r"must end in \.csv"):
        gamelang.simulate(steps=10, **{option: tmp_path / "results.json"})
    assert not list(tmp_path.iterdir())


def test_an_automaton_that_never_reacts_gets_no_note():
    notes = gamelang.simulate("prisoners-dilemma", "uniform", ["automata[0]", "grim"], steps=10).notes
    assert [note.partition(" can react")[0] for note in notes if "can react" in note] == ["grim"]


def test_a_python_learners_rare_draw_is_not_taken_for_certainty():
    class Rarely:
        def start(self, seat):
            self.rng = seat.rng

        def play(self, state):
            return int(self.rng.random() < 1e-9)

    (found,) = gamelang.simulate("prisoners-dilemma", Rarely, "grim", steps=5, runs=8).results
    assert found.reward.ci95[0] < found.reward.mean < found.reward.ci95[1]
