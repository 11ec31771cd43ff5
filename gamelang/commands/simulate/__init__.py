"""The `simulate` command. Start with `api.py`; the matches themselves are run by `gamelang.play.matches`."""
