"""The `tournament` command, which plays a round robin. Start with `api.py`."""
