"""How long the language server takes to answer, over stdio, and how long `format` takes."""

import statistics
import tempfile
import time
from pathlib import Path

from gamelang.language.formatting.formatter import format_source
from gamelang.support import files
from gamelang.support.errors import Source
from tests.commands.lsp.editor import Editor

TRIES = 9


def median_seconds(editor, text, request):
    """The median time from an edit to the answer to a request."""
    times = []
    for attempt in range(TRIES):
        started = time.perf_counter()
        editor.type(f"{text}let edited = {attempt}\n")
        request()
        times.append(time.perf_counter() - started)
        time.sleep(0.3)  # as between two words, so that the check ends
    return statistics.median(times)


def comparisons():
    editor = Editor(Path(tempfile.gettempdir(), "benchmark.game"))
    requests = {
        "diagnostics": editor.diagnostics,
        "hover": lambda: editor.hover("let ed|ited"),
        "completion": lambda: editor.completions("let e|dited"),
        "definition": lambda: editor.definition("let ed|ited"),
        "formatting": editor.format,
    }
    for name in ("admission", "jamming", "soccer"):
        text = files.read_text(files.bundled_specs()[name])
        for kind, request in requests.items():
            yield f"{kind} after an edit of {name}", None, median_seconds(editor, text, request), None
    editor.quit()

    for lines in (1_000, 10_000):
        source = Source("", "".join(f"let v{n} = max({n} * load + 1, 0)\n" for n in range(lines)))
        started = time.perf_counter()
        format_source(source)
        yield f"format, {lines:,} lines", None, time.perf_counter() - started, None
