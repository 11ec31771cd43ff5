"""Every kind of player, restored from its state into a new block, goes on exactly as the original does."""

import io

import numpy as np
import pytest

from gamelang.play.engine.block import Block
from gamelang.play.engine.mixes import MixSampler
from gamelang.play.engine.totals import Totals
from gamelang.play.players.registry import BUILT_IN
from gamelang.play.players.resolve import library
from gamelang.play.players.schedule import make_schedule, pure_strategies
from tests.games import CALLING, GUARDED
from tests.play.episodic import brute_force, games
from tests.playing import load, parse, seated

STAGES = 400
SAVED_AFTER = [0, 1, 3, 9, 37, 80, 210]  # with the ends of episodes, of blocks of experts and of levels among them
PROGRAM_LEARNERS = [name for name, source in library().programs.items() if source.kind == "learner"]

REPEATED = (
    CALLING
    + """
strategy secretive { memory side = uniform([heads, tails])  play side  update { side = uniform([side, side, other]) } }
strategy echo = if t < 3 then heads else last(other)
family late(k in 1..) { memory seen = 0  play if seen > 5 * k then tails else heads  update { seen += other == tails } }
classifier streak { memory n = 0  class min(n, 5)  update { n = if other == heads then n + 1 else 0 } }
"""
)

GAMES = {
    "repeated": lambda: parse(REPEATED),
    "guarded": lambda: parse(GUARDED),
    "three actions": lambda: load("rock-paper-scissors"),
    "steering": lambda: load("steering"),
    "single controller": lambda: load("single-controller"),
    "episodic": lambda: games.random_game(1),
    "with experts": lambda: brute_force.random_game(1),
}

CASES = [
    *[("guarded", learner, learner, {}) for learner in PROGRAM_LEARNERS],
    ("guarded", "minimax", "uniform", {}),
    ("repeated", "secretive", "echo", {}),
    ("repeated", "automata[100]", "machines[200]", {}),
    ("repeated", "hedge", "secretive", {"experts": ["secretive", "late", "every", "uniform", "calibrated"]}),
    ("repeated", "hedge", "secretive", {"classifier": "streak"}),
    ("repeated", "hedge", "uniform", {"classifier": "order(12)"}),
    ("repeated", "hedge", "uniform", {"classifier": "order", "refine": "class"}),
    ("repeated", "hedge", "uniform", {"classifier": "order", "refine": "time"}),
    ("guarded", "q-learning", "uniform", {"experts": ["pure", "automata"], "classifier": "order(4)"}),
    ("repeated", 'dominate("hedge")', "secretive", {}),
    ("three actions", "approach", "blackwell", {}),
    ("steering", "approach", "blackwell", {}),
    ("steering", "approach", "approach", {}),
    ("three actions", "calibrated", "hedge", {}),
    ("single controller", "calibrated", "uniform", {}),
    ("episodic", "op-exp3", "wary", {}),
    ("episodic", "op-exp3", "op-exp3", {}),
    ("episodic", "adaptive-op-exp3", "switching", {}),
    ("episodic", "adaptive-op-exp3", "wary", {}),
    ("with experts", "op-exp3", "moody", {"experts": ["echo", "moody", "coin"]}),
]


def flattened(state, prefix=""):
    entries = {}
    for key, value in state.items():
        if isinstance(value, dict):
            entries |= flattened(value, f"{prefix}{key}/")
        else:
            entries[prefix + key] = value
    return entries


def through_npz(state):
    """The state as it comes back from a file that allows no pickles."""
    file = io.BytesIO()
    np.savez(file, **flattened(state))
    file.seek(0)
    restored = {}
    for path, array in np.load(file, allow_pickle=False).items():
        *folders, name = path.split("/")
        place = restored
        for folder in folders:
            place = place.setdefault(folder, {})
        place[name] = array
    return restored


def new_block(game, factories):
    block = Block(game, factories, range(2, 5), seed=3, noise=0.05)
    block.observers += [Totals().bind(block), MixSampler(STAGES, runs=5).bind(block)]
    for player in block.players:
        player.reveal()
    return block


def ending(block):
    """Plays to the end, and returns what can be seen of the whole run without asking for a state."""
    block.play_until(STAGES)
    totals, sampler = (observer.read() for observer in block.observers)
    return [
        totals,
        sampler["samples"][0].mixes().rows,
        block.stage.actions,
        [player.metrics() for player in block.players],
        [player.memory() for player in block.players],
        [player.remembered(0) for player in block.players],
    ]


def check_restoring(game, factories, store=through_npz):
    original = new_block(game, factories)
    states = []
    for time in SAVED_AFTER:
        original.play_until(time)
        states.append(original.get_state())
    expected = ending(original)

    # One block takes every state, so that it must also forget a later one, and shrink.
    restored = new_block(game, factories)
    for state in reversed(states):
        restored.set_state(store(state))
        np.testing.assert_equal(ending(restored), expected)


@pytest.mark.parametrize(("game", "first", "second", "options"), CASES, ids=str)
def test_a_restored_player_goes_on_as_the_original(game, first, second, options):
    game = GAMES[game]()
    check_restoring(game, seated(game, first, second, stages=STAGES, **options))


def test_every_built_in_has_a_case():
    covered = {text.partition("(")[0].replace("-", "_") for _, *players, _ in CASES for text in players}
    assert covered >= BUILT_IN.keys()


def test_the_adaptive_learner_can_be_restored_at_every_step_of_an_episode():
    game = games.random_game(1)
    factories = seated(game, "adaptive-op-exp3", "switching", stages=STAGES)
    original = new_block(game, factories)
    restored = new_block(game, factories)
    for time in range(1, 60):
        restored.set_state(original.get_state())
        original.play_until(time)
        restored.play_until(time)
        assert (restored.players[0].probabilities == original.players[0].probabilities).all()


def test_a_schedule_is_restored():
    game = parse(REPEATED)
    learner, _ = seated(game, "hedge", "uniform")
    check_restoring(game, [learner, make_schedule("phases", game, pure_strategies(game), np.arange(20) % 2, length=17)])


class Imitator:
    def start(self, seat):
        self.rng = seat.rng
        self.seen = [0]

    def play(self, state):
        return self.seen[self.rng.integers(len(self.seen))]

    def update(self, outcome):
        self.seen.append(int(outcome.other))


class ManyImitators:
    def start(self, seat):
        self.seat = seat
        self.seen = [np.arange(seat.runs) % 2]

    def play_all(self, states):
        return [self.seen[rng.integers(len(self.seen))][run] for run, rng in enumerate(self.seat.rngs)]

    def update_all(self, outcomes):
        self.seen.append(outcomes.other)


def test_python_learners_are_restored_with_their_random_generators():
    game = parse(REPEATED)
    check_restoring(game, seated(game, Imitator, ManyImitators), store=lambda state: state)


def test_a_python_learners_state_can_be_used_twice_and_shares_the_game():
    game = parse(REPEATED)
    block = new_block(game, seated(game, Imitator, ManyImitators))
    state = block.get_state()
    block.set_state(state)
    block.play_until(5)
    assert state["players"]["0"]["learners"][0].seen == [0]
    assert state["players"]["1"]["learners"][0].seat.game is game


def test_the_state_of_another_player_is_refused():
    game = load("rock-paper-scissors")
    hedge, swap = (new_block(game, seated(game, learner, "uniform")) for learner in ("hedge", "swap-regret"))
    with pytest.raises(ValueError, match=r"does not fit: BoundProgram\.memory"):
        swap.set_state(hedge.get_state())
