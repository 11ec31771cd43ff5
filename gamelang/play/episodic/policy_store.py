"""Records the distinct policies that a player has used in each run, and how often it has used each."""

from typing import NamedTuple

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE, STOP
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native, hash_combine
from gamelang.play.engine.stage import PAUSE, TIME, Player, PlayerFactory
from gamelang.play.engine.state import Stateful
from gamelang.play.episodic.beliefs import Beliefs, Observations, build_beliefs
from gamelang.play.episodic.model import true_model
from gamelang.play.episodic.plans import Plan, copy_plan, hash_behaviour
from gamelang.play.episodic.revealing import Unfolder
from gamelang.play.episodic.unfolding import WHEN, WHERE
from gamelang.support.jit import F1, I1, I2, I3, Call, routine

_BYTES_CACHED = 2**26  # of plans, and again of graphs of beliefs
_RECENT = 256  # snapshots of each run that are recognised again without unfolding them; a power of two
_HASH, _ENTRY_PLUS_ONE = range(2)  # the last axis of `StoredPolicies.recent`


class StoredPolicies(NamedTuple):
    """The arrays of a `PolicyStore`. An *entry* is one distinct policy of one run."""

    size: I1  # [run]: how many entries it has
    latest: I1  # [run]: the entry of the last episode
    counts: I2  # [run, entry]: the episodes in which it was used
    signatures: I2  # [run, entry]: a hash of its behaviour
    snapshots: I3  # [run, entry, word]: the first snapshot that had the signature
    recent: I3  # [run, bucket, 2]: a cache from the hash of a snapshot to its entry


class _BoundedCache(dict):
    """A dictionary of tuples of arrays, which empties itself when they take too much room."""

    size = 0

    def __setitem__(self, key: object, arrays: tuple[np.ndarray, ...]) -> None:
        if self.size > _BYTES_CACHED:
            self.clear()
            self.size = 0
        self.size += sum(array.nbytes for array in arrays)
        super().__setitem__(key, arrays)


