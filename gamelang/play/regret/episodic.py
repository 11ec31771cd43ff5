"""Regret against the best policy in hindsight: the one that expects most from the policies that the opponent had.

An opponent's policy in an episode is its program with the memory that it had at the episode's start. So its reactions
within an episode are allowed for, and those across episodes are not.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.episodic.beliefs import MixtureResponses, Observations, best_responses_to_mixtures
from gamelang.play.episodic.classes import Enumerated, Factorised, Listed, PolicyClass, factorises, too_many_markov
from gamelang.play.episodic.evaluation import first_policies
from gamelang.play.episodic.histories import Histories
from gamelang.play.episodic.model import count_histories, horizon_of, layer_start, true_model
from gamelang.play.episodic.policy_store import PolicyStore
from gamelang.play.episodic.revealing import traits_of, why_hidden
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.solvers.product import observations_of_outcomes
from gamelang.support import limits
from gamelang.support.errors import UsageError

_CAPACITY = 1024  # distinct policies that a run keeps before they are added to its scores
_WORDS_KEPT = 2**17  # in a run; large snapshots lower the capacity
_FEW_POLICIES = 16  # for which beliefs are quicker than a large table of histories
_FEW_SCORES = 4096  # for which a table is quicker than beliefs
_INSTEAD = "or measure against a few policies, as with --experts pure --baseline expert-policies"


class _PolicyBaseline(Baseline):
    """A baseline whose observer reads "best": the total that the best policy of some class expects."""

    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.game = context.game
        self._scored = context.scored
        horizon_of(context.game, f"the baseline `{name}`")

    def obstacle(self, opponent: PlayerFactory) -> str | None:
        reason = why_hidden(self.game, opponent)
        if reason is None:
            return None
        return f"{reason}; measure against its actions instead, as with --baseline bayes"

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["best"] / played.time - played.earned)}


class MarkovPolicies(_PolicyBaseline):
    """The baseline `markov-policies`: the best policy that depends only on the step and the state."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._too_many = too_many_markov(self.game, 0)
        members = Factorised(self.game, 0) if self._too_many else Enumerated(self.game, 0)
        self.bytes_per_run = 8 * members.size

    def obstacle(self, opponent: PlayerFactory) -> str | None:
        traits = traits_of(opponent)
        if self._too_many and not (factorises(self.game, 0, traits) or (traits.markov and traits.fixed)):
            return f"{self._too_many}; {_INSTEAD}"
        return super().obstacle(opponent)

    def bind(self, block: Block) -> Observer:
        traits = traits_of(block.factories[1])
        if factorises(self.game, 0, traits):
            return _ClassScores(block, self._scored, Factorised(self.game, 0))
        if traits.markov and traits.fixed and (self._too_many or Enumerated(self.game, 0).size > _FEW_SCORES):
            return _GeneralScores(
                block, self._scored, None
            )  # a decision process, where some Markov policy is best of all
        return _ClassScores(block, self._scored, Enumerated(self.game, 0))


class ExpertPolicies(_PolicyBaseline):
    """The baseline `expert-policies`: the best expert, taking each as the policy that it has in its first episode."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        if context.experts is None:
            raise UsageError(f"the baseline `{name}` needs --experts")
        self._class = Listed(self.game, first_policies(self.game, context.experts.factories(), 0))
        self.bytes_per_run = 8 * self._class.size

    def bind(self, block: Block) -> Observer:
        return _ClassScores(block, self._scored, self._class)


class GeneralPolicies(_PolicyBaseline):
    """The baseline `general-policies`: the best policy that may depend on the episode's history."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        counts = count_histories(true_model(self.game))
        fits = counts.sum() <= limits.limit("histories")
        self._histories = Histories(self.game, counts.astype(np.int64)) if fits else None
        self.bytes_per_run = 24 * self._histories.size if self._histories else 0

    def bind(self, block: Block) -> Observer:
        return _GeneralScores(block, self._scored, self._histories)


