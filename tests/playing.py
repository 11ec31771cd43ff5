"""Ways to play a game and look inside the play, from a whole simulation down to single stages."""

import csv
from functools import cache

import numpy as np

import gamelang
from gamelang.play.engine import rules
from gamelang.play.engine.block import Block, run_once
from gamelang.play.engine.match import Conditions, play
from gamelang.play.engine.stage import TIME, Stage
from gamelang.play.engine.totals import Totals
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions

load = cache(gamelang.load)
parse = cache(gamelang.parse)


def result(game, learner, opponent, **options):
    """The result of simulating one pairing. `game` may be the name of a bundled spec."""
    game = load(game) if isinstance(game, str) else game
    (pairing,) = gamelang.simulate(game, learner, opponent, **{"runs": 16, "jobs": 1, **options}).results
    return pairing


def levels_of(pairing):
    """What each baseline earns."""
    return {name: pairing.reward.mean + each.mean for name, each in pairing.regret.items()}


def rows_of(path):
    """The rows of a CSV file, as dicts."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def dictated(game, factory, other, own=None):
    """The mixed actions [run, stage, action] of P1 in a repeated game, when the actions [run, stage] are as given."""
    other = np.atleast_2d(other)
    own = np.zeros_like(other) if own is None else np.atleast_2d(own)
    stage = Stage(game, range(len(other)), 0)
    player = factory.bind(stage)
    mixed = []
    player.reveal()
    for time in range(other.shape[1]):
        player.prepare()
        run_once(stage, player.before)
        mixed.append(player.probabilities[:, : game.actions[0].width].copy())
        stage.actions[0][:] = own[:, time]
        stage.actions[1][:] = other[:, time]
        run_once(stage, [rules.find_cell(stage), *player.after])
        stage.clock[TIME] += 1
    return np.stack(mixed, axis=1)


def seated(game, first, second, **options):
    """The factories of two players, given their names and the fields of `PlayerOptions`."""
    return [
        build.player_factory(game, text, seat, PlayerOptions(**options)) for seat, text in enumerate((first, second))
    ]


def totals(game, factories, stops, **conditions):
    """P1's total reward, as [stop, run]."""
    return play(game, factories, [Totals()], stops, Conditions(**conditions)).readings[0]["reward"]


def block(game, first, second, runs=range(4), **options):
    """A block in which two players, given by name, have yet to play."""
    return Block(game, seated(game, first, second, **options), runs, seed=0)


def recorded(block, stages, *looks):
    """Plays a block, and returns for each function in `looks` an array of what it gave after each stage."""
    seen = []
    for time in range(stages):
        block.play_until(time + 1)
        seen.append([np.array(look()) for look in looks])
    return [np.array(each) for each in zip(*seen, strict=True)]
