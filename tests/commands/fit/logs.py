"""Logs of known systems, drawn without gamelang."""

import numpy as np

QUEUE = """
param load = 0.6  # of arrivals
param quick = 0.5
param sluggish = 0.5
param capacity = 6
param cost = 0.1
actions gate: reject
actions gate: admit when queue < capacity
actions server: fast, slow
state queue: 0..capacity
chance arrives = bernoulli(load)
chance serves = bernoulli(if server == fast then quick else sluggish)
let enters = arrives and gate == admit
transition queue = max(0, queue + enters - serves)
reward gate = 2 * enters - cost * queue
"""


def queue_log(rows, seed=0, load=0.45, quick=0.7, sluggish=0.2, cost=0.1, tiring=0.0, without=()):
    """Plays `QUEUE`. A server that is `tiring` is slower at a queue of 3, which the spec does not allow."""
    log = {"queue": [], "gate": [], "server": [], "reward": []}
    queue = 0
    for draws in np.random.default_rng(seed).random((rows, 4)).tolist():
        admits = queue < 6 and draws[0] < 0.8
        is_fast = draws[1] < 0.6
        enters = admits and draws[2] < load
        serves = draws[3] < (quick if is_fast else sluggish) * (1 - tiring * (queue == 3))
        log["queue"].append(queue)
        log["gate"].append("admit" if admits else "reject")
        log["server"].append("fast" if is_fast else "slow")
        log["reward"].append(2 * enters - cost * queue)
        queue = max(0, queue + enters - serves)
    return {name: column for name, column in log.items() if name not in without}


def rewards(*counts):
    """Returns a log whose rewards are 0, 1, 2 and so on, so many times each."""
    return {"reward": np.repeat(np.arange(len(counts)), counts)}
