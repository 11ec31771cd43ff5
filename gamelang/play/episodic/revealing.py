"""Reveals a player's policy: its program, with the memory and the clock that it has at an episode's start."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import native
from gamelang.model.dynamics import group_starts
from gamelang.model.game import Game
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import address_of
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.episodic import unfolding
from gamelang.play.episodic.draws import UNSCRIPTED, Script, advance, scripted
from gamelang.play.episodic.model import histories_of, layer_start, true_model
from gamelang.play.episodic.native import TOO_LARGE
from gamelang.play.episodic.plans import Plan, copied
from gamelang.play.episodic.traits import STATIONARY, Traits, program_traits
from gamelang.play.episodic.unfolding import MEMORY, WHEN, WHERE
from gamelang.support import jit, limits
from gamelang.support.errors import GamelangError
from gamelang.support.jit import I1, I2, U1, Call, routine
from gamelang.support.threads import with_deep_stack

_WORDS_A_HISTORY = 16  # times the limit on histories: the most edges, probabilities, and words of memory


def _program_of(entrant: Any) -> Program | None:
    """The program, if the entrant is that alone, with no experts or classifier."""
    return entrant.program if hasattr(entrant, "bind_to") else None


def traits_of(entrant: PlayerFactory) -> Traits:
    """An entrant that is no program may state its own `traits`."""
    if program := _program_of(entrant):
        return program_traits(program)
    return getattr(entrant, "traits", Traits() if entrant.stationary() is None else STATIONARY)


def why_hidden(game: Game, entrant: PlayerFactory) -> str | None:
    """Why its policy cannot be revealed, if it cannot."""
    if _program_of(entrant) or traits_of(entrant) is STATIONARY or entrant.bind(Stage(game, range(1), 0)).memory():
        return None
    return f"`{entrant.name}` cannot reveal its policy, since a copy of its memory does not say how it would play"


class Unfolder:
    """Makes calls that turn snapshots of one entrant into `plan`, which each call overwrites."""

    def __init__(self, stage: Stage, entrant: PlayerFactory, seat: int, noise: float, anchored: bool = False) -> None:
        """If `anchored`, the plan covers only the state in which the snapshot was taken."""
        game, program = stage.game, _program_of(entrant)
        if reason := why_hidden(game, entrant):
            raise GamelangError(reason)
        self.stage, self.traits, self._game = stage, traits_of(entrant), true_model(game)
        self.anchored, self._script = anchored or self.traits.anchored, Script.blank()
        self._compiled = scripted(program, self._script) if program else None
        self._seat, self._noise, self._entrant = seat, noise, entrant
        self.switch_to(entrant)
        self.words = MEMORY + sum(-(-array.nbytes // 8) for array in self._players[0].memory())
        self.live = np.full((game.horizon or 1, self.words), -1)
        if self.traits.live is not None:
            self.live[:, MEMORY : MEMORY + self.traits.live.shape[1]] *= self.traits.live
        self.plan = self._workspace(game.actions[seat].width, not (program and program.draws))

    def fits(self, entrant: PlayerFactory) -> bool:
        """Whether it is a member of the same family, checked together with this one."""
        ours, theirs = _program_of(self._entrant), _program_of(entrant)
        return bool(ours and theirs and ours.update is theirs.update)

    def switch_to(self, entrant: PlayerFactory) -> None:
        """Later calls are for this entrant, which `fits`."""
        self._entrant, self.name, self._failed = entrant, entrant.name, np.zeros(1, np.int64)
        # Only a program's draws can be enumerated. Others' count as made in advance, from their own run's streams.
        runs = self.stage.runs[: 1 if self._compiled or self.traits.markov else None]
        self._players = [self._bind(run, 0, UNSCRIPTED) for run in runs]
        self._twins = [self._twin(player) for player in self._players]
        self._script.drawn[0] = 0

    def _bind(self, run: int, state: int, drawn: int) -> Player:
        stage = Stage(self.stage.game, range(run, run + 1), self.stage.seed, self.stage.noise)
        stage.status = self.stage.status
        stage.state[0], self._script.drawn[0] = state, drawn
        entrant: Any = self._entrant
        player = entrant.bind_to(self._compiled, stage) if self._compiled else entrant.bind(stage)
        player.reveal()
        return player

    def _twin(self, player: Player) -> unfolding.Twin:
        stage = player.stage
        inputs = stage.state, *stage.actions, stage.cell, stage.outcome, stage.successor
        calls = call_table(player.before), call_table(player.after)
        outputs = player.probabilities[0], _parts(player.memory())
        settings = self._seat, self._noise, self.anchored, stage.status, stage.clock
        return unfolding.Twin._make([*settings, *inputs, *outputs, *calls, self._failed])

    def _workspace(self, width: int, is_sure: bool) -> Plan:
        """Room that is never written takes no memory."""
        game, outcomes = self.stage.game, len(self._game.successor)
        roots = np.zeros((1, layer_start(game)[1]), np.int64)
        if self.traits.markov:
            self._reached, links = np.zeros(game.states, np.int64), np.zeros(game.states, np.int64)
            edges = np.arange(outcomes + 1), self._game.successor, np.ones(outcomes)
            return Plan(
                np.array([game.states]), roots, np.arange(game.states), np.zeros((game.states, width)), links, *edges
            )
        most = limits.limit("histories")
        room = _WORDS_A_HISTORY * most
        if is_sure and (histories := int(histories_of(self._game).sum())) < most:
            most, room = histories, min(room, histories * max(width, self.words))
        size = max(roots.size, min(most, room // max(width, self.words))) + 1

        def blank(*shape: int) -> np.ndarray:
            return np.zeros(shape, np.int64)

        live = self.live.copy()
        if self.traits.live is not None:
            live[:, MEMORY + self.traits.live.shape[1] :] = 0  # no episode meets a learner's slot twice
        self._frontier = unfolding.Frontier(blank(size, self.words), blank(size), blank(8 * size + 8), live)
        edges = blank(room), blank(room), np.zeros(room)
        return Plan(blank(1), roots, blank(size), np.zeros((size, width)), blank(size), *edges)

    def unfold(self, snapshot: np.ndarray, run: int = 0) -> Call:
        twin, time_cell = self._twins[run % len(self._twins)], self.traits.time_cell
        if self.traits.markov:
            time_word = MEMORY + time_cell if time_cell >= 0 else 0
            return unfolding.ask_each_state(self._game, twin, snapshot, time_word, self._reached, self.plan).owned_by(
                self
            )
        return unfolding.follow_histories(self._game, twin, snapshot, self._script, self._frontier, self.plan).owned_by(
            self
        )

    def watch(self, player: Player) -> tuple[np.ndarray, Call]:
        """A snapshot for each run, and the call that takes them at the start of each episode."""
        stage, snapshots = self.stage, np.zeros((len(self.stage), self.words), np.int64)
        parts = _parts(player.memory()[: len(self._twins[0].parts)])
        return snapshots, _take_snapshots(stage.clock, stage.game.horizon, stage.state, parts, snapshots)

    def first_plans(self, state: int) -> Iterator[tuple[float, Plan]]:
        """Each policy that it may have in a run's first episode, if that starts in `state`, with its probability."""
        snapshot, more = np.zeros(self.words, np.int64), True
        snapshot[WHERE], call, script = state, self.unfold(snapshot), np.zeros_like(self._script.script)
        while more:
            self._script.script[:] = script
            memory = self._bind(self.stage.runs[0], state, 0).memory()
            ways = prod(self._script.ways[: self._script.drawn[0]].tolist())
            with jit.interpreted():
                chance, more = advance(*self._script)
            script[:], self._script.script[:] = self._script.script, 0
            for array, (_, size, at) in zip(memory, _parts(memory), strict=True):
                snapshot.view(np.uint8)[at : at + size] = array.ravel().view(np.uint8)
            self.run([call])
            what = f"with all the memories that it can start with, `{self.name}` tells about {{}} histories apart"
            limits.require("histories", ways * int(self.plan.size[0]), what, "or estimate its worth with `simulate`")
            yield chance, copied(self.plan, self._game)

    def run(self, calls: Sequence[Call]) -> None:
        """Makes calls from Python."""
        for call in calls:
            with_deep_stack(call)
            if self.stage.status[native.FAILURE]:
                raise self.error(self.stage.status, "")

    def error(self, status: np.ndarray, where: str) -> Exception:
        if status[native.FAILURE] == TOO_LARGE:
            return limits.LimitError(
                f"`{self.name}` tells too many histories apart within an episode; {limits.how_to_raise('histories')}; "
                "or shorten the horizon, or have it remember less"
            )
        player, call = next(
            (player, call)
            for player in self._players
            for call in [*player.before, *player.after]
            if call.words.ctypes.data == self._failed[0]
        )
        state = self.stage.game.state_name(int(player.stage.state[0]))
        episode = player.stage.time // (self.stage.game.horizon or 1)
        return call.owner.error(status, f"`{self.name}` can reach this in episode {episode}, in the state {state}")


def _parts(memory: Sequence[np.ndarray]) -> np.ndarray:
    sizes = np.array([array[0].nbytes for array in memory], np.int64)
    places = 8 * (MEMORY + group_starts(-(-sizes // 8))[:-1])
    return np.column_stack([np.array([array.ctypes.data for array in memory], np.int64), sizes, places])


@routine
def _take_snapshots(clock: I1, horizon: int, state: U1, parts: I2, snapshots: I2) -> None:
    if clock[TIME] % horizon == 0:
        for run in range(len(state)):
            snapshots[run, WHEN], snapshots[run, WHERE] = clock[TIME], state[run]
            unfolding.save(parts, run, address_of(snapshots) + 8 * run * snapshots.shape[1])
