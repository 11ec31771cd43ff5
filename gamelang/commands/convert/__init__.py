"""The `convert` command. Start with `api.py`; the readers and writers are in `gamelang.formats`."""
