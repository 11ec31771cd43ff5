"""The `examples` command, which lists or prints the specs that come with gamelang. Start with `api.py`."""
