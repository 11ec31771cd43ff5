"""Baselines: what a learner's reward is compared with, to give its regret.

Start with `baseline`, which defines the interface, and `registry`, which lists the baselines by name. Each baseline
tallies something while the game is played, and afterwards turns its tallies into a regret for every run.
"""
