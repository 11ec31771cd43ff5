"""Bounds the difference in bias after two stages, by pairing off their next states.

Throughout, `limits[s, t]` is an upper bound on h(s) − h(t). A *coupling* of two distributions P and P′ is a joint
distribution with those marginals. Under any coupling, P·h − P′·h is the mean of h(s) − h(t), so it is at most the mean
of `limits[s, t]`. No function here allows for rounding: `differences` does.
"""

from typing import NamedTuple

import numpy as np

from gamelang.support.jit import helper, kernel


class Moves(NamedTuple):
    """The cells of a game, padded to one shape by repeating each state's last actions.

    Attributes:
        reward: float [state, P1's action, P2's action], as is `duration`.
        outcomes: int, of the same shape: the number of next states.
        successor: int [state, P1's action, P2's action, outcome]. Entries past a cell's number are not read.
        probability: float, of the same shape.
    """

    reward: np.ndarray
    duration: np.ndarray
    outcomes: np.ndarray
    successor: np.ndarray
    probability: np.ndarray


@kernel
def couple_states(
    moves: Moves, allowed: np.ndarray, limits: np.ndarray, least: float, greatest: float, margin: float, s: int
) -> None:
    """Lowers `limits[s]` in place, by comparing a stage in state s with a stage in each other state t.

    Claim: h(s) − h(t) is at most the greatest over (a, b), of the least over a′, of the greatest over b′, of the lead
    of the cell (s, a, b) over the cell (t, a′, b′).

    Proof: the best response in s has a mean advantage of 0, so one of its cells (a, b) has an advantage of at least 0.
    No action a′ in t has a positive mean advantage, so one of its cells has none. Subtract the two.

    Args:
        allowed: bool [state, P1's action], true for every action that may be a best response.
        least, greatest: Bounds on the gain.
        margin: Added to each new limit.
    """
    states, rows, columns = moves.reward.shape
    scratch = np.empty((2, moves.successor.shape[3]))
    for t in range(states):
        if t == s:
            continue
        limit = -np.inf
        for cell in range(rows * columns):
            a, b = divmod(cell, columns)
            if not allowed[s, a] or limit >= limits[s, t]:
                continue

            # The loops stop as soon as their result cannot matter. The same action tends to be the best answer.
            against_best_answer = np.inf
            for offset in range(rows):
                answer = (a + offset) % rows
                if not allowed[t, answer] or against_best_answer <= limit:
                    continue
                against_answer = -np.inf
                for other in range(columns):
                    if against_answer < against_best_answer:
                        lead = _lead(moves, limits, least, greatest, (s, a, b), (t, answer, other), scratch)
                        against_answer = max(against_answer, lead)
                against_best_answer = min(against_best_answer, against_answer)
            limit = max(limit, against_best_answer)
        limits[s, t] = min(limits[s, t], limit + margin)


@kernel
def action_leads(moves: Moves, limits: np.ndarray, least: float, greatest: float) -> np.ndarray:
    """Returns [state, a, a′, b]: the most by which the advantage of the cell (a, b) can exceed that of (a′, b)."""
    states, rows, columns = moves.reward.shape
    scratch = np.empty((2, moves.successor.shape[3]))
    leads = np.empty((states, rows, rows, columns))
    for s in range(states):
        for a in range(rows):
            for rival in range(rows):
                for b in range(columns):
                    leads[s, a, rival, b] = _lead(moves, limits, least, greatest, (s, a, b), (s, rival, b), scratch)
    return leads


@helper
def _lead(
    moves: Moves,
    limits: np.ndarray,
    least: float,
    greatest: float,
    first: tuple[int, int, int],
    second: tuple[int, int, int],
    scratch: np.ndarray,
) -> float:
    """Returns the most by which r − ρτ + P·h can be greater in the first cell than in the second.

    The coupling is greedy: it pairs off first the next states whose difference in bias is best known.
    """
    extra_time = moves.duration[second] - moves.duration[first]
    lead = moves.reward[first] - moves.reward[second] + max(least * extra_time, greatest * extra_time)

    s, a, b = first
    t, answer, other = second
    for i in range(moves.outcomes[first]):
        scratch[0, i] = moves.probability[s, a, b, i]
    for j in range(moves.outcomes[second]):
        scratch[1, j] = moves.probability[t, answer, other, j]

    while True:
        narrowest = np.inf
        best_i = 0
        best_j = 0
        for i in range(moves.outcomes[first]):
            if scratch[0, i] > 0:
                here = moves.successor[s, a, b, i]
                for j in range(moves.outcomes[second]):
                    there = moves.successor[t, answer, other, j]
                    if scratch[1, j] > 0 and limits[here, there] + limits[there, here] < narrowest:
                        narrowest = limits[here, there] + limits[there, here]
                        best_i = i
                        best_j = j
        if narrowest == np.inf:  # one side is used up, since every limit is finite
            return float(lead)

        mass = min(scratch[0, best_i], scratch[1, best_j])
        scratch[0, best_i] -= mass
        scratch[1, best_j] -= mass
        lead += mass * limits[moves.successor[s, a, b, best_i], moves.successor[t, answer, other, best_j]]
