"""Writes the strategies that `attack` finds as declarations for the game's spec."""

import numpy as np

from gamelang.formats import cases, source
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.export.member_source import member_source
from gamelang.play.export.strategy_source import StrategyWriter
from gamelang.play.players.resolve import programs_of
from gamelang.play.players.schedule import Schedule
from gamelang.play.players.stationary import Stationary

_MOST_BRANCHES = 6  # a schedule with more phases is written as a table
_LONGEST_CYCLE = 200
_LEAST_REPEATS = 4  # of a cycle within a path


def free_name(game: Game, wanted: str) -> str:
    """Returns a name like `wanted` that none of the game's programs has."""
    return source.name(wanted, programs_of(game))


def opponent_source(game: Game, opponent: PlayerFactory, name: str) -> str:
    """Returns a declaration of P2's strategy, which is stationary, a schedule or a member of a built-in family."""
    writer = StrategyWriter(game)
    heading = f"strategy {name} for {writer.players[1]}"
    if isinstance(opponent, Stationary):
        return f"{heading} = {writer.stationary(1, opponent.strategy)}"
    if not isinstance(opponent, Schedule):
        return member_source(game, opponent.name, 1, name)

    plays = [writer.stationary(1, strategy) for strategy in opponent.strategies]
    if len(opponent.order) <= _MOST_BRANCHES:
        return _as_branches(heading, opponent, plays)
    return _as_table(heading, opponent, plays, table=source.name("path", writer.taken))


def dominating_source(game: Game, learner: str, name: str) -> str:
    """Returns a declaration of the strategy of P1 that dominates the named learner."""
    return f"strategy {name} for {StrategyWriter(game).players[0]} = dominate({source.string(learner)})"


def _as_branches(heading: str, schedule: Schedule, plays: list[str]) -> str:
    """Writes a schedule as a chain of tests of `t`. `plays` has the source of each of its strategies."""
    phases = zip(schedule.ends[:-1], schedule.order, strict=False)
    branches = [f"if t < {end} then {plays[strategy]}" for end, strategy in phases]
    body = "\nelse ".join([*branches, plays[schedule.order[-1]]])
    return f"{heading} =\n{body}".replace("\n", "\n  ")


def _as_table(heading: str, schedule: Schedule, plays: list[str], table: str) -> str:
    """Writes a schedule as a list, called `table`, of the strategy for each stage of an opening and a cycle."""
    path = schedule.order.repeat(np.diff(schedule.ends, prepend=0))
    opening, cycle = _opening_and_cycle(path)
    position = f"t % {len(cycle)}"
    if len(opening):
        position = f"if t < {len(opening)} then t else {len(opening)} + (t - {len(opening)}) % {len(cycle)}"

    entries = cases.join_wrapped(map(str, [*opening.tolist(), *cycle.tolist()]))
    arms = [((str(number),), play) for number, play in enumerate(plays)]
    play = cases.match([f"{table}[{position}]"], arms)
    return cases.block(f"{heading} {{", [f"let {table} = [{entries}]", f"play {play}"], "}")


def _opening_and_cycle(path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the shortest opening and cycle such that the opening, and then the cycle repeated, give the path."""
    best_start = 0
    best_end = len(path)
    for period in range(1, min(_LONGEST_CYCLE, len(path) // _LEAST_REPEATS) + 1):
        differs = np.flatnonzero(path[period:] != path[:-period])
        start = differs[-1] + 1 if len(differs) else 0
        if start + period < best_end:
            best_start = start
            best_end = start + period
    return path[:best_start], path[best_start:best_end]
