"""The distinct policies that a player has revealed in each run, and how often."""

from typing import NamedTuple

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE, STOP
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native, hash_combine
from gamelang.play.engine.stage import PAUSE, TIME, Player, PlayerFactory
from gamelang.play.episodic.beliefs import Beliefs, Observations, beliefs
from gamelang.play.episodic.model import true_model
from gamelang.play.episodic.plans import Plan, copied, sign
from gamelang.play.episodic.revealing import Unfolder
from gamelang.play.episodic.unfolding import WHEN, WHERE
from gamelang.support.jit import F1, I1, I2, I3, Call, routine

_BYTES_CACHED = 2**26  # of plans, and of graphs of beliefs
_REMEMBERED = 256  # snapshots of each run, which are recognised again without unfolding them


class Shelves(NamedTuple):
    size: I1  # [run]: how many entries it has
    latest: I1  # [run]: the entry of the last episode
    counts: I2  # [run, entry]
    signatures: I2  # [run, entry]
    snapshots: I3  # [run, entry, word]: the first that had the signature
    recent: I3  # [run, a hash of a snapshot modulo their number]: that hash, and 1 + its entry


class _Recent(dict):
    """Tuples of arrays, all of which are forgotten when they take too much room."""

    size = 0

    def __setitem__(self, key: object, arrays: tuple[np.ndarray, ...]) -> None:
        if self.size > _BYTES_CACHED:
            self.clear()
            self.size = 0
        self.size += sum(array.nbytes for array in arrays)
        super().__setitem__(key, arrays)


class PolicyStore:
    """`before` and `after` keep the shelves. Play pauses when a run has `pause_at` entries, or gains any more."""

    def __init__(self, player: Player, entrant: PlayerFactory, pause_at: int, capacity: int) -> None:
        stage = player.stage
        unfolder = self.unfolder = Unfolder(stage, entrant, player.seat, stage.noise)
        self.snapshots, take = unfolder.watch(player)
        shapes = [(), (), (capacity,), (capacity,), (capacity, unfolder.words), (_REMEMBERED, 2)]
        self.shelves = Shelves(*(np.zeros((len(stage), *shape), np.int64) for shape in shapes))
        self._request, self._model = np.zeros(unfolder.words, np.int64), true_model(stage.game, 1 - player.seat)
        self._game, self._plans, self._graphs = true_model(stage.game), _Recent(), _Recent()
        self._unfold = [unfolder.unfold(self._request, run) for run in range(len(stage))]
        signature, live = np.zeros(1, np.int64), unfolder.live[0].copy()
        live[WHEN], live[WHERE] = -int(unfolder.traits.reads_clock), -int(unfolder.anchored)
        signing = sign(self._model, unfolder.plan, np.zeros(len(unfolder.plan.state), np.int64), signature)
        calls = call_table([*self._unfold, signing])
        given = stage.clock, stage.game.horizon, stage.status, self.snapshots, live, self._request, calls, signature
        self.before, self.after = [take], [_shelve(*given, pause_at, self.shelves).owned_by(unfolder, signing)]

    def beliefs(self, run: int, sight: Observations, way_forward: str) -> Beliefs:
        """Over the run's entries, for the other seat. `sight` must be the same each time."""
        signatures = tuple(self.shelves.signatures[run, : self.shelves.size[run]].tolist())
        if signatures not in self._graphs:
            plans = [self._plan(run, entry, signature) for entry, signature in enumerate(signatures)]
            what = f"the best reply to the {len(plans):,} policies of `{self.unfolder.name}`"
            self._graphs[signatures] = beliefs(self._model, sight, plans, what, way_forward)
        return self._graphs[signatures]

    def _plan(self, run: int, entry: int, signature: int) -> Plan:
        if signature not in self._plans:
            self._request[:] = self.shelves.snapshots[run, entry]
            self.unfolder.run([self._unfold[run]])
            self._plans[signature] = copied(self.unfolder.plan, self._game)
        return self._plans[signature]

    def for_each_entry(self, run: int, start: np.ndarray, weights: np.ndarray, then: Call) -> Call:
        """Unfolds each entry with a count, sets `weights` to `start` times that, calls `then`, and clears it."""
        shelves, calls = self.shelves, call_table([self._unfold[run], then])
        given = shelves.snapshots[run], shelves.counts[run], self._request, start, weights
        return _each_entry(*given, calls, self.unfolder.stage.status).owned_by(self.unfolder, then)

    def clear(self, run: int) -> None:
        self.shelves.size[run] = self.shelves.recent[run] = 0


@routine
def _shelve(
    clock: I1,
    horizon: int,
    status: I1,
    snapshots: I2,
    live: I1,
    request: I1,
    calls: I2,
    signature: I1,
    pause_at: int,
    shelves: Shelves,
) -> None:
    """`calls` has one for each run that unfolds `request`, and a last that writes `signature`."""
    for run in range(len(snapshots) if (clock[TIME] + 1) % horizon == 0 else 0):
        key = 0
        for word in range(len(live)):
            request[word] = snapshots[run, word]
            key += hash_combine(word, request[word]) & live[word]
        slot = key & (_REMEMBERED - 1)
        entry = shelves.recent[run, slot, 1] - 1
        if entry < 0 or shelves.recent[run, slot, 0] != key:
            call_native(calls[run, 0], calls[run, 1])
            if status[FAILURE] or status[STOP]:
                status[FAILED_ROW] = run
                return
            call_native(calls[-1, 0], calls[-1, 1])
            entry = size = shelves.size[run]
            for each in range(size):
                entry = min(entry, each if shelves.signatures[run, each] == signature[0] else size)
            if entry == size:
                shelves.signatures[run, entry], shelves.size[run] = signature[0], size + 1
                for word in range(len(live)):
                    shelves.snapshots[run, entry, word] = request[word]
                clock[PAUSE] |= size + 1 >= pause_at
            shelves.recent[run, slot, 0], shelves.recent[run, slot, 1] = key, entry + 1
        shelves.latest[run] = entry
        shelves.counts[run, entry] += 1


@routine
def _each_entry(snapshots: I2, counts: I1, request: I1, start: F1, weights: F1, calls: I2, status: I1) -> None:
    for entry in range(len(counts)):
        if counts[entry]:
            for word in range(len(request)):
                request[word] = snapshots[entry, word]
            for state in range(len(start)):
                weights[state] = counts[entry] * start[state]
            for index in range(len(calls)):
                call_native(calls[index, 0], calls[index, 1])
                if status[FAILURE] or status[STOP]:
                    return
            counts[entry] = 0
