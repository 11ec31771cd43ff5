"""Short ways to put a question to an envelope, with ample time, and to check the answer."""

import numpy as np

from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.support.progress import Deadline


def level_at(name, game, y, tolerance=1e-4, **options):
    return make_envelope(name, game, **options).at(np.array(y, float), tolerance, Deadline(60))


def guarantee(name, game, g, tolerance=1e-4, **options):
    return make_envelope(name, game, **options).guarantee(np.array(g, float), tolerance, Deadline(60))


def assert_level(level, truth):
    """The bracket has converged, and holds a closed form that was computed in floating point."""
    assert level.in_domain
    assert level.bracket.converged
    assert level.bracket.lower - 1e-12 <= truth <= level.bracket.upper + 1e-12


def overlap(one, other):
    """Whether two brackets can hold the same number."""
    return one.lower <= other.upper and other.lower <= one.upper
