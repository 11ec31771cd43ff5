"""The closed forms of the envelope paper's games, at many points."""

from itertools import product

import numpy as np
import pytest

from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.formats.load import load
from gamelang.support.progress import Deadline
from tests.envelopes.enumeration import Enumeration

SHARES = np.linspace(0, 1, 7)


def check_level(level, truth, game):
    """Returns the frequencies of the witness."""
    assert level.in_domain and level.moved_to is None
    assert truth in level.bracket and level.bracket.converged
    assert level.bracket.gap <= 1e-4 * Enumeration(game).range
    return Enumeration(game).witnessed(level)


def check_cases(game, cases, ties="all"):
    """`cases` pairs frequencies with the level there, or with None outside the domain."""
    envelope = ConvexBayes(game, ties)
    for y, truth in cases:
        level = envelope.at(np.array(y), 1e-4, Deadline(30))
        if truth is None:
            assert (level.in_domain, level.bracket) == (False, None), y
        else:
            assert check_level(level, truth, game) == pytest.approx(y, abs=1e-8)


def test_example_1():
    cases = []
    for heads, matches in product(SHARES, SHARES):
        y = [heads / 2, (1 - heads) / 2, matches / 2, (1 - matches) / 2]
        in_domain = matches >= max(heads, 1 - heads) - 1e-12
        cases.append((y, matches / 2 if in_domain else None))
    check_cases(load("example-1"), [*cases, ([0.3, 0.3, 0.4, 0], None)])


def grid_of_examples_2_and_3(level):
    """Yields points that obey flow balance, each with `level` of its last three coordinates."""
    for away, heads in product(SHARES / 2, SHARES):
        y = [0.5, 0.5 - away, away * heads, away * (1 - heads)]
        yield y, level(*y[1:])


def test_example_2():
    cases = grid_of_examples_2_and_3(lambda _, heads, tails: 3 / 4 + max(0, heads - 3 * tails, tails - 3 * heads) / 4)
    check_cases(load("example-2"), [*cases, ([0.4, 0.3, 0.2, 0.1], None)])


@pytest.mark.parametrize("ties", ["all", "first", "last"])
def test_example_3(ties):
    def truth(rest, heads, tails):
        if ties == "last" and rest:
            return None
        return 1 / 2 + abs(heads - tails) / 2

    check_cases(load("example-3"), grid_of_examples_2_and_3(truth), ties)


def test_section_5():
    game = load("section-5")
    random = np.random.default_rng(0)
    points = Enumeration(game).points(random, 20, game.start)[:, 2:]
    inside = random.dirichlet(np.full(len(points), 0.05), 20) @ points
    check_cases(game, [*((y, 2 * (y[0] + y[2]) - 1) for y in inside), ([0.5, 0, 0, 0.5], None)])


@pytest.mark.parametrize(
    ("name", "ties", "truth"),
    [
        ("example-1", "all", lambda g: max(g, 1 - g) / 2),
        ("example-2", "all", lambda g: 3 / 4),
        ("example-3", "all", lambda g: 1 / 2),
        ("example-3", "first", lambda g: 1 / 2),
        ("example-3", "last", lambda g: 1 / 4 + max(g, 1 - g) / 2),
    ],
)
def test_guarantees_in_the_examples(name, ties, truth):
    game = load(name)
    envelope = ConvexBayes(game, ties)
    for g in SHARES:
        opponent = np.array([g, 1 - g, 1, 1] if name == "example-1" else [1, 1, g, 1 - g])
        check_level(envelope.guarantee(opponent, 1e-4, Deadline(30)), truth(g), game)


def test_guarantees_in_section_5():
    game = load("section-5")
    envelope = ConvexBayes(game)
    for one, other in [(0.5, 0.75), *product([0, 0.1, 0.5, 0.8, 1], repeat=2)]:
        least, most = sorted([one, other])
        weight = (99 / 9800 - least / 99) / (99 / 98 - most - least / 99)
        truth = 2 * (weight * most + (1 - weight) * least) - 1
        check_level(envelope.guarantee(np.array([one, 1 - one, other, 1 - other]), 1e-4, Deadline(30)), truth, game)


def test_a_rounded_point_is_moved_onto_the_domain_and_a_wrong_one_is_not():
    envelope = ConvexBayes(load("example-1"))
    typed = np.array([0.333, 0.1666, 0.4, 0.1004])
    level = envelope.at(typed, 1e-4, Deadline(30))
    assert level.in_domain and level.moved_to[2] in level.bracket
    assert level.moved_to[:2].sum() == pytest.approx(0.5)
    assert np.abs(level.moved_to - typed).sum() == pytest.approx(8e-4)
    assert envelope.at(np.array([0.333, 0.165, 0.4, 0.102]), 1e-4, Deadline(30)).in_domain is False


def test_a_second_pass_over_a_grid_needs_no_search(monkeypatch):
    envelope = ConvexBayes(load("example-2"))
    points = [np.array(y) for y, _ in grid_of_examples_2_and_3(lambda *_: None)] + [np.array([0.4, 0.3, 0.2, 0.1])]
    for y in points:
        envelope.at(y, 1e-4, Deadline(30))
    assert len(envelope._hull.cuts) < 10
    monkeypatch.setattr(envelope._hull, "_pricing", None)
    assert all(envelope.at(y, 1e-4, Deadline(30)).bracket.converged for y in points[:-1])
    assert envelope.at(points[-1], 1e-4, Deadline(30)).in_domain is False
