"""Draws a small game's states, or its payoff matrix, and its automata."""

from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from gamelang.commands.check import diagrams, labels
from gamelang.commands.check.diagrams import MOST_BOXES, Diagram
from gamelang.commands.check.layout import place
from gamelang.commands.check.result import CheckResult
from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.terminal import number
from gamelang.language.syntax import tree
from gamelang.model.game import Game, format_label
from gamelang.play.players import build
from gamelang.support import progress
from gamelang.support.errors import GamelangError, printable_lines

_INCHES_PER_UNIT = 2.2
_WIDEST_INCHES = 20
_MARGIN = 0.5  # around the centres of the boxes, in units
_MOST_PROGRAMS = 4  # that are drawn without being named
_MOST_LABELLED_ARROWS = 60
_MOST_NUMBERS_IN_A_ROW = 12  # of a payoff matrix
_LABEL_FONT = 7
_POINTS_PER_INCH = 72
_GREY = "#555555"


def draw(result: CheckResult, canvas: Canvas) -> None:
    """Draws the programs that were named; or else the game, with the spec's own automata."""
    game = result.game
    chosen = _chosen_diagrams(result)
    has_matrix = game.states == 1 and not result.named_programs
    layouts = [place(len(diagram.boxes), diagram.arrows) for diagram in chosen]

    heights = [1.3] * has_matrix + [np.ptp(points[:, 1]) + 2 * _MARGIN for points in layouts]
    width = max([2.8, *(np.ptp(points[:, 0]) + 2 * _MARGIN for points in layouts)])
    inches = _inches_per_unit(width)
    size = (inches * width, inches * sum(heights) + 0.4 * len(heights) + 0.3)
    panels = list(canvas.panels(len(heights), 1, size, height_ratios=heights).flat)
    canvas.title(game.title)
    if chosen:
        canvas.footnote("Play starts in a blue box, and stays in a box unless it follows an arrow.")
    if has_matrix:
        _draw_matrix(panels.pop(0), game)
    for axes, diagram, points in zip(panels, chosen, layouts, strict=True):
        _draw_diagram(axes, diagram, points, width)


def _chosen_diagrams(result: CheckResult) -> list[Diagram]:
    game = result.game
    if result.named_programs:
        return [_named_diagram(result, name) for name in result.named_programs]

    states = np.arange(game.states) if result.named_states is None else result.named_states
    needed = len(np.union1d(states, diagrams.successors_of(game, states)))
    chosen = [diagrams.game_diagram(game, states)] if game.states > 1 and needed <= MOST_BOXES else []
    if result.named_states is None:
        own = game.spec.module.programs if game.spec else {}
        automata = [each.name for each in result.programs if each.name in own and each.kind != "family"]
        chosen += islice(filter(None, (_program_diagram(result, name) for name in automata)), _MOST_PROGRAMS)

    if needed > MOST_BOXES:
        advice = "make the game smaller with --set, or name fewer states with --state to draw where they lead"
        message = f"a plot has room for {MOST_BOXES} states, not {needed:,}; {advice}"
        if not chosen:
            raise GamelangError(message)
        progress.notice(f"only the automata are drawn: {message}")
    return chosen


def _named_diagram(result: CheckResult, name: str) -> Diagram:
    diagram = _program_diagram(result, name, is_named=True)
    if diagram is None:
        raise GamelangError(f"`{name}` cannot be drawn: it is not an automaton of at most {MOST_BOXES} nodes")
    return diagram


def _program_diagram(result: CheckResult, name: str, is_named: bool = False) -> Diagram | None:
    """Returns the diagram of a program, or None if it has none. Unless named, it needs memory and a repeated game."""
    game = result.game
    source = game.spec.module.programs_in_scope().get(name)
    nodes = sum(isinstance(member, tree.AutomatonNode) for member in source.members) if source else 0
    if source and 0 < nodes <= MOST_BOXES:
        return diagrams.automaton_diagram(source)

    facts = next(each for each in result.programs if each.name == name)
    if facts.category != "finite" or facts.members is not None or not (is_named or game.states == 1):
        return None
    controller = build.player_factory(game, name, game.players.index(facts.players[-1])).controller()
    if controller is None or len(controller.state) > MOST_BOXES:
        return None
    return diagrams.controller_diagram(game, name, controller)


def _draw_matrix(axes: Axes, game: Game) -> None:
    rows, columns = (list(map(format_label, actions.available(0))) for actions in game.actions)
    rewards = game.reward.mean.reshape(len(rows), len(columns))
    image = axes.imshow(rewards, cmap="Blues", alpha=0.6, aspect="auto")
    axes.grid(False)
    axes.set(ylabel=game.players[0], xlabel=game.players[1], title=f"The reward of {game.players[0]}")
    if max(rewards.shape) > _MOST_NUMBERS_IN_A_ROW:
        axes.figure.colorbar(image, ax=axes)
        return

    axes.set_yticks(range(len(rows)), map(printable_lines, rows))
    axes.set_xticks(range(len(columns)), map(printable_lines, columns))
    quantities = [game.reward, game.opponent_reward] if game.opponent_reward else [game.reward]
    if game.opponent_reward:
        axes.set_title(f"The rewards of {game.players[0]} and {game.players[1]}")
    for cell, (row, column) in enumerate(np.ndindex(rewards.shape)):
        text = ", ".join(number(quantity.mean[cell], 4) for quantity in quantities)
        axes.text(column, row, text, ha="center", va="center")


def _draw_diagram(axes: Axes, diagram: Diagram, points: np.ndarray, width: float) -> None:
    middle = (points[:, 0].min() + points[:, 0].max()) / 2
    axes.set_xlim(middle - width / 2, middle + width / 2)
    axes.set_ylim(points[:, 1].min() - _MARGIN, points[:, 1].max() + _MARGIN)
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.set_title(diagram.title, fontsize=9)

    boxes = []
    for box, (text, point) in enumerate(zip(diagram.boxes, points, strict=True)):
        colour = "#cfe3f5" if box in diagram.starts else "#f2f2f2"
        style = {"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": _GREY}
        label = axes.text(point[0], point[1], printable_lines(text), ha="center", va="center", bbox=style)
        boxes.append(label.get_bbox_patch())

    for source, target in diagram.arrows:
        # An arrow is drawn after its boxes, whose outlines are known only then.
        arrow = FancyArrowPatch(
            points[source],
            points[target],
            patchA=boxes[source],
            patchB=boxes[target],
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={labels.BEND}",
            mutation_scale=12,
            color=_GREY,
            zorder=4,
        )
        axes.add_patch(arrow)
    if 0 < len(diagram.arrows) <= _MOST_LABELLED_ARROWS:
        _label_arrows(axes, diagram, points, _POINTS_PER_INCH * _inches_per_unit(width))


def _label_arrows(axes: Axes, diagram: Diagram, points: np.ndarray, scale: float) -> None:
    """Writes the text of each arrow. `scale` is the typographic points in a unit of the layout."""
    box_font = axes.texts[0].get_fontproperties().get_size_in_points() / scale
    box_sizes = np.array([labels.text_size(text, box_font) + box_font for text in diagram.boxes])
    sizes = {arrow: labels.text_size(text, _LABEL_FONT / scale) for arrow, text in diagram.arrows.items()}
    for (x, y), text in zip(labels.place_labels(points, box_sizes, sizes), diagram.arrows.values(), strict=True):
        axes.text(x, y, printable_lines(text), fontsize=_LABEL_FONT, zorder=5, ha="center", va="center")


def _inches_per_unit(width: float) -> float:
    return min(_INCHES_PER_UNIT, _WIDEST_INCHES / width)
