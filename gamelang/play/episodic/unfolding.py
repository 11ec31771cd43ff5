"""The native loops that turn a snapshot of a player into its `Plan`.

A *snapshot* is a row of 64-bit words: the time, the state, and then the player's memory. The loops load it into a
*twin*, a copy of the player on a stage with one run, and ask the twin what it would do after each history.
"""

from typing import NamedTuple

from gamelang.language.codegen.native import FAILURE, STOP
from gamelang.play.engine.intrinsics import address_of, call_native, copy_bytes, hash_combine
from gamelang.play.engine.rules import executed_probability
from gamelang.play.engine.stage import TIME
from gamelang.play.episodic.draws import Script, advance
from gamelang.play.episodic.model import Model
from gamelang.play.episodic.native import TOO_LARGE
from gamelang.play.episodic.plans import Plan
from gamelang.support.jit import F1, F2, I1, I2, U1, kernel, routine

WHEN, WHERE, MEMORY = range(3)  # the words of a snapshot: the time, the state, and the first word of memory
_ADDRESS, _BYTES, _OFFSET = range(3)  # the columns of `Twin.layout`
_FIRST_MASK = 7  # each step's hash table starts with 8 buckets


class Twin(NamedTuple):
    """A copy of a player, as the arrays that it reads and writes and the calls that run it."""

    seat: int
    noise: float  # the probability that an action is replaced by another
    anchored: int  # whether to cover only the snapshot's first state
    status: I1  # from here to `successor`, the arrays of its `Stage`
    clock: I1
    state: U1
    row: U1  # P1's action
    column: U1  # P2's action
    cell: U1
    outcome: U1
    successor: U1
    probabilities: F1  # [action]: what `before` writes
    layout: I2  # for each array of its memory: the address, the bytes per run, and their offset in a snapshot
    before: I2  # the table of calls that choose its probabilities
    after: I2  # the table of calls that update its memory
    failed: I1  # one entry: the address of the words of the call that failed


@kernel
def _load_memory(layout: I2, snapshot: int) -> None:
    """Copies the memory in the snapshot at the given address to the twin."""
    for part in range(len(layout)):
        copy_bytes(layout[part, _ADDRESS], snapshot + layout[part, _OFFSET], layout[part, _BYTES])


@kernel
def save_memory(layout: I2, run: int, snapshot: int) -> None:
    """Copies one run's memory to the snapshot at the given address. `layout` is as in `Twin`."""
    for part in range(len(layout)):
        size = layout[part, _BYTES]
        copy_bytes(snapshot + layout[part, _OFFSET], layout[part, _ADDRESS] + run * size, size)


@kernel
def _fails(calls: I2, status: I1, failed: I1) -> bool:
    """Makes the calls, and returns whether one failed or the user has asked to stop."""
    for index in range(len(calls)):
        call_native(calls[index, 0], calls[index, 1])
        if status[FAILURE]:
            failed[0] = calls[index, 1]
            return True
    return status[STOP] != 0


@kernel
def _record_chances(probabilities: F1, count: int, noise: float, chance: F2, position: int) -> None:
    for action in range(count):
        chance[position, action] = executed_probability(probabilities[action], count, noise)


@routine
def ask_each_state(game: Model, twin: Twin, snapshot: I1, time_word: int, reached: I1, plan: Plan) -> None:
    """Unfolds a Markov policy, whose positions are the states, by asking the twin once in each state that it reaches.

    Args:
        game: P1's model, whatever the twin's seat.
        twin: The copy of the player.
        snapshot: The player at the start of an episode.
        time_word: The word of the snapshot that holds the program's `t`, or 0 if there is none.
        reached: [state], a workspace.
        plan: Receives the roots and the probabilities. Its edges are the game's outcomes, and stay as they are.
    """
    _load_memory(twin.layout, address_of(snapshot))
    for state in range(len(reached)):
        reached[state] = game.step[state] == 0 and (state == snapshot[WHERE] or not twin.anchored)
    for state in range(plan.root.shape[1]):
        plan.root[0, state] = state if reached[state] else -1

    for state in range(len(reached)):
        count = game.other[state] if twin.seat else game.own[state]
        if not reached[state]:
            for action in range(count):
                plan.chance[state, action] = 0.0
            continue

        twin.clock[TIME] = snapshot[WHEN] + game.step[state]
        twin.state[0] = state
        if time_word:
            # `reached[state]` is not read again, so it can hold the new `t` while that is copied to the twin.
            reached[state] = snapshot[time_word] + game.step[state]
            copy_bytes(twin.layout[0, _ADDRESS] + 8 * (time_word - MEMORY), address_of(reached) + 8 * state, 8)
        if _fails(twin.before, twin.status, twin.failed):
            return
        _record_chances(twin.probabilities, count, twin.noise, plan.chance, state)
        cell = game.cell_start[state]
        for row in range(game.own[state]):
            for column in range(game.other[state]):
                if plan.chance[state, column if twin.seat else row] > 0:
                    for outcome in range(game.first[cell], game.last[cell]):
                        reached[game.successor[outcome]] = 1
                cell += 1


