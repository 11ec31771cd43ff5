"""The `format` command. Start with `api.py`; the style is in `gamelang.language.formatting`."""
