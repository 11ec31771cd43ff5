"""Draws the strategies of an analysis over one or two state variables, with the states' values beneath."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gamelang.commands.analyze.features import Column, state_columns
from gamelang.commands.analyze.found import FoundStrategy, all_strategies, minimax_strategy
from gamelang.commands.analyze.result import Analysis
from gamelang.commands.analyze.rules import only_passes
from gamelang.commands.shared import terminal
from gamelang.commands.shared.canvas import Canvas
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, format_label
from gamelang.support.errors import comma_list, printable

# Distinct to the colour-blind, and light enough for the dots to show.
_COLOURS = ["#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#F0E442", "#0072B2", "#D55E00", "#999999"]
_AMOUNT_COLOUR = "#0072B2"
_MOST_PANELS = 4
_MOST_LEGEND_ENTRIES = 10
_MOST_BINS = 400  # along an axis
_MOST_BINS_WITH_DOTS = 60
_MOST_LABELLED_TICKS = 12
_MOST_LETTERS_ON_AXIS = 28
_MOST_VARIABLES_COMPARED = 12
_STRIPES = 20  # into which a cell is cut, to show a mix
_UNVISITED_WEIGHT = 1e-12  # so that a cell that play never visits still shows its states' mean


class _Axis(NamedTuple):
    """A state variable, cut into bins of equal width.

    Attributes:
        column: The variable.
        bin_of: int [state].
        edges: [bin + 1], in the variable's own units.
        per_bin: How many of its values share a bin.
    """

    column: Column
    bin_of: np.ndarray
    edges: np.ndarray
    per_bin: int

    @classmethod
    def of(cls, column: Column) -> "_Axis":
        distinct = np.unique(column.values)
        spacing = int(np.gcd.reduce(np.diff(distinct))) if column.labels is None else 1
        steps = (column.values - distinct[0]) // spacing
        per_bin = int(steps.max()) // _MOST_BINS + 1
        bin_of = steps // per_bin
        return cls(column, bin_of, distinct[0] + spacing * (per_bin * np.arange(bin_of.max() + 2) - 0.5), per_bin)

    @property
    def bins(self) -> int:
        return len(self.edges) - 1

    @property
    def centres(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def label(self, axis: Any) -> None:
        """Gives a Matplotlib axis this variable's name and values."""
        name, values, labels = self.column
        axis.set_label_text(printable(name))
        if labels is None:
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            return
        ticks = np.unique(values)
        ticks = ticks[:: len(ticks) // (_MOST_LABELLED_TICKS + 1) + 1]
        texts = [printable(format_label(labels[tick])) for tick in ticks]
        is_crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > _MOST_LETTERS_ON_AXIS
        axis.set_ticks(ticks, texts, rotation=90 if is_crowded else 0)


def draw_policies(result: Analysis, canvas: Canvas) -> None:
    """Draws a column of two panels for each strategy: its actions, and what each state is worth when it is played.

    With more than two state variables, the axes are the two that say most about P1's actions, and a cell shows the mean
    of its states, weighted by play's visits.
    """
    game = result.game
    strategies = sorted(all_strategies(result), key=lambda found: found.seat) or [minimax_strategy(result, 0)]
    shown = strategies[:_MOST_PANELS]
    varying = [_Axis.of(column) for column in state_columns(game) if np.ptp(column.values) > 0]
    axes = varying if len(varying) <= 2 else _most_telling_pair(varying, shown)

    size = (max(6, 3.5 * len(shown)), 5.6 if len(axes) == 1 else 6.8)
    panels = canvas.panels(2, len(shown), size, sharex=True)
    has_dots = False
    for found, (upper, lower) in zip(shown, panels.T, strict=True):
        if len(axes) == 1:
            _draw_over_one(found, axes[0], upper, lower)
        else:
            has_dots |= _draw_over_two(found, axes, upper, lower)
        upper.set_title(printable(found.heading), pad=_legend_height(found) if upper.get_legend() else None)

    remarks = []
    if has_dots:
        remarks.append("A dot's area is the share of the stages that play spends there.")
    if others := [each.column.name for each in varying if all(each is not axis for axis in axes)]:
        remarks.append(f"Each cell is a mean over {comma_list(others, 4)}.")
    remarks += [
        f"Values of {axis.column.name} are averaged in groups of {axis.per_bin}." for axis in axes if axis.per_bin > 1
    ]
    if len(strategies) > len(shown):
        remarks.append(f"Not shown: {comma_list([found.name for found in strategies[len(shown) :]], 2)}.")
    canvas.title(printable(game.title))
    canvas.footnote(printable(" ".join(remarks)))


def _draw_over_one(found: FoundStrategy, x: _Axis, upper: Any, lower: Any) -> None:
    """Stacks the actions' probabilities above each value of one variable, or draws the action if it is an amount."""
    labels, shares = _action_shares(found, x.bin_of, x.bins)
    actions = found.game.actions[found.seat]
    names = [actions.labels[label] for label in labels]
    if len(actions.labels) > len(_COLOURS) and all(isinstance(name, int) for name in names):
        upper.stairs(shares @ np.array(names, float), x.edges, baseline=None, color=_AMOUNT_COLOUR, linewidth=1.8)
        upper.set_ylabel("action" if np.nanmin(shares.max(axis=1)) == 1 else "mean action")
    else:
        colours = _action_colours(found, labels)
        tops = np.nan_to_num(shares).cumsum(axis=1)
        for index in reversed(range(len(labels))):
            upper.stairs(tops[:, index], x.edges, fill=True, color=colours[index], linewidth=0)
        upper.set(ylabel="probability", ylim=(0, 1))
        upper.grid(False)
        _add_legend(found, upper, labels, colours)

    if found.visits is not None:
        visits = lower.twinx()
        visits.stairs(np.bincount(x.bin_of, found.visits, x.bins), x.edges, fill=True, color="#999999", alpha=0.35)
        visits.set_ylabel("share of the stages", color="#777777")
        visits.tick_params(colors="#777777")
        visits.grid(False)
    marker = "o" if x.bins <= _MOST_LABELLED_TICKS else ""
    lower.plot(x.centres, _mean_values(found, x.bin_of, x.bins), color="#222222", marker=marker)
    lower.set_ylabel(_value_label(found.game))
    for panel in (upper, lower):
        panel.set_xlim(x.edges[0], x.edges[-1])
        x.label(panel.xaxis)


def _draw_over_two(found: FoundStrategy, axes: list[_Axis], upper: Any, lower: Any) -> bool:
    """Colours a cell for each pair of values, in stripes for a mix. Returns whether it drew the visits as dots."""
    x, y = axes
    cell_of = y.bin_of * x.bins + x.bin_of
    cells = x.bins * y.bins
    placement = {"extent": (x.edges[0], x.edges[-1], y.edges[0], y.edges[-1]), "origin": "lower", "aspect": "auto"}

    labels, shares = _action_shares(found, cell_of, cells)
    colours = _action_colours(found, labels)
    stripes = _STRIPES if x.bins <= _MOST_BINS_WITH_DOTS else 1
    tops = shares.cumsum(axis=1)
    action = np.column_stack([(tops[:, :-1] < (stripe + 0.5) / stripes).sum(axis=1) for stripe in range(stripes)])
    image = colours[action] if stripes > 1 else np.clip(np.nan_to_num(shares) @ colours, 0, 1)[:, np.newaxis]
    image[np.isnan(shares[:, 0])] = 1  # white where there is no state
    upper.imshow(image.reshape(y.bins, x.bins * stripes, 3), interpolation="nearest", **placement)
    _add_legend(found, upper, labels, colours)

    values = _mean_values(found, cell_of, cells).reshape(y.bins, x.bins)
    heat = lower.imshow(values, cmap="viridis", interpolation="nearest", **placement)
    lower.figure.colorbar(
        heat, ax=lower, label=_value_label(found.game), location="bottom", aspect=30, ticks=MaxNLocator(4)
    )
    for panel in (upper, lower):
        panel.grid(False)
        x.label(panel.xaxis)
        y.label(panel.yaxis)
    upper.tick_params(labelbottom=True)

    if max(x.bins, y.bins) > _MOST_BINS_WITH_DOTS:
        return False
    upper.vlines(x.edges, y.edges[0], y.edges[-1], color="white", linewidth=0.4)
    upper.hlines(y.edges, x.edges[0], x.edges[-1], color="white", linewidth=0.4)
    if found.visits is None:
        return False
    visits = np.bincount(cell_of, found.visits, cells)
    widest_dot = min(12, 100 / max(x.bins, y.bins))  # in points
    upper.scatter(*np.meshgrid(x.centres, y.centres), s=widest_dot**2 * visits / visits.max(), c="black", linewidths=0)
    return True


def _weights(found: FoundStrategy) -> np.ndarray:
    """Returns [state], its weight among the states that share a cell."""
    return np.ones(found.game.states) if found.visits is None else found.visits + _UNVISITED_WEIGHT


def _acts(found: FoundStrategy) -> np.ndarray:
    """Returns bool [state]: false where the player can only pass, unless that is everywhere."""
    passes = only_passes(found.game.actions[found.seat])
    return ~passes | passes.all()


def _action_shares(found: FoundStrategy, cell_of: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices of the labels that are played, and [cell, that label], its mean probability or NaN."""
    start = found.game.state_action_start(found.seat)
    owner = group_of_items(start)
    played = np.flatnonzero((found.strategy > 0) & _acts(found)[owner])
    state = owner[played]
    labels, label = np.unique(found.game.actions[found.seat].index(state, played - start[state]), return_inverse=True)
    mass = _weights(found)[state] * found.strategy[played]
    totals = np.bincount(cell_of[state] * len(labels) + label, mass, cells * len(labels)).reshape(cells, -1)
    with np.errstate(invalid="ignore"):
        return labels, totals / totals.sum(axis=1, keepdims=True)


def _mean_values(found: FoundStrategy, cell_of: np.ndarray, cells: int) -> np.ndarray:
    """Returns [cell], the mean of the finite values of its states in which play goes on, or NaN."""
    if found.values is None:
        return np.full(cells, np.nan)
    is_shown = np.isfinite(found.values)
    if found.game.terminal is not None:
        is_shown &= ~found.game.terminal
    weights = _weights(found) * is_shown
    values = np.where(is_shown, found.values, 0.0)
    with np.errstate(invalid="ignore"):
        return np.bincount(cell_of, weights * values, cells) / np.bincount(cell_of, weights, cells)


def _most_telling_pair(axes: list[_Axis], strategies: list[FoundStrategy]) -> list[_Axis]:
    """Returns the two variables from which P1's actions in play can be guessed best."""

    def right_guesses(pair: tuple[_Axis, _Axis]) -> float:
        x, y = pair
        _, cell_of = np.unique(y.bin_of * x.bins + x.bin_of, return_inverse=True)
        total = 0.0
        for found in [each for each in strategies if each.seat == 0] or strategies:
            _, shares = _action_shares(found, cell_of, cell_of.max() + 1)
            total += np.bincount(cell_of, _weights(found) * _acts(found)) @ np.nansum(shares**2, axis=1)
        return round(total, 9)  # so that rounding does not break a tie

    return list(max(combinations(axes[:_MOST_VARIABLES_COMPARED], 2), key=right_guesses))


def _action_colours(found: FoundStrategy, labels: np.ndarray) -> np.ndarray:
    """Returns [label, RGB]. An action has the same colour in every panel. P2's own actions get other colours."""
    first, second = (actions.labels for actions in found.game.actions)
    count = len(second if found.seat else first)
    if count > len(_COLOURS):
        return colormaps["turbo"](0.1 + 0.8 * labels / (count - 1))[:, :3]
    palette = _COLOURS[::-1] if found.seat and first != second else _COLOURS
    return np.array([to_rgb(palette[label]) for label in labels])


def _add_legend(found: FoundStrategy, panel: Any, labels: np.ndarray, colours: np.ndarray) -> None:
    """Names the actions above a panel: all of them, or an evenly spaced few."""
    names = found.game.actions[found.seat].labels
    listed = np.unique(np.linspace(0, len(labels) - 1, _MOST_LEGEND_ENTRIES).round().astype(int))
    handles = [Patch(color=colours[index]) for index in listed]
    texts = [printable(format_label(names[labels[index]])) for index in listed]
    columns, _ = _legend_shape(found)
    style = {"borderaxespad": 0, "handlelength": 1, "handletextpad": 0.4, "columnspacing": 1, "fontsize": 8}
    panel.legend(handles, texts, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, **style)


def _legend_shape(found: FoundStrategy) -> tuple[int, int]:
    """Returns how many columns and rows the legend needs at most, for its longest label to fit."""
    names = found.game.actions[found.seat].labels
    columns = max(1, 52 // (4 + max(len(format_label(name)) for name in names)))
    return columns, -(-min(len(names), _MOST_LEGEND_ENTRIES) // columns)


def _legend_height(found: FoundStrategy) -> float:
    """Returns the room, in points, to leave for the legend under a panel's title."""
    _, rows = _legend_shape(found)
    return 8 + 12 * rows


def _value_label(game: Game) -> str:
    if game.discount is not None:
        return f"value, discounted by {terminal.number(game.discount, 16)}"
    return "reward to go" if game.objective in ("episodic", "total") else "bias (relative value)"
