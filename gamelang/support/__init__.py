"""Plumbing that every layer uses, and that knows nothing about games.

- `errors`: the exceptions that users see. Start reading here.
- `limits`: the sizes past which a job is refused.
- `arguments` and `checks`: reading and checking what users pass to public functions.
- `progress` and `threads`: progress bars, deadlines, and running native code in the background.
- `pipes`: child processes, and the pipes to them.
- `files` and `cache`: users' files, and gamelang's own.
- `jit` and `native`: compiling functions with Numba.
- `lazy`: importing a module only when it is needed.
"""
