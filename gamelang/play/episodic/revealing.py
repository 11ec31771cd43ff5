"""Reveals a player's policy for an episode: its program, with the memory and the clock that it has at the start.

The player itself is never disturbed. Its memory is copied to a *snapshot*, and a separate copy of the player, its
*twin*, is run from that snapshot on every history. This module sets up the twin; `unfolding` has the native loops.
"""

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
from gamelang.play.episodic.draws import UNSCRIPTED, Script, advance, compile_scripted
from gamelang.play.episodic.model import count_histories, layer_start, true_model
from gamelang.play.episodic.native import TOO_LARGE
from gamelang.play.episodic.plans import Plan, copy_plan
from gamelang.play.episodic.traits import STATIONARY, Traits, program_traits
from gamelang.play.episodic.unfolding import MEMORY, WHEN, WHERE
from gamelang.support import jit, limits
from gamelang.support.errors import GamelangError
from gamelang.support.jit import I1, I2, U1, Call, routine
from gamelang.support.threads import with_deep_stack

_WORDS_PER_HISTORY = 16  # times the limit on histories: the most edges, probabilities, and words of memory


def _program_of(factory: Any) -> Program | None:
    """Returns the player's program if it is a program alone, with no experts or classifier."""
    return factory.program if hasattr(factory, "bind_to") else None


def traits_of(factory: PlayerFactory) -> Traits:
    """Returns what is known of a player's policies. A factory that is not a program may declare its own `traits`."""
    program = _program_of(factory)
    if program:
        return program_traits(program)
    default = Traits() if factory.stationary() is None else STATIONARY
    return getattr(factory, "traits", default)


def why_hidden(game: Game, factory: PlayerFactory) -> str | None:
    """Returns the reason why a player's policy cannot be revealed, or None if it can."""
    program = _program_of(factory)
    if program and program.draws_continuously:
        return f"`{factory.name}` cannot reveal its policy, since its continuous draws have too many outcomes to list"
    if program or traits_of(factory) is STATIONARY or factory.bind(Stage(game, range(1), 0)).memory():
        return None
    return f"`{factory.name}` cannot reveal its policy, since a copy of its memory does not say how it would play"


