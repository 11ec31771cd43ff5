"""What `attack` finds, writes and refuses."""

import json
import shlex

import pytest

import gamelang
from gamelang import GamelangError
from gamelang.commands.attack.trials import SEARCH_STREAM
from gamelang.commands.shared.display import text
from gamelang.play.players import build
from gamelang.support.errors import UsageError
from tests.commands.attack.searching import IDENTITY, attack, trials_of
from tests.commands.attack.searching import brief_search as brief_search  # the fixture applies to every test here
from tests.games import CALLING


def test_the_greedy_path_beats_exact_fictitious_play_and_not_the_smooth_one():
    exact, smooth = (attack(IDENTITY, each, 3000) for each in ("fictitious-play", "smooth-fictitious-play"))
    assert (exact.opponent.kind, exact.lower_bound) == ("greedy", pytest.approx(0.5, abs=0.001))
    assert smooth.regret.mean < 0.05


def test_an_automaton_is_found_where_reactions_matter():
    found = attack("prisoners-dilemma", "hedge", baseline="best-response", nodes=2)
    assert found.opponent.kind == "automata" and found.opponent.source.startswith("automaton worst")
    assert found.lower_bound > 1.5


def test_it_attacks_a_learner_of_the_spec_and_one_over_experts():
    game = gamelang.parse(CALLING + "learner echo { play if t == 0 then heads else last(other) }")
    assert attack(game, "echo").lower_bound == pytest.approx(0.5, abs=0.01)
    advised = attack(game, "regret-matching", experts="pure")
    assert advised.baseline == "experts"
    assert 0 < advised.lower_bound < (2 / advised.step) ** 0.5  # Hart's bound


@pytest.mark.parametrize(
    "words",
    [
        ["section-5", "--learner", "q-learning", "--seed", "3", "--runs", "20"],
        ["example-1", "--set", "stake=7", "--learner", "hedge(rate=0.5)", "--noise", "0.1"],
        ["rock-paper-scissors", "--learner", "hedge", "--experts", "pure", "--dominate"],
    ],
)
def test_the_file_reproduces_the_regret(cli, words, tmp_path):
    out = str(tmp_path / "the worst.game")
    found = json.loads(cli("attack", *words, "--steps", "300", "--nodes", "1", "--out", out, "--json").stdout)
    (again,) = json.loads(cli(*shlex.split(found["command"])[1:], "--json").stdout)["results"]
    assert again["regret"][found["baseline"]] == found["regret"]
    dominance = found["dominance"]
    if dominance:
        played = gamelang.simulate(out, ["hedge", dominance["strategy"]], "greedy", steps=300, experts="pure")
        assert played.differences[0].reward.mean == pytest.approx(dominance["gain"]["mean"])
        assert dominance["gain"]["ci95"][1] > dominance["least_gain"]


def test_the_result_does_not_depend_on_the_jobs(monkeypatch):
    monkeypatch.setattr("gamelang.play.engine.match._LEAST_STAGES_A_THREAD", 1)  # or so short a search takes one thread
    one, two = (attack("duration", "hedge", jobs=jobs).to_json() for jobs in (1, 2))
    assert one == two and not one["timed_out"]


def test_it_says_when_time_ran_out(monkeypatch):
    monkeypatch.setattr("gamelang.commands.attack.api._FIRST_SECONDS", 600)
    found = attack("duration", time_limit=0)
    assert found.timed_out and not any(each.finished for each in found.classes)
    assert "time ran out" in text(found)


def test_play_that_cannot_end_in_time_is_stopped(monkeypatch):
    monkeypatch.setattr("gamelang.commands.attack.api._FIRST_SECONDS", 0.2)
    with pytest.raises(GamelangError, match="lower --steps or raise --time-limit"):
        attack("duration", steps=10**13, time_limit=0)


def test_the_report_and_the_plot(cli, tmp_path):
    plot = tmp_path / "worst.svg"
    words = ["--learner", "fictitious-play", "--steps", "300", "--nodes", "1", "--dominate", "--plot", str(plot)]
    shown = cli("attack", "rock-paper-scissors", *words).stdout
    assert "worst case     at least 1" in shown and "2 (at least 1 in theory)" in shown
    assert "<svg" in plot.read_text()


@pytest.mark.parametrize(
    "game, more, error, cause",
    [
        ("duration", {"learner": ["hedge", "exp3"]}, UsageError, "one learner, not 2"),
        ("duration", {"baseline": "bayes,swap"}, UsageError, "one baseline"),
        ("duration", {"baseline": "none"}, UsageError, "one baseline"),
        ("duration", {"nodes": 0}, UsageError, "nodes must be"),
        ("duration", {"out": "worst.csv"}, UsageError, r"must end in \.game"),
        ("duration", {"dominate": True}, GamelangError, "has durations"),
        ("section-5", {"dominate": True}, GamelangError, "one state"),
        (IDENTITY, {"dominate": True, "noise": 0.1}, UsageError, "--noise"),
    ],
)
def test_what_it_refuses(game, more, error, cause):
    with pytest.raises(error, match=cause):
        attack(game, **more)


def test_the_command_keeps_the_length_that_a_learner_was_tuned_to(cli, tmp_path):
    found = gamelang.attack("patrol", "op-exp3", steps=12, out=tmp_path / "worst.game")
    (repeated,) = json.loads(cli(*shlex.split(found.command)[1:], "--json").stdout)["results"]
    assert found.step < 12
    assert repeated["checkpoints"][0]["regret"][found.baseline]["mean"] == pytest.approx(found.regret.mean)


def test_a_sampled_lower_bound_is_the_lower_end_of_the_interval():
    found = attack(IDENTITY, "hedge")
    assert found.opponent.kind != "sequences"
    assert found.lower_bound == found.regret.ci95[0] < found.regret.mean


def test_the_search_and_the_confirmation_use_different_streams():
    trials = trials_of(IDENTITY, "hedge", steps=50, seed=7)
    searched = trials.quick_trial(build.player_factory(IDENTITY, "uniform", 1)).regret

    def simulated_regret(seed):
        (pairing,) = gamelang.simulate(IDENTITY, "hedge", "uniform", steps=50, runs=2, seed=seed).results
        return pytest.approx(pairing.regret["bayes"].mean)

    assert searched == simulated_regret(7 + SEARCH_STREAM)
    assert searched != simulated_regret(7)
