"""The flags of `gamelang attack`."""

from pathlib import Path
from typing import Any

import click

from gamelang.commands.shared import options, play_options


@click.command("attack")
@options.optional_spec_argument
@click.option(
    "--learner",
    multiple=True,
    metavar="L",
    help="Who is attacked, as in 'hedge(rate=0.1)'.  [default: regret-matching]",
)
@click.option("--baseline", multiple=True, metavar="NAME", help="What regret is measured against, as in simulate.")
@play_options.run_options
@click.option("--nodes", type=play_options.COUNT, default=2, show_default=True, help="The size of the automata to try.")
@click.option("--dominate", is_flag=True, help="Also give the strategy that dominates the learner, and its gain.")
@click.option(
    "--time-limit", type=float, default=30, show_default=True, metavar="SECONDS", help="For the whole command."
)
@click.option("--out", type=click.Path(), metavar="FILE.game", help="Write the game with the opponent, for simulate.")
@options.property_option
@options.combine(options.set_option, options.limit_option, options.json_option, options.plot_option)
def command(
    spec: str | None, learner: tuple[str, ...], params: dict[str, str], as_json: bool, plot: Path | None, **given: Any
) -> None:
    """Find the opponent that hurts a learner most.

    It searches for the greatest mean regret at any step from a third of --steps on, and confirms that with --runs fresh
    runs. Other opponents may do worse, so the figure is a lower bound.

    \b
    Examples:
      gamelang attack duration --learner calibrated --out worst.game
      gamelang attack section-5 --learner approach --baseline ebe-state
      gamelang attack rock-paper-scissors --learner fictitious-play --dominate
    """
    from gamelang.commands.attack.api import attack

    game = options.load_game(options.choose_spec(spec), params, plot, given["out"], property=given.pop("property"))
    learners = learner or ("regret-matching",)
    target = learners[0] if len(learners) == 1 else learners  # `attack` refuses several, with its own message
    options.present(attack(game, target, **given), as_json, plot)
