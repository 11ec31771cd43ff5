"""The `sweep` command, which runs `analyze` or `simulate` at every point of a grid of parameters.

Messages and stored files call a grid point a *cell*. Start with `api.py`. `grid.py` lists the points, and `journal.py`
keeps the finished ones. A point goes through `dispatch.py` and `processes.py` to `worker.py`, which runs in another
process and reads the copies of the user's files that `inputs.py` makes.
"""
