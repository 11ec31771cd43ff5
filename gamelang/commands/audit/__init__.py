"""The `audit` command, which measures the regret of play that really happened.

Start with `api.py`. `out_of_sample.py` scores a policy learned from earlier rows, as does `holdout.py` where P1 steers
the state. `hindsight.py` finds the best policy for a log, `baselines.py` measures other regrets, and
`counterfactual.py` works out what a learner would have earned. `bandit.py` audits a log that has only the chosen
actions' rewards. Logs are read by `gamelang.play.logs`.
"""
