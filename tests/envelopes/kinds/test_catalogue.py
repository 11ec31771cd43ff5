"""Every envelope by name: closed forms on the bundled specs, brute force, and what each refuses."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import gamelang
from gamelang import Game, GamelangError
from gamelang.envelopes.kinds.registry import attainability, make_envelope
from gamelang.model.game import Signal
from gamelang.solvers.value import game_value
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.awkward import awkward_game, dense_game
from tests.envelopes.definitions import Definitions, trial

load = cache(gamelang.load)
OURS = ["bayes", "ebe-state", "cbe-state", "ebe-feasible", "cbe-feasible"]


def holds(level, truth):
    return (
        level.in_domain
        and level.bracket.converged
        and level.bracket.lower - 1e-12 <= truth <= level.bracket.upper + 1e-12
    )


def at(name, game, y, **options):
    return make_envelope(name, game, **options).at(np.array(y, float), 1e-4, Deadline(60))


def timed_game(seed, *shape):
    random = np.random.default_rng(seed)
    return random.random(shape), random.dirichlet(np.ones(shape[0]), shape), 1 + 3 * random.random(shape)


@pytest.mark.parametrize(
    ("spec", "truth"),
    [
        ("example-1", lambda y: 1 / 4 + abs(y[0] - y[1]) / 4),
        ("example-2", lambda y: 3 / 4 + max(0, y[2] - 3 * y[3], y[3] - 3 * y[2]) / 8),
        ("example-3", lambda y: 1 / 2 + abs(y[2] - y[3]) / 4),
        ("section-5", lambda y: 1.98 * (y[0] + y[2]) - 1),
    ],
)
def test_the_state_based_hull_of_the_papers_games(spec, truth):
    hull = make_envelope("cbe-state", load(spec))
    for y in [*np.random.default_rng(0).dirichlet(np.full(4, 0.7), 4), *np.eye(4), np.array([1, 1, 2, 0]) / 4]:
        assert holds(hull.at(y, 1e-5, NEVER), truth(y))


@pytest.mark.parametrize("g", [0, 0.2, 0.5, 0.9])
def test_guarantees_in_the_examples(g):
    def guarantee(name, spec, opponent):
        return make_envelope(name, load(spec)).guarantee(np.array(opponent, float), 1e-4, NEVER)

    assert holds(guarantee("cbe-state", "example-1", [g, 1 - g, 1, 1]), 1 / 4 + abs(2 * g - 1) / 8)
    assert holds(guarantee("ebe-state", "example-1", [g, 1 - g, 1, 1]), max(g, 1 - g) / 2)
    for name in OURS[1:]:  # P1 can keep away from the only state in which P2 shows anything
        assert holds(guarantee(name, "example-2", [1, 1, g, 1 - g]), 3 / 4)
        assert holds(guarantee(name, "example-3", [1, 1, g, 1 - g]), 1 / 2)
    low, high = sorted([g, 0.75])
    assert holds(guarantee("cbe-state", "section-5", [g, 1 - g, 0.75, 0.25]), 1.98 * (0.99 * low + 0.01 * high) - 1)
    assert holds(guarantee("ebe-state", "section-5", [g, 1 - g, 0.75, 0.25]), 2 * (0.99 * high + 0.01 * low) - 1)
    assert holds(guarantee("bayes", "section-5", [g, 1 - g, 0.75, 0.25]), 2 * (0.99 * low + 0.01 * high) - 1)


def test_example_1_as_the_paper_prints_it():
    source = gamelang.examples("example-1").specs[0].source
    printed, y = gamelang.parse(source.replace("then s2 else s3", "then s3 else s2")), [1 / 4, 1 / 4, 1 / 2, 0]
    assert at("cbe", printed, y).in_domain is False and at("ebe-feasible", printed, y).in_domain is False
    assert holds(at("cbe-feasible", printed, y), 1 / 2) and holds(at("cbe-state", printed, y), 1 / 4)


def test_the_feasible_pair_has_a_domain():
    for name in "ebe-feasible", "cbe-feasible":
        assert at(name, load("example-1"), [0.4, 0.4, 0.1, 0.1]).in_domain is False
        rounded = at(name, load("example-1"), [0.3751, 0.125, 0.375, 0.1249])
        assert rounded.moved_to[:2].sum() == pytest.approx(1 / 2) and rounded.bracket.upper == pytest.approx(
            0.375, abs=1e-3
        )


@pytest.mark.parametrize("y", [0, 0.3, 0.8, 0.9, 15 / 16, 0.99, 1])
def test_the_duration_game(y):
    game = load("duration")
    assert holds(at("bayes", game, [y, 1 - y]), max(5 * (1 - y), y / 3))
    assert holds(at("temporal", game, [y, 1 - y]), max(5 * (1 - y) / (1 + 2 * y), 5 / 16, y / (9 - 6 * y)))


def test_bayes_is_the_best_ratio():
    assert holds(at("bayes", Game.from_arrays([[3, 1], [1, 3]], duration=[[1, 1], [1, 2]]), [1 / 2] * 2), 2)
    game = Game.from_arrays([[3, 0, 1], [0, 3, 1], [1, 1, 2]], duration=[[1, 2, 3], [3, 1, 1], [1, 3, 2]])
    assert holds(at("bayes", game, [1 / 3] * 3), 0.8)
    assert game_value(game).bracket.middle == pytest.approx(0.708377, abs=1e-6)


def temporal_by_sampling(game, y, points):
    """The least rate of a mixture of the points (reward, time under each action) whose time some play with y takes."""
    from scipy.optimize import linprog

    duration = game.duration.mean.reshape(-1, len(y))
    rows = [
        np.column_stack([sign * points[:, 1:].T, -sign * y * end])
        for sign, end in ((1, duration.max(0)), (-1, duration.min(0)))
    ]
    found = linprog(
        np.append(points[:, 0], 0), np.vstack(rows), np.zeros(2 * len(y)), [np.append(points[:, 1:].sum(1), 0)], [1]
    )
    return found.fun


@pytest.mark.parametrize("seed", range(6))
def test_temporal_against_its_definition_and_calibration(seed):
    reward, _, duration = (each[0] for each in timed_game(seed, 1, 3, 2 + seed % 2))
    game, random = Game.from_arrays(reward, duration=duration), np.random.default_rng(seed)
    y = random.dirichlet(np.ones(reward.shape[1]))
    level = make_envelope("temporal", game).at(y, 1e-6, NEVER)

    def points(qs):
        best = (qs @ reward.T / (qs @ duration.T)).argmax(axis=1)
        return np.column_stack([(reward[best] * qs).sum(axis=1), duration[best] * qs])

    witnessed = np.array([[f @ reward @ g, *(f @ duration * g)] for f, g, _ in level.witness.origins])
    for f, g, _ in level.witness.origins:
        assert f @ reward @ g / (f @ duration @ g) >= (reward @ g / (duration @ g)).max() - 1e-8
    assert level.bracket.converged and temporal_by_sampling(game, y, witnessed) <= level.bracket.upper + 1e-7
    sampled = temporal_by_sampling(game, y, points(random.dirichlet(np.full(len(y), 0.5), 2000)))
    assert level.bracket.lower - 1e-7 <= sampled <= level.bracket.upper + 0.01
    assert (
        game_value(game).bracket.lower <= level.bracket.upper
        and level.bracket.lower <= at("calibration", game, y).bracket.upper
    )


def test_calibration_is_sometimes_above_temporal_and_both_are_bayes_when_p2_sets_the_pace():
    assert (
        at("calibration", load("duration"), [0.8, 0.2]).bracket.lower
        > at("temporal", load("duration"), [0.8, 0.2]).bracket.upper + 0.1
    )
    game = Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 3], [1, 3]])
    for name in [*OURS, "ebe", "cbe", "calibration", "temporal"]:
        assert holds(at(name, game, [0.9, 0.1]), 0.9 / 1.2)


@pytest.mark.parametrize("seed", [1, 3, 4, 5, 6, 10, 11, 12, 14, 19, 22, 23])
def test_no_bracket_lies_in_an_awkward_game(seed):
    found = trial(awkward_game(seed), seed, samples=60, seconds=0.25)
    assert all(bracket.gap < np.inf for name in OURS[:4] for bracket in found[name])


@pytest.mark.parametrize("seed", [0, 3])
def test_the_envelopes_are_in_order_and_differ(seed):
    game = dense_game(seed, 2, 2, 2)
    check = Definitions(game)
    y = check.brute.replies(np.random.default_rng(seed).dirichlet([1, 1], (4, 2)).reshape(4, 4), check.anchor)[1].mean(
        0
    )[2:]
    chain = [game_value(game).bracket, *(at(name, game, y).bracket for name in ("cbe-state", "cbe-feasible", "cbe"))]
    assert all(each.converged for each in chain)
    assert chain[0].upper < chain[1].lower and chain[1].upper < chain[2].lower and chain[2].lower <= chain[3].upper


@pytest.mark.parametrize("counts", ["signals", "joint"])
def test_the_feasible_hull_counts_other_things(counts):
    game = dense_game(2, 2, 2, 2)
    game = replace(game, signal=Signal(("same", "other"), np.tile([0, 1, 1, 0], 2).repeat(2)))
    check, random = Definitions(game, counts), np.random.default_rng(0)
    points = np.vstack([check.credited(f, check.brute.opponents(random, 300), check.anchor) for f in check.brute.pure])
    y = points[::97].mean(axis=0)[2:]
    level = at("cbe-feasible", game, y, counts=counts)
    assert level.bracket.converged and check.witnessed_mixture(level, check.credited) == pytest.approx(y, abs=1e-7)
    assert level.bracket.lower <= check.brute.least_rate(points, y) <= level.bracket.upper + 0.05


@pytest.mark.parametrize("name", [*OURS, "temporal"])
@pytest.mark.parametrize(("factor", "shift", "pace"), [(1e9, 0, 1e-3), (1e-9, 1e-7, 1e6)])
def test_units_and_labels_change_nothing(name, factor, shift, pace):
    states = 1 if name == "temporal" else 2
    reward, transition, duration = timed_game(1, states, 2, 2)
    game, g = Game.from_arrays(reward, transition, duration=duration), np.array([0.2, 0.8, 0.6, 0.4])[: 2 * states]
    flipped = (factor * reward + shift * duration) * pace, transition[..., ::-1], duration * pace
    reward, transition, duration = (each[::-1, ::-1, ::-1] for each in flipped)
    other = Game.from_arrays(reward, transition, duration=duration, start=states - 1)
    y = Definitions(game).brute.vectors(np.full(2 * states, 0.5), g, game.start)[2:]
    for method, vector in ("at", y), ("guarantee", g):
        one = getattr(make_envelope(name, game), method)(vector, 1e-4, NEVER).bracket
        two = getattr(make_envelope(name, other), method)(vector[::-1].copy(), 1e-4, NEVER).bracket
        assert one.converged and two.converged
        assert (two.lower - shift) / factor <= one.upper + 1e-12 and one.lower - 1e-12 <= (two.upper - shift) / factor


@pytest.mark.parametrize("name", ["bayes", "ebe-state"])
def test_a_batch_agrees_with_single_points_even_without_assumption_1(name):
    forked = gamelang.parse("""
        state s: 0..2  actions p1: 0, 1  actions p2: 0, 1
        transition s = if s == 0 then {1: 0.2 + 0.5 * p1 * p2, 2: 0.8 - 0.5 * p1 * p2} else s
        reward p1 = s * (p1 == p2)
    """)
    for game in forked, load("admission"):
        random, batch = np.random.default_rng(0), make_envelope(name, game)
        points = random.random((30, game.states, 2)) * (random.random((30, game.states, 1)) < 0.6)
        points[:, 0] += 0.01
        points = points.reshape(30, -1) / points.sum(axis=(1, 2))[:, None]
        lower, upper = batch.at_many(points)
        assert (upper - lower).max() < 1e-5
        for y, low, high in list(zip(points, lower, upper, strict=True))[::5]:
            single = batch.at(y, 1e-6, NEVER).bracket
            assert single.lower <= high and low <= single.upper


def test_many_states_close_and_a_bracket_cut_short_is_still_true():
    game, random = dense_game(0, 25, 3, 3), np.random.default_rng(0)
    y, g = random.dirichlet(np.ones(75)), random.dirichlet(np.ones(3), 25).ravel()
    for method, vector in ("at", y), ("guarantee", g):
        whole = getattr(make_envelope("cbe-state", game), method)(vector, 1e-4, NEVER).bracket
        assert whole.converged
        for seconds in 0, 0.02:
            cut = getattr(make_envelope("cbe-state", game), method)(vector, 1e-4, Deadline(seconds)).bracket
            assert cut.lower <= whole.upper and whole.lower <= cut.upper < np.inf and (seconds or not cut.converged)


def test_a_game_too_large_to_search_still_gets_a_feasible_bracket():
    game = dense_game(0, 40, 10, 10)
    found = gamelang.analyze(game, "bayes", grid=2).points[0].frequencies
    level = make_envelope("cbe-feasible", game).at(found, 0.05, Deadline(20))
    assert level.in_domain and game_value(game).bracket.lower - 1e-3 <= level.bracket.lower < level.bracket.upper < 1


@pytest.mark.parametrize(
    ("name", "spec", "counts", "message"),
    [
        ("bayes", "example-1", "joint", "use `cbe` or `cbe-feasible`"),
        ("ebe-state", "example-1", "joint", "use `cbe` or `cbe-feasible`"),
        ("cbe-state", "example-1", "joint", "use `cbe` or `cbe-feasible`"),
        ("cbe-feasible", "example-1", "signals", "the game has no signals"),
        ("temporal", "example-1", "actions", "one state, not 3; use `cbe`"),
        ("cbe-sate", "example-1", "actions", "did you mean `cbe-state`"),
    ],
)
def test_refusals_say_what_to_use(name, spec, counts, message):
    with pytest.raises(GamelangError, match=message):
        make_envelope(name, load(spec), counts=counts)


def test_without_assumption_1_only_bayes_promises_anything():
    game = gamelang.parse("""
        state s: 0..2  actions a: 0, 1  actions b: 0, 1
        transition s = if s == 0 then 1 + b else s  reward a = s * (a == b)
    """)
    for name in "cbe-state", "ebe-feasible", "cbe-feasible":
        with pytest.raises(GamelangError, match=r"Assumption 1.*never leaves"):
            make_envelope(name, game)
    assert attainability("bayes", game).attainable and not attainability("ebe-state", game).attainable
    assert (
        not attainability("bayes", load("duration")).attainable
        and not attainability("ebe", load("section-5")).attainable
    )


def test_the_parts_of_a_split_may_last_longer_than_any_one_action_does():
    """Each action of P1 is the slow one against a different action of P2's."""
    game, y = awkward_game(10217), np.array([0.12, 0.12, 0.07, 0.69])
    check, level = Definitions(game), at("cbe-state", game, y)
    assert check.witnessed_mixture(level, check.held) == pytest.approx(y)
    assert level.bracket.lower <= level.bracket.upper and level.bracket.converged
