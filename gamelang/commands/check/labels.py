"""Places the labels of a diagram's arrows: each beside its own arrow, and clear of the rest where there is room."""

from collections.abc import Mapping

import numpy as np

BEND = 0.22  # of an arrow, as the `rad` of Matplotlib's arc3
_SHARES_OF_THE_WAY = (0.5, 0.42, 0.58, 0.34, 0.66)  # at which a label may stand, the best first
_LETTER = np.array([0.6, 1.25])  # the width of a letter and the height of a line, in font sizes
_CLEARANCE = 0.015
_POINTS_ON_AN_ARROW = 30
_COST_OF_OVERLAP = 10  # covering other text, against covering one of those points


def text_size(text: str, font_size: float) -> np.ndarray:
    """Returns about the width and height of some text, in the unit of `font_size`."""
    lines = text.split("\n")
    return _LETTER * font_size * [max(map(len, lines)), len(lines)]


def place_labels(
    points: np.ndarray, box_sizes: np.ndarray, label_sizes: Mapping[tuple[int, int], np.ndarray]
) -> list[np.ndarray]:
    """Returns the centre of each arrow's label, in the order of `label_sizes`.

    Args:
        points: float [box, 2], the centre of each box.
        box_sizes: float [box, 2], their widths and heights.
        label_sizes: The width and height of each label, by the boxes that its arrow leads from and to.
    """
    shares = np.linspace(0, 1, _POINTS_ON_AN_ARROW)[:, None]
    on_arrows = np.concatenate([_point_on(points[source], points[target], shares) for source, target in label_sizes])
    centres = list(points)
    sizes = list(box_sizes)
    for (source, target), size in label_sizes.items():
        # The inner side of the bend belongs to the arrow that leads back, if there is one.
        sides = (1,) if (target, source) in label_sizes else (1, -1)
        choices = np.array(
            [
                _beside(points[source], points[target], share, side, size)
                for side in sides
                for share in _SHARES_OF_THE_WAY
            ]
        )
        overlaps = (np.abs(choices[:, None] - centres) < (size + sizes) / 2).all(axis=2).sum(axis=1)
        crossings = (np.abs(choices[:, None] - on_arrows) < size / 2).all(axis=2).sum(axis=1)
        centres.append(choices[np.argmin(_COST_OF_OVERLAP * overlaps + crossings)])
        sizes.append(size)
    return centres[len(points) :]


def _control_point(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return (start + end) / 2 + BEND * _to_the_right(end - start)


def _to_the_right(direction: np.ndarray) -> np.ndarray:
    return np.array([direction[1], -direction[0]])


def _point_on(start: np.ndarray, end: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Returns a point of an arrow, which is a quadratic Bézier curve."""
    return (1 - share) ** 2 * start + 2 * share * (1 - share) * _control_point(start, end) + share**2 * end


def _beside(start: np.ndarray, end: np.ndarray, share: float, side: int, size: np.ndarray) -> np.ndarray:
    """Returns the centre of a label that almost touches an arrow's tangent: outside the bend (1), or inside (-1)."""
    control = _control_point(start, end)
    normal = side * _to_the_right((1 - share) * (control - start) + share * (end - control))
    normal /= np.linalg.norm(normal)
    return _point_on(start, end, share) + normal * (np.abs(normal) @ size / 2 + _CLEARANCE)
