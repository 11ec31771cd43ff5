"""The compiler of .game files, with a folder for each pass."""
