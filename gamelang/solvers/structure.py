"""Checks the assumptions that guarantees rest on: reachability, irreducibility, and who controls the transitions.

Assumption 1 of Mannor and Shimkin asks for an *anchor*: a state that each player can force play to reach, with
probability 1, from every state. A player can force a state unless the other has a *trap*: a set without that state,
with an action in each of its states that surely keeps play inside.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import Dynamics, cell_actions, cell_state_actions
from gamelang.model.game import Game
from gamelang.solvers.graphs import (
    Attractor,
    breadth_first_order,
    closed_components,
    empty_attractor,
    extend_attractor,
    incoming,
    seeds_with_large_attractors,
)
from gamelang.solvers.problem import Strategies, normalise_strategy
from gamelang.support import jit
from gamelang.support.errors import comma_list
from gamelang.support.jit import kernel

_ROUNDING = 1e-13  # numbers this close, relatively, differ by rounding alone
_MOST_INTERPRETED_OUTCOMES = 20_000
_TRIAL_ATTRACTOR_SIZE = 16
_MOST_NAMES = 6
_MOST_LONG_NAMES = 3  # of states with several variables
_CONTROLLERS = {(False, False): "none", (True, False): "p1", (False, True): "p2", (True, True): "both"}


@dataclass(frozen=True, eq=False)
class Fault:
    """Why an assumption fails: the `states` that show it, a `sentence` for the user, and perhaps a `remedy`."""

    states: np.ndarray
    sentence: str
    remedy: str = ""


@dataclass(frozen=True, eq=False)
class Structure:
    """Which assumptions a game meets.

    Attributes:
        anchor: A state that each player can force play to reach, or None. It is a start state if one will do.
        reaching: Each player's stationary strategy for reaching the anchor, if there is one.
        unreachable: Why there is no anchor, or None.
        reducible: Why some pair of stationary strategies does not keep visiting every state, or None.
        controller: Who affects the transitions: "none", "p1", "p2" or "both".
        p1_affects_durations: Whether P1's action ever changes the mean duration of a stage.
        class_of: int [state], its recurrent class when all actions are played, or -1 if it is transient.
    """

    anchor: int | None
    reaching: Strategies | None
    unreachable: Fault | None
    reducible: Fault | None
    controller: str
    p1_affects_durations: bool
    class_of: np.ndarray

    @property
    def reachable(self) -> bool:
        """Whether Assumption 1 holds."""
        return self.anchor is not None

    @property
    def irreducible(self) -> bool:
        """Whether every state recurs, whatever is played."""
        return self.reducible is None

    @property
    def p1_affects_transitions(self) -> bool:
        """Whether P1's action ever changes the distribution of the next state."""
        return self.steers(0)

    def steers(self, seat: int) -> bool:
        """Returns whether the action of the player in `seat` ever changes the distribution of the next state."""
        return self.controller in ("both", f"p{seat + 1}")


_cache: WeakKeyDictionary[Game, Structure] = WeakKeyDictionary()


def structure(game: Game) -> Structure:
    """Returns which assumptions a game meets. The answer is computed once for each game."""
    if game not in _cache:
        with jit.interpreted(game.states == 1 or len(game.dynamics.successor) <= _MOST_INTERPRETED_OUTCOMES):
            _cache[game] = _one_state_structure(game) if game.states == 1 else _find_structure(game)
    return _cache[game]


def controller(game: Game) -> str:
    """Returns who affects the transitions: "none", "p1", "p2" or "both". This is far quicker than `structure`."""
    dynamics = game.dynamics
    with jit.interpreted(len(dynamics.successor) <= _MOST_INTERPRETED_OUTCOMES):
        p1_controls = dynamics.rows.max() > 1 and _affects_transitions(dynamics, 0)
        p2_controls = dynamics.columns.max() > 1 and _affects_transitions(dynamics, 1)
    return _CONTROLLERS[bool(p1_controls), bool(p2_controls)]


def _one_state_structure(game: Game) -> Structure:
    first_row = np.eye(1, game.dynamics.rows[0])[0]
    first_column = np.eye(1, game.dynamics.columns[0])[0]
    return Structure(
        anchor=0,
        reaching=(first_row, first_column),
        unreachable=None,
        reducible=None,
        controller="none",
        p1_affects_durations=_p1_affects_durations(game),
        class_of=np.zeros(1, np.int64),
    )


