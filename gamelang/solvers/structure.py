"""What the guarantees rest on: reachability, irreducibility and who controls the transitions.

Assumption 1 of Mannor and Shimkin asks for an *anchor*: a state that each player can force play to reach, with
probability 1, from every state. A player can force a state unless the other has a *trap*: a set without that state,
with an action in each of its states that surely keeps play inside.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import Dynamics, cell_actions, cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.graphs import (
    Attractor,
    Incoming,
    breadth_first,
    empty_attractor,
    extend_attractor,
    incoming,
    leaving_cells,
    spreading,
    strong_components,
)
from gamelang.solvers.problem import Strategies
from gamelang.support import jit
from gamelang.support.errors import comma_list
from gamelang.support.jit import kernel

_SAME = 1e-13  # numbers this close, relatively, differ by rounding alone


@dataclass(frozen=True, eq=False)
class Fault:
    """Why an assumption fails."""

    states: np.ndarray
    sentence: str


@dataclass(frozen=True, eq=False)
class Structure:
    anchor: int | None  # a state that each player can force; a start state if one will do
    reaching: Strategies | None  # each player's stationary strategy for reaching the anchor
    unreachable: Fault | None  # why there is no anchor
    reducible: Fault | None  # why some pair of stationary strategies does not keep visiting every state
    controller: str  # who affects the transitions: none, p1, p2 or both
    p1_affects_durations: bool
    class_of: np.ndarray  # [state]: its recurrent class when all actions are played, or -1

    @property
    def reachable(self) -> bool:
        """Whether Assumption 1 holds."""
        return self.anchor is not None

    @property
    def irreducible(self) -> bool:
        return self.reducible is None

    @property
    def p1_affects_transitions(self) -> bool:
        return self.steers(0)

    def steers(self, seat: int) -> bool:
        return self.controller in ("both", f"p{seat + 1}")


_known: WeakKeyDictionary[Game, Structure] = WeakKeyDictionary()


def structure(game: Game) -> Structure:
    if game not in _known:
        with jit.interpreted(game.states == 1 or len(game.dynamics.successor) <= 20_000):
            _known[game] = _structure(game)
    return _known[game]


def _structure(game: Game) -> Structure:
    dynamics = game.dynamics
    if game.states == 1:
        first_actions = np.eye(1, dynamics.rows[0])[0], np.eye(1, dynamics.columns[0])[0]
        return Structure(0, first_actions, None, None, "none", _p1_affects_durations(game), np.zeros(1, np.int64))
    graph, slots, class_of = incoming(dynamics), cell_state_actions(dynamics), _closed_classes(dynamics)
    anchor = _anchor(game, graph, slots, class_of)
    reaching = unreachable = None
    if anchor is None:
        unreachable = _why_unreachable(game, graph, slots, class_of)
    else:
        reaching = _reaching(dynamics, graph, slots, 0, anchor), _reaching(dynamics, graph, slots, 1, anchor)
    controller = ("none", "p1", "p2", "both")[_controllers(dynamics)]
    reducible = _why_reducible(game, graph)
    return Structure(anchor, reaching, unreachable, reducible, controller, _p1_affects_durations(game), class_of)


def _closed_classes(dynamics: Dynamics) -> np.ndarray:
    component = strong_components(dynamics, np.ones(len(dynamics.successor), bool))
    closed = np.ones(component.max() + 1, bool)
    closed[component[group_of_items(dynamics.cell_start)[leaving_cells(dynamics, component)]]] = False
    return np.where(closed, np.cumsum(closed) - 1, -1)[component]


def _forcing(dynamics: Dynamics, slots: Strategies, seat: int) -> Attractor:
    """A state joins when each of the other player's actions has an answer that may lead into the set."""
    return empty_attractor(slots[1 - seat], dynamics.rows if seat else dynamics.columns)


def _anchor(game: Game, graph: Incoming, slots: Strategies, class_of: np.ndarray) -> int | None:
    """An anchor lies in every trap. So add candidates to an attractor until it is everything: what was outside before
    the last of them is a trap, and the candidates shrink to it. In random order they shrink fast."""
    if class_of.max() > 0:
        return None
    candidates = np.random.default_rng(0).permutation(np.flatnonzero(class_of == 0))
    candidates = candidates[np.argsort(-game.start[candidates], kind="stable")]
    seat = agreed = rounds = 0
    while agreed < 2:
        attractor = _forcing(game.dynamics, slots, seat)
        if rounds in (2, 3):  # the start has failed; most states will draw in next to nothing
            spreads = spreading(graph, attractor, candidates, min(game.states, 16))[candidates]
            candidates, agreed = candidates[spreads], agreed * int(spreads[0])  # agreement was on the first of them
        size, before = extend_attractor(graph, attractor, 0, candidates)
        if size < game.states:
            return None
        agreed = agreed + 1 if before == 0 else 0
        candidates = candidates[~np.isin(candidates, attractor.members[:before], kind="table")]
        seat, rounds = 1 - seat, rounds + 1
    return int(candidates[0])


