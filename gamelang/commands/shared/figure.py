"""The style of every plot, and the Matplotlib helpers that several plots use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

_STYLE: Any = {
    # A `$` in a user's label is a dollar sign, so nothing may be written as math.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,  # an offset in a corner is easily missed
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "font.size": 9,
}
_TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # some publishers refuse the default, Type 3
_style_lock = threading.RLock()


@contextmanager
def plot_style() -> Iterator[None]:
    """Applies gamelang's style. Matplotlib's settings belong to the whole process, so threads take turns."""
    with _style_lock, rc_context(_STYLE):
        yield


class NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot.

    Matplotlib makes the ticks only when a figure is rendered, so rendering applies gamelang's style again.
    """

    def draw(self, renderer: Any) -> None:
        """Renders the figure in gamelang's style."""
        with plot_style():
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        """Saves the figure in gamelang's style, with TrueType fonts. The arguments are those of `Figure.savefig`."""
        # A `PdfPages` embeds its fonts when it is closed, so its pages must use the kind that is in force then.
        is_page = hasattr(fname, "get_pagecount")
        with plot_style(), rc_context({} if is_page else _TRUETYPE):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def use_plain_log_labels(axis: Axis) -> None:
    """Labels a logarithmic axis with plain numbers. The default labels are math text, which the style turns off."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def line_width(index: int, count: int) -> float:
    """Returns the width of line `index` of `count`. Later lines are thinner, so that curves that coincide all show."""
    return 1.1 + 2.1 * (count - 1 - index) / max(count - 1, 1)
