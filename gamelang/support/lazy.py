"""Imports on demand, so that a registry can list many modules and load only the one that is asked for."""

from importlib import import_module
from typing import Any


def import_from(package: str, target: str) -> Any:
    """Imports a module of a package, and returns the module or one name in it.

    Args:
        package: The package's full name, such as "gamelang.play.regret".
        target: "module:name" for a name in a module of that package, or "module" for the module itself.
    """
    module_name, _, attribute = target.partition(":")
    module = import_module(f"{package}.{module_name}")
    return getattr(module, attribute) if attribute else module
