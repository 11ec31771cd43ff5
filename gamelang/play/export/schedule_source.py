"""The strategies that `attack` finds, as declarations for the game's spec."""

import numpy as np

from gamelang.formats import cases, source
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.export.member_source import member_source
from gamelang.play.export.strategy_source import StrategyWriter
from gamelang.play.players.resolve import programs_of
from gamelang.play.players.schedule import Schedule
from gamelang.play.players.stationary import Stationary

_MOST_BRANCHES = 6
_LONGEST_CYCLE = 200


def free_name(game: Game, wanted: str) -> str:
    return source.name(wanted, programs_of(game))


def opponent_source(game: Game, opponent: PlayerFactory, name: str) -> str:
    """`opponent` is stationary, a schedule or a member of a built-in family."""
    writer = StrategyWriter(game)
    heading = f"strategy {name} for {writer.players[1]}"
    if isinstance(opponent, Stationary):
        return f"{heading} = {writer.stationary(1, opponent.strategy)}"
    if not isinstance(opponent, Schedule):
        return member_source(game, opponent.name, 1, name)
    plays = [writer.stationary(1, strategy) for strategy in opponent.strategies]
    if len(opponent.order) <= _MOST_BRANCHES:
        branches = [
            f"if t < {end} then {plays[each]}" for end, each in zip(opponent.ends[:-1], opponent.order, strict=False)
        ]
        body = "\nelse ".join([*branches, plays[opponent.order[-1]]])
        return f"{heading} =\n{body}".replace("\n", "\n  ")
    opening, cycle = _folded(opponent.order.repeat(np.diff(opponent.ends, prepend=0)))
    table = source.name("path", writer.taken)
    position = f"t % {len(cycle)}"
    if len(opening):
        position = f"if t < {len(opening)} then t else {len(opening)} + (t - {len(opening)}) % {len(cycle)}"
    listed = cases.filled(map(str, [*opening.tolist(), *cycle.tolist()]))
    arms = [((str(each),), play) for each, play in enumerate(plays)]
    return cases.block(
        f"{heading} {{", [f"let {table} = [{listed}]", f"play {cases.match([f'{table}[{position}]'], arms)}"], "}"
    )


def dominating_source(game: Game, learner: str, name: str) -> str:
    return f"strategy {name} for {StrategyWriter(game).players[0]} = dominate({source.string(learner)})"


def _folded(path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shortest opening and cycle that spell the path."""
    best = 0, len(path)
    for period in range(1, min(_LONGEST_CYCLE, len(path) // 4) + 1):
        differs = np.flatnonzero(path[period:] != path[:-period])
        start = differs[-1] + 1 if len(differs) else 0
        best = min(best, (start, start + period), key=lambda ends: ends[1])
    return path[: best[0]], path[best[0] : best[1]]
