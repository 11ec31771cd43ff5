"""Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np

from gamelang.environments.session import RENDER_MODES, Agent, Session


class SingleGame(gymnasium.Env):
    """`features` and `actions` say what the numbers stand for."""

    def __init__(self, session: Session, render_mode: str | None) -> None:
        self.metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # Gymnasium wants a rate even for text
        self.render_mode = render_mode
        self.game, self._session = session.game, session
        self.observation_space, self.action_space = self._agent.spaces
        self.features, self.actions = self._agent.features, self._agent.actions.labels

    @property
    def _agent(self) -> Agent:
        return self._session.agents[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        unseeded = seed is None and self._session.block is None
        if unseeded:  # Gymnasium has the seed, or else a generator that the user gave it
            seed = self.np_random_seed if self.np_random_seed >= 0 else int(self.np_random.integers(2**63))
        self._session.reset(seed)
        super().reset(seed=None if unseeded else seed)
        return self._agent.observation(), self._agent.info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        terminated, truncated = self._session.step([action])
        return self._agent.observation(), self._agent.reward, terminated, truncated, self._agent.info

    def render(self) -> Any:
        return self._session.rendered() if self.render_mode else None

    def action_masks(self) -> np.ndarray:
        """Which actions are available now."""
        return self._agent.mask().astype(bool)
