"""`gamelang.simulate`: runs learners against opponents, and reports reward and regret with 95% intervals."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, permutations
from typing import Any

from gamelang.commands.simulate.result import Checkpoint, Difference, Pairing, Simulation
from gamelang.formats.load import GameLike, as_game
from gamelang.model.game import Game
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.lineup import match_players
from gamelang.play.matches.options import Options
from gamelang.play.matches.results import Matches, MatchResult
from gamelang.play.matches.summary import paired_differences, scores_at
from gamelang.support import files
from gamelang.support.arguments import as_list
from gamelang.support.checks import whole_number

_RELATIVE_ROUNDING_ERROR = 1e-14


@files.job()
def simulate(
    game: GameLike = "rock-paper-scissors",
    learner: object = "regret-matching",
    opponent: object = (),
    *,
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
    checkpoints: int | Sequence[int] = (),
    out: str | os.PathLike[str] | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> Simulation:
    """Plays each learner against each opponent, and estimates its reward and regret.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        learner: Who plays P1: a name such as "hedge(rate=0.1)", a learner written in Python, a trained one (see
            `Pairing.frozen`), an agent or the name of its .npz file, or a list of those.
        opponent: Who plays P2, in the same forms. The default is every declared strategy that fits.
        steps: The number of stages in a run, or of episodes in an episodic game. The default is 10,000.
        runs: The number of independent runs of each pairing.
        seed: Fixes every random draw.
        jobs: The number of threads, which does not change the numbers. The default is every core.
        noise: The probability that an action is replaced by another.
        experts: Strategies to learn over in place of actions, such as the family "every[:8]".
        classifier: A rule that sorts the stages into categories, in each of which the learner learns separately.
        refine: How a family of classifiers is refined: "time" or "class".
        feedback: What P1 sees: "actions", "reward", "signal" or "policy". The default is what the learner needs. Under
            "mixed", the learners of both seats are updated with expected payoffs.
        baseline: What regret is measured against, such as "bayes", "cbe" or "best-response"; or a list; or "none".
        time_limit: Seconds for working out the baselines, past which their intervals are wider. It never cuts play
            short.
        checkpoints: Steps at which to report, as well as the last.
        out: A CSV file for each run's curves.
        trace: A CSV file for every stage of the first run, which `audit` reads.

    Returns:
        The scores of each pairing, and each later learner's difference from the first.
    """
    options = Options.among(locals())
    out = files.output_path("--out", out, ".csv")
    trace = files.output_path("--trace", trace, ".csv")
    game = as_game(game)
    players = match_players(game, _with_agents(learner), _with_agents(opponent), options)
    last_step = players.options.steps
    assert last_step is not None
    checkpoint_steps = sorted({whole_number("a checkpoint", step, 1, last_step) for step in as_list(checkpoints)})
    files.check_outputs([out, trace])

    matches = Matches(game, players, sorted({*checkpoint_steps, last_step}))
    if trace:
        matches.write_trace(trace)
    if out:
        matches.write_curves(out)

    results = [_score_pairing(game, match, checkpoint_steps, last_step) for match in matches.results]
    differences = _compare_with_first_learner(game, matches.results, len(players.opponents))
    return Simulation(
        seed=options.seed,
        steps=last_step,
        runs=options.runs,
        results=results,
        differences=differences,
        notes=matches.notes() + _notes_on_reversed_rankings(results),
        meetings=matches,
    )


def _with_agents(given: object) -> list[object]:
    """Lists the players of one seat, with each agent or file of one turned into a player."""
    players = as_list(given)
    if all(isinstance(each, str) and ".npz" not in each.lower() for each in players):
        return players  # which spares importing the agents
    from gamelang.play.agent.playing import as_player

    return [as_player(each) for each in players]


def _score_pairing(game: Game, match: MatchResult, checkpoint_steps: list[int], last_step: int) -> Pairing:
    def scores(step: int) -> dict[str, Any]:
        stop = match.reported.steps.index(step)
        return vars(scores_at(game, match.reported, stop, match.certain))

    return Pairing(
        learner=match.learner.name,
        opponent=match.opponent.name,
        checkpoints=[Checkpoint(step=step, **scores(step)) for step in checkpoint_steps],
        seconds=match.reported.seconds,
        data=match.data,
        **scores(last_step),
    )


def _compare_with_first_learner(game: Game, matches: Sequence[MatchResult], opponents: int) -> list[Difference]:
    """Pairs each later learner's match with the first learner's. `matches` is in order of learner, then opponent."""
    differences = []
    for match, reference in zip(matches[opponents:], cycle(matches[:opponents])):
        scores = paired_differences(game, match.reported, reference.reported, match.certain and reference.certain)
        differences.append(
            Difference(learner=match.learner.name, minus=reference.learner.name, opponent=match.opponent.name, **scores)
        )
    return differences


def _notes_on_reversed_rankings(results: Sequence[Pairing]) -> list[str]:
    """Returns a note for each baseline that gives clearly more regret to a learner that clearly earns more."""
    by_opponent: dict[str, list[Pairing]] = defaultdict(list)
    for pairing in results:
        by_opponent[pairing.opponent].append(pairing)

    notes: dict[str, str] = {}  # by baseline
    for opponent, pairings in by_opponent.items():
        for better, worse in permutations(pairings, 2):
            if not _is_above(better.discounted_return or better.reward, worse.discounted_return or worse.reward):
                continue
            for name, regret in better.regret.items():
                if name not in notes and name in worse.regret and _is_above(regret, worse.regret[name]):
                    notes[name] = (
                        f"against {opponent}, `{name}` ranks {worse.learner} before {better.learner}, which earns "
                        "more; `best-response` and `fixed-policies` rank by what is earned"
                    )
    return list(notes.values())


def _is_above(first: Estimate, second: Estimate) -> bool:
    """Whether the first interval lies wholly above the second, by more than rounding error."""
    return first.ci95[0] - second.ci95[1] > _RELATIVE_ROUNDING_ERROR * abs(first.mean)
