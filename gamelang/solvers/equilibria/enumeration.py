"""Finds all the extreme Nash equilibria of a bimatrix game, degenerate or not, in exact arithmetic.

With positive rewards, a player's *best-reply polytope* holds its unnormalised strategies against which no action of the
other earns more than 1. The extreme equilibria are the pairs of vertices, other than the origins, in which each action
is unplayed or a best reply. As in lrsnash (Avis, Rosenberg, Savani and von Stengel, 2010), we visit every vertex of one
polytope, and for each the face of the other that completes it.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gamelang.solvers.equilibria.bimatrix import Bimatrix
from gamelang.solvers.equilibria.tableau import Tableau, as_set
from gamelang.support.progress import Deadline

Weights = tuple[int, ...]
"""A mixed action, as integers without a common factor."""

Screen = Callable[[list[int]], tuple[list[int], list[int]]]
"""Takes some bases. Returns those that need exact arithmetic, and the neighbours of the others."""

MOST_EQUILIBRIA = 10_000
_MOST_BASES = 10_000_000  # which take about 1 GB
_MOST_SAVED_TABLEAUX = 20_000
_BASES_AT_A_TIME = 2048
_FREE_BASES = 100  # a small game is solved whatever the time limit
_LEAST_ACTIONS_TO_SCREEN = 9  # a smaller game takes less time than loading the kernel
_MOST_VARIABLES_TO_SCREEN = 63  # a set of them must fit in an int64


class Enumeration(NamedTuple):
    """The equilibria that were found, over the surviving actions, and whether there are no others."""

    pairs: list[tuple[Weights, Weights]]
    complete: bool


class _Stopped(Exception):
    """The time or the space for the search has run out."""


def extreme_equilibria(game: Bimatrix, deadline: Deadline) -> Enumeration:
    """Returns the extreme equilibria, or those found before the deadline, or the first `MOST_EQUILIBRIA`."""
    seat = 0 if game.shape[0] <= game.shape[1] else 1  # the polytope of lower dimension has fewer vertices
    search = _Search(game.integers[seat], game.integers[1 - seat], deadline)
    pairs: list[tuple[Weights, Weights]] = []
    try:
        for own, other in search.equilibria():
            if len(pairs) == MOST_EQUILIBRIA:
                raise _Stopped
            pairs.append((other, own) if seat else (own, other))
    except _Stopped:
        return Enumeration(pairs, complete=False)
    return Enumeration(pairs, complete=True)


class _Search:
    """A walk over one player's polytope. A *basis* is written as its set of nonbasic variables.

    Args:
        own: That player's rewards, as [its action][the other's].
        other: The other player's rewards, as [the other's action][the first's].
        deadline: When to raise `_Stopped`.
    """

    def __init__(self, own: list[list[int]], other: list[list[int]], deadline: Deadline) -> None:
        self._own = own
        self._other = other
        self._deadline = deadline
        self._exact_bases = 0

    def equilibria(self) -> Iterator[tuple[Weights, Weights]]:
        """Yields each extreme equilibrium once, with the first player's mixed action first."""
        actions = len(self._own)
        origin = Tableau.at_origin(self._other)
        for vertex in self._vertices(origin, fixed=0, screen=self._screen()):
            zeros = vertex.zeros()
            support = [action for action in range(actions) if not zeros >> action & 1]
            replies = [reply for reply in range(len(self._other)) if zeros >> (actions + reply) & 1]
            if support:
                for completion in self._completions(support, replies):
                    yield _lowest_terms(vertex.point()), completion

    def _screen(self) -> Screen | None:
        actions = len(self._own)
        if actions < _LEAST_ACTIONS_TO_SCREEN or actions + len(self._other) > _MOST_VARIABLES_TO_SCREEN:
            return None
        from gamelang.solvers.equilibria.screening import screen_for

        return screen_for(self._own, self._other)

    def _completions(self, support: list[int], replies: list[int]) -> Iterator[Weights]:
        """Yields the other's vertices that use only `replies`, and make every action in `support` a best reply."""
        rewards = [[row[reply] for reply in replies] for row in self._own]
        if any(all(map(int.__lt__, rewards[action], rival)) for action in support for rival in rewards):
            return  # an action that is dominated against these replies is never best

        face = _face(Tableau.at_origin(rewards), as_set(len(replies) + action for action in support))
        if face is None:
            return
        for vertex in self._vertices(*face):
            weights = [0] * len(self._other)
            for reply, weight in zip(replies, vertex.point(), strict=True):
                weights[reply] = weight
            yield _lowest_terms(weights)

    def _vertices(self, start: Tableau, fixed: int, screen: Screen | None = None) -> Iterator[Tableau]:
        """Yields a tableau for each vertex at which the variables in `fixed` are 0, unless `screen` rules it out."""
        found = set()
        for tableau in self._bases(start, fixed, screen):
            zeros = tableau.zeros()
            if zeros not in found:
                found.add(zeros)
                yield tableau

    def _bases(self, start: Tableau, fixed: int, screen: Screen | None) -> Iterator[Tableau]:
        """Visits the lexicographically feasible bases breadth first. They are connected, and reach every vertex."""
        level = {as_set(start.nonbasic)}
        seen = set(level)
        routes: dict[int, tuple[Tableau, int, int]] = {}  # for some bases, a pivot that leads there
        while level:
            neighbours: set[int] = set()
            bases = list(level)
            for first in range(0, len(bases), _BASES_AT_A_TIME):
                self._check_limits(len(seen))
                batch = bases[first : first + _BASES_AT_A_TIME]
                if screen:
                    batch, reached = screen(batch)
                    neighbours.update(reached)
                for basis in batch:
                    self._exact_bases += 1
                    self._check_limits(len(seen))
                    route = routes.pop(basis, None)
                    tableau = Tableau.pivot(*route) if route else _move_to(start, basis)
                    yield tableau
                    for neighbour, row, column in _edges(tableau, basis, fixed):
                        neighbours.add(neighbour)
                        if neighbour not in seen and len(routes) < _MOST_SAVED_TABLEAUX:
                            routes[neighbour] = (tableau, row, column)
            level = neighbours - seen
            seen |= level
            routes = {basis: route for basis, route in routes.items() if basis in level}

    def _check_limits(self, bases: int) -> None:
        is_small = self._exact_bases <= _FREE_BASES and bases <= _FREE_BASES
        if bases > _MOST_BASES or (not is_small and self._deadline.passed):
            raise _Stopped


def _edges(tableau: Tableau, basis: int, fixed: int) -> Iterator[tuple[int, int, int]]:
    """Yields each neighbouring basis, with the row and the column of the pivot that leads to it."""
    for column, entering in enumerate(tableau.nonbasic):
        if not fixed >> entering & 1:
            row = tableau.leaving_row(column)
            yield basis ^ (1 << entering) ^ (1 << tableau.basic[row]), row, column


def _move_to(tableau: Tableau, basis: int) -> Tableau:
    """Returns the tableau of any basis, by one pivot for each variable that must enter."""
    for column, variable in enumerate(tableau.nonbasic):
        if not basis >> variable & 1:
            tableau = tableau.exchange(column, leaving=basis)
    return tableau


def _face(tableau: Tableau, wanted: int) -> tuple[Tableau, int] | None:
    """Finds the face on which the variables in `wanted` are 0, by minimising their sum with the simplex method.

    Returns:
        A tableau on the face, and the nonbasic variables that must stay 0 to remain on it; or None if it is empty.
    """
    while True:
        rows = [
            entries for variable, entries in zip(tableau.basic, tableau.rows, strict=True) if wanted >> variable & 1
        ]
        *gains, total = map(sum, zip(*rows, [0] * (len(tableau.nonbasic) + 1), strict=True))
        for column, variable in enumerate(tableau.nonbasic):
            if wanted >> variable & 1:
                gains[column] -= tableau.determinant
        if max(gains) <= 0:
            break
        column = gains.index(max(gains))
        tableau = tableau.pivot(tableau.leaving_row(column), column)

    if total > 0:
        return None
    return tableau, as_set(variable for variable, gain in zip(tableau.nonbasic, gains, strict=True) if gain)


def _lowest_terms(weights: list[int]) -> Weights:
    factor = math.gcd(*weights)
    return tuple(weight // factor for weight in weights)
