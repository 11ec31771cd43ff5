"""The policies that entrants have in their first episode, and the exact worth of a pair of them."""

from collections.abc import Sequence

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.episodic.model import true_model
from gamelang.play.episodic.plans import TERMS_A_HISTORY, Policies, edges_of, joined
from gamelang.play.episodic.revealing import Unfolder
from gamelang.support import limits, progress


def first_policies(game: Game, entrants: Sequence[PlayerFactory], seat: int, noise: float = 0.0) -> Policies:
    stage, pieces, positions = Stage(game, range(1), 0), [], 0
    unfolder: Unfolder | None = None
    with progress.task("unfolding policies") as report:
        for index, entrant in enumerate(entrants):
            if unfolder and unfolder.fits(entrant):
                unfolder.switch_to(entrant)
            else:
                unfolder = Unfolder(stage, entrant, seat, noise)
            for state in np.flatnonzero(game.start)[: None if unfolder.anchored else 1]:
                for odds, plan in unfolder.first_plans(state):
                    pieces.append((index, odds, plan))
                    positions += len(plan.state)
                    limits.require("histories", positions, "these policies tell at least {} histories apart")
            report((index + 1) / len(entrants))
    owner, chances, plans = zip(*pieces, strict=True)
    return Policies(joined(plans), group_starts(np.bincount(owner)), np.array(chances))


def expected_visits(game: Game, first: Policies, second: Policies) -> np.ndarray:
    """The probability that an episode passes through each cell, when P1 and P2 each have one policy."""
    model, ours, theirs, visits = true_model(game), first.plan, second.plan, np.zeros(game.cells)

    def require(count: int) -> None:
        limits.require("histories", count // TERMS_A_HISTORY, "the two policies together tell {} histories apart")

    require(len(ours.root) * theirs.root.size)
    state, one, two = np.nonzero((ours.root.T >= 0)[:, :, None] & (theirs.root.T >= 0)[:, None, :])
    mass, one, two = (
        game.start[state] * first.odds[one] * second.odds[two],
        ours.root[one, state],
        theirs.root[two, state],
    )
    while len(mass):
        state = ours.state[one]
        require((cells := np.diff(model.cell_start)[state]).sum())
        pair, cell = group_of_items(group_starts(cells)), concatenated_ranges(model.cell_start[state], cells)
        a, b = np.divmod(cell - model.cell_start[state[pair]], model.other[state[pair]])
        mass = mass[pair] * ours.chance[one[pair], a] * theirs.chance[two[pair], b]
        visits += np.bincount(cell, mass, game.cells)

        require((outcomes := (model.last - model.first)[cell] * (mass > 0)).sum())
        pair, outcome = pair.repeat(outcomes), concatenated_ranges(model.first[cell], outcomes)
        mass = mass.repeat(outcomes) * model.probability[outcome]
        which, our_edge = edges_of(ours, one[pair], outcome)
        again, their_edge = edges_of(theirs, two[pair[which]], outcome[which])
        mass = mass[which[again]] * ours.share[our_edge[again]] * theirs.share[their_edge]
        keys, number = np.unique(
            ours.target[our_edge[again]] * len(theirs.state) + theirs.target[their_edge], return_inverse=True
        )
        (one, two), mass = np.divmod(keys, len(theirs.state)), np.bincount(number, mass)
    return visits
