"""The plot of `attack`."""

from matplotlib.figure import Figure

from gamelang.commands.attack.result import Attack
from gamelang.commands.simulate.plot import draw as draw_simulation


def draw(result: Attack, figure: Figure) -> None:
    """Draws the confirmation as `simulate` would, but with linear time, on which the opponent's switches show."""
    draw_simulation(result.simulation, figure)
    for axes in figure.axes:
        axes.set_xscale("linear")
