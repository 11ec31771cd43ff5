"""One attempt to make the brackets of a random awkward game lie."""

import numpy as np

from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.ebe import EmpiricalBayes
from gamelang.solvers.structure import structure
from gamelang.support.progress import Deadline
from tests.envelopes.awkward import awkward_game
from tests.envelopes.enumeration import Enumeration


def trial(seed, samples, seconds, tolerance=1e-4, line=False):
    """Upper ends are checked by their witnesses, and lower ends by brute force. Returns the levels of `cbe`."""
    game, random = awkward_game(seed, line), np.random.default_rng([seed, 1])
    counts = random.choice(["actions", "actions", "actions", "signals", "joint"])
    brute, start = Enumeration(game, counts), np.eye(game.states)[structure(game).anchor]
    points, envelope, levels = brute.points(random, samples, start), ConvexBayes(game, counts=counts), []
    spare = 1e-8 * brute.range

    for mixed in (1, 2, 5):
        chosen = points[random.integers(len(points), size=mixed)].mean(axis=0)
        y = chosen[2:]
        level = envelope.at(y, tolerance, Deadline(seconds))
        assert level.in_domain is not False
        if level.in_domain:
            assert np.abs(brute.witnessed(level) - (y if level.moved_to is None else level.moved_to)).sum() < 1e-7
        if level.moved_to is None:
            assert level.bracket.lower <= chosen[0] / chosen[1] + spare
            assert mixed == 1 or level.bracket.lower <= (brute.least_rate(points, y) or np.inf) + 100 * spare
        levels.append(level)

    y = random.dirichlet(np.ones(len(y)))
    assert envelope.at(y, tolerance, Deadline(seconds)).in_domain is not False or brute.least_rate(points, y) is None

    g = brute.opponents(random, 1)[0]
    level, best = envelope.guarantee(g, tolerance, Deadline(seconds)), brute.replies(g[None], start)[1][0]
    if level.witness is None:  # the game mixes too slowly for a best reply to be certified
        assert level.bracket.upper >= best[0] / best[1] and not level.bracket.converged
        return levels
    brute.witnessed(level)
    assert level.bracket.upper <= best[0] / best[1] + spare
    produced = brute.vectors(brute.pure, g, game.start)[:, 2:]
    for y in random.dirichlet(np.full(len(produced), 0.3), 3) @ produced:
        assert level.bracket.lower <= (brute.least_rate(points, y) or np.inf) + 100 * spare
    levels.append(level)

    # Breaking ties leaves fewer pairs, which can only raise the guarantee.
    choosy = ConvexBayes(game, random.choice(["first", "last"]), counts).guarantee(g, tolerance, Deadline(seconds))
    brute.witnessed(choosy)
    assert level.bracket.lower <= choosy.bracket.upper and choosy.bracket.lower <= best[0] / best[1] + spare

    if counts != "signals":
        empirical = EmpiricalBayes(game, counts=counts)
        level = empirical.at(best[2:], tolerance, Deadline(seconds))
        assert level.in_domain is not False
        assert level.bracket.lower - spare <= best[0] / best[1] <= level.bracket.upper + spare
        assert not level.in_domain or np.abs(brute.witnessed(level) - best[2:]).sum() < 1e-6
        levels.append(level)
        level = empirical.guarantee(g, tolerance, Deadline(seconds))
        brute.witnessed(level)
        assert levels[3].bracket.lower <= level.bracket.upper + spare <= best[0] / best[1] + 2 * spare
        levels.append(level)

    if hull := vars(envelope).get("_hull"):  # every cut must hold at every point, not just near those asked about
        time = points[:, 1] / brute.yields[:, 1].max()
        scaled = np.column_stack([brute.rates(points) * time, time, points[:, 2:]])
        assert (np.vstack([scaled, hull.vectors]) @ hull.cuts.T >= -1e-9 * (1 + np.abs(hull.cuts).sum(axis=1))).all()
    return levels
