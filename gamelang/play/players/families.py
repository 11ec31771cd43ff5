"""The built-in families of strategies: `pure`, `markov`, `lookup`, `automata` and `machines`.

Each is one program of specs/families.game, such as a Moore machine that takes its tables as arguments. The functions
here list the arguments of the members. Their parameters after `seat` are those that users give, as in `lookup(2)`.
"""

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
from gamelang.support.checks import integer_argument
from gamelang.support.errors import UsageError, comma_list

# Exponents are capped at these, so that a size far past every limit is refused without being worked out.
_MOST_HISTORIES_COUNTED = 4096
_LONGEST_HISTORY_COUNTED = 64

_DEFAULT_BUDGET = 100
_DEFAULT_CELLS = 256


@dataclass(frozen=True)
class Family:
    """The members of a family, listed on demand.

    Attributes:
        program: The name of the program that every member runs.
        members: Lists the arguments of each member, in order.
        name: Names a member, given its position and its arguments.
        size: Gives the number to compare with the limit on members. It is None for a countable family.
        is_family: False if the request named a single strategy, as `pure(Rock)` does.
        size_phrase: How a message states `size`, with {} for the number.
    """

    program: str
    members: Callable[[], Iterable[Member]]
    name: Callable[[int, Member], str]
    size: Callable[[], int] | None
    is_family: bool = True
    size_phrase: str = "has {} members"


def pure(game: Game, seat: int, action: Label | None = None) -> Family:
    """Returns the strategies that always play one action: all of them, or the one for `action`."""
    actions = _own_actions(game, seat)
    if action is not None and action not in actions:
        raise UsageError(
            f"`{action}` is not an action of `{game.players[seat]}`; the actions are {comma_list(actions)}"
        )
    members = [(label,) for label in actions if action in (None, label)]
    return Family(
        program="constant_action",
        members=lambda: members,
        name=lambda _, member: f"pure({member_text(member[0])})",
        size=lambda: len(members),
        is_family=action is None,
    )


def markov(game: Game, seat: int) -> Family:
    """Returns the deterministic strategies that depend only on the state."""
    counts = np.diff(game.state_action_start(seat)).tolist()

    def members() -> Iterator[Member]:
        for action_in_each_state in product(*map(range, counts)):
            yield (action_in_each_state,)

    return Family(
        program="markov_policy",
        members=members,
        name=_name_by_position("markov"),
        size=lambda: prod(choices**states for choices, states in Counter(counts).items()),
    )


def lookup(game: Game, seat: int, k: int) -> Family:
    """Returns the deterministic strategies that depend only on the opponent's last `k` actions.

    Each is a Moore machine with a node for each such history. Until the opponent has played `k` times, the first action
    in its list stands in for those that are missing.
    """
    actions = _own_actions(game, seat)
    inputs = _opponent_actions(game, seat)
    histories = inputs ** min(integer_argument("k", k, least=0), _LONGEST_HISTORY_COUNTED)
    limits.require("memory", histories * inputs, f"a member of `lookup({k})` has a table of at least {{}} entries")

    # A history is a number in the base `inputs`. A move appends a digit and drops the oldest.
    moves = tuple((np.arange(histories * inputs) % histories).tolist())
    return Family(
        program="moore_machine",
        members=lambda: ((outputs, moves, inputs) for outputs in product(actions, repeat=histories)),
        name=_name_by_position(f"lookup({k})"),
        size=lambda: len(actions) ** min(histories, _MOST_HISTORIES_COUNTED),
        size_phrase="has {} members" if histories <= _MOST_HISTORIES_COUNTED else "has more than {} members",
    )


