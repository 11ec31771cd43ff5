"""The stationary strategies that an analysis found, each with its names and the opponent that it is played against."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gamelang.model import digits
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum, strategy_name
from gamelang.solvers.problem import Strategies
from gamelang.solvers.state_values import state_values, state_visits
from gamelang.support.progress import Deadline

if TYPE_CHECKING:
    from gamelang.commands.analyze.result import Analysis, Opponent

# Visits only serve summaries and plots, which are not worth more than this.
_MOST_STATES_FOR_VISITS = 20_000
_SECONDS_FOR_VISITS = 1.0


@dataclass(frozen=True, eq=False)
class FoundStrategy:
    """One player's stationary strategy, together with the other's.

    Attributes:
        game: The game.
        name: Its name in files, such as `optimal_gate`.
        heading: Its name in text and plots, such as "optimal for gate".
        seat: The player.
        pair: P1's strategy and P2's, each over its state-action pairs.
    """

    game: Game
    name: str
    heading: str
    seat: int
    pair: Strategies

    @property
    def strategy(self) -> np.ndarray:
        """The probabilities of the player's state-action pairs."""
        return self.pair[self.seat]

    @cached_property
    def visits(self) -> np.ndarray | None:
        """[state]: the share of the stages that the pair spends there, or None if that takes too long to find."""
        if self.game.states > _MOST_STATES_FOR_VISITS:
            return None
        return state_visits(self.game, *self.pair, Deadline(_SECONDS_FOR_VISITS))

    @cached_property
    def values(self) -> np.ndarray | None:
        """[state]: what it is worth to P1 under the pair, as a total or a bias, or None if that cannot be found."""
        return state_values(self.game, *self.pair)


def minimax_names(game: Game, optimal: tuple[bool, bool]) -> tuple[str, str]:
    """Names the two players' strategies in files. A name claims no more than is proved."""
    first, second = game.players
    names = (f"optimal_{first}", f"optimal_{second}")
    if is_general_sum(game):
        names = (f"security_{first}", f"worst_case_for_{first}")
    return names[0] if optimal[0] else f"best_found_{first}", names[1] if optimal[1] else f"best_found_{second}"


def reply_name(opponent: "Opponent") -> str:
    """Names the best response to an opponent in files."""
    return f"best_against_{opponent.name}"


def reply_heading(opponent: "Opponent") -> str:
    """Names the best response to an opponent in text and plots."""
    found = "" if opponent.best_response.converged else " found"
    return f"best reply{found} to {opponent.name}"


def minimax_strategy(result: "Analysis", seat: int) -> FoundStrategy:
    """Returns the strategy with which one player proves its end of the value."""
    name = minimax_names(result.game, result.optimal)[seat]
    return FoundStrategy(result.game, name, _minimax_heading(result, seat), seat, result.strategies)


def minimax_strategies(result: "Analysis") -> list[FoundStrategy]:
    """Returns the strategies that prove the value, for the players that have a choice somewhere."""
    return [minimax_strategy(result, seat) for seat in (0, 1) if result.game.actions[seat].width > 1]


def stationary_reply(game: Game, opponent: "Opponent") -> FoundStrategy | None:
    """Returns the best response to an opponent, if that is stationary, was found, and has a choice to make."""
    reply = opponent.response.strategy
    if reply is None or opponent.strategy is None or game.actions[0].width == 1:
        return None
    return FoundStrategy(game, reply_name(opponent), reply_heading(opponent), 0, (reply, opponent.strategy))


def all_strategies(result: "Analysis") -> list[FoundStrategy]:
    """Returns the minimax strategies, and then the best responses to the stationary opponents."""
    replies = [stationary_reply(result.game, opponent) for opponent in result.opponents]
    return [*minimax_strategies(result), *filter(None, replies)]


def _minimax_heading(result: "Analysis", seat: int) -> str:
    """Names a player's strategy. One that is not proved best is headed by what it is proved to do."""
    if result.optimal[seat]:
        return strategy_name(result.game, seat)
    first, second = result.game.players
    lower, upper = digits.format_ends(result.guarantees, digits.reward_spread(result.game))
    if result.answer:
        keeps_low = result.minimises == (seat == 0)
        return f"{result.game.players[seat]}: keeps the value " + (
            f"at most {upper}" if keeps_low else f"at least {lower}"
        )
    if seat == 0:
        return f"{first}: guarantees at least {lower}"
    return f"{second}: holds {first} to at most {upper}"
