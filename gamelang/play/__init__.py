"""Playing games: everything between a loaded game and the numbers that a command reports about play.

`engine` is the native play loop, and the place to start reading. `players` holds the strategies and learners, `regret`
the baselines that they are compared with, and `episodic` the policies of games with a horizon. `matches` seats, runs
and scores players, `logs` reads recorded play, and `export` writes players as source text.
"""
