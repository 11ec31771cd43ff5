"""Learners over experts: their advice, countable families in blocks, and the bounds on regret."""

import numpy as np
import pytest

import gamelang
from gamelang.language.codegen import native
from gamelang.play.engine.stage import Stage
from gamelang.play.players import build
from gamelang.play.players.experts import block_at, block_end
from gamelang.play.players.options import PlayerOptions
from gamelang.support.errors import UsageError
from gamelang.support.limits import LimitError, with_limits
from tests.games import CALLING, GUARDED
from tests.playing import block, dictated, parse, recorded, result

GAME = (
    CALLING
    + """
strategy copycat = if t == 0 then heads else last(other)
strategy mostly_tails = {heads: 0.25, tails: 0.75}
strategy stubborn { memory side = uniform([heads, tails])  play side }
strategy again = if t == 0 then heads else last(me)
strategy tally { memory seen = 0  play if seen % 2 == 0 then heads else tails  update { seen += other == tails } }
family late(k in 1..) { memory seen = 0  play if seen > 5 * k then tails else heads  update { seen += other == tails } }
learner newest = argmax(index(a) for a in actions(me))
"""
)


def experts_of(game, *experts, stages=10_000):
    return build.experts(game, 0, PlayerOptions(stages, experts))


def learner_over(learner, *experts, stages=10_000):
    return build.player_factory(parse(GAME), learner, 0, PlayerOptions(stages, experts))


def test_block_k_lasts_k_cubed_stages():
    blocks = np.repeat(np.arange(1, 13), np.arange(1, 13) ** 3)
    assert [block_at(time) for time in range(len(blocks))] == blocks.tolist()
    assert block_end(12) == len(blocks)
    assert [block_at(block_end(10**6) + step) for step in (-1, 0)] == [10**6, 10**6 + 1]


def test_the_mixed_action_is_the_weighted_advice():
    other = np.random.default_rng(0).integers(2, size=(3, 40))
    time = np.arange(40)
    tails = np.stack(np.broadcast_arrays(time % 2 == 0, time % 3 == 0, np.roll(other, 1) * (time > 0), 0.75, 0.5), -1)
    right = np.where(other[..., None], tails, 1 - tails)
    weights = np.exp(0.3 * (right.cumsum(axis=1) - right))
    learner = learner_over("hedge(rate=0.3)", "every(2)", "every(3)", "copycat", "mostly_tails", "uniform")
    expected = (weights * tails).sum(axis=2) / weights.sum(axis=2)
    assert np.allclose(dictated(parse(GAME), learner, other)[..., 1], expected)


def test_actions_are_drawn_from_the_chosen_expert():
    pairing = result(parse(GAME), "hedge", "pure(tails)", experts=["mostly_tails", "pure(heads)"])
    assert pairing.reward.mean == pytest.approx(0.75, abs=0.005)


@pytest.mark.parametrize("opponent", ["third", "noisy_fifth", "regret-matching"])
def test_harts_bound_with_1_in_place_of_3(opponent):
    pairing = result("experts", "regret-matching", opponent, experts="every[:8]", checkpoints=[1, 10, 100, 1000])
    for at in [*pairing.checkpoints, pairing]:
        assert at.regret["experts"].mean <= np.sqrt(8 / getattr(at, "step", 10_000))


def test_without_experts_the_period_is_missed():
    assert result("experts", "regret-matching", "third").reward.mean == pytest.approx(2 / 3, abs=0.01)
    assert result("experts", "regret-matching", "third", experts="every[:8]").reward.mean > 0.995


@pytest.mark.parametrize("k", [3, 11])
def test_a_countable_family_in_blocks(k):
    """The k-th expert earns 1. The first few alone fall short for good."""
    stages = 200_000
    regret = 1 - result("experts", "regret-matching", f"every({k})", experts="every", steps=stages, runs=4).reward.mean
    assert regret <= (k * (k - 1) / 2) ** 2 / stages + 1.44 * stages**-0.25
    assert regret < 0.01
    assert result("experts", "regret-matching", f"every({k})", experts="every[:2]").reward.mean < 0.79


