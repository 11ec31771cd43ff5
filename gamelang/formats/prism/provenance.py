"""Remembers which games came from PRISM models. Asking about a game imports nothing of the reader."""

from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from gamelang.model.game import Game

if TYPE_CHECKING:
    from gamelang.formats.prism.properties import Property, Query
    from gamelang.formats.prism.reader import Reader
    from gamelang.formats.prism.translation import Translation


@dataclass(frozen=True)
class Provenance:
    """What a game was made from.

    Attributes:
        reader: The model, with the values of its constants.
        property: The property that the game answers, or None for the model alone.
        query: That property's query.
        translation: The game's source.
    """

    reader: "Reader"
    property: "Property | None"
    query: "Query | None"
    translation: "Translation"


_provenance: WeakKeyDictionary[Game, Provenance] = WeakKeyDictionary()


def record(game: Game, origin: Provenance) -> None:
    """Remembers what a game was made from, for as long as the game lives."""
    _provenance[game] = origin


def provenance(game: Game) -> Provenance | None:
    """Returns what a game was made from, or None if that was not a PRISM model."""
    return _provenance.get(game)
