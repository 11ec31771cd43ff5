"""Matplotlib pieces that every plot shares."""

from io import BytesIO

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter


class NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def logarithmic(axis: Axis) -> None:
    """Plain tick labels for a log axis, since the default ones are math text, which is off."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def line_width(index: int, count: int) -> float:
    """Later lines are thinner, so that curves that coincide all show."""
    return 1.1 + 2.1 * (count - 1 - index) / max(count - 1, 1)
