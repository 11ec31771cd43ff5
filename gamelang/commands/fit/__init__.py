"""The `fit` command, which estimates a spec's params and the opponent's strategy from a log.

Start with `api.py`. `trials.py` explores the values that the spec allows, and `counts.py` reduces the log to counts.
`likelihood.py` fits the params that decide probabilities, and `means.py` those that decide only amounts; both use
`optimise.py` and `identify.py`. `goodness.py` tests the fit, and `opponent.py` estimates the strategy.
"""
