"""The function `evaluate`, which is in the Python API only. Start with `api.py`."""