def _find_structure(game: Game) -> Structure:
    search = _TrapSearch(game)
    anchor = search.find_anchor()
    reaching = None
    unreachable = None
    if anchor is None:
        unreachable = search.why_unreachable()
    else:
        reaching = (search.reaching_strategy(0, anchor), search.reaching_strategy(1, anchor))

    return Structure(
        anchor=anchor,
        reaching=reaching,
        unreachable=unreachable,
        reducible=search.why_reducible(),
        controller=controller(game),
        p1_affects_durations=_p1_affects_durations(game),
        class_of=search.class_of,
    )


def _recurrent_classes(dynamics: Dynamics) -> np.ndarray:
    """Returns int [state]: the number of its strongly connected component if no action leaves that, and else -1."""
    component, closed = closed_components(dynamics)
    class_of_component = np.where(closed, np.cumsum(closed) - 1, -1)
    return class_of_component[component]


class _TrapSearch:
    """Finds the traps of a game, each as the complement of an attractor."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.graph = incoming(game.dynamics)
        self.state_actions = cell_state_actions(game.dynamics)
        self.class_of = _recurrent_classes(game.dynamics)

    def forcing_attractor(self, seat: int) -> Attractor:
        """Returns an empty attractor of the states from which the player in `seat` can force play into the set.

        A state joins when each of the other player's actions has an answer that may lead into the set.
        """
        dynamics = self.game.dynamics
        return empty_attractor(self.state_actions[1 - seat], dynamics.rows if seat else dynamics.columns)

    def find_anchor(self) -> int | None:
        """Returns an anchor, or None if there is none.

        Claim: an anchor lies in every trap. Add candidates to an attractor until it holds every state. What was outside
        before the last of them is a trap, so the candidates shrink to it. In random order they shrink fast. The first
        candidate is an anchor once it alone has filled the attractor of each player.
        """
        game = self.game
        if self.class_of.max() > 0:
            return None
        candidates = np.random.default_rng(0).permutation(np.flatnonzero(self.class_of == 0))
        candidates = candidates[np.argsort(-game.start[candidates], kind="stable")]

        confirmations = 0  # how many players are known to force the first candidate
        round_number = 0
        while confirmations < 2:
            attractor = self.forcing_attractor(seat=round_number % 2)
            if round_number in (2, 3):
                # The start has failed. Most states have a tiny attractor, which is quick to find out.
                enough = min(game.states, _TRIAL_ATTRACTOR_SIZE)
                promising = seeds_with_large_attractors(self.graph, attractor, candidates, enough)[candidates]
                if not promising[0]:
                    confirmations = 0
                candidates = candidates[promising]

            size, size_before_last = extend_attractor(self.graph, attractor, 0, candidates)
            if size < game.states:
                return None
            confirmations = confirmations + 1 if size_before_last == 0 else 0
            outside_trap = attractor.members[:size_before_last]
            candidates = candidates[~np.isin(candidates, outside_trap, kind="table")]
            round_number += 1
        return int(candidates[0])

    def reaching_strategy(self, seat: int, anchor: int) -> np.ndarray:
        """Returns a strategy that forces the anchor: it mixes the actions by which each state joined the attractor."""
        attractor = self.forcing_attractor(seat)
        extend_attractor(self.graph, attractor, 0, np.array([anchor]))

        dynamics = self.game.dynamics
        state_action_start = dynamics.column_start if seat else dynamics.row_start
        used = np.zeros(state_action_start[-1])
        used[self.state_actions[seat][attractor.via[attractor.via >= 0]]] = 1
        used[state_action_start[anchor]] = 1  # any action will do in the anchor itself
        return normalise_strategy(used, state_action_start)

    def trap_avoiding(self, attractor: Attractor, state: int) -> np.ndarray:
        """Grows an empty attractor from one state, and returns the states that stay outside it."""
        extend_attractor(self.graph, attractor, 0, np.array([state]))
        return np.flatnonzero(attractor.missing > 0)

    def why_unreachable(self) -> Fault:
        """Explains why a game has no anchor: by two recurrent classes, or by a trap."""
        game = self.game
        opening = "there is no state that each player can force play to reach"
        if self.class_of.max() > 0:
            first = _state_names(game, np.flatnonzero(self.class_of == 0))
            second = _state_names(game, np.flatnonzero(self.class_of == 1))
            sentence = f"{opening}: play never leaves {first}, and never leaves {second}"
            return Fault(np.flatnonzero(self.class_of >= 0), sentence, self.remedy())

        state = int(np.argmax(np.where(self.class_of == 0, game.start, -1)))
        for seat in (0, 1):
            trap = self.trap_avoiding(self.forcing_attractor(seat), state)
            if len(trap):
                break
        trapper = game.players[1 - seat]
        example = f"{trapper} can keep play in {_state_names(game, trap)}, away from {_state_name(game, state)}"
        return Fault(trap, f"{opening}: for example, {example}", self.remedy())

    def states_to_reset(self, anchor: int) -> np.ndarray:
        """Returns a few states such that a chance of moving from each to `anchor`, in every cell, makes it an anchor.

        Claim: such a state is in each player's attractor of the anchor, as if it were a seed. So the seeds that fill
        both attractors will do. The farthest from the start are tried first, since most other states lead to those.
        """
        order = breadth_first_order(self.game.dynamics)[::-1]
        order = order[np.argsort(self.class_of[order] < 0, kind="stable")]
        seeds = np.array([anchor])
        for seat in (0, 1):
            attractor = self.forcing_attractor(seat)
            extend_attractor(self.graph, attractor, 0, np.concatenate([seeds, order]))
            # A state that was not a seed has joined by a cell for each action of the other player.
            action_start = self.game.state_action_start(1 - seat)
            joined = np.minimum.reduceat(attractor.via, action_start[:-1]) >= 0
            seeds = np.union1d(seeds, np.flatnonzero(~joined))
        return seeds[seeds != anchor]

    def remedy(self) -> str:
        """Says how to change a game that has no anchor so that its start is one."""
        game = self.game
        anchor = int(np.argmax(game.start))
        sources = _state_names(game, self.states_to_reset(anchor))
        target = _state_name(game, anchor)
        return (
            f"Assumption 1 would hold with a small chance, whatever is played, of moving from {sources} to {target}. "
            "For example, add `chance reset = bernoulli(0.01)`, and begin each transition with `if reset then … else`"
        )

    def why_reducible(self) -> Fault | None:
        """Finds a state that the players together can avoid for ever. Returns None if the game is irreducible.

        Claim: a state is unavoidable if its attractor, in which each cell is a group, holds every state.
        """
        game = self.game
        dynamics = game.dynamics
        attractor = empty_attractor(np.arange(game.cells), dynamics.rows * dynamics.columns)
        order = breadth_first_order(dynamics)
        unavoidable = seeds_with_large_attractors(self.graph, attractor, order, game.states, stop_at_failure=True)
        if unavoidable.all():
            return None

        avoided = int(order[np.argmin(unavoidable[order])])
        trap = self.trap_avoiding(attractor, avoided)
        sentence = f"play can stay in {_state_names(game, trap)} for ever, and never reach {_state_name(game, avoided)}"
        return Fault(trap, sentence)


@kernel
def _affects_transitions(dynamics: Dynamics, seat: int) -> bool:
    """Returns whether the action of the player in `seat` ever changes the distribution of the next state."""
    outcome_start = dynamics.outcome_start
    successor = dynamics.successor
    probability = dynamics.probability
    mass = np.zeros(len(dynamics.rows))
    reference_mass = np.zeros(len(dynamics.rows))

    for state in range(len(dynamics.rows)):
        first_cell = dynamics.cell_start[state]
        for cell in range(first_cell + 1, dynamics.cell_start[state + 1]):
            # The reference is the same cell, but with this player's first action.
            column = (cell - first_cell) % dynamics.columns[state]
            reference = cell - column if seat else first_cell + column
            if reference == cell:
                continue

            for outcome in range(outcome_start[cell], outcome_start[cell + 1]):
                mass[successor[outcome]] += probability[outcome]
            for outcome in range(outcome_start[reference], outcome_start[reference + 1]):
                reference_mass[successor[outcome]] += probability[outcome]
            for either in (cell, reference):
                for outcome in range(outcome_start[either], outcome_start[either + 1]):
                    target = successor[outcome]
                    if abs(mass[target] - reference_mass[target]) > _ROUNDING * mass[target]:
                        return True
                    mass[target] = 0.0
                    reference_mass[target] = 0.0
    return False


def _p1_affects_durations(game: Game) -> bool:
    if game.duration is None:
        return False
    duration = game.duration.mean
    state, _, column = cell_actions(game.dynamics)
    with_first_row = duration[game.dynamics.cell_start[state] + column]
    return not np.allclose(duration, with_first_row, rtol=_ROUNDING, atol=0)


def _state_name(game: Game, state: int) -> str:
    return game.state_text(state, enclosed=len(game.assignment(state)) > 1)


def _state_names(game: Game, states: np.ndarray) -> str:
    """Writes a set of states in braces, and counts those that are too many to name."""
    most = _MOST_LONG_NAMES if len(game.variables) > 1 else _MOST_NAMES
    names = comma_list(_state_name(game, state) for state in states[:most])
    if len(states) > most:
        names += f" and {len(states) - most:,} more"
    return "{" + names + "}"
