"""The `check` command, which compiles a spec and describes it. Start with `api.py`."""
