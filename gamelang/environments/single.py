"""A session as a Gymnasium environment, in which one agent plays against a fixed opponent or a learner."""

from typing import Any

import gymnasium
import numpy as np

from gamelang.environments.agent import Agent
from gamelang.environments.session import RENDER_MODES, Session


class SingleGame(gymnasium.Env):
    """A Gymnasium environment for one seat of a game.

    Attributes:
        game: The game.
        features: For each number of an observation, its name and the values that it stands for.
        actions: The label that each action's number stands for.
    """

    def __init__(self, session: Session, render_mode: str | None) -> None:
        self._session = session
        self.game = session.game
        self.metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # Gymnasium wants a rate even for text
        self.render_mode = render_mode
        self.observation_space = self._agent.observation_space
        self.action_space = self._agent.action_space
        self.features = self._agent.features
        self.actions = self._agent.labels

    @property
    def _agent(self) -> Agent:
        return self._session.agents[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode, and returns the observation and the info. `options` is ignored."""
        if seed is None and self._session.block is None:
            self._session.reset(self._seed_from_gymnasium())
        else:
            self._session.reset(seed)
        super().reset(seed=seed)
        return self._agent.observation(), self._agent.info

    def _seed_from_gymnasium(self) -> int:
        """Gymnasium has a seed of its own, unless the user has given it a generator."""
        if self.np_random_seed >= 0:
            return self.np_random_seed
        return int(self.np_random.integers(2**63))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Plays one stage, and returns the observation, the reward, terminated, truncated and the info."""
        terminated, truncated = self._session.step([action])
        return self._agent.observation(), self._agent.reward, terminated, truncated, self._agent.info

    def render(self) -> Any:
        """Returns what the agent sees, as text, or None if there is no render mode."""
        return self._session.render() if self.render_mode else None

    def action_masks(self) -> np.ndarray:
        """Returns bool [action], true where the action is available now."""
        return self._agent.mask().astype(bool)
