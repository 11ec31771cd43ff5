"""Keeps the labels of an axis from colliding, at whatever size the figure is rendered."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, Locator, LogLocator, ScalarFormatter

_POWERS_IN_FULL = (-7, 13)

# As shares of the font's size.
_LINE_HEIGHT = 1.15
_SPACE_BETWEEN_LABELS = 0.6


def write_numbers_in_full(axis: Axis) -> None:
    """Does without an offset or a factor in a corner, which is easily missed and can run into the axis's label."""
    formatter = axis.get_major_formatter()
    if isinstance(formatter, ScalarFormatter):
        formatter.set_useOffset(False)
        formatter.set_powerlimits(_POWERS_IN_FULL)


def keep_labels_apart(axis: Axis) -> None:
    """Makes an axis skip ticks where their labels would collide, and gives a short logarithmic axis more of them."""
    locator = axis.get_major_locator()
    if isinstance(locator, _SpacedLocator):  # the axis is shared with another panel
        return
    low, high = sorted(axis.get_view_interval())
    if isinstance(locator, LogLocator) and high < 30 * low:
        locator = LogLocator(subs=(1, 2, 5))
        locator.set_axis(axis)
    axis.set_major_locator(_SpacedLocator(locator))


class _SpacedLocator(FixedLocator):
    """Takes every tick of another locator, or every second or third, and so on, until the labels have room.

    It counts as a `FixedLocator` so that `set_ticklabels` accepts it.
    """

    def __init__(self, inner: Locator) -> None:
        self._inner = inner

    @property
    def locs(self) -> Any:
        return self._inner()

    def __call__(self) -> Any:
        axis: Any = self.axis
        ticks = np.asarray(self._inner(), float)
        low, high = sorted(axis.get_view_interval())
        slack = 1e-10 * (high - low)
        in_view = ticks[(low - slack <= ticks) & (ticks <= high + slack)]
        if len(in_view) < 2:
            return ticks

        places = _places(axis, in_view)
        room = _room_needed(axis, axis.get_major_formatter().format_ticks(in_view))
        zeros = np.flatnonzero(in_view == 0)
        anchor = zeros[0] if len(zeros) else 0
        for stride in range(1, len(in_view)):
            kept = np.arange(anchor % stride, len(in_view), stride)
            if (np.abs(np.diff(places[kept])) >= (room[kept][:-1] + room[kept][1:]) / 2).all():
                return in_view[kept]
        return in_view[[anchor]]

    def tick_values(self, vmin: float, vmax: float) -> Any:
        return self._inner.tick_values(vmin, vmax)

    def nonsingular(self, v0: float, v1: float) -> Any:
        return self._inner.nonsingular(v0, v1)

    def view_limits(self, vmin: float, vmax: float) -> Any:
        return self._inner.view_limits(vmin, vmax)

    def set_params(self, **options: Any) -> None:  # type: ignore[override]
        self._inner.set_params(**options)


def _places(axis: Any, ticks: np.ndarray) -> np.ndarray:
    """Returns [tick], how far along the axis it is, in points."""
    scale = axis.get_transform()
    start, end = scale.transform(np.asarray(axis.get_view_interval()))
    box = axis.axes.bbox
    length = (box.width if axis.axis_name == "x" else box.height) * 72 / axis.figure.dpi
    return (scale.transform(ticks) - start) / (end - start) * length


def _room_needed(axis: Any, labels: list[str]) -> np.ndarray:
    """Returns [label], how much of the axis it takes up, in points."""
    sample = axis.majorTicks[0].label1
    size = sample.get_fontsize()
    slope = abs(math.sin(math.radians(sample.get_rotation())))
    if axis.axis_name == "y":
        return np.full(len(labels), _LINE_HEIGHT * size)
    if slope > 0.1:
        return np.full(len(labels), _LINE_HEIGHT * size / slope)
    font = sample.get_fontproperties().copy()
    return np.array([_width(label, font) + _SPACE_BETWEEN_LABELS * size for label in labels])


@lru_cache(maxsize=4096)
def _width(label: str, font: FontProperties) -> float:
    shown = label.replace("$\\mathdefault{", "").replace("}$", "")
    return text_to_path.get_text_width_height_descent(shown, font, ismath=False)[0] if shown else 0.0