class Unfolder:
    """Makes the calls that *unfold* snapshots of one player, that is, turn them into plans.

    Attributes:
        plan: The workspace to which each such call writes its result.
        name: The player's name.
        traits: What is known of the player's policies.
        anchored: Whether a plan covers only the first state in which its snapshot was taken.
        words: The length of a snapshot.
        live: int [step, word], a mask that is 0 for the words of a snapshot that cannot affect play from that step on.
    """

    def __init__(self, stage: Stage, factory: PlayerFactory, seat: int, noise: float, anchored: bool = False) -> None:
        """Prepares a twin of the player, and the workspace.

        Args:
            stage: The block of runs in which the player plays.
            factory: The player's factory.
            seat: The player's seat.
            noise: The probability that an action is replaced by another, which becomes part of the plans.
            anchored: Whether to cover only the snapshot's first state, even if the policy is known for the others.

        Raises:
            GamelangError: If the player cannot reveal its policy.
        """
        game = stage.game
        reason = why_hidden(game, factory)
        if reason:
            raise GamelangError(reason)

        program = _program_of(factory)
        self.stage = stage
        self.traits = traits_of(factory)
        self.anchored = anchored or self.traits.anchored
        self._model = true_model(game)
        self._seat = seat
        self._noise = noise
        self._script = Script.blank()
        self._compiled = compile_scripted(program, self._script) if program else None
        self.switch_to(factory)

        self.words = MEMORY + sum(-(-array.nbytes // 8) for array in self._players[0].memory())
        self.live = np.full((game.horizon or 1, self.words), -1)
        if self.traits.live is not None:
            self.live[:, MEMORY : MEMORY + self.traits.live.shape[1]] *= self.traits.live

        width = game.actions[seat].width
        if self.traits.markov:
            self.plan = self._markov_workspace(width)
        else:
            self.plan = self._general_workspace(width, draws=bool(program and program.draws))

    def can_switch_to(self, factory: PlayerFactory) -> bool:
        """Returns whether a player is a member of the same family as the current one, and so shares its code."""
        ours = _program_of(self._factory)
        theirs = _program_of(factory)
        return bool(ours and theirs and ours.update is theirs.update)

    def switch_to(self, factory: PlayerFactory) -> None:
        """Makes later calls unfold another player, for which `can_switch_to` must hold."""
        self._factory = factory
        self.name = factory.name
        self._failed = np.zeros(1, np.int64)
        # Only a program's draws can be enumerated. Others' count as made in advance, from their own run's streams.
        one_serves_all = self._compiled or self.traits.markov
        runs = self.stage.runs[:1] if one_serves_all else self.stage.runs
        self._players = [self._bind(run, 0, UNSCRIPTED) for run in runs]
        self._twins = [self._twin(player) for player in self._players]
        self._script.drawn[0] = 0

    def _bind(self, run: int, state: int, drawn: int) -> Player:
        """Returns a new player on a stage of its own, with one run that starts in `state`."""
        stage = Stage(self.stage.game, range(run, run + 1), self.stage.seed, self.stage.noise)
        stage.status = self.stage.status
        stage.state[0] = state
        self._script.drawn[0] = drawn
        factory: Any = self._factory
        player = factory.bind_to(self._compiled, stage) if self._compiled else factory.bind(stage)
        player.reveal()
        return player

    def _twin(self, player: Player) -> unfolding.Twin:
        stage = player.stage
        return unfolding.Twin(
            seat=self._seat,
            noise=self._noise,
            anchored=self.anchored,
            status=stage.status,
            clock=stage.clock,
            state=stage.state,
            row=stage.actions[0],
            column=stage.actions[1],
            cell=stage.cell,
            outcome=stage.outcome,
            successor=stage.successor,
            probabilities=player.probabilities[0],
            layout=_memory_layout(player.memory()),
            before=call_table(player.before),
            after=call_table(player.after),
            failed=self._failed,
        )

    def _markov_workspace(self, width: int) -> Plan:
        """Returns a plan whose positions are the states, and whose edges are the outcomes."""
        game = self.stage.game
        outcomes = len(self._model.successor)
        self._reached = _integers(game.states)
        return Plan(
            size=np.array([game.states]),
            root=_integers(1, layer_start(game)[1]),
            state=np.arange(game.states),
            chance=np.zeros((game.states, width)),
            link=_integers(game.states),
            edge_start=np.arange(outcomes + 1),
            target=self._model.successor,
            share=np.ones(outcomes),
        )

    def _general_workspace(self, width: int, draws: bool) -> Plan:
        """Returns room for the largest plan that the limits allow. Room that is never written takes no memory."""
        first_states = int(layer_start(self.stage.game)[1])
        words_per_position = max(width, self.words)
        most_positions = limits.limit("histories")
        room = _WORDS_PER_HISTORY * most_positions
        if not draws:
            histories = int(count_histories(self._model).sum())
            if histories < most_positions:
                most_positions = histories
                room = min(room, histories * words_per_position)
        size = max(first_states, min(most_positions, room // words_per_position)) + 1

        live = self.live.copy()
        if self.traits.live is not None:
            live[:, MEMORY + self.traits.live.shape[1] :] = 0  # no episode meets a learner's memory bank twice
        self._frontier = unfolding.Frontier(
            rows=_integers(size, self.words), keys=_integers(size), table=_integers(8 * size + 8), live=live
        )
        return Plan(
            size=_integers(1),
            root=_integers(1, first_states),
            state=_integers(size),
            chance=np.zeros((size, width)),
            link=_integers(size),
            edge_start=_integers(room),
            target=_integers(room),
            share=np.zeros(room),
        )

    def unfold(self, snapshot: np.ndarray, run: int = 0) -> Call:
        """Returns a call that writes to `plan` the policy of `snapshot`, a snapshot of the given run of the block."""
        twin = self._twins[run % len(self._twins)]
        if self.traits.markov:
            time_cell = self.traits.time_cell
            time_word = MEMORY + time_cell if time_cell >= 0 else 0
            call = unfolding.ask_each_state(self._model, twin, snapshot, time_word, self._reached, self.plan)
        else:
            call = unfolding.follow_histories(self._model, twin, snapshot, self._script, self._frontier, self.plan)
        return call.owned_by(self)

    def watch(self, player: Player) -> tuple[np.ndarray, Call]:
        """Sets up the taking of snapshots of a player.

        Returns:
            The snapshots, int [run, word], and a call to make before every stage, which fills them at the start of each
            episode.
        """
        stage = self.stage
        snapshots = _integers(len(stage), self.words)
        layout = _memory_layout(player.memory()[: len(self._twins[0].layout)])
        return snapshots, _take_snapshots(stage.clock, stage.game.horizon, stage.state, layout, snapshots)

    def first_plans(self, state: int) -> Iterator[tuple[float, Plan]]:
        """Yields the probability and the plan of each policy that the player may have in a run that starts in `state`.

        There is one for each result of the draws that initialise its memory.
        """
        snapshot = _integers(self.words)
        snapshot[WHERE] = state
        unfold = self.unfold(snapshot)
        next_script = np.zeros_like(self._script.script)
        more = True
        while more:
            self._script.script[:] = next_script
            memory = self._bind(self.stage.runs[0], state, 0).memory()
            ways = prod(self._script.ways[: self._script.drawn[0]].tolist())
            with jit.interpreted():
                chance, more = advance(*self._script)
            # Unfolding uses the same script, for the draws of `update`.
            next_script[:] = self._script.script
            self._script.script[:] = 0

            for array, (_, size, offset) in zip(memory, _memory_layout(memory), strict=True):
                snapshot.view(np.uint8)[offset : offset + size] = array.ravel().view(np.uint8)
            self.run([unfold])
            what = f"with all the memories that it can start with, `{self.name}` tells about {{}} histories apart"
            limits.require("histories", ways * int(self.plan.size[0]), what, "or estimate its worth with `simulate`")
            yield chance, copy_plan(self.plan, self._model)

    def run(self, calls: Sequence[Call]) -> None:
        """Makes calls from Python, and raises the error of the first that fails."""
        for call in calls:
            with_deep_stack(call)
            if self.stage.status[native.FAILURE]:
                raise self.error(self.stage.status, "")

    def error(self, status: np.ndarray, where: str) -> Exception:
        """Returns the exception that explains a failed call. It names the twin's situation, in place of `where`."""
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
        state = self.stage.game.state_text(int(player.stage.state[0]))
        episode = player.stage.time // (self.stage.game.horizon or 1)
        return call.owner.error(status, f"`{self.name}` can reach this in episode {episode}, in the state {state}")


def _integers(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.int64)


def _memory_layout(memory: Sequence[np.ndarray]) -> np.ndarray:
    """Returns int [array, 3]: each array's address, its bytes per run, and its offset in bytes within a snapshot."""
    addresses = np.array([array.ctypes.data for array in memory], np.int64)
    sizes = np.array([array[0].nbytes for array in memory], np.int64)
    words = -(-sizes // 8)
    offsets = 8 * (MEMORY + group_starts(words)[:-1])
    return np.column_stack([addresses, sizes, offsets])


@routine
def _take_snapshots(clock: I1, horizon: int, state: U1, layout: I2, snapshots: I2) -> None:
    if clock[TIME] % horizon == 0:
        for run in range(len(state)):
            snapshots[run, WHEN] = clock[TIME]
            snapshots[run, WHERE] = state[run]
            unfolding.save_memory(layout, run, address_of(snapshots) + 8 * run * snapshots.shape[1])
