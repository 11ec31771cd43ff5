"""The flags of `gamelang lsp`."""

from importlib.util import find_spec

import click

from gamelang.support.errors import GamelangError


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # some editors always pass this
def command() -> None:
    """Serve an editor, by the Language Server Protocol.

    It gives errors as you type, hover, completion, go to definition and formatting. The editor starts this command, and
    talks to it over standard input and output.
    """
    if find_spec("pygls") is None:
        raise GamelangError("this needs pygls; install it with: pip install 'gamelang[editor]'")
    from gamelang.commands.lsp.server import serve

    serve()
