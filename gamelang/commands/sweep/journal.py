"""The finished cells of a sweep, kept beside its CSV as NAME.csv.sweep.

The file has one JSON object a line, and only grows. The first is `{"gamelang-sweep": VERSION, "command", "spec"}`.
Each other is a cell, `{"cell": KEY, "rows", "notes"}`, or the hash of a CSV that the sweep wrote, `{"csv": HASH}`.
A KEY starts with the release that worked the cell out, as in `0.2.0/`, except in the cells of 0.1.0.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gamelang.support import files
from gamelang.support.errors import GamelangError
from gamelang.tables.writing import write_table

VERSION = 1
_MARK = "gamelang-sweep"
_LONGEST_HEADER = 10_000
_FIRST_RELEASE = "0.1.0"


class Journal:
    def __init__(self, out: Path, command: str, spec: str, release: str) -> None:
        """Refuses an `out`, or a journal beside it, that is another's.

        Defaults and seeded numbers differ between releases, so `cells` has only those of this `release`, by key.
        `other_releases` has the rest, by release and key.
        """
        self.out, self.path = out, out.with_name(f"{out.name}.sweep")
        self.cells: dict[str, dict[str, Any]] = {}
        self.other_releases: dict[str, dict[str, dict[str, Any]]] = {}
        self._release = release
        self._header = {_MARK: VERSION, "command": command, "spec": spec}
        self._written: set[str] = set()
        files.check_outputs([out, self.path])
        if self.path.exists():
            self._read()
        self._check_csv()

    def add(self, key: str, answer: dict[str, Any]) -> None:
        self._append({"cell": f"{self._release}/{key}", **answer})

    def write_csv(self, headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
        self._check_csv()
        with files.atomic_write(self.out) as temporary:
            write_table(temporary, headers, rows)
            self._append(
                {"csv": files.checksum(temporary)}
            )  # first, so that the CSV is known whenever the process dies

    def _check_csv(self) -> None:
        if self.out.exists() and files.checksum(self.out) not in self._written:
            cause = "has changed since this sweep wrote it" if self._written else "exists, and is not this sweep's"
            raise GamelangError(f"{self.out} {cause}; move it away, or choose another --out")

    def _read(self) -> None:
        with self.path.open("rb") as file:
            header = _entry(file.readline(_LONGEST_HEADER))
            if not isinstance(version := header.get(_MARK), int):
                raise GamelangError(f"{self.path} is not the journal of a sweep; move it away, or choose another --out")
            if version > VERSION:
                raise GamelangError(f"{self.path} has the format {version}, which needs a newer gamelang")
            if any(header.get(name) != self._header[name] for name in ("command", "spec")):
                other = f"sweep {header.get('command')} {header.get('spec')}"
                raise GamelangError(f"{self.out} belongs to `{other}`; choose another --out")
            for entry in map(_entry, file):
                match entry:
                    case {"cell": str(key), "rows": list(rows), "notes": list(notes)}:
                        self._remember(key, {"rows": rows, "notes": notes})
                    case {"csv": str(digest)}:
                        self._written.add(digest)

    def _remember(self, stored_key: str, answer: dict[str, Any]) -> None:
        release, _, key = stored_key.rpartition("/")
        if release == self._release:
            self.cells[key] = answer
        elif re.fullmatch(r"[\w.+!-]*", release):  # it becomes part of a file's name
            self.other_releases.setdefault(release or _FIRST_RELEASE, {})[key] = answer

    def _append(self, entry: dict[str, Any]) -> None:
        """Each entry starts its own line, so one that was cut short spoils no other."""
        if not self.path.exists():
            files.write_text(self.path, json.dumps(self._header))
        try:
            with self.path.open("ab") as file:
                file.write(f"\n{json.dumps(entry)}".encode())
        except OSError as error:
            raise GamelangError(f"cannot write {self.path}: {str(error.strerror).lower()}") from None


def _entry(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(entry := json.loads(line), dict):
            return entry
    return {}
