"""Writes the opponents of an attack as .game source, for `--out`, and the command that plays them again."""

import shlex
from dataclasses import replace
from pathlib import Path

from gamelang.commands.attack.result import Attack
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.export.strategy_source import strategies_source
from gamelang.play.matches.options import Options
from gamelang.support import files
from gamelang.support.arguments import as_list
from gamelang.support.errors import printable


def write_opponents(game: Game, result: Attack, path: Path) -> list[str]:
    """Writes the game with the worst opponent and, if there is one, the dominating strategy and its path.

    Returns:
        Notes on what the file leaves out.
    """
    game_source, _, notes = strategies_source(game, [], path.parent)
    learner = printable(result.learner)
    regret = f"{result.regret.mean:.4g} at step {result.step}"
    programs = [f"# Against {learner}, `{result.baseline}` regret of about {regret}.\n{result.opponent.source}"]

    dominance = result.dominance
    if dominance:
        programs.append(f"# The greedy path of {learner}, for {result.steps} stages.\n{dominance.path.source}")
    if dominance and dominance.source:
        comment = f"# Best-replies while the opponent follows that path, then plays as {learner}."
        programs.append(f"{comment}\n{dominance.source}")

    files.write_text(path, game_source + "\n" + "\n\n".join(programs) + "\n")
    return notes


def repeat_command(path: Path, learner: PlayerFactory, opponent: str, options: Options, planned_steps: int) -> str:
    """Returns the shell command that repeats the confirmation.

    Args:
        path: The file that holds the opponent.
        learner: The learner, whose name must be one that the command line takes.
        opponent: The opponent's name in the file.
        options: The options of the confirmation. Only those that differ from the defaults are written.
        planned_steps: The length of run that the learner was made for, which may be longer than the confirmation.
    """
    words = ["gamelang", "simulate", str(path), "--learner", learner.name, "--opponent", opponent]
    if learner.tuned_to_length and options.steps != planned_steps:
        # A shorter run would tune the learner differently, so the command runs in full and reports on the way.
        words += ["--checkpoints", str(options.steps)]
        options = replace(options, steps=planned_steps)

    defaults = Options()
    for name, value in vars(options).items():
        if name not in ("jobs", "time_limit") and value != getattr(defaults, name):
            for item in as_list(value):
                words += [f"--{name}", str(item)]
    return shlex.join(words)
