"""Games as PettingZoo and Gymnasium environments, for agents that are trained outside gamelang.

`make.py` has the two public functions. `parallel.py` and `single.py` adapt a `Session`, which steps the engine, to each
library's interface. `agent.py` turns a seat's view of play into observations.
"""
