"""A language and compiler for two-player repeated and stochastic games."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that `gamelang --help` pays for none of them.
if TYPE_CHECKING:
    from gamelang.commands.analyze.api import analyze as analyze
    from gamelang.commands.attack.api import attack as attack
    from gamelang.commands.audit.api import audit as audit
    from gamelang.commands.check.api import check as check
    from gamelang.commands.convert.api import convert as convert
    from gamelang.commands.evaluate.api import evaluate as evaluate
    from gamelang.commands.examples.api import examples as examples
    from gamelang.commands.shared.display import plot as plot
    from gamelang.commands.simulate.api import simulate as simulate
    from gamelang.commands.sweep.api import sweep as sweep
    from gamelang.commands.tournament.api import tournament as tournament
    from gamelang.environments.make import gym_env as gym_env
    from gamelang.environments.make import parallel_env as parallel_env
    from gamelang.formats.load import load as load
    from gamelang.formats.load import parse as parse
    from gamelang.model.game import Game as Game
    from gamelang.play.players.view import Outcome as Outcome
    from gamelang.play.players.view import Seat as Seat
    from gamelang.support.errors import GamelangError as GamelangError
    from gamelang.support.errors import SpecError as SpecError
    from gamelang.support.errors import UsageError as UsageError
    from gamelang.support.limits import LimitError as LimitError
    from gamelang.support.limits import with_limits as with_limits

_HOMES = {
    "analyze": "commands.analyze.api",
    "attack": "commands.attack.api",
    "audit": "commands.audit.api",
    "check": "commands.check.api",
    "evaluate": "commands.evaluate.api",
    "examples": "commands.examples.api",
    "load": "formats.load",
    "parse": "formats.load",
    "simulate": "commands.simulate.api",
    "sweep": "commands.sweep.api",
    "gym_env": "environments.make",
    "parallel_env": "environments.make",
    "tournament": "commands.tournament.api",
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
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gamelang' has no attribute {name!r}")
    return getattr(import_module(f"gamelang.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
