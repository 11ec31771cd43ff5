"""Plays a match with and without a fused loop, and compares all that play leaves behind."""

from unittest import mock

import numpy as np

import gamelang
from gamelang.play.engine import match
from gamelang.play.engine.fusion import fuser
from tests.playing import load


def flattened(state, path=""):
    if isinstance(state, dict):
        return {name: value for key, part in state.items() for name, value in flattened(part, f"{path}/{key}").items()}
    return {path: state}


def played(to_fuse, game, *players, **options):
    """The state of each block at its end, or else the error; and whether a fused loop was used."""
    states = {}
    loops = []
    play_block = match._Match._play_block
    bind = fuser.bind

    def play_and_look(self, block):
        readings = play_block(self, block)
        states[str(len(states))] = block.get_state()
        return readings

    def bind_and_count(*arguments):
        loops.append(bind(*arguments))
        return loops[-1]

    game = load(game) if isinstance(game, str) else game
    with (
        fuser.forced(to_fuse),
        mock.patch.object(match._Match, "_play_block", play_and_look),
        mock.patch.object(fuser, "bind", bind_and_count),
    ):
        try:
            gamelang.simulate(game, *players, **{"steps": 1500, "runs": 13, "jobs": 1, **options})
        except gamelang.GamelangError as error:
            return {"error": str(error)}, bool(loops)
    return flattened(states), bool(loops)


def compare(game, *players, **options):
    """Asserts that fusing changes nothing. Returns whether the match could be fused, and its error if it has one."""
    separate, was_fused = played(False, game, *players, **options)
    assert separate and not was_fused
    fused, was_fused = played(True, game, *players, **options)
    assert fused.keys() == separate.keys(), fused.get("error") or separate.get("error")
    for name, value in separate.items():
        np.testing.assert_array_equal(fused[name], value, err_msg=name)
    return was_fused, separate.get("error")
