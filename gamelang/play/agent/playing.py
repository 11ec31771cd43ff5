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
    wrapped = re.fullmatch(r"""(frozen|resumed)\(\s*(["']?)(.*)\2\s*\)""", text)
    path = wrapped[3] if wrapped else text
    if not path.lower().endswith(".npz"):
        return given
    agent = load_agent(path)
    return agent.resumed(text) if wrapped and wrapped[1] == "resumed" else agent.frozen(text)