class _ClassScores(Observer):
    """Adds up what each member of a class expects, one distinct policy of the opponent at a time."""

    state_fields: ClassVar[tuple[str, ...]] = ("_store", "_scores")

    def __init__(self, block: Block, scored: Game, members: PolicyClass | None) -> None:
        stage = block.stage
        opponent = block.factories[1]
        affordable = 8 * _WORDS_KEPT // (opponent.bytes_per_run + 1)
        self._capacity = max(2 * _FEW_POLICIES, min(_CAPACITY, affordable))
        store = PolicyStore(block.players[1], opponent, pause_at=self._capacity, capacity=self._capacity)
        self._store = store
        self.before = store.before
        self.after = store.after

        # An anchored policy is known for one first state only, which then has all of its episode's weight.
        start = stage.game.start[: layer_start(stage.game)[1]]
        self._start = np.ones_like(start) if store.unfolder.anchored else start
        self._model = true_model(scored)
        self._members = members
        self._scores = np.zeros((len(stage), members.size if members else 0))
        self._add_calls = []  # for each run, the call that moves its stored policies into its scores
        if members:
            evaluator = members.against(store.unfolder.plan, stage.status)
            weights = np.zeros_like(start)
            for run, scores in enumerate(self._scores):
                add = evaluator(self._model, weights, scores)
                self._add_calls.append(store.for_each_entry(run, self._start, weights, add))

    def prepare(self) -> None:
        for run in np.flatnonzero(self._store.stored_policies.size == self._capacity).tolist():
            self._make_room(run)

    def _make_room(self, run: int) -> None:
        self._store.unfolder.run([self._add_calls[run]])
        self._store.clear(run)

    def read(self) -> Readings:
        return {"best": self._best(np.arange(len(self._scores)))}

    def _best(self, runs: np.ndarray) -> np.ndarray:
        """Brings the scores of the given runs up to date, and returns the total of each run's best member."""
        assert self._members
        self._store.unfolder.run([self._add_calls[run] for run in runs])
        return self._members.best(self._scores if len(runs) == len(self._scores) else self._scores[runs])


class _GeneralScores(_ClassScores):
    """Finds the best general policy.

    A run uses a graph of beliefs while its opponent has had few policies, and then the table of histories, if it fits.
    """

    state_fields = ("_by_history",)

    def __init__(self, block: Block, scored: Game, histories: Histories | None) -> None:
        super().__init__(block, scored, histories)
        self._game = block.stage.game
        self._by_history = np.full(len(block.stage), histories is not None and histories.size <= _FEW_SCORES)

    def _make_room(self, run: int) -> None:
        if not self._members:
            histories = int(count_histories(self._model).sum())
            what = f"`{self._store.unfolder.name}` has had {self._capacity:,} policies, and the game has {{}} histories"
            limits.require("histories", histories, what, _INSTEAD)
        self._by_history[run] = True
        super()._make_room(run)

    def read(self) -> Readings:
        stored = self._store.stored_policies
        if self._members:
            self._by_history |= stored.size > _FEW_POLICIES
        best = np.zeros(len(self._by_history))
        if self._by_history.any():
            best[self._by_history] = self._best(np.flatnonzero(self._by_history))

        known: dict[tuple[bytes, bytes], float] = {}  # runs often have the same policies and counts
        for run in np.flatnonzero(~self._by_history).tolist():
            counts = stored.counts[run, : stored.size[run]]
            key = (counts.tobytes(), stored.signatures[run, : stored.size[run]].tobytes())
            if key not in known:
                known[key] = self._best_by_beliefs(run, counts)
            best[run] = known[key]
        return {"best": best}

    @cached_property
    def _observations(self) -> Observations:
        return Observations(observations_of_outcomes(self._game), self._model.probability)

    def _best_by_beliefs(self, run: int, counts: np.ndarray) -> float:
        """Returns the total of the best response to a run's stored policies, given how often each was used."""
        graph = self._store.beliefs(run, self._observations, _INSTEAD)
        responses = MixtureResponses.blank(graph, counts[:, None].astype(float))
        best_responses_to_mixtures(self._model, graph, responses)()
        roots = graph.root[graph.root >= 0]
        episodes = (graph.likelihood[roots] > 0) @ counts * self._start[graph.root >= 0]
        return episodes @ responses.value[roots, 0]
