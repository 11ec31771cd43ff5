"""The built-in families: the arguments that turn the programs of specs/families.game into their members."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from math import prod
from typing import Any

import numpy as np

from gamelang.language.checker.members import Member, member_text
from gamelang.model.game import PASS, Game, Label
from gamelang.play.players.automata import candidates, minimal_machines
from gamelang.support import limits
from gamelang.support.errors import UsageError, comma_list

_MOST_BITS = 4096  # of a size that is worth working out exactly


@dataclass(frozen=True)
class Family:
    program: str
    members: Callable[[], Iterable[Member]]
    name: Callable[[int, Member], str]  # from a member's position and its arguments
    size: Callable[[], int] | None  # to be compared with the limit; None for a countable family
    is_family: bool = True
    sized_as: str = "has {} members"


def pure(game: Game, seat: int, action: Label | None = None) -> Family:
    actions = _own_actions(game, seat)
    if action is not None and action not in actions:
        raise UsageError(
            f"`{action}` is not an action of `{game.players[seat]}`; the actions are {comma_list(actions)}"
        )
    members = [(each,) for each in actions if action in (None, each)]
    return Family(
        "constant_action",
        lambda: members,
        lambda _, member: f"pure({member_text(member[0])})",
        lambda: len(members),
        is_family=action is None,
    )


def markov(game: Game, seat: int) -> Family:
    counts = np.diff(game.state_action_start(seat)).tolist()
    return Family(
        "markov_policy",
        lambda: zip(product(*map(range, counts))),
        _numbered("markov"),
        lambda: prod(choices**states for choices, states in Counter(counts).items()),
    )


def lookup(game: Game, seat: int, k: int) -> Family:
    """Each history is a node. Before there are k actions to look up, the other's first stands in for those missing."""
    actions, inputs = _own_actions(game, seat), _inputs(game, seat)
    histories = inputs ** min(_whole("k", k, least=0), 64)
    limits.require("memory", histories * inputs, f"a member of `lookup({k})` has a table of at least {{}} entries")
    moves = tuple((np.arange(histories * inputs) % histories).tolist())
    return Family(
        "moore_machine",
        lambda: ((outputs, moves, inputs) for outputs in product(actions, repeat=histories)),
        _numbered(f"lookup({k})"),
        lambda: len(actions) ** min(histories, _MOST_BITS),
        sized_as="has {} members" if histories <= _MOST_BITS else "has more than {} members",
    )


def automata(game: Game, seat: int, n: int | None = None) -> Family:
    """From the smallest up, so a member's position is the same whatever `n`."""
    actions, inputs = _own_actions(game, seat), _inputs(game, seat)
    most = n if n is None else _whole("n", n)
    most = most if len(actions) > 1 else 1

    def members() -> Iterator[Member]:
        for nodes in _up_to(most):
            for outputs, moves in minimal_machines(nodes, inputs, len(actions)):
                yield tuple(actions[each] for each in outputs), moves, inputs

    size = _total(lambda nodes: candidates(nodes, inputs, len(actions)), most)
    return Family("moore_machine", members, _numbered("automata"), size, sized_as="is chosen from at least {} machines")


def machines(game: Game, seat: int, n: int | None = None, budget: int = 100, cells: int = 256) -> Family:
    """Turing machines with at most `n` modes, and a symbol for each action of the player that has more."""
    actions = _own_actions(game, seat)
    symbols = max(len(actions), _inputs(game, seat))
    outputs = tuple(actions[symbol % len(actions)] for symbol in range(symbols))
    most, sizes = n if n is None else _whole("n", n), (_whole("budget", budget), _whole("cells", cells))

    def members() -> Iterator[Member]:
        for modes in _up_to(most):
            # The choices that matter most change fastest, so that the first few members already differ.
            choices = [range(modes + 1), (0, 1, -1), range(symbols)]
            for *digits, opening in product(
                *(each for each in choices for _ in range(modes * symbols)), range(len(actions))
            ):
                following, shifts, writes = map(tuple, np.reshape(digits, (3, -1)).tolist())
                yield outputs, opening, writes, shifts, following, *sizes

    size = _total(lambda modes: len(actions) * (3 * symbols * (modes + 1)) ** (modes * symbols), most)
    name = "machines" if sizes == (100, 256) else f"machines(budget={budget}, cells={cells})"
    return Family("turing_machine", members, _numbered(name), size, sized_as="has at least {} members")


FAMILIES: dict[str, Callable[..., Family]] = {
    each.__name__: each for each in (pure, markov, lookup, automata, machines)
}


def padded(members: Sequence[Member]) -> list[Member]:
    """With tables of one length, which spares the programs a check at each look-up. What is added is never read."""

    def evened(column: tuple[Any, ...]) -> Iterable[Any]:
        if not isinstance(column[0], tuple):
            return column
        longest = max(map(len, column))
        return (each + each[:1] * (longest - len(each)) for each in column)

    return list(zip(*map(evened, zip(*members, strict=True)), strict=True))


def _own_actions(game: Game, seat: int) -> list[Label]:
    return [label for label in game.actions[seat].labels if label != PASS] or [PASS]


def _inputs(game: Game, seat: int) -> int:
    return len(game.actions[1 - seat].labels)


def _whole(name: str, value: object, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise UsageError(f"`{name}` must be a whole number, at least {least}, not {value}")
    return value


def _numbered(family: str) -> Callable[[int, Member], str]:
    return lambda position, _: f"{family}[{position}]"


def _up_to(most: int | None) -> Iterable[int]:
    return count(1) if most is None else range(1, most + 1)


def _total(of_size: Callable[[int], int], most: int | None) -> Callable[[], int] | None:
    def total() -> int:
        """Stops as soon as it passes the limit."""
        result = 0
        for size in _up_to(most):
            if (result := result + of_size(size)) > limits.limit("members"):
                break
        return result

    return None if most is None else total
