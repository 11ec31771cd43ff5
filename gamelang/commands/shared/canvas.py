"""Where a plot is drawn: on a new figure, or on Axes that the user gave."""

import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

from gamelang.commands.shared.figure import NotebookFigure
from gamelang.commands.shared.ticks import keep_labels_apart, write_numbers_in_full
from gamelang.support.errors import UsageError

_USUAL_SIZE = (8, 4.5)
_SIZE_OF_CHOSEN_PANEL = (5.5, 4)
_TITLE_LETTERS_PER_INCH = 11
_FOOTNOTE_LETTERS_PER_INCH = 15
_MARKUP = re.compile(r"[$%&#_^{}~\\<>|−…]")  # what math text or TeX would misread


class Canvas:
    """Hands out the panels of one plot. A command's `draw` first calls `panels`, and draws on all of them.

    Panels are numbered from 0, row by row. Those that the user did not choose are on a figure that is thrown away.

    Args:
        given: The user's Axes, or None for a new figure.
        chosen: The numbers of the panels to show, or None for all, or for as many as there are Axes.
    """

    def __init__(self, given: Sequence[Axes] | None = None, chosen: Sequence[int] | None = None) -> None:
        self._given = given
        self._chosen = chosen
        self._shown: list[Axes] = []
        self._users_texts = {text.get_text() for axes in given or () for text in axes.findobj(Text)}
        self.figure: Any = given[0].figure.figure if given else _new_figure()

    def panels(
        self,
        rows: int = 1,
        columns: int = 1,
        size: tuple[float, float] = _USUAL_SIZE,
        three_d: Collection[int] = (),
        **layout: Any,
    ) -> np.ndarray:
        """Returns [row, column], the Axes to draw on. Each may be shown alone, so it needs its own labels.

        Args:
            rows: The number of rows.
            columns: The number of columns.
            size: The width and height in inches of a figure that has all the panels.
            three_d: The numbers of the panels that are 3D.
            layout: Options of `Figure.subplots`, such as `sharex`, for a figure that has all the panels.

        Raises:
            UsageError: If the user's Axes or choice of panels do not fit this plot.
        """
        if self._given is None and self._chosen is None:
            self.figure.set_size_inches(size)
            grid = _grid(self.figure, rows, columns, three_d, **layout)
            self._shown = list(grid.flat)
            return grid

        chosen = self._choose(rows * columns, three_d)
        if self._given is None:
            width, height = _SIZE_OF_CHOSEN_PANEL
            self.figure.set_size_inches(width * len(chosen), max(height, size[1] / rows))
            places_in_3d = [place for place, number in enumerate(chosen) if number in three_d]
            self._shown = list(_grid(self.figure, 1, len(chosen), places_in_3d).flat)
        else:
            self._shown = list(self._given)

        grid = _grid(Figure(), rows, columns, three_d)
        for number, axes in zip(chosen, self._shown, strict=True):
            if _is_3d(axes) != (number in three_d):
                kind = "with" if number in three_d else "without"
                raise UsageError(f'panel {number} needs Axes that were made {kind} projection="3d"')
            grid.flat[number] = axes
        return grid

    def title(self, text: str) -> None:
        """Heads a new figure. The user's keeps its own title."""
        if self._given is None:
            self.figure.suptitle(self._wrapped(text, _TITLE_LETTERS_PER_INCH))

    def footnote(self, text: str) -> None:
        """Puts a remark under a new figure."""
        if self._given is None:
            self.figure.supxlabel(self._wrapped(text, _FOOTNOTE_LETTERS_PER_INCH), fontsize=8, color="#555555")

    def legend(self, handles: Iterable[Any], labels: Iterable[str], ncols: int) -> None:
        """Adds a legend for all the panels: under a new figure, or inside the first of the user's Axes."""
        entries = list(zip(handles, labels, strict=True))
        if self._given is not None or self._chosen is not None:
            entries = [(handle, label) for handle, label in entries if self._shows_line_like(handle)]
        if not entries:
            return
        handles, labels = zip(*entries, strict=True)
        if self._given is not None:
            self._given[0].legend(handles, labels, fontsize="small").set_in_layout(False)
            return

        for columns in range(ncols, 0, -1):
            legend = self.figure.legend(handles, labels, loc="outside lower center", ncols=columns)
            if columns == 1 or legend.get_window_extent().width <= self.figure.bbox.width:
                return
            legend.remove()

    def finish(self) -> None:
        """Tidies the panels, once everything is drawn."""
        for axes in self._shown:
            if _is_3d(axes):
                continue
            for axis in (axes.xaxis, axes.yaxis):
                write_numbers_in_full(axis)
                keep_labels_apart(axis)
            if self._given is None and len(axes.get_shared_x_axes().get_siblings(axes)) > 1:
                _drop_label_without_ticks(axes)
        for axes in self._given or ():
            self._keep_text_literal(axes)

    def _wrapped(self, text: str, letters_per_inch: int) -> str:
        """Breaks text into lines that fit the figure. Matplotlib's own wrapping would read dollar signs as math."""
        return textwrap.fill(text, int(self.figure.get_figwidth() * letters_per_inch))

    def _shows_line_like(self, handle: Any) -> bool:
        """Returns whether a legend's entry applies to a panel that is shown. A broken line may have any colour."""
        if not isinstance(handle, Line2D):
            return True
        style = handle.get_linestyle()
        lines = [line for axes in self._shown for line in axes.lines if line.get_linestyle() == style]
        return any(style != "-" or same_color(line.get_color(), handle.get_color()) for line in lines)

    def _choose(self, count: int, three_d: Collection[int]) -> Sequence[int]:
        """Returns the numbers of the panels to show."""
        panels = "one panel, number 0" if count == 1 else f"{count} panels, numbered 0 to {count - 1}"
        if self._chosen is not None:
            if not all(0 <= number < count for number in self._chosen):
                raise UsageError(f"this plot has {panels}, but `panel` is {', '.join(map(str, self._chosen))}")
            return self._chosen

        assert self._given is not None
        if len(self._given) > count:
            raise UsageError(f"this plot has {panels}, but `ax` has {len(self._given)} Axes")
        if len(self._given) == 1:
            return [next((number for number in range(count) if (number in three_d) == _is_3d(self._given[0])), 0)]
        return range(len(self._given))

    def _keep_text_literal(self, axes: Axes) -> None:
        """Stops the text that was drawn from being read as math or TeX. What the user writes still can be."""
        tick_labels = set()
        for axis in (axes.xaxis, axes.yaxis):
            labels = axis.get_ticklabels()  # which also makes them
            if isinstance(axis.get_major_formatter(), ScalarFormatter):
                tick_labels.update(labels)
        for text in axes.findobj(Text):
            is_ours = text not in tick_labels and text.get_text() not in self._users_texts
            if is_ours and _MARKUP.search(text.get_text()) and "\\mathdefault" not in text.get_text():
                text.set(parse_math=False, usetex=False)


def _new_figure() -> Figure:
    return NotebookFigure(dpi=130, layout="constrained")


def _grid(figure: Figure, rows: int, columns: int, three_d: Collection[int], **layout: Any) -> np.ndarray:
    if not three_d:
        return figure.subplots(rows, columns, squeeze=False, **layout)
    grid = np.empty((rows, columns), object)
    for number in range(grid.size):
        grid.flat[number] = figure.add_subplot(
            rows, columns, number + 1, projection="3d" if number in three_d else None
        )
    return grid


def _is_3d(axes: Axes) -> bool:
    return axes.name == "3d"


def _drop_label_without_ticks(axes: Axes) -> None:
    """Leaves the label of a shared x axis to the panel that shows its numbers."""
    if not axes.get_xticklabels():
        axes.set_xlabel("")
