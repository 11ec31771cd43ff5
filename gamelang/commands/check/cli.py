"""The flags of `gamelang check`."""

from pathlib import Path

import click

from gamelang.commands.shared import options


@click.command("check", short_help="Compile a spec, and look inside it.")
@options.optional_spec_argument
@click.option(
    "--state", metavar="X=V,…", help="Show the actions, rewards and successors of such states, or of `start`."
)
@click.option("--program", multiple=True, metavar="NAME", help="List and draw only this program; repeatable.")
@options.combine(options.plot_option, options.property_option)
@options.combine(options.set_option, options.limit_option, options.json_option)
def command(
    spec: str | None,
    state: str | None,
    program: tuple[str, ...],
    plot: Path | None,
    params: dict[str, str],
    property: str | None,
    as_json: bool,
) -> None:
    """Compile a spec; print its sizes, structure and programs.

    With no SPEC, it takes the only .game file in this folder. --plot draws a small game and its automata.

    \b
    Examples:
      gamelang check admission --set capacity=50
      gamelang check admission --state queue=3
      gamelang check prisoners-dilemma --program prober --plot prober.png
    """
    from gamelang.commands.check.api import check

    game = options.load_game(options.choose_spec(spec), params, plot, property=property)
    options.present(check(game, state=state, program=program), as_json, plot)
