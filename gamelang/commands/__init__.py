"""The commands, with a folder for each. `simulate` is a good one to read first.

Every folder has the same shape, beside the modules that do the command's own work:

    api.py     The public function, such as `gamelang.simulate`.
    result.py  The classes that the function returns, with their tables and JSON.
    text.py    `text(result)`, which is what the command prints.
    plot.py    `draw(result, figure)`, if the command has a plot. It is imported only for a plot.
    cli.py     `command`, which has the flags. It imports `api` only when it runs, to keep `--help` quick.
"""
