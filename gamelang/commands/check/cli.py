"""The flags of `gamelang check`."""

import click

from gamelang.commands.shared import options


@click.command("check")
@options.combine(options.spec_argument, options.property_option)
@options.combine(options.set_option, options.limit_option, options.json_option)
def command(spec: str, params: dict[str, str], property: str | None, as_json: bool) -> None:
    """Compile a spec; print its sizes, structure and programs.

    \b
    Example:
      gamelang check admission --set capacity=50
    """
    from gamelang.commands.check.api import check

    options.present(check(options.load_game(spec, params, property=property)), as_json)
