"""The result of `tournament`."""

from dataclasses import dataclass, field
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json
from gamelang.model.game import Game
from gamelang.play.matches.estimate import Estimate, columns
from gamelang.support.reprs import Record


@dataclass(frozen=True)
class Standing(Record):
    """One line of a ranking.

    Attributes:
        rank: The place, from 1. Equal means share a rank.
        entrant: The entrant's name.
        player: The player in whose seat it is ranked, or None if one ranking covers both seats.
        reward: Its own mean reward over all its matches, or in a discounted game its discounted return.
    """

    rank: int
    entrant: str
    player: str | None
    reward: Estimate


@dataclass(frozen=True)
class Match(Record):
    """The scores of one pair of entrants.

    Attributes:
        entrant: The entrant in P1's seat.
        opponent: The entrant in P2's seat.
        reward: P1's reward.
        opponent_reward: P2's reward.
        regret: P1's regret against each baseline that was asked for.
    """

    entrant: str
    opponent: str
    reward: Estimate
    opponent_reward: Estimate
    regret: dict[str, Estimate]


@dataclass(frozen=True)
class Tournament(Result):
    """The ranking and the matches of a round robin.

    Attributes:
        game: The game that was played.
        seed: The seed of all the random draws.
        steps: The number of stages, or episodes, in a run.
        runs: The number of independent runs of each match.
        noise: The probability that an action was replaced by another.
        ranking: The entrants, best first. If each seat has its own ranking, they follow each other.
        matches: Every match.
        notes: Cautions on how to read the numbers.
    """

    game: Game
    seed: int
    steps: int
    runs: int
    noise: float
    ranking: list[Standing]
    matches: list[Match] = field(repr=False)
    notes: list[str]

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each entrant, best first."""
        return [
            {"rank": each.rank, "entrant": each.entrant, "player": each.player, **columns({"reward": each.reward})}
            for each in self.ranking
        ]

    def match_table(self) -> list[dict[str, Any]]:
        """Returns a row for each side of each match, with that side's own reward, which is what `out` writes."""
        ranks = {(each.entrant, each.player): each.rank for each in self.ranking}
        rows = []
        for match in self.matches:
            regrets = columns({f"regret_{name}": regret for name, regret in match.regret.items()})
            sides: list[tuple[str, str, Estimate, dict[str, Any]]] = [
                (match.entrant, match.opponent, match.reward, regrets),
                (match.opponent, match.entrant, match.opponent_reward, dict.fromkeys(regrets)),
            ]
            for player, (own, other, reward, own_regrets) in zip(self.game.players, sides, strict=True):
                rank = ranks.get((own, None)) or ranks.get((own, player))
                if rank:
                    labels = {"rank": rank, "entrant": own, "player": player, "opponent": other}
                    rows.append({**labels, **columns({"reward": reward}), **own_regrets})
        return sorted(rows, key=lambda row: (row["rank"], row["entrant"]))

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["game"])
