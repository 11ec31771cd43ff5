"""What several commands use: flags, JSON, terminal text and plot styles. Start with `display.py`."""
