"""Times the listing of Nash equilibria beside other tools. Tools that are not installed are skipped."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.timing import Comparison, timed
from gamelang.solvers.equilibria.bimatrix import Bimatrix
from gamelang.solvers.equilibria.nash import nash_equilibria
from gamelang.support.progress import NEVER


def comparisons() -> Iterator[Comparison]:
    """Yields the work, the peer, our seconds and the peer's. Only Gambit handles degenerate games."""
    peers: list[tuple[str, str, Callable[[np.ndarray, np.ndarray], int], list[int], list[int]]] = [
        ("pygambit", "Gambit, exact", _gambit, [5, 8], [7]),
        ("quantecon", "QuantEcon, floats", _quantecon, [5, 8, 12, 14], []),
        ("nashpy", "Nashpy, floats", _nashpy, [5, 6], []),
    ]
    _ours(*_game(10, degenerate=False))  # loads the kernel
    for package, name, peer, sizes, degenerate_sizes in peers:
        if not find_spec(package):
            continue
        peer(*_game(3, degenerate=False))
        for size, degenerate in [*((size, False) for size in sizes), *((size, True) for size in degenerate_sizes)]:
            rewards = _game(size, degenerate)
            our_seconds, count = timed(partial(_ours, *rewards))
            their_seconds, their_count = timed(partial(peer, *rewards))
            assert count == their_count
            kind = "degenerate" if degenerate else "random"
            yield f"all {count} Nash equilibria, {kind} {size}×{size} game", name, our_seconds, their_seconds


def _game(size: int, degenerate: bool) -> np.ndarray:
    """Returns int [player, P1's action, P2's action]."""
    return np.random.default_rng(size).integers(0, 3 if degenerate else 10**6, (2, size, size))


def _ours(first: np.ndarray, second: np.ndarray) -> int:
    result = nash_equilibria(Bimatrix.of(first.astype(float), second.astype(float), NEVER), NEVER)
    assert result.complete
    return len(result.found)


def _gambit(first: np.ndarray, second: np.ndarray) -> int:
    import pygambit

    game_class = getattr(pygambit, "StrategicGame", pygambit.Game)  # its name from version 17
    game = game_class.from_arrays(first.tolist(), second.tolist())
    return len(pygambit.nash.enummixed_solve(game, rational=True).equilibria)


def _quantecon(first: np.ndarray, second: np.ndarray) -> int:
    from quantecon.game_theory import NormalFormGame, vertex_enumeration

    return len(vertex_enumeration(NormalFormGame(np.stack([first, second], axis=-1) / 10**6)))


def _nashpy(first: np.ndarray, second: np.ndarray) -> int:
    import nashpy

    with warnings.catch_warnings(action="ignore"):
        return len(list(nashpy.Game(first / 10**6, second / 10**6).vertex_enumeration()))
