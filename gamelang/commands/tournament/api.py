"""`gamelang.tournament`: plays everyone against everyone, and ranks them."""

import os
from collections.abc import Sequence

from gamelang.commands.tournament.result import Tournament
from gamelang.commands.tournament.round_robin import RoundRobin
from gamelang.formats.load import GameLike, as_game
from gamelang.model.wording import notes_on_averaging
from gamelang.play.matches.field import field_of
from gamelang.play.matches.options import Options
from gamelang.support import files
from gamelang.support.arguments import as_list
from gamelang.tables.writing import write_table


@files.job()
def tournament(
    game: GameLike,
    entrant: object = (),
    *,
    declared: bool = False,
    steps: int | None = None,
    runs: int = Options.runs,
    seed: int = Options.seed,
    jobs: int | None = None,
    noise: float = 0.0,
    experts: str | Sequence[str] = (),
    classifier: str | None = None,
    refine: str | None = None,
    feedback: str | None = None,
    baseline: str | Sequence[str] = (),
    time_limit: float = Options.time_limit,
    out: str | os.PathLike[str] | None = None,
) -> Tournament:
    """Plays every entrant against every other and itself, in each seat where it fits, and ranks them.

    Entrants are ranked by their own mean reward, or in a discounted game by their discounted return. Each match has
    the numbers that `simulate` would give.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        entrant: The name of a strategy, learner or family, a learner written in Python, or a list of those. The
            default is all the programs that the spec declares.
        declared: Whether the spec's programs take part beside the entrants that are named.
        steps: The number of stages in a run, or of episodes in an episodic game. The default is 10,000.
        runs: The number of independent runs of each match.
        seed: Fixes every random draw.
        jobs: The number of threads, which does not change the numbers. The default is every core.
        noise: The probability that an action is replaced by another.
        experts: Strategies for the learners to learn over, as for `simulate`.
        classifier: A rule in each of whose categories the learners learn separately, as for `simulate`.
        refine: How a family of classifiers is refined: "time" or "class".
        feedback: What P1 sees: "actions", "reward", "signal" or "policy". The default is what the learner needs.
        baseline: What P1's regret is measured against, as for `simulate`. The default is to measure no regret.
        time_limit: Seconds for working out the baselines of all the matches.
        out: A CSV file for each side of each match.

    Returns:
        The ranking and the scores of every match.
    """
    options = Options.among(locals())
    path = files.output_path("--out", out, ".csv")
    game = as_game(game)
    entrants = field_of(game, as_list(entrant), declared, options)
    files.check_outputs([path])

    round_robin = RoundRobin(game, entrants)
    round_robin.play()
    ranking = [standing for seats in entrants.ranked for standing in round_robin.standings(seats)]
    notes = entrants.notes + round_robin.notes + notes_on_averaging(game)
    if options.runs == 1:
        notes.append("one run gives no interval")

    result = Tournament(
        game=game,
        seed=options.seed,
        steps=round_robin.steps,
        runs=options.runs,
        noise=options.noise,
        ranking=ranking,
        matches=round_robin.matches,
        notes=list(dict.fromkeys(notes)),
    )
    if path:
        rows = result.match_table()
        write_table(path, list(rows[0]), (row.values() for row in rows))
    return result
