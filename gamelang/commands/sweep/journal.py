"""Stores the finished cells of a sweep beside its CSV, as NAME.csv.sweep, so that a stopped sweep can go on.

The file has one JSON object a line, and only grows. The first is `{"gamelang-sweep": VERSION, "command", "spec"}`.
Each other is a cell, `{"cell": KEY, "rows", "notes"}`, or the hash of a CSV that the sweep wrote, `{"csv": HASH}`.
A KEY starts with the release that worked the cell out, as in `0.2.0/`, except in the cells of 0.1.0.
"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gamelang.support import files
from gamelang.support.errors import GamelangError
from gamelang.tables.writing import write_table

VERSION = 1
_FORMAT_KEY = "gamelang-sweep"
_LONGEST_HEADER = 10_000
_FIRST_RELEASE = "0.1.0"


class Journal:
    """The journal of one CSV file.

    Attributes:
        out: The CSV file.
        path: The journal's own file.
        cells: The answers that this release had stored when the journal was opened, by key.
        other_releases: The answers of other releases, by release and key. They are not reused, because defaults and
            seeded numbers differ between releases.
    """

    def __init__(self, out: Path, command: str, spec: str, release: str) -> None:
        """Reads the journal if there is one. Nothing is written until the first answer is added.

        Args:
            out: The CSV file.
            command: "analyze" or "simulate".
            spec: The name of the spec's file.
            release: The version of gamelang that is running.

        Raises:
            GamelangError: If the CSV or the journal exists, and is not this sweep's.
        """
        self.out = out
        self.path = out.with_name(f"{out.name}.sweep")
        self.cells: dict[str, dict[str, Any]] = {}
        self.other_releases: dict[str, dict[str, dict[str, Any]]] = {}
        self._release = release
        self._header = {_FORMAT_KEY: VERSION, "command": command, "spec": spec}
        self._csv_checksums: set[str] = set()
        files.check_outputs([out, self.path])
        if self.path.exists():
            self._read()
        self._check_csv()

    def add(self, key: str, answer: dict[str, Any]) -> None:
        """Stores the `rows` and `notes` of one cell."""
        self._append({"cell": f"{self._release}/{key}", **answer})

    def write_csv(self, headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
        """Replaces the CSV atomically, unless somebody has changed it since the sweep wrote it."""
        self._check_csv()
        with files.atomic_write(self.out) as temporary:
            write_table(temporary, headers, rows)
            # The checksum is stored before the CSV appears, so that the CSV is recognized whenever the process dies.
            self._append({"csv": files.checksum(temporary)})

    def _check_csv(self) -> None:
        if self.out.exists() and files.checksum(self.out) not in self._csv_checksums:
            cause = (
                "has changed since this sweep wrote it" if self._csv_checksums else "exists, and is not this sweep's"
            )
            raise GamelangError(f"{self.out} {cause}; move it away, or choose another --out")

    def _read(self) -> None:
        with self.path.open("rb") as file:
            self._check_header(_parse_entry(file.readline(_LONGEST_HEADER)))
            for entry in map(_parse_entry, file):
                match entry:
                    case {"cell": str(key), "rows": list(rows), "notes": list(notes)}:
                        self._remember(key, {"rows": rows, "notes": notes})
                    case {"csv": str(digest)}:
                        self._csv_checksums.add(digest)

    def _check_header(self, header: dict[str, Any]) -> None:
        version = header.get(_FORMAT_KEY)
        if not isinstance(version, int):
            raise GamelangError(f"{self.path} is not the journal of a sweep; move it away, or choose another --out")
        if version > VERSION:
            raise GamelangError(f"{self.path} has the format {version}, which needs a newer gamelang")
        if any(header.get(name) != self._header[name] for name in ("command", "spec")):
            other = f"sweep {header.get('command')} {header.get('spec')}"
            raise GamelangError(f"{self.out} belongs to `{other}`; choose another --out")

    def _remember(self, stored_key: str, answer: dict[str, Any]) -> None:
        release, _, key = stored_key.rpartition("/")
        if release == self._release:
            self.cells[key] = answer
        elif re.fullmatch(r"[\w.+!-]*", release):  # it becomes part of a file's name
            self.other_releases.setdefault(release or _FIRST_RELEASE, {})[key] = answer

    def _append(self, entry: dict[str, Any]) -> None:
        """Adds an entry. The line break comes before it, so that an entry that was cut short spoils no other."""
        if not self.path.exists():
            files.write_text(self.path, json.dumps(self._header))
        try:
            with self.path.open("ab") as file:
                file.write(f"\n{json.dumps(entry)}".encode())
        except OSError as error:
            raise GamelangError(f"cannot write {self.path}: {str(error.strerror).lower()}") from None


def _parse_entry(line: bytes) -> dict[str, Any]:
    """Returns the object on a line, or an empty one if the line is damaged."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}
