"""The flags of `gamelang convert`."""

import click

from gamelang.commands.shared import options


@click.command("convert", short_help="Convert between .game, .nfg, .csv and .npz, or from PRISM.")
@options.spec_argument
@click.argument("out", type=click.Path())
@click.option("--payoff-form", is_flag=True, help="Write an .nfg file as a plain list of payoffs, without labels.")
@options.property_option
@options.set_option
@options.limit_option
@options.json_option
def command(
    spec: str, out: str, payoff_form: bool, property: str | None, params: dict[str, str], as_json: bool
) -> None:
    """Convert between .game, Gambit's .nfg, .csv and .npz, or from PRISM.

    Each file's name gives its format. Whatever OUT cannot hold is listed, or the conversion is refused.

    \b
    Examples:
      gamelang convert payoffs.csv payoffs.game
      gamelang convert admission queue.npz --set capacity=50
      gamelang convert robot.nm robot.game --property 'Pmax=? [F "goal"]'
    """
    from gamelang.commands.convert.api import convert

    # Given a path, `convert` also reports the reader's notes.
    game = options.load_game(spec, params, property=property) if params or property is not None else spec
    options.present(convert(game, out, payoff_form=payoff_form), as_json)
