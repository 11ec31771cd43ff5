"""The flags of `gamelang examples`."""

import click

from gamelang.commands.shared import options


@click.command("examples")
@click.argument("name", required=False, shell_complete=options.complete_spec)
@options.json_option
def command(name: str | None, as_json: bool) -> None:
    """List the bundled specs, or print one.

    \b
    Example:
      gamelang examples admission > queue.game
    """
    from gamelang.commands.examples.api import examples

    options.present(examples(name), as_json)
