"""The counts, mixed actions and memory of the runs, and playing a trained learner again."""

import pickle

import numpy as np
import pytest

import gamelang

RPS = "rock-paper-scissors"
PAYOFF = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
MIXED = {"feedback": "mixed", "baseline": "none"}


def first(*arguments, **options):
    return gamelang.simulate(*arguments, **options).results[0]


class Leader:
    """Follows the leader, or with probability 1/2 an action that it draws itself."""

    def start(self, seat):
        self.rng = seat.rng
        self.score = np.zeros(3)
        self.times = []

    def play(self, state):
        return int(self.rng.integers(3) if self.rng.random() < 0.5 else self.score.argmax())

    def update(self, outcome):
        self.score += outcome.payoffs
        self.times.append(outcome.t)


class Leaders:
    def start(self, seat):
        self.score = np.zeros((seat.runs, 3))

    def play_all(self, states):
        return self.score.argmax(axis=1)

    def update_all(self, outcomes):
        self.score += outcomes.payoffs


def test_the_counts_give_the_reward_and_the_memory():
    pairing = first(RPS, "hedge(0.1)", steps=50, runs=70, checkpoints=49)
    joint = pairing.joint
    assert isinstance(joint, np.ndarray) and joint.dtype == np.int64 and joint.shape == (70, 1, 3, 3)
    assert joint.dims == ("run", "state", "row", "col") and type(joint.sum(axis=0)) is np.ndarray
    assert (joint * PAYOFF).sum() / (70 * 50) == pytest.approx(pairing.reward.mean)
    assert joint.sel(run=69, row="paper", col="rock")[0] == joint[69, 0, 1, 0]
    assert pickle.loads(pickle.dumps(joint)).coords == joint.coords
    assert (pairing.memory["row"]["score"] == joint.sum(axis=(1, 2)) @ PAYOFF.T).all()

    weights = np.exp(0.05 * first(RPS, "hedge(0.1)", steps=48, runs=70).memory["row"]["score"])
    assert pairing.mixed_actions["row"].sel(step=49)[:, 0] == pytest.approx(weights / weights.sum(1, keepdims=True))


def test_actions_keep_their_labels_where_states_offer_different_ones():
    game = gamelang.parse("""
        state open: bool = true
        actions p: enter when open
        actions p: wait
        actions q: stay, leave
        transition open = not open
        reward p = if p == enter then 1 else 0
    """)
    pairing = first(game, "hedge", "uniform", steps=40, runs=2, baseline="none")
    assert pairing.joint.sel(state="false", p="enter").sum() == 0
    assert pairing.joint.sel(state="false", p="wait").sum() == 40
    assert (pairing.mixed_actions["p"].sel(state="false", action="wait") == 1).all()
    assert (pairing.memory["p"]["score"].sel(state="true", index="enter") == 20).all()
    for run, state, p, q, count in zip(*pairing.counts().values(), strict=True):
        assert pairing.joint.sel(run=run, state=state, p=p, q=q) == count


def test_a_large_joint_is_refused_with_a_way_forward():
    pairing = first(RPS, "hedge", steps=1)
    with gamelang.with_limits(bytes=4000), pytest.raises(gamelang.LimitError, match=r"counts\(\)"):
        _ = pairing.joint


def test_a_frozen_learner_keeps_its_next_mixed_action_in_either_seat():
    frozen = first(RPS, "hedge", steps=30, runs=3).frozen(run=2)
    following = first(RPS, "hedge", steps=31, runs=3).mixed_actions["row"][2, -1, 0]
    for mixed in first(RPS, frozen, frozen, steps=200, runs=2).mixed_actions.values():
        assert mixed[:, -1, 0] == pytest.approx(np.tile(following, (2, 1)))
    with pytest.raises(gamelang.UsageError, match="other states or actions"):
        first("prisoners-dilemma", frozen)


def test_resumed_learners_go_on_as_one_long_run_does():
    learners = "optimistic-hedge(start=[6, 3, 1])", "regret-matching"
    half = first(RPS, *learners, steps=20, **MIXED)
    rest = first(RPS, half.resumed("row"), half.resumed("col"), steps=20, **MIXED)
    assert rest.gaps["last"] == first(RPS, *learners, steps=40, **MIXED).gaps["last"]
    with pytest.raises(gamelang.UsageError, match="trained with --feedback mixed"):
        first(RPS, half.resumed())


def test_a_frozen_learner_still_follows_its_classifier():
    game = gamelang.parse(
        f"actions row: a, b, c\nactions col: a, b, c\nreward row = {PAYOFF.tolist()}\n"
        "strategy cycle = actions(me)[t % 3]"
    )
    trained = first(game, "fictitious-play", classifier="order(1)", steps=30, runs=2)
    again = first(game, trained.frozen(), steps=300, runs=3)
    assert again.reward.mean > 0.99
    assert (again.memory["row"]["score"] == trained.memory["row"]["score"][0]).all()


def test_a_learner_in_python_is_frozen_or_resumed_with_new_draws():
    trained = first(RPS, Leader, steps=20, runs=2)
    learner = trained.memory["row"]["learner"][1]
    assert (learner.score == PAYOFF @ trained.joint[1, 0].sum(axis=0)).all()

    frozen = first(RPS, trained.frozen(run=1), steps=60, runs=2)
    assert all((each.score == learner.score).all() for each in frozen.memory["row"]["learner"])
    one, other = frozen.joint.sum(axis=(1, 3))
    assert (one != other).any()
    assert first(RPS, trained.resumed(), steps=5, runs=1).memory["row"]["learner"][0].times == list(range(25))


def test_one_run_of_a_batched_learner_is_frozen():
    trained = first(RPS, Leaders, "uniform", steps=9, runs=6)
    leaders = trained.memory["row"]["learner"][0].score.argmax(axis=1)
    assert len(set(leaders)) > 1
    for run, leader in enumerate(leaders):
        assert first(RPS, trained.frozen(run=run), steps=5, runs=2, baseline="none").joint[:, 0, leader].sum() == 10


def test_a_saved_agent_plays_frozen_or_resumed(tmp_path):
    agent = gamelang.agent(RPS, "exp3")
    for _ in range(40):
        agent.observe(reward=float(agent.act() == "rock"))
    path = tmp_path / "my agent.npz"
    agent.save(path)
    agent.act()
    chances = list(agent.probabilities().values())

    assert first(RPS, str(path), steps=500, runs=1).mixed_actions["row"][0, -1, 0] == pytest.approx(chances)
    start, end = first(RPS, f"resumed({path})", steps=2000, runs=1, checkpoints=1).mixed_actions["row"][0, :, 0]
    assert start == pytest.approx(chances) and start.argmax() == 0 and end.argmax() == 1