class PolicyStore(Stateful):
    """The distinct policies of one player, by run. Policies that behave alike count as one.

    Attributes:
        before: Calls to make before every stage, which take a snapshot at the start of an episode.
        after: Calls to make after every stage, which store its policy at the end of the episode.
        stored_policies: The stored policies.
        snapshots: int [run, word], the player at the start of the current episode.
        unfolder: Turns the snapshots into plans.
    """

    state_fields = ("stored_policies", "snapshots")

    def __init__(self, player: Player, factory: PlayerFactory, pause_at: int, capacity: int) -> None:
        """Starts with no entries.

        Args:
            player: The player to watch.
            factory: The factory that made the player.
            pause_at: Play pauses, so that `prepare` is called, when a new entry leaves a run with at least this many.
            capacity: The most entries of a run. The owner must make room or stop before it is exceeded.
        """
        stage = player.stage
        runs = len(stage)
        unfolder = Unfolder(stage, factory, player.seat, stage.noise)
        self.unfolder = unfolder
        self.snapshots, take_snapshots = unfolder.watch(player)
        self.stored_policies = StoredPolicies(
            size=np.zeros(runs, np.int64),
            latest=np.zeros(runs, np.int64),
            counts=np.zeros((runs, capacity), np.int64),
            signatures=np.zeros((runs, capacity), np.int64),
            snapshots=np.zeros((runs, capacity, unfolder.words), np.int64),
            recent=np.zeros((runs, _RECENT, 2), np.int64),
        )
        self._facing_model = true_model(stage.game, 1 - player.seat)
        self._p1_model = true_model(stage.game)
        self._plans = _BoundedCache()
        self._graphs = _BoundedCache()
        self._request = np.zeros(unfolder.words, np.int64)  # the snapshot that the calls of `_unfold` read
        self._unfold = [unfolder.unfold(self._request, run) for run in range(runs)]

        live = unfolder.live[0].copy()
        live[WHEN] = -1 if unfolder.traits.reads_clock else 0
        live[WHERE] = -1 if unfolder.anchored else 0
        signature = np.zeros(1, np.int64)
        workspace = np.zeros(len(unfolder.plan.state), np.int64)
        hash_plan = hash_behaviour(self._facing_model, unfolder.plan, workspace, signature)
        calls = call_table([*self._unfold, hash_plan])
        timing = (stage.clock, stage.game.horizon, stage.status)
        store = _store(*timing, self.snapshots, live, self._request, calls, signature, pause_at, self.stored_policies)
        self.before = [take_snapshots]
        self.after = [store.owned_by(unfolder, hash_plan)]

    def beliefs(self, run: int, observations: Observations, way_forward: str) -> Beliefs:
        """Returns the other seat's graph of beliefs over a run's entries.

        Args:
            run: The run's index in the block.
            observations: What the other seat can tell apart. It must be the same each time, since graphs are cached.
            way_forward: The advice to give if the graph is too large.
        """
        signatures = tuple(self.stored_policies.signatures[run, : self.stored_policies.size[run]].tolist())
        if signatures not in self._graphs:
            plans = [self._plan(run, entry, signature) for entry, signature in enumerate(signatures)]
            task = f"the best reply to the {len(plans):,} policies of `{self.unfolder.name}`"
            self._graphs[signatures] = build_beliefs(self._facing_model, observations, plans, task, way_forward)
        return self._graphs[signatures]

    def _plan(self, run: int, entry: int, signature: int) -> Plan:
        if signature not in self._plans:
            self._request[:] = self.stored_policies.snapshots[run, entry]
            self.unfolder.run([self._unfold[run]])
            self._plans[signature] = copy_plan(self.unfolder.plan, self._p1_model)
        return self._plans[signature]

    def for_each_entry(self, run: int, start: np.ndarray, weights: np.ndarray, then: Call) -> Call:
        """Returns a call that processes each of a run's entries whose count is not 0, and then clears that count.

        Args:
            run: The run's index in the block.
            start: float [first state], the weights of one episode.
            weights: float [first state], which is set to `start` times the entry's count.
            then: The call that is made once `weights` is set and the entry is unfolded into `unfolder.plan`.
        """
        calls = call_table([self._unfold[run], then])
        snapshots = self.stored_policies.snapshots[run]
        counts = self.stored_policies.counts[run]
        call = _for_each_entry(snapshots, counts, self._request, start, weights, calls, self.unfolder.stage.status)
        return call.owned_by(self.unfolder, then)

    def clear(self, run: int) -> None:
        """Forgets a run's entries, whose counts must be 0."""
        self.stored_policies.size[run] = 0
        self.stored_policies.recent[run] = 0


@routine
def _store(
    clock: I1,
    horizon: int,
    status: I1,
    snapshots: I2,
    live: I1,
    request: I1,
    calls: I2,
    signature: I1,
    pause_at: int,
    stored: StoredPolicies,
) -> None:
    """At the end of an episode, finds or adds the entry for each run's snapshot, and counts it.

    `live` masks the words of a snapshot that can affect the policy. `calls` has one call for each run, which unfolds
    `request`, and a last one that writes `signature`.
    """
    if (clock[TIME] + 1) % horizon != 0:
        return
    for run in range(len(snapshots)):
        key = 0
        for word in range(len(live)):
            request[word] = snapshots[run, word]
            key += hash_combine(word, request[word]) & live[word]
        bucket = key & (_RECENT - 1)
        entry = stored.recent[run, bucket, _ENTRY_PLUS_ONE] - 1

        if entry < 0 or stored.recent[run, bucket, _HASH] != key:
            call_native(calls[run, 0], calls[run, 1])
            if status[FAILURE] or status[STOP]:
                status[FAILED_ROW] = run
                return
            call_native(calls[-1, 0], calls[-1, 1])

            size = stored.size[run]
            entry = size
            for each in range(size):  # with no early exit, so that it is vectorised
                entry = min(entry, each if stored.signatures[run, each] == signature[0] else size)
            if entry == size:
                stored.signatures[run, entry] = signature[0]
                stored.size[run] = size + 1
                for word in range(len(live)):
                    stored.snapshots[run, entry, word] = request[word]
                if size + 1 >= pause_at:
                    clock[PAUSE] = 1
            stored.recent[run, bucket, _HASH] = key
            stored.recent[run, bucket, _ENTRY_PLUS_ONE] = entry + 1

        stored.latest[run] = entry
        stored.counts[run, entry] += 1


@routine
def _for_each_entry(snapshots: I2, counts: I1, request: I1, start: F1, weights: F1, calls: I2, status: I1) -> None:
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