def _reaching(dynamics: Dynamics, graph: Incoming, slots: Strategies, seat: int, anchor: int) -> np.ndarray:
    """Mixes the answers that drew each state into the anchor's attractor."""
    attractor = _forcing(dynamics, slots, seat)
    extend_attractor(graph, attractor, 0, np.array([anchor]))
    state_action_start = dynamics.column_start if seat else dynamics.row_start
    used = np.zeros(state_action_start[-1])
    used[slots[seat][attractor.via[attractor.via >= 0]]] = used[state_action_start[anchor]] = 1
    return used / np.add.reduceat(used, state_action_start[:-1]).repeat(np.diff(state_action_start))


def _why_unreachable(game: Game, graph: Incoming, slots: Strategies, class_of: np.ndarray) -> Fault:
    opening = "there is no state that each player can force play to reach"
    if class_of.max() > 0:
        first, second = (_names(game, np.flatnonzero(class_of == each)) for each in (0, 1))
        return Fault(np.flatnonzero(class_of >= 0), f"{opening}: play never leaves {first}, and never leaves {second}")
    state = int(np.argmax(np.where(class_of == 0, game.start, -1)))
    for seat in (0, 1):
        attractor = _forcing(game.dynamics, slots, seat)
        if extend_attractor(graph, attractor, 0, np.array([state]))[0] < game.states:
            break
    trap = np.flatnonzero(attractor.missing > 0)
    example = f"{game.players[1 - seat]} can keep play in {_names(game, trap)}, away from {game.state_name(state)}"
    return Fault(trap, f"{opening}: for example, {example}")


def _why_reducible(game: Game, graph: Incoming) -> Fault | None:
    """The game is irreducible if every state is unavoidable: its attractor, with each cell a group, is everything."""
    dynamics = game.dynamics
    attractor, order = empty_attractor(np.arange(game.cells), dynamics.rows * dynamics.columns), breadth_first(dynamics)
    unavoidable = spreading(graph, attractor, order, game.states, stop_at_failure=True)
    if unavoidable.all():
        return None
    avoided = int(order[np.argmin(unavoidable[order])])
    extend_attractor(graph, attractor, 0, np.array([avoided]))
    trap = np.flatnonzero(attractor.missing > 0)
    return Fault(trap, f"play can stay in {_names(game, trap)} for ever, and never reach {game.state_name(avoided)}")


@kernel
def _controllers(dynamics: Dynamics) -> int:
    """Bit 0 is set if P1's action ever changes the law of the next state, and bit 1 if P2's does."""
    successor, probability, outcome_start = dynamics.successor, dynamics.probability, dynamics.outcome_start
    mass, found = np.zeros((len(dynamics.rows), 2)), 0
    for state in range(len(dynamics.rows)):
        base, columns = dynamics.cell_start[state], dynamics.columns[state]
        for cell in range(base + 1, dynamics.cell_start[state + 1]):
            for seat in range(2):
                # The same cell, but with this player's first action.
                other = cell - (cell - base) % columns if seat else base + (cell - base) % columns
                if other == cell or found >> seat & 1:
                    continue
                for side in range(2):
                    each = other if side else cell
                    for outcome in range(outcome_start[each], outcome_start[each + 1]):
                        mass[successor[outcome], side] += probability[outcome]
                for each in (cell, other):
                    for outcome in range(outcome_start[each], outcome_start[each + 1]):
                        to = successor[outcome]
                        if abs(mass[to, 0] - mass[to, 1]) > _SAME * mass[to, 0]:
                            found |= 1 << seat
                        mass[to, 0] = mass[to, 1] = 0.0
    return found


def _p1_affects_durations(game: Game) -> bool:
    if game.duration is None:
        return False
    dynamics, duration = game.dynamics, game.duration.mean
    state, _, column = cell_actions(dynamics)
    return not np.allclose(duration, duration[dynamics.cell_start[state] + column], rtol=_SAME, atol=0)


def _names(game: Game, states: np.ndarray, most: int = 6) -> str:
    names = comma_list(game.state_name(state) for state in states[:most])
    return "{" + names + (f" and {len(states) - most:,} more" if len(states) > most else "") + "}"
