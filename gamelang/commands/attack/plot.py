"""The plot of `attack`."""

from gamelang.commands.attack.result import Attack
from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.simulate.plot import draw as draw_simulation


def draw(result: Attack, canvas: Canvas) -> None:
    """Draws the confirmation as `simulate` would, but with linear time, on which the opponent's switches show."""
    draw_simulation(result.simulation, canvas, time_scale="linear")
