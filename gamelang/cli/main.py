"""The `gamelang` command: finds the subcommand, and turns every failure into a message and an exit status."""

import atexit
import errno
import gc
import io
import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from gamelang.cli import interrupts
from gamelang.cli.listener import TerminalListener
from gamelang.support import files, progress
from gamelang.support.errors import GamelangError, did_you_mean

# In the order of `--help`. Each is the `command` in gamelang/commands/NAME/cli.py, which imports heavy libraries only
# when it runs.
COMMANDS = [
    "check",
    "analyze",
    "simulate",
    "audit",
    "fit",
    "attack",
    "tournament",
    "sweep",
    "convert",
    "examples",
    "format",
    "lsp",
]

_ALLOCATIONS_BEFORE_FIRST_COLLECTION = 300_000  # more than a small job makes
_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000


class Commands(click.Group):
    """A group that imports a subcommand only when it is needed, and reports errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Returns the names of the subcommands."""
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Returns the subcommand with this name, or None if there is none."""
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"gamelang.commands.{cmd_name}.cli").command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        """Finds the subcommand that the arguments start with. For a misspelt one, it suggests the nearest."""
        suggestion = "" if args[0] in COMMANDS or ctx.resilient_parsing else did_you_mean(args[0], COMMANDS)
        if suggestion:
            ctx.fail(f"there is no command `{args[0]}`; {suggestion}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the subcommand. If it fails, prints the reason and exits with the matching status."""
        try:
            with files.job(), progress.listening(TerminalListener()):
                return super().invoke(ctx)
        except GamelangError as error:
            message = error.render()
            status = error.exit_status
        except MemoryError:
            message = "error: this job needs more memory than is free"
            status = 1
        except KeyboardInterrupt:
            message = "interrupted"
            status = interrupts.EXIT_STATUS

        if interrupts.interrupted.is_set():  # then Ctrl-C caused the error, whatever it says
            interrupts.exit_now()
        click.echo(message, err=True)
        ctx.exit(status)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="gamelang")
def group() -> None:
    """Write a two-player game in a .game file; see what can be guaranteed, and which learner gets it.

    \b
    Examples:
      gamelang simulate --learner regret-matching
      gamelang analyze example-1 --envelope cbe
    """


def main() -> None:
    """Runs the command line. Settings for the whole process are made here, so that importing gamelang makes none."""
    # gamelang spreads its work over threads itself, and idle BLAS threads slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    _collect_garbage_rarely()

    _set_encoding(sys.stdout)
    _set_encoding(sys.stderr)

    # A library's warning, such as for a letter that a plot's font lacks, is shown without its source line.
    warnings.showwarning = lambda message, *_: progress.notice(f"warning: {message}")

    with interrupts.handle_interrupts():
        try:
            # On Windows, click would take `every[:8]` or `a*b` for a pattern of file names, even in quotes.
            group(prog_name="gamelang", windows_expand_args=False)
        except OSError as error:
            # Click ends quietly if the reader closes the pipe, but does not know the error that Windows gives for that.
            is_closed_pipe = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
            sys.exit(1 if is_closed_pipe else f"error: {error}")


def _set_encoding(stream: object) -> None:
    """Makes output to a file or a pipe UTF-8, like every file that gamelang reads. Windows would use a code page."""
    if isinstance(stream, io.TextIOWrapper):
        is_settled = stream.isatty() or "PYTHONIOENCODING" in os.environ
        stream.reconfigure(encoding=None if is_settled else "utf-8", errors="replace")


def _collect_garbage_rarely() -> None:
    """Spares a short command the scans of the libraries' many objects, while it runs and at its exit."""
    gc.set_threshold(_ALLOCATIONS_BEFORE_FIRST_COLLECTION)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS))
    atexit.register(gc.freeze)
