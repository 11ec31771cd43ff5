"""The `gamelang` command: finds the subcommand, and turns every failure into a message and an exit status."""

import atexit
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
from gamelang.support.errors import GamelangError

# Each is the `command` of the module of that name here, which imports the heavy libraries only when it runs.
COMMANDS = ["check", "analyze", "simulate", "audit", "attack", "tournament", "sweep", "convert", "examples"]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"gamelang.commands.{cmd_name}.cli").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with files.job(), progress.listening(TerminalListener()):
                return super().invoke(ctx)
        except GamelangError as error:
            message, status = error.render(), error.exit_status
        except MemoryError:
            message, status = "error: this job needs more memory than is free", 1
        except KeyboardInterrupt:
            message, status = "interrupted", interrupts.STATUS
        if interrupts.heard.is_set():  # whatever the error, that is its cause
            interrupts.leave()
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
    # The work is spread over threads by gamelang itself, and idle BLAS threads slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Going over Numba's many objects, now and then and again at the exit, took a quarter of a short command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # A library's warning, such as of a letter that a plot's font lacks, is shown without the source line that met it.
    warnings.showwarning = lambda message, *_: progress.notice(f"warning: {message}")
    with interrupts.heeded():
        try:
            group(prog_name="gamelang")
        except OSError as error:  # click has dealt with a closed pipe
            sys.exit(f"error: {error}")
