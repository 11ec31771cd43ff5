"""The labels of a diagram's arrows keep clear of each other."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg

import gamelang


def test_no_two_texts_overlap_in_a_small_diagram():
    figure = gamelang.plot(gamelang.check("route"))
    FigureCanvasAgg(figure).draw()
    extents = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(extents) == 9  # four states and five arrows
    assert not any(first.overlaps(second) for first, second in combinations(extents, 2))
