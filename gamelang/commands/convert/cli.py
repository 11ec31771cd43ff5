"""The flags of `gamelang convert`."""

import click

from gamelang.commands.shared import options


@click.command("convert")
@options.spec_argument
@click.argument("out", type=click.Path())
@click.option("--payoff-form", is_flag=True, help="Write an .nfg file as a plain list of payoffs, without labels.")
@options.set_option
@options.limit_option
@options.json_option
def command(spec: str, out: str, payoff_form: bool, params: dict[str, str], as_json: bool) -> None:
    """Convert between .game, Gambit's .nfg, .csv and .npz.

    Each file's name gives its format. Whatever OUT cannot hold is listed, or the conversion is refused.

    \b
    Examples:
      gamelang convert payoffs.csv payoffs.game
      gamelang convert admission queue.npz --set capacity=50
    """
    from gamelang.commands.convert.api import convert
    from gamelang.formats.load import load

    game = load(spec, **params) if params else spec  # given a path, `convert` also reports the reader's notes
    options.present(convert(game, out, payoff_form=payoff_form), as_json)
