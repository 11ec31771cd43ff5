"""Lets an agent, or the file of a saved one, take a seat in a simulation."""

import os
import re

from gamelang.play.agent.api import Agent, load_agent


def as_player(given: object) -> object:
    """Turns an agent, `FILE.npz` or `frozen(FILE.npz)` into a frozen player.

    `resumed(FILE.npz)` goes on learning. Anything else is returned as it is.
    """
    if isinstance(given, Agent):
        return given.frozen()
    if not isinstance(given, str | os.PathLike):
        return given
    text = str(given).strip()
    path = agent_file(text)
    if path is None:
        return given
    agent = load_agent(path)
    return agent.resumed(text) if text != path and text.startswith("resumed") else agent.frozen(text)


def agent_file(player: str) -> str | None:
    """Returns the file in a player's name, such as `resumed(FILE.npz)`, or None if the player is not a saved agent."""
    wrapped = re.fullmatch(r"""(frozen|resumed)\(\s*(["']?)(.*)\2\s*\)""", player)
    path = wrapped[3] if wrapped else player
    return path if path.lower().endswith(".npz") else None
