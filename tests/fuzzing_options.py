"""Runs the commands with random options on random games. `python -m tests.fuzzing_options FIRST LAST` runs those seeds.

When this file is run as a script, the kernels check every index, so they are compiled into a cache of their own.
"""

import faulthandler
import io
import logging
import os
import random
import sys
import tempfile
import traceback
from pathlib import Path

import gamelang
from gamelang.commands.shared.display import plot, text
from gamelang.envelopes.kinds.registry import NAMES
from gamelang.play.players.registry import BUILT_IN
from gamelang.play.players.resolve import library
from gamelang.play.regret.registry import BASELINES
from gamelang.support import cache

LIMITS = {"members": 300, "policies": 5000, "histories": 20_000, "nodes": 2000}
PROGRAMS = """
strategy first = actions(me)[0]
strategy cycle = actions(me)[t % len(actions(me))]
strategy echo = actions(me)[if t < 3 then 0 else index(last(other, 3)) % len(actions(me))]
strategy deep = actions(me)[if t < 1 then 0 else index(last(other, t)) % len(actions(me))]
strategy secret { memory k = uniform(0..2) each episode  play actions(me)[k % len(actions(me))] }
strategy moody {
  memory k: 0..2
  play {actions(me)[k % len(actions(me))]: 0.8, actions(me)[0]: 0.2}
  update { if reward > 0 { k = uniform(0..2) } }
}
strategy guided = actions(me)[context("t") % len(actions(me))]
learner attentive {
  memory k = 0
  play actions(me)[k % len(actions(me))]
  update { k = context("t") + (context("reward") > 0) }
}
classifier shift = context("t") % 2
family every(k in 1..) = actions(me)[if t % k == 0 then len(actions(me)) - 1 else 0]
family thrice(k in 1..3) = every(3 * k)
strategy noisy {
  memory x = gumbel(0, 1)
  play actions(me)[if x > 0 then 0 else len(actions(me)) - 1]
  update { let scale = beta(2, 1)  x = normal(reward, scale) }
}
classifier far = 600 + t % 3
classifier below = -1 - t % 2
classifier each_stage = t
classifier pair = (t % 2, state)
"""
STRATEGIES = ["first", "cycle", "echo", "deep", "secret", "moody", "every(2)", "automata[5]", "machines[7]", "uniform"]
STRATEGIES += ["thrice(2)", "noisy"]
EXPERTS = ["pure", "every", "every[:5]", "markov", "lookup(1)", "automata[:9]", "echo, secret, minimax", "hedge, deep"]
EXPERTS += ["thrice", "noisy, thompson-sampling"]
CLASSIFIERS = ["far", "below", "each_stage", "pair", "order", "order(1)", "order(6)"]
STATES = ["start", "0", "s=1", "s=0, step=0", "(s = 2)", "s=9", "s=1, s=1", "z=1", "=", ""]
COMMANDS = ["simulate"] * 5 + ["audit", "analyze"] * 2 + ["fit", "tournament", "attack", "check", "evaluate", "convert"]


def random_spec(rng):
    """Returns the source of a small random game, with all of `PROGRAMS`."""
    states = rng.choice([1, 1, 2, 3])
    rows = rng.choice([1, 2, 2, 3, 5])
    columns = rng.choice([1, 2, 2, 3, 9])

    def formula():
        return " + ".join(f"{rng.randrange(4)} * {name}" for name in rng.sample(["a", "b", "s", "luck"], 3))

    def menu(count):
        return f"0..{count - 1}" if rng.random() < 0.7 else f"min(s, {count - 1})..{count - 1}"

    luck = ["0", "bernoulli(p)", f"uniform(0..{states})"] * 2 + ["poisson(p)", "geometric(0.8)"]
    goals = ["false", f"s == {states - 1}", "s == 1 else -inf", "s == 2 else inf"]
    lines = [
        "param p = 0.3 param bonus = 0",
        f"state s: 0..{states - 1} = {rng.choice(['0', f'uniform(0..{states - 1})'])}",
        f"actions a: {menu(rows)} actions b: {menu(columns)}",
        f"chance luck = {rng.choice(luck)}",
        f"transition s = ({rng.choice([formula(), 'luck', 'luck + b', 'luck + a * b'])}) % {states}",
        f"reward a = (({formula()} + a * b) % 5 - 2 + bonus) * {rng.choice([1, 1, 1, 0, 1e-9, 1e9])}",
        rng.choice(["", "", f"reward b = ({formula()}) % 3"]),
        rng.choice(["", "", f"signal = ({formula()}) % 2"]),
        rng.choice(["", "", "", "discount = 0.9", "horizon = 1", "horizon = 3", f"duration = 1 + ({formula()}) % 3"]),
    ]
    if "duration" not in lines[-1] and rng.random() < 0.3:
        lines.append(f"until {rng.choice(goals)}")
    return "\n".join([*lines, PROGRAMS])


