"""The entry point of the command line. Start with `main.py`; each subcommand's flags are in `gamelang.commands`."""