def automata(game: Game, seat: int, n: int | None = None) -> Family:
    """Returns the Moore machines that read the opponent's action and have at most `n` nodes, or any number.

    They are listed from the smallest up, so a member's position is the same whatever `n`.
    """
    actions = _own_actions(game, seat)
    inputs = _opponent_actions(game, seat)
    most_nodes = None if n is None else integer_argument("n", n)
    if len(actions) == 1:  # every machine behaves alike
        most_nodes = 1

    def members() -> Iterator[Member]:
        for nodes in _sizes_up_to(most_nodes):
            for outputs, moves in minimal_machines(nodes, inputs, len(actions)):
                yield tuple(actions[output] for output in outputs), moves, inputs

    return Family(
        program="moore_machine",
        members=members,
        name=_name_by_position("automata"),
        size=_total_size(lambda nodes: candidates(nodes, inputs, len(actions)), most_nodes),
        size_phrase="is chosen from at least {} machines",
    )


def machines(
    game: Game, seat: int, n: int | None = None, budget: int = _DEFAULT_BUDGET, cells: int = _DEFAULT_CELLS
) -> Family:
    """Returns the Turing machines that have a symbol for each action of the player that has more.

    Args:
        game: The game to be played.
        seat: 0 for P1, 1 for P2.
        n: The most modes (states of the machine). None allows any number.
        budget: The most steps that a machine takes in one stage.
        cells: The length of the tape.
    """
    actions = _own_actions(game, seat)
    symbols = max(len(actions), _opponent_actions(game, seat))
    outputs = tuple(actions[symbol % len(actions)] for symbol in range(symbols))
    most_modes = None if n is None else integer_argument("n", n)
    budget = integer_argument("budget", budget)
    cells = integer_argument("cells", cells)

    def members() -> Iterator[Member]:
        for modes in _sizes_up_to(most_modes):
            # Each table has an entry for each mode and symbol. The choices that matter most change fastest, so that the
            # first few members already differ.
            entries = modes * symbols
            choices = [range(modes + 1)] * entries + [(0, 1, -1)] * entries + [range(symbols)] * entries
            for *tables, opening in product(*choices, range(len(actions))):
                next_modes, shifts, writes = map(tuple, np.reshape(tables, (3, entries)).tolist())
                yield outputs, opening, writes, shifts, next_modes, budget, cells

    def count_machines(modes: int) -> int:
        return len(actions) * (3 * symbols * (modes + 1)) ** (modes * symbols)

    has_defaults = (budget, cells) == (_DEFAULT_BUDGET, _DEFAULT_CELLS)
    return Family(
        program="turing_machine",
        members=members,
        name=_name_by_position("machines" if has_defaults else f"machines(budget={budget}, cells={cells})"),
        size=_total_size(count_machines, most_modes),
        size_phrase="has at least {} members",
    )


FAMILIES: dict[str, Callable[..., Family]] = {
    "pure": pure,
    "markov": markov,
    "lookup": lookup,
    "automata": automata,
    "machines": machines,
}


def pad_tables(members: Sequence[Member]) -> list[Member]:
    """Returns the members with each table padded to the length of the longest for that parameter.

    Equal lengths spare the program a check at each look-up. The padding is never read.
    """

    def pad(values: tuple[Any, ...]) -> Sequence[Any]:
        if not isinstance(values[0], tuple):
            return values
        longest = max(map(len, values))
        return [table + table[:1] * (longest - len(table)) for table in values]

    by_parameter = [pad(values) for values in zip(*members, strict=True)]
    return list(zip(*by_parameter, strict=True))


def _own_actions(game: Game, seat: int) -> list[Label]:
    return [label for label in game.actions[seat].labels if label != PASS] or [PASS]


def _opponent_actions(game: Game, seat: int) -> int:
    return len(game.actions[1 - seat].labels)


def _name_by_position(family: str) -> Callable[[int, Member], str]:
    return lambda position, _: f"{family}[{position}]"


def _sizes_up_to(most: int | None) -> Iterable[int]:
    return count(1) if most is None else range(1, most + 1)


def _total_size(members_of_size: Callable[[int], int], most: int | None) -> Callable[[], int] | None:
    """Returns a `Family.size` that sums over the sizes up to `most`, and stops as soon as it passes the limit."""

    def total() -> int:
        members = 0
        for size in _sizes_up_to(most):
            members += members_of_size(size)
            if members > limits.limit("members"):
                break
        return members

    return None if most is None else total
