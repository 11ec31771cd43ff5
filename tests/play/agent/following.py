"""Plays a run on the engine, as `simulate` does, and shows an agent the same stages."""

from typing import NamedTuple

import pytest

from gamelang import UsageError
from gamelang.play.engine.block import Block
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions

WITHOUT_PROBABILITIES = {"thompson-sampling", "follow-the-perturbed-leader"}


class PlayedStage(NamedTuple):
    state: dict
    action: object
    probabilities: dict
    report: dict  # the arguments of `observe`


def simulated(game, learner, opponent, stages, seat=0, seed=0, **options):
    """The first stages of the first run, from the learner's seat."""
    options = PlayerOptions(10_000 * (game.horizon or 1), advised_seats=(seat,), **options)
    names = (opponent, learner) if seat else (learner, opponent)
    block = Block(game, [build.player_factory(game, names[each], each, options) for each in (0, 1)], range(1), seed)
    block.players[seat].reveal()
    stage = block.stage
    played = []
    for time in range(stages):
        state = int(stage.state[0])
        block.play_until(time + 1)
        own, other = (game.actions[each].available(state) for each in (seat, 1 - seat))
        report = {
            "other": other[stage.actions[1 - seat][0]],
            "reward": game.reward_of(seat).at(stage.cell[0], stage.outcome[0]),
            "next_state": game.assignment(int(stage.state[0])),
        }
        if game.duration:
            report["duration"] = game.duration.at(stage.cell[0], stage.outcome[0])
        if game.signal:
            report["signal"] = game.signal.labels[game.signal.index[stage.outcome[0]]]
        probabilities = dict(zip(own, block.players[seat].probabilities[0].tolist(), strict=False))
        played.append(PlayedStage(game.assignment(state), own[stage.actions[seat][0]], probabilities, report))
    return played


def follow(agent, played):
    """Checks that an agent chooses as was played, from the very same probabilities. It may be amid the first stage."""
    for stage in played:
        action = agent.act(stage.state) if agent.pending is None else agent.pending
        assert action == stage.action, f"at t = {agent.t}"
        if agent.name in WITHOUT_PROBABILITIES:
            with pytest.raises(UsageError, match="chooses by continuous draws"):
                agent.probabilities()
        else:
            assert agent.probabilities() == stage.probabilities, f"at t = {agent.t}"
        agent.observe(**stage.report)
