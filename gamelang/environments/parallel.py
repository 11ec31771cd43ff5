"""A session as a PettingZoo parallel environment, in which the agents of both seats act at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from pettingzoo import ParallelEnv

from gamelang.environments.agent import Agent
from gamelang.environments.session import RENDER_MODES, Session
from gamelang.support.errors import UsageError, comma_list


class ParallelGame(ParallelEnv):
    """A PettingZoo parallel environment, whose agents have the players' names.

    Attributes:
        game: The game.
        features: By agent, the name of each number of its observation, and the values that it stands for.
        actions: By agent, the label that each action's number stands for.
        state_features: As `features`, for the vector that `state` returns.
    """

    def __init__(self, session: Session, render_mode: str | None) -> None:
        self._session = session
        self.game = session.game
        self.metadata = {"name": session.game.title or "gamelang", "render_modes": RENDER_MODES}
        self.render_mode = render_mode
        self.possible_agents = list(self._agents_by_name)
        self.agents: list[str] = []
        self.features = {agent.name: agent.features for agent in session.agents}
        self.actions = {agent.name: agent.labels for agent in session.agents}

        last_actions = {f"last({name})": (*labels, None) for name, labels in self.actions.items()}
        self.state_features = session.agents[0].state_features | last_actions
        self.state_space = MultiDiscrete([len(values) for values in self.state_features.values()])

    @property
    def _agents_by_name(self) -> dict[str, Agent]:
        return {agent.name: agent for agent in self._session.agents}

    def observation_space(self, agent: str) -> Any:
        """Returns the space of an agent's observations."""
        return self._agents_by_name[agent].observation_space

    def action_space(self, agent: str) -> Any:
        """Returns the space of an agent's actions."""
        return self._agents_by_name[agent].action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Starts an episode, and returns the observations and the infos, by agent. `options` is ignored."""
        self._session.reset(seed)
        self.agents = list(self._agents_by_name)
        return self._observations_and_infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Plays one stage, and returns the observations, rewards, terminations, truncations and infos, by agent."""
        agents = self._agents_by_name
        if self.agents and actions.keys() != agents.keys():
            raise UsageError(f"`step` takes an action for each of {comma_list(agents)}, not for {comma_list(actions)}")
        terminated, truncated = self._session.step([actions.get(name) for name in agents])
        if terminated or truncated:
            self.agents = []

        observations, infos = self._observations_and_infos()
        rewards = {name: agent.reward for name, agent in agents.items()}
        return observations, rewards, dict.fromkeys(agents, terminated), dict.fromkeys(agents, truncated), infos

    def state(self) -> np.ndarray:
        """Returns the game's state and every agent's last action, whatever the feedback hides, for central training."""
        agents = self._session.started_agents()
        return np.array([*agents[0].state_codes(), *(agent.last_action() for agent in agents)], np.int64)

    def render(self) -> str | None:
        """Returns what each agent sees, as text, or None if there is no render mode."""
        return self._session.render() if self.render_mode else None

    def _observations_and_infos(self) -> tuple[dict[str, Any], dict[str, Any]]:
        agents = self._session.agents
        observations = {agent.name: agent.observation() for agent in agents}
        infos = {agent.name: agent.info for agent in agents}
        return observations, infos