class Frontier(NamedTuple):
    """The workspace of `follow_histories`."""

    rows: I2  # [position]: a snapshot
    keys: I1  # [position]: a hash of its state and live memory
    table: I1  # a hash table of one step's positions, of which only the start is in use
    live: I2  # [step, word of a snapshot]: a mask


@kernel
def _find_bucket(table: I1, mask: int, keys: I1, key: int) -> int:
    """Returns the bucket that holds the position with this key, or else the empty one where it belongs."""
    bucket = key & mask
    while table[bucket] >= 0 and keys[table[bucket]] != key:
        bucket = (bucket + 1) & mask
    return bucket


@kernel
def _reindex(table: I1, mask: int, keys: I1, first: int, end: int) -> None:
    """Rebuilds the table, with `mask + 1` buckets, to hold the positions from `first` up to `end`."""
    for bucket in range(mask + 1):
        table[bucket] = -1
    for position in range(first, end):
        table[_find_bucket(table, mask, keys, keys[position])] = position


@kernel
def _position_key(state: int, rows: I2, position: int, live: I2, step: int) -> int:
    """Hashes a state together with the words of a position's memory that are live at `step`."""
    key = hash_combine(0, state)
    for word in range(MEMORY, rows.shape[1]):
        key += hash_combine(word, rows[position, word]) & live[step, word]
    return key


@routine
def follow_histories(game: Model, twin: Twin, snapshot: I1, draws: Script, work: Frontier, plan: Plan) -> None:
    """Unfolds any policy, by breadth-first search. Histories that leave the same state and live memory are merged.

    Args:
        game: P1's model, whatever the twin's seat.
        twin: The copy of the player.
        snapshot: The player at the start of an episode.
        draws: The script from which the twin takes its draws.
        work: A workspace.
        plan: Receives the policy. If it has too little room, the twin's status is set to `TOO_LARGE`.
    """
    rows = address_of(work.rows)
    row_bytes = 8 * len(snapshot)
    size = 0
    for state in range(plan.root.shape[1]):
        if state == snapshot[WHERE] or not twin.anchored:
            copy_bytes(rows + size * row_bytes, address_of(snapshot), row_bytes)
            plan.root[0, state] = size
            plan.state[size] = state
            size += 1
        else:
            plan.root[0, state] = -1

    plan.edge_start[0] = 0
    links = 0
    edges = 0
    step_end = 0  # the first position of the next step
    mask = 0
    position = 0
    while position < size:
        if position == step_end:
            step_end = size
            mask = _FIRST_MASK
            _reindex(work.table, mask, work.keys, 0, 0)

        # Ask the twin what it plays here.
        state = plan.state[position]
        step = game.step[state]
        twin.clock[TIME] = snapshot[WHEN] + step
        twin.state[0] = state
        _load_memory(twin.layout, rows + position * row_bytes)
        if _fails(twin.before, twin.status, twin.failed):
            return
        count = game.other[state] if twin.seat else game.own[state]
        _record_chances(twin.probabilities, count, twin.noise, plan.chance, position)

        # Show it each outcome, once for each result of the draws in its update.
        cell = game.cell_start[state]
        plan.link[position] = links - game.first[cell]
        for row in range(game.own[state]):
            for column in range(game.other[state]):
                twin.row[0] = row
                twin.column[0] = column
                twin.cell[0] = cell
                for outcome in range(game.first[cell], game.last[cell]):
                    successor = game.successor[outcome]
                    twin.outcome[0] = outcome
                    twin.successor[0] = successor
                    more = plan.chance[position, column if twin.seat else row] > 0
                    while more:
                        if size == len(work.rows) or edges == len(plan.target):
                            twin.status[FAILURE] = TOO_LARGE
                            return
                        _load_memory(twin.layout, rows + position * row_bytes)
                        if _fails(twin.after, twin.status, twin.failed):
                            return
                        save_memory(twin.layout, 0, rows + size * row_bytes)

                        key = _position_key(successor, work.rows, size, work.live, step + 1)
                        bucket = _find_bucket(work.table, mask, work.keys, key)
                        target = work.table[bucket]
                        if target < 0:
                            target = size
                            work.table[bucket] = target
                            work.keys[target] = key
                            plan.state[target] = successor
                            size += 1
                            if 2 * (size - step_end) > mask:
                                mask = 4 * mask + 3
                                _reindex(work.table, mask, work.keys, step_end, size)
                        plan.target[edges] = target
                        plan.share[edges], more = advance(draws.drawn, draws.script, draws.ways, draws.odds)
                        edges += 1

                    links += 1
                    if links == len(plan.edge_start):
                        twin.status[FAILURE] = TOO_LARGE
                        return
                    plan.edge_start[links] = edges
                cell += 1
        position += 1
    plan.size[0] = size
