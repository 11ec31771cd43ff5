"""Plays one run after another on the engine, a stage at a time, with the agents' actions given from outside."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gamelang.environments.agent import Agent
from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.matches.lineup import check_feedback, factories_for_seat, steps_for
from gamelang.play.matches.options import Options
from gamelang.support.checks import whole_number
from gamelang.support.errors import UsageError
from gamelang.support.jit import Call

RENDER_MODES = ["ansi"]


class Session:
    """The play behind an environment, whichever library it is for.

    Run i after seeding has the random streams of run i in `simulate`, for the opponent, the noise and chance. A session
    can be pickled and deep-copied, and the copy goes on as the original would.

    Args:
        game: The game.
        seats: The seats that agents play.
        opponent: The player of any other seat, as `simulate` takes it.
        options: The length of a run, the noise and the feedback.

    Attributes:
        agents: The agent of each of `seats`.
        stages: The length of a run.
        seed: The seed of the runs.
        run: The number of the current run since seeding, or -1 before the first.
        block: The engine's block of that one run, or None before the first `reset`.
        can_step: Whether an episode is under way.
        terminated: Whether the last stage ended an episode, at a goal or at the horizon.
    """

    def __init__(self, game: Game, seats: Sequence[int], opponent: object, options: Options) -> None:
        self._arguments = (game, seats, opponent, options)
        if game.terminal is not None and game.terminal[game.start > 0].all():
            raise UsageError("there is nothing to play, since the game starts at its goal (`until`)")
        self.game = game
        self.agents = [Agent(game, seat, options.feedback) for seat in seats]
        self._noise = options.noise

        self._factories: list[PlayerFactory] = [_AgentFactory(seat) for seat in (0, 1)]
        check_feedback(game, self._factories[0], options.feedback)
        for seat in {0, 1} - set(seats):
            # An opponent that replays a recording sets the length of a run, for which it is then built anew.
            steps = steps_for(game, factories_for_seat(game, opponent, seat, options), options)
            options = replace(options, steps=steps)
            self._factories[seat] = _opponent_factory(game, opponent, seat, options)
        self.stages = options.player_options(game).stages

        self.seed = secrets.randbits(63)
        self.run = -1
        self.block: Block | None = None
        self.can_step = False
        self.terminated = False

    def __getstate__(self) -> dict[str, Any]:
        """A block holds addresses, so a copy builds its own and restores the state of this one into it."""
        state: dict[str, Any] = {
            "arguments": self._arguments,
            "seed": self.seed,
            "run": self.run,
            "can_step": self.can_step,
            "terminated": self.terminated,
        }
        if self.block is not None:
            state["block"] = self.block.get_state()
            state["agents"] = [agent.get_state() for agent in self.agents]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        Session.__init__(self, *state["arguments"])
        self.seed = state["seed"]
        self.run = state["run"]
        self.can_step = state["can_step"]
        self.terminated = state["terminated"]
        if "block" in state:
            self.block = self._new_block()
            self.block.set_state(state["block"])
            for agent, agent_state in zip(self.agents, state["agents"], strict=True):
                agent.start_episode(self.block.stage)
                agent.set_state(agent_state)

    def reset(self, seed: int | None) -> None:
        """Starts the next episode. With a seed, it starts from the first run of that seed.

        After a whole episode, the run goes on, so that the opponent keeps what it has learnt.
        """
        if seed is not None:
            self.seed = whole_number("seed", seed, 0)
            self.run = -1
        if seed is not None or not self.terminated:
            self._start_run()
        self._skip_ended_play()

        self.can_step = True
        self.terminated = False
        for agent in self.agents:
            agent.start_episode(self._started_block().stage)

    def _start_run(self) -> None:
        self.run += 1
        self.block = self._new_block()

    def _skip_ended_play(self) -> None:
        """Plays out the steps that a horizon leaves after a goal, and starts a new run if this one is over."""
        while True:
            block = self._started_block()
            stage = block.stage
            if stage.time >= self.stages:
                self._start_run()
            elif self.game.has_ended(stage.state.item()):
                for actions in stage.actions:
                    actions[:] = 0  # both players pass
                block.play_until(stage.time + 1)
            else:
                return

    def step(self, actions: Sequence[Any]) -> tuple[bool, bool]:
        """Plays one stage, given an action for each agent.

        Returns:
            Whether an episode has ended, at a goal or at the horizon; and whether it has been cut off with the run.
        """
        block = self._started_block()
        if not self.can_step:
            raise UsageError("the episode is over; call `reset`")
        for agent, action in zip(self.agents, actions, strict=True):
            agent.choose(action)

        time = block.stage.time + 1
        self.can_step = False  # it stays so if the opponent fails in this stage
        block.play_until(time)
        for agent in self.agents:
            agent.observe()

        horizon = self.game.horizon
        at_horizon = horizon is not None and time % horizon == 0
        self.terminated = at_horizon or self.game.has_ended(block.stage.successor.item())
        truncated = not self.terminated and time == self.stages
        self.can_step = not (self.terminated or truncated)
        return self.terminated, truncated

    def started_agents(self) -> list[Agent]:
        """Returns the agents, or raises a `UsageError` before the first `reset`."""
        self._started_block()
        return self.agents

    def render(self) -> str:
        """Returns a line for each agent, with what it sees."""
        return "\n".join(f"{agent.name} sees: {agent.describe()}" for agent in self.started_agents())

    def _started_block(self) -> Block:
        if self.block is None:
            raise UsageError("call `reset` first")
        return self.block

    def _new_block(self) -> Block:
        return Block(self.game, self._factories, range(self.run, self.run + 1), self.seed, self._noise)


def _opponent_factory(game: Game, opponent: object, seat: int, options: Options) -> PlayerFactory:
    factories = factories_for_seat(game, opponent, seat, options)
    factory, *others = factories
    if others:
        raise UsageError(f"an environment has one opponent, not {len(factories)}; name one, such as {factory.name}")
    if "policy" in factory.sees:
        raise UsageError(f"`{factory.name}` needs its opponent's policy, which an agent cannot reveal")
    return factory


class _AgentFactory(PlayerFactory):
    name = "the agent"

    def __init__(self, seat: int) -> None:
        self.seat = seat

    def bind(self, stage: Stage) -> Player:
        return _AgentPlayer(stage, self.seat)


class _AgentPlayer(Player):
    """Draws nothing, because `Agent.choose` has already written the action to the stage."""

    def draw(self) -> list[Call]:
        return []
