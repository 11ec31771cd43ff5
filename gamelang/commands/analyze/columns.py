"""The quantities of an analysis as both its text and its plot show them: their names, their unit and their order."""

from collections.abc import Sequence

from gamelang.commands.analyze.result import Analysis, Point
from gamelang.commands.shared.estimates import per_unit
from gamelang.envelopes.core.envelope import EnvelopeValue


def unit(result: Analysis) -> str:
    """Returns the words that follow a reward, such as "per stage"."""
    game = result.game
    if game.discount is not None:
        return f"in total, discounted by {game.discount}"
    if game.objective == "total":
        return "in total"
    if game.horizon:
        return f"{per_unit(game)} of {game.horizon} steps"
    return per_unit(game)


def guarantee_name(result: Analysis, envelope: str) -> str:
    """Names an envelope's least value against an opponent. It is a guarantee only if a learner can attain it."""
    return f"{envelope} guarantee" if result.envelopes[envelope].attainable else f"least {envelope}"


def slice_columns(result: Analysis, points: Sequence[Point]) -> dict[str, list[EnvelopeValue]]:
    """Returns each quantity's values at the points of the slice, by the name of its column or curve."""
    is_through_frequencies = points[0].best_response is None
    if is_through_frequencies:
        return {name: [point.levels[name] for point in points] for name in result.envelopes}

    responses = [EnvelopeValue(True, point.best_response) for point in points]
    guarantees = {name: [point.guarantees[name] for point in points] for name in result.envelopes}
    if result.states > 1 or result.counts != "actions":
        return {"best response": responses} | {guarantee_name(result, name): each for name, each in guarantees.items()}

    # In a repeated game a strategy is its own frequencies, and `bayes` is the best response.
    if "bayes" in guarantees:
        del guarantees["bayes"]
        return {"bayes (best response)": responses} | guarantees
    return {"best response": responses} | guarantees
