"""A fused loop leaves every player and tally exactly as the separate calls do, and is used only where it pays."""

import threading

import numpy as np
import pytest

import gamelang
from gamelang.play.engine.block import Stopped
from gamelang.play.engine.fusion import fuser, store
from tests.play.engine.fusing import compare
from tests.playing import block, load, parse, result

COINS = "actions p1: heads, tails  actions p2: heads, tails  reward p1 = p1 == p2\n"
THIRD_ORDER = ("third-order", "conditional-fictitious-play", "remembering")

MATCHES = {
    "states, noise and an automaton": ("admission", "regret-matching", "outages", {"noise": 0.05, "baseline": "swap"}),
    "one run": ("admission", "exp3", "outages", {"runs": 1, "baseline": "bayes"}),
    "mixed feedback": ("shapley", "hedge", "hedge", {"feedback": "mixed", "baseline": "none", "runs": 29}),
    "a goal": ("route", "uniform", "uniform", {"baseline": "none"}),
    "experts": ("experts", "regret-matching", "noisy_fifth", {"experts": "automata(2)", "runs": 8}),
    "growing tables": (*THIRD_ORDER, {"classifier": "order", "baseline": "none", "runs": 5}),
}


@pytest.mark.parametrize("name", MATCHES)
def test_a_fused_match_ends_in_the_same_state(name):
    *pairing, options = MATCHES[name]
    assert compare(*pairing, **options) == (True, None)


def test_runs_that_loop_for_different_times_keep_their_own_values():
    game = parse(f"""{COINS}
        strategy collatz {{
          memory start = uniform(1..40)
          memory steps = 0
          memory seen[n in 0..99] = 0
          play if steps % 2 == 0 then heads else {{heads: 0.3, tails: 0.7}}
          update {{
            let n = start
            while n != 1 {{
              if n % 2 == 0 {{ n = n // 2 }} else {{ n = 3 * n + 1 }}
              seen[n % 100] += 1
              if n > start {{ steps += 1000 // (n - start) }}
            }}
            start = 1 + (start * 7 + index(other)) % 40
          }}
        }}""")
    assert compare(game, "collatz", "uniform", baseline="none", steps=300) == (True, None)


def test_a_counter_that_starts_apart_is_not_taken_to_be_common():
    game = parse(COINS + "strategy late { memory n = uniform(0..9)  play [heads, tails][n % 2]  update { n += 1 } }")
    assert compare(game, "late", "uniform", baseline="none") == (True, None)


@pytest.mark.parametrize("runs", [1, 8])
def test_a_failure_names_the_same_run_and_stage(runs):
    update = "update { n += index(other)  share = 1 // (300 - n) }"
    game = parse(COINS + f"strategy doomed {{ memory n = 0  memory share = 0  play heads  {update} }}")
    was_fused, error = compare(game, "doomed", "uniform", baseline="none", runs=runs)
    assert was_fused and "zero" in error


def test_advice_that_all_runs_share_is_left_to_separate_calls():
    assert compare("experts", "regret-matching", "noisy_fifth", experts="every[:3]", baseline="none") == (False, None)


def test_a_fused_loop_hears_a_stop():
    endless = block(load("rock-paper-scissors"), "uniform", "uniform")
    with fuser.forced(True):
        endless.fuser = fuser.Fuser(4, 10**15)
    endless.play_until(100)
    threading.Timer(0.01, endless.stop).start()
    with pytest.raises(Stopped):
        endless.play_until(10**15)


def test_a_short_match_looks_for_no_loop(monkeypatch):
    monkeypatch.setattr(store, "load", pytest.fail)
    assert result("rock-paper-scissors", "regret-matching", "uniform", steps=1000).reward


def test_a_match_changes_to_a_fused_loop_on_the_way(monkeypatch):
    def rewards():
        (pairing,) = gamelang.simulate(load("route"), "uniform", steps=40_000, runs=26, jobs=2, baseline="none").results
        return pairing.reward

    with fuser.forced(False):
        separate = rewards()
    loops = []
    bind = fuser.bind
    monkeypatch.setattr(fuser, "bind", lambda *arguments: loops.append(bind(*arguments)) or loops[-1])
    for name in ("_SECONDS_TO_LOOK", "_SECONDS_TO_COMPILE", "_SECONDS_TO_BIND"):
        monkeypatch.setattr(fuser, name, -np.inf)
    assert rewards() == separate
    assert loops
