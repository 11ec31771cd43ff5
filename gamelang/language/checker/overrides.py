"""Replaces the values of params and settings in a spec by values given from outside, as with `--set`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import parse_argument
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.support.arguments import plain
from gamelang.support.errors import Source, Span, SpecError, UsageError, comma_list, did_you_mean


def apply_overrides(module: Module, settings: dict[str, tree.Definition], overrides: Mapping[str, object]) -> None:
    """Writes new values into a module's params and into its settings, in place.

    Args:
        module: The spec. A param that it does not have is looked for in its imports.
        settings: The spec's settings, by keyword.
        overrides: The new values, by name. None or "none" clears `horizon` or `discount`.

    Raises:
        UsageError: If a name is unknown, or a value is of the wrong kind.
    """
    homes: dict[str, Module] = {}
    for home in module.with_imports():
        for name, definition in home.values.items():
            if definition.kind == "param":
                homes.setdefault(name, home)
    for name, given in overrides.items():
        if name in OBJECTIVES:
            settings.pop(name, None)
            if given is not None and str(given).lower() != "none":
                node = _value(name, given, None)
                settings[name] = tree.Definition(node.span, tree.Name(node.span, name), name, node)
        elif name in homes:
            definition = homes[name].values[name]
            homes[name].values[name] = replace(definition, value=_value(name, given, definition.value))
        else:
            hint = did_you_mean(name, [*homes, *OBJECTIVES]) or f"it has {comma_list(homes) or 'none'}"
            raise UsageError(f"{module.source.name} has no param `{name}`; {hint}")


def _value(name: str, given: object, default: tree.Node | None) -> tree.Node:
    """Converts a new value to syntax. Where the default is quoted text, the new text needs no quotes."""
    origin = f"--set {name}"
    takes_label = _is_label(default)
    if isinstance(default, tree.Literal) and takes_label and isinstance(given, str) and not given.startswith('"'):
        return tree.Literal(Span(Source(origin, given), 0, len(given)), given)
    node = as_node(given, origin)
    if _is_label(node) and not takes_label:
        raise UsageError(f"`{name}` cannot be `{given}`: it takes a number, `true`, `false` or a list")
    return node


def _is_label(node: tree.Node | None) -> bool:
    return isinstance(node, tree.Name) or (isinstance(node, tree.Literal) and isinstance(node.value, str))


def as_node(given: object, origin: str) -> tree.Node:
    """Converts a Python value to syntax. A string is parsed as an expression, which messages call `origin`."""
    given = plain(given)
    if isinstance(given, str):
        try:
            return parse_argument(given, origin)
        except SpecError as error:
            raise UsageError(f"{origin}: {error.diagnostics[0].message} in `{given}`") from None
    text = "[…]" if isinstance(given, list | tuple | range) else str(given)
    span = Span(Source(origin, text), 0, len(text))
    if isinstance(given, list | tuple | range):
        return tree.List(span, tuple(as_node(item, origin) for item in given))
    if isinstance(given, float) and math.isfinite(given):
        return tree.Literal(span, Fraction(repr(given)))
    if isinstance(given, int | Fraction):
        return tree.Literal(span, given)
    raise UsageError(f"{origin}: expected a finite number, text or a list, not {given!r}")
