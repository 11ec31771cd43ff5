"""Recorded play: reads a log of past decisions, and runs it through the engine.

Start with `logs`, which defines `Log`. `reward_logs` reads a log that has no spec, `spec_logs` the log of a spec's
game, and `replay` runs a `Log` through the engine, with or without a learner in P1's place. `bandit_logs` reads a log
that has only the chosen actions' rewards, and `off_policy` estimates from it what other policies would have earned.
"""
