import json
from pathlib import Path

import pytest

import gamelang
from gamelang.play.engine.block import Block
from gamelang.play.players import build
from tests.playing import rows_of, seated
from tests.specs import axelrod_scores

RECORDED = json.loads(Path(axelrod_scores.__file__).with_suffix(".json").read_text())
OTHER = "CDCCCDDCCCCDCDDDCC"
TRACES = {
    "always_cooperate": "CCCCCCCCCCCCCCCCCC",
    "always_defect": "DDDDDDDDDDDDDDDDDD",
    "alternator": "CDCDCDCDCDCDCDCDCD",
    "tit_for_tat": "CCDCCCDDCCCCDCDDDC",
    "suspicious_tit_for_tat": "DCDCCCDDCCCCDCDDDC",
    "tit_for_two_tats": "CCCCCCCDCCCCCCCDDC",
    "two_tits_for_tat": "CCDDCCDDDCCCDDDDDD",
    "bully": "DDCDDDCCDDDDCDCCCD",
    "grim": "CCDDDDDDDDDDDDDDDD",
    "win_stay_lose_shift": "CCDDDDCDDDDDCCDCDD",
    "go_by_majority": "CCCCCCCCCCCCCCCCCC",
    "shubik": "CCDCCCDDCCCCDDDCDD",
    "gradual": "CCDCCCDDCCCCDDDCCC",
    "prober": "DCCCCCDDCCCCDCDDDC",
}


@pytest.fixture(scope="module")
def game():
    return gamelang.load("prisoners-dilemma")


class Scripted:
    def start(self, seat):
        self.moves = iter(OTHER)

    def play(self, state):
        return "CD".index(next(self.moves))


def trace(game, name, folder):
    gamelang.simulate(game, name, Scripted, steps=len(OTHER), runs=1, baseline="none", trace=folder / "trace.csv")
    return rows_of(folder / "trace.csv")


def test_every_strategy_is_tested_here(game):
    assert {each.name for each in build.declared_strategies(game, 0)} == {*TRACES, *RECORDED["memory_one"], "random"}


@pytest.mark.parametrize("name", TRACES)
def test_trace(game, name, tmp_path):
    assert "".join(row["row"][0].upper() for row in trace(game, name, tmp_path)) == TRACES[name]


def test_random_is_a_fair_coin(game, tmp_path):
    assert {row["P(row=cooperate)"] for row in trace(game, "random", tmp_path)} == {"0.5"}


@pytest.mark.parametrize("name", RECORDED["memory_one"])
def test_memory_one_strategies_have_axelrods_probabilities(game, name):
    block = Block(game, seated(game, name, "random"), range(64), seed=0, noise=0.3)
    block.play_until(1)
    assert set(block.players[0].probabilities[:, 0]) == {1}
    last = block.stage.cell.tolist()
    block.play_until(2)
    assert len(set(last)) == 4
    assert block.players[0].probabilities[:, 0] == pytest.approx([RECORDED["memory_one"][name][cell] for cell in last])


def test_scores_equal_axelrods():
    game, turns = gamelang.parse(axelrod_scores.spec_with(RECORDED["automata"])), axelrod_scores.TURNS
    names = list(RECORDED["scores"])
    matches = gamelang.tournament(game, names, steps=turns, runs=1).matches
    assert len(matches) == len(names) ** 2
    for match in matches:
        assert match.reward.mean == RECORDED["scores"][match.entrant][names.index(match.opponent)] / turns
        assert match.opponent_reward.mean == RECORDED["scores"][match.opponent][names.index(match.entrant)] / turns


def test_tit_for_tat_against_itself_with_noise(game):
    result = gamelang.simulate(game, "tit_for_tat", "tit_for_tat", noise=0.05, steps=50_000, baseline="none")
    assert result.results[0].reward.mean == pytest.approx(2.25, abs=0.005)


def test_the_best_response_to_grim(game):
    response = gamelang.analyze(game, against="grim").opponents[0].best_response
    assert (response.lower, response.upper) == pytest.approx((3, 3))


@pytest.mark.parametrize("name, level", [("zd_extort", 1), ("zd_generous", 3)])
def test_zero_determinant_strategies_enforce_their_lines(game, name, level):
    result = gamelang.simulate(game, name, ["random", "alternator", "bully"], steps=20_000, baseline="none")
    for each in result.results:
        assert each.reward.mean - level == pytest.approx(2 * (each.opponent_reward.mean - level), abs=0.02)