def survives(seed, folder, plots=False):
    """Whether one random command ran, rather than being refused. Any failure but a GamelangError is raised."""
    rng = random.Random(seed)

    def sometimes(**choices):
        return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.3}

    learners = [name for name, each in library().programs.items() if each.kind == "learner"]
    learners += [name.replace("dominate", 'dominate("hedge")') for name in BUILT_IN]
    learner = rng.choice(learners * 3 + STRATEGIES)
    opponent = rng.choice(STRATEGIES * 4 + learners)

    baselines = [name.replace("(k)", f"({rng.choice([0, 1, 4, 12])})") for name in BASELINES]
    shared = {"runs": rng.choice([1, 2, 3, 9, 65]), "seed": seed, "time_limit": 0.3}
    shared |= sometimes(experts=EXPERTS, classifier=CLASSIFIERS) | sometimes(baseline=baselines)
    shared |= sometimes(baseline=baselines)  # a second draw, which makes a baseline likelier
    if shared.get("classifier") == "order":
        shared["refine"] = "time"
    playing = {"steps": rng.choice([1, 2, 7, 40, 300]), **sometimes(noise=[0.1, 1])}
    playing |= sometimes(feedback=["actions", "reward", "signal", "policy", "mixed", "mixed", None, None])

    log = Path(folder, "log.csv")
    with gamelang.with_limits(**LIMITS):
        try:
            game = gamelang.parse(random_spec(rng))
            match rng.choice(COMMANDS):
                case "simulate":
                    files = sometimes(out=[Path(folder, "curves.csv")], trace=[log])
                    result = gamelang.simulate(game, learner, opponent, **shared, **playing, **files)
                case "audit":
                    gamelang.simulate(game, "uniform", opponent, steps=playing["steps"], baseline="none", trace=log)
                    shared |= sometimes(classifier=["shift"])
                    learner = rng.choice([learner, learner, "guided", "attentive"])
                    result = gamelang.audit(game, log, learner=learner, **shared)
                case "fit":
                    gamelang.simulate(game, "uniform", opponent, steps=playing["steps"], baseline="none", trace=log)
                    params = rng.sample(["p", "bonus"], rng.randrange(3))
                    result = gamelang.fit(game, log, param=params, **sometimes(out=[Path(folder, "fitted.game")]))
                case "tournament":
                    result = gamelang.tournament(game, [learner, opponent], **shared, **playing)
                case "attack":
                    result = gamelang.attack(game, learner, **shared, **playing, **sometimes(dominate=[True]))
                case "check":
                    programs = ["cycle", "moody", "secret", "deep", "every", "thrice", "far", ["first", "echo"]]
                    result = gamelang.check(game, **sometimes(state=STATES) | sometimes(state=STATES, program=programs))
                case "evaluate":
                    return bool(repr(gamelang.evaluate(game, rng.choice(STRATEGIES), opponent)))
                case "convert":
                    out = Path(folder, f"converted{rng.choice(['.game', '.npz', '.nfg', '.csv'])}")
                    gamelang.convert(game, out)
                    result = gamelang.check(out)
                case _:
                    choices = sometimes(grid=[3], ties=["first"], counts=["signals", "joint"], envelope=NAMES)
                    choices = rng.choice([{"against": opponent, **choices}] * 2 + [{}, {"value_only": True}])
                    result = gamelang.analyze(game, time_limit=0.3, **choices)
            if plots and rng.random() < 0.3:
                plot(result).savefig(io.BytesIO(), dpi=20)
        except gamelang.GamelangError as error:
            assert error.render()
            return False
    return bool(text(result) and result.to_json())


if __name__ == "__main__":
    logging.disable()  # notices would bury the faults
    faults = []
    ran = 0
    sys.unraisablehook = faults.append  # a routine cannot raise, so its IndexError arrives here
    os.environ.update(NUMBA_BOUNDSCHECK="1", GAMELANG_CACHE=str(cache.folder("checked")))
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        faulthandler.dump_traceback_later(300, exit=True)  # a hang is a fault too
        try:
            with tempfile.TemporaryDirectory() as scratch:
                ran += survives(number, scratch, plots=True)
            assert not faults, f"{faults[0].exc_value!r} in {faults[0].object}"
        except Exception:
            print(f"seed {number}: {traceback.format_exc(-3)}", flush=True)
        faults.clear()
    print(f"{ran} ran")
