"""A folder for each command: its function, its result, its text, its plot and its flags."""
