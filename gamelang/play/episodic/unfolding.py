"""Turns a snapshot of a player into its `Plan`, by putting histories to a twin of it on a stage of one run.

A snapshot is a row of words: the time, the state, and then the player's memory.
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

WHEN, WHERE, MEMORY = range(3)  # the words of a snapshot


class Twin(NamedTuple):
    seat: int
    noise: float
    anchored: int
    status: I1
    clock: I1
    state: U1
    row: U1
    column: U1
    cell: U1
    outcome: U1
    successor: U1
    probabilities: F1
    parts: I2  # for each array of its memory: the address, the bytes, and their place in a snapshot
    before: I2
    after: I2
    failed: I1  # one entry: the address of the words of the call that failed


@kernel
def _load(parts: I2, snapshot: int) -> None:
    for part in range(len(parts)):
        copy_bytes(parts[part, 0], snapshot + parts[part, 2], parts[part, 1])


@kernel
def save(parts: I2, run: int, snapshot: int) -> None:
    for part in range(len(parts)):
        copy_bytes(snapshot + parts[part, 2], parts[part, 0] + run * parts[part, 1], parts[part, 1])


@kernel
def _fails(calls: I2, status: I1, failed: I1) -> bool:
    for index in range(len(calls)):
        call_native(calls[index, 0], calls[index, 1])
        if status[FAILURE]:
            failed[0] = calls[index, 1]
            return True
    return status[STOP] != 0


@kernel
def _note_chances(probabilities: F1, count: int, noise: float, chance: F2, position: int) -> None:
    for action in range(count):
        chance[position, action] = executed_probability(probabilities[action], count, noise)


@routine
def ask_each_state(game: Model, twin: Twin, snapshot: I1, time_word: int, reached: I1, plan: Plan) -> None:
    """For a Markov policy, whose positions are the states. `time_word` is where its `t` is in a snapshot, or 0."""
    _load(twin.parts, address_of(snapshot))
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
        twin.clock[TIME], twin.state[0] = snapshot[WHEN] + game.step[state], state
        if time_word:
            reached[state] = snapshot[time_word] + game.step[state]  # this entry is not read again
            copy_bytes(twin.parts[0, 0] + 8 * (time_word - MEMORY), address_of(reached) + 8 * state, 8)
        if _fails(twin.before, twin.status, twin.failed):
            return
        _note_chances(twin.probabilities, count, twin.noise, plan.chance, state)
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
def _slot(table: I1, mask: int, keys: I1, key: int) -> int:
    at = key & mask
    while table[at] >= 0 and keys[table[at]] != key:
        at = (at + 1) & mask
    return at


@kernel
def _reindex(table: I1, mask: int, keys: I1, first: int, end: int) -> None:
    for at in range(mask + 1):
        table[at] = -1
    for position in range(first, end):
        table[_slot(table, mask, keys, keys[position])] = position


@routine
def follow_histories(game: Model, twin: Twin, snapshot: I1, draws: Script, work: Frontier, plan: Plan) -> None:
    """Breadth first, merging the histories that leave the same state and live memory."""
    rows, row_bytes, size, links, edges = address_of(work.rows), 8 * len(snapshot), 0, 0, 0
    for state in range(plan.root.shape[1]):
        plan.root[0, state] = size if state == snapshot[WHERE] or not twin.anchored else -1
        if plan.root[0, state] >= 0:
            copy_bytes(rows + size * row_bytes, address_of(snapshot), row_bytes)
            plan.state[size] = state
            size += 1
    plan.edge_start[0] = position = step_end = mask = 0
    while position < size:
        if position == step_end:
            step_end, mask = size, 7
            _reindex(work.table, mask, work.keys, 0, 0)
        state = plan.state[position]
        step, cell = game.step[state], game.cell_start[state]
        twin.clock[TIME], twin.state[0] = snapshot[WHEN] + step, state
        _load(twin.parts, rows + position * row_bytes)
        if _fails(twin.before, twin.status, twin.failed):
            return
        count = game.other[state] if twin.seat else game.own[state]
        _note_chances(twin.probabilities, count, twin.noise, plan.chance, position)
        plan.link[position] = links - game.first[cell]
        for row in range(game.own[state]):
            for column in range(game.other[state]):
                twin.row[0], twin.column[0], twin.cell[0] = row, column, cell
                for outcome in range(game.first[cell], game.last[cell]):
                    twin.outcome[0], twin.successor[0] = outcome, game.successor[outcome]
                    more = plan.chance[position, column if twin.seat else row] > 0
                    while more:
                        if size == len(work.rows) or edges == len(plan.target):
                            twin.status[FAILURE] = TOO_LARGE
                            return
                        _load(twin.parts, rows + position * row_bytes)
                        if _fails(twin.after, twin.status, twin.failed):
                            return
                        save(twin.parts, 0, rows + size * row_bytes)
                        key = hash_combine(0, game.successor[outcome])
                        for word in range(MEMORY, len(snapshot)):
                            key += hash_combine(word, work.rows[size, word]) & work.live[step + 1, word]
                        at = _slot(work.table, mask, work.keys, key)
                        plan.target[edges] = work.table[at] if work.table[at] >= 0 else size
                        if plan.target[edges] == size:
                            work.table[at], work.keys[size], plan.state[size] = size, key, game.successor[outcome]
                            size += 1
                            if 2 * (size - step_end) > mask:
                                mask = 4 * mask + 3
                                _reindex(work.table, mask, work.keys, step_end, size)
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
