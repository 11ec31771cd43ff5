"""The plot of `simulate`."""

from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.learning_curves import draw_learning_curves
from gamelang.commands.simulate.result import Simulation
from gamelang.commands.simulate.self_play_plot import draw_self_play


def draw(result: Simulation, canvas: Canvas, time_scale: str = "log") -> None:
    """Draws each learner's reward and regrets over time, with the game's value if that has converged.

    If every opponent is a learner, it draws the gaps from equilibrium and both players' curves instead.
    """
    matches = result.meetings
    if all(pairing.gaps for pairing in result.results):
        draw_self_play(canvas, matches, time_scale)
        return
    value = result.value.middle if result.value.converged else None
    draw_learning_curves(canvas, matches.game, matches.pairing_curves, value, time_scale)