def test_each_block_starts_afresh_with_one_more_expert():
    played = block(parse(GAME), "regret-matching", "every(2)", experts=["every"], stages=100)
    (weights,) = recorded(played, 100, lambda: played.players[0].weights)
    for count, first in enumerate([0, 1, 9, 36], 1):
        assert np.allclose(weights[first, :, :count], 1 / count)
        assert not weights[first : block_end(count), :, count:].any()
    assert (weights[35, :, 1] > 0.5).all()


def test_an_expert_that_joins_late_has_seen_the_whole_history():
    tails = dictated(parse(GAME), learner_over("newest", "late"), [1] * 40)[0, :, 1]
    assert tails.tolist() == [time > 5 * block_at(time) for time in range(40)]


def test_play_does_not_depend_on_the_horizon():
    short, long = (dictated(parse(GAME), learner_over("hedge", "every", stages=n), [0, 0, 1] * 30) for n in (90, 10**6))
    assert np.allclose(short, long)


def test_finite_experts_stay_and_countable_families_take_turns():
    experts = experts_of(parse(GAME), "every", "copycat", "late", "pure", stages=9)
    assert experts.names == ["copycat", "pure(heads)", "pure(tails)", "every(1)", "late(1)", "every(2)", "late(2)"]
    assert [experts.in_use(time) for time in (0, 1, 8)] == [4, 5, 5]
    bound = experts.bind(Stage(parse(GAME), range(2), 0))
    for call in bound.before:
        call()
    assert bound.advice[..., 1].tolist() == [[0, 0, 1, 1, 0, 1, 0]] * 2


def test_experts_see_what_the_learner_really_played():
    own = [1, 0, 0, 1, 1]
    assert dictated(parse(GAME), learner_over("hedge", "again"), [0] * 5, own)[0, 1:, 1].tolist() == own[:-1]


@pytest.mark.parametrize(("expert", "rows"), [("every[:5]", 1), ("mostly_tails", 1), ("tally", 8), ("stubborn", 8)])
def test_only_experts_that_advise_all_runs_alike_are_asked_once(expert, rows):
    bound = experts_of(parse(GAME), expert).bind(Stage(parse(GAME), range(8), 0))
    assert len(bound.advice) == rows


def test_learner_and_baseline_draw_the_same_secrets():
    pairing = result(parse(GAME), "hedge", "pure(tails)", experts="stubborn", steps=10, runs=100)
    assert 0.3 < pairing.reward.mean < 0.7
    assert pairing.regret["experts"].mean == 0


def test_ten_thousand_members_compile_once():
    game = parse(GAME)
    before = native.machine_code.cache_info()
    learner = learner_over("fictitious-play", "every[:10000]")
    assert dictated(game, learner, np.arange(120) % 37 == 0)[0, 38:, 1].nonzero()[0].tolist() == [36, 73]
    after = native.machine_code.cache_info()
    assert after.hits + after.misses - before.hits - before.misses == 2  # the learner, and the family


def test_a_learner_as_opponent_is_plain_unless_the_options_say_otherwise():
    def matches(**options):
        played = block(parse(GAME), "every(2)", "fictitious-play", classifier="order(1)", experts=["pure"], **options)
        return recorded(played, 100, lambda: played.stage.actions[0] == played.stage.actions[1])[0][20:].mean()

    assert matches() >= 0.5
    assert matches(advised_seats=(0, 1)) == 0


@pytest.mark.parametrize("learner", ["swap-regret", "q-learning", "conditional-fictitious-play"])
def test_any_learner_takes_experts_and_a_classifier_in_a_game_with_states(learner):
    def reward(learner, **options):
        return result(parse(GUARDED), learner, "uniform", runs=4, **options).reward.mean

    advised = reward(learner, experts=["pure", "automata"], classifier="order(1)", steps=20_000)
    assert advised > reward("uniform") + 0.4


def test_refusals():
    with pytest.raises(UsageError, match="is a classifier"):
        experts_of(parse(GAME), "order(1)")
    with pytest.raises(UsageError, match="did you mean `copycat`"):
        experts_of(parse(GAME), "copycta")
    with with_limits(members=10), pytest.raises(LimitError, match="there are 12 experts"):
        experts_of(parse(GAME), "every[:6]", "late[:6]")
    with pytest.raises(gamelang.GamelangError, match="--feedback reward hides"):
        result(parse(GAME), "exp3", "uniform", experts="copycat", feedback="reward")
