"""Runs gamelang beside its peers on the same work, checks that the answers agree, and prints the ratios.

uv run --group peers python -m benchmarks [NAME …]
"""

import os
import sys
from importlib import import_module

NAMES = [
    "engine",
    "learners",
    "self_play",
    "tournament",
    "approach",
    "episodic",
    "agent",
    "audit",
    "fit",
    "backtest",
    "compiling",
    "values",
    "goals",
    "prism",
    "equilibria",
    "envelopes",
    "processes",
    "editor",
]

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print("| Work | Peer | Ours (s) | Peer (s) | Peer ÷ ours |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or NAMES:
        for work, peer, ours, theirs in import_module(f"benchmarks.{name}").comparisons():
            if peer is None:  # no other tool does this work
                print(f"| {work} | | {ours:.3g} | | |", flush=True)
            else:
                print(f"| {work} | {peer} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.3g} |", flush=True)
