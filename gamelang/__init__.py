"""A language and compiler for two-player repeated and stochastic games.

Make a `Game` with `load`, `parse` or `Game.from_arrays`. Each command of the command line is a function of the same
name, such as `analyze` or `simulate`, and `plot` draws its result.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# These imports are for type checkers. `__getattr__` loads each name on first use, which keeps `gamelang --help` quick.
if TYPE_CHECKING:
    from gamelang.commands.analyze.api import analyze as analyze
    from gamelang.commands.attack.api import attack as attack
    from gamelang.commands.audit.api import audit as audit
    from gamelang.commands.check.api import check as check
    from gamelang.commands.convert.api import convert as convert
    from gamelang.commands.evaluate.api import evaluate as evaluate
    from gamelang.commands.examples.api import examples as examples
    from gamelang.commands.fit.api import fit as fit
    from gamelang.commands.format.api import format as format
    from gamelang.commands.shared.display import plot as plot
    from gamelang.commands.simulate.api import simulate as simulate
    from gamelang.commands.sweep.api import sweep as sweep
    from gamelang.commands.tournament.api import tournament as tournament
    from gamelang.environments.make import gym_env as gym_env
    from gamelang.environments.make import parallel_env as parallel_env
    from gamelang.formats.load import load as load
    from gamelang.formats.load import parse as parse
    from gamelang.model.game import Game as Game
    from gamelang.play.agent.api import Agent as Agent
    from gamelang.play.agent.api import agent as agent
    from gamelang.play.agent.api import load_agent as load_agent
    from gamelang.play.players.view import Outcome as Outcome
    from gamelang.play.players.view import Seat as Seat
    from gamelang.support.errors import GamelangError as GamelangError
    from gamelang.support.errors import SpecError as SpecError
    from gamelang.support.errors import UsageError as UsageError
    from gamelang.support.limits import LimitError as LimitError
    from gamelang.support.limits import with_limits as with_limits

# The module that defines each public name.
_MODULE_OF = {
    "analyze": "commands.analyze.api",
    "attack": "commands.attack.api",
    "audit": "commands.audit.api",
    "check": "commands.check.api",
    "evaluate": "commands.evaluate.api",
    "examples": "commands.examples.api",
    "fit": "commands.fit.api",
    "format": "commands.format.api",
    "load": "formats.load",
    "parse": "formats.load",
    "simulate": "commands.simulate.api",
    "sweep": "commands.sweep.api",
    "gym_env": "environments.make",
    "parallel_env": "environments.make",
    "tournament": "commands.tournament.api",
    "agent": "play.agent.api",
    "load_agent": "play.agent.api",
    "Agent": "play.agent.api",
    "Outcome": "play.players.view",
    "Seat": "play.players.view",
    "Game": "model.game",
    "GamelangError": "support.errors",
    "SpecError": "support.errors",
    "UsageError": "support.errors",
    "LimitError": "support.limits",
    "convert": "commands.convert.api",
    "plot": "commands.shared.display",
    "with_limits": "support.limits",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Imports a public name on first use."""
    if name == "__version__":
        return import_module("importlib.metadata").version("gamelang")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gamelang' has no attribute {name!r}")
    return getattr(import_module(f"gamelang.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    """Lists the public names, for completion in a notebook or a shell."""
    return sorted(__all__)
