"""PettingZoo's parallel interface."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from pettingzoo import ParallelEnv

from gamelang.environments.session import RENDER_MODES, Agent, Session
from gamelang.support.errors import UsageError, comma_list


class ParallelGame(ParallelEnv):
    """The agents have the players' names. `features` and `actions` say what each one's numbers stand for."""

    def __init__(self, session: Session, render_mode: str | None) -> None:
        self.game = session.game
        self.metadata = {"name": session.game.title or "gamelang", "render_modes": RENDER_MODES}
        self.render_mode = render_mode
        self._session = session
        self.possible_agents, self.agents = list(self._seated), list[str]()
        self.features = {name: each.features for name, each in self._seated.items()}
        self.actions = {name: each.actions.labels for name, each in self._seated.items()}
        last_actions = {f"last({name})": (*labels, None) for name, labels in self.actions.items()}
        self.state_features = session.agents[0].state_features | last_actions
        self.state_space = MultiDiscrete([len(values) for values in self.state_features.values()])

    @property
    def _seated(self) -> dict[str, Agent]:
        return {each.name: each for each in self._session.agents}

    def observation_space(self, agent: str) -> Any:
        return self._seated[agent].spaces[0]

    def action_space(self, agent: str) -> Any:
        return self._seated[agent].spaces[1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self._session.reset(seed)
        self.agents = list(self._seated)
        return self._seen()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        seated = self._seated
        if self.agents and actions.keys() != seated.keys():
            raise UsageError(f"`step` takes an action for each of {comma_list(seated)}, not for {comma_list(actions)}")
        terminated, truncated = self._session.step([actions.get(name) for name in seated])
        if terminated or truncated:
            self.agents = []
        observations, infos = self._seen()
        rewards = {name: each.reward for name, each in seated.items()}
        return observations, rewards, dict.fromkeys(seated, terminated), dict.fromkeys(seated, truncated), infos

    def state(self) -> np.ndarray:
        """The game's state and every agent's last action, whatever the feedback hides, for centralised training."""
        agents = self._session.started_agents()
        return np.array([*agents[0].state_codes(), *(each.last_action() for each in agents)], np.int64)

    def render(self) -> str | None:
        return self._session.rendered() if self.render_mode else None

    def _seen(self) -> tuple[dict[str, Any], dict[str, Any]]:
        seated = self._seated.items()
        return {name: each.observation() for name, each in seated}, {name: each.info for name, each in seated}
