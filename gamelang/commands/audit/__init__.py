"""The `audit` command, which measures the regret of play that really happened.

Start with `api.py`. `hindsight.py` finds the best policy for a log, `baselines.py` measures other regrets, and
`counterfactual.py` works out what a learner would have earned. Logs are read by `gamelang.play.logs`.
"""
