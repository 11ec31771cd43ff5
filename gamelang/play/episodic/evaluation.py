"""The policies that players have in their first episode, and the exact result of playing two of them together."""

from collections.abc import Sequence

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.episodic.model import true_model
from gamelang.play.episodic.plans import ENTRIES_PER_HISTORY, Policies, edges_of, join_plans
from gamelang.play.episodic.revealing import Unfolder
from gamelang.support import limits, progress


def first_policies(game: Game, factories: Sequence[PlayerFactory], seat: int, noise: float = 0.0) -> Policies:
    """Returns the policy that each of several players has in its first episode.

    Args:
        game: An episodic game.
        factories: The players, all for the same seat.
        seat: 0 for P1, or 1 for P2.
        noise: The probability that an action is replaced by another, which becomes part of the policies.

    Raises:
        LimitError: If the policies together exceed the limit on histories.
    """
    stage = Stage(game, range(1), 0)
    unfolder: Unfolder | None = None
    pieces = []
    positions = 0
    with progress.task("unfolding policies") as report:
        for index, factory in enumerate(factories):
            if unfolder and unfolder.can_switch_to(factory):
                unfolder.switch_to(factory)
            else:
                unfolder = Unfolder(stage, factory, seat, noise)

            first_states = np.flatnonzero(game.start)
            if not unfolder.anchored:
                first_states = first_states[:1]  # its plans cover all first states
            for state in first_states:
                for probability, plan in unfolder.first_plans(int(state)):
                    pieces.append((index, probability, plan))
                    positions += len(plan.state)
                    limits.require("histories", positions, "these policies tell at least {} histories apart")
            report((index + 1) / len(factories))

    owners, probabilities, plans = zip(*pieces, strict=True)
    return Policies(join_plans(plans), group_starts(np.bincount(owners)), np.array(probabilities))


def expected_visits(game: Game, first: Policies, second: Policies) -> np.ndarray:
    """Computes the probability that an episode passes through each cell.

    It pushes probability forward, one step at a time, over pairs of the two policies' positions.

    Args:
        game: An episodic game.
        first: One policy, for P1.
        second: One policy, for P2.

    Returns:
        float [cell].

    Raises:
        LimitError: If the pairs exceed the limit on histories.
    """
    model = true_model(game)
    ours = first.plan
    theirs = second.plan
    visits = np.zeros(game.cells)

    _require_room(len(ours.root) * theirs.root.size)
    both_known = (ours.root.T >= 0)[:, :, None] & (theirs.root.T >= 0)[:, None, :]
    state, our_piece, their_piece = np.nonzero(both_known)
    mass = game.start[state] * first.odds[our_piece] * second.odds[their_piece]
    our_position = ours.root[our_piece, state]
    their_position = theirs.root[their_piece, state]

    while len(mass):
        # Split each pair's mass among the cells of its state.
        state = ours.state[our_position]
        cells = np.diff(model.cell_start)[state]
        _require_room(cells.sum())
        pair = group_of_items(group_starts(cells))
        cell = concatenated_ranges(model.cell_start[state], cells)
        a, b = np.divmod(cell - model.cell_start[state[pair]], model.other[state[pair]])
        mass = mass[pair] * ours.chance[our_position[pair], a] * theirs.chance[their_position[pair], b]
        visits += np.bincount(cell, mass, game.cells)

        # Split it among the cells' outcomes.
        outcomes = np.where(mass > 0, (model.last - model.first)[cell], 0)
        _require_room(outcomes.sum())
        pair = pair.repeat(outcomes)
        outcome = concatenated_ranges(model.first[cell], outcomes)
        mass = mass.repeat(outcomes) * model.probability[outcome]

        # Split it among our edges and then theirs, and merge what reaches the same pair.
        source, our_edge = edges_of(ours, our_position[pair], outcome)
        branch, their_edge = edges_of(theirs, their_position[pair[source]], outcome[source])
        our_edge = our_edge[branch]
        mass = mass[source[branch]] * ours.share[our_edge] * theirs.share[their_edge]
        keys = ours.target[our_edge] * len(theirs.state) + theirs.target[their_edge]
        keys, next_pair = np.unique(keys, return_inverse=True)
        our_position, their_position = np.divmod(keys, len(theirs.state))
        mass = np.bincount(next_pair, mass)
    return visits


def _require_room(entries: int) -> None:
    limits.require("histories", entries // ENTRIES_PER_HISTORY, "the two policies together tell {} histories apart")
