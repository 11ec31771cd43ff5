"""The user's cache: compiled kernels, parser tables, and the checksums of outputs.

Losing it costs only time, or a needless copy of an output, so no failure here is an error.
"""

import functools
import hashlib
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parent.parent
_DAYS_KEPT = {"kernels": 30, "outputs": 400}  # since the last use
_ENTRY = re.compile("[0-9a-f]{16}")  # as `entry_name` makes them


def folder(name: str) -> Path | None:
    """A folder inside the user's cache, or None where it cannot be written."""
    path = Path(os.environ.get("GAMELANG_CACHE") or user_cache_path("gamelang")) / name
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return path if os.access(path, os.W_OK) else None


def entry_name(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:16]


def read(path: Path) -> bytes | None:
    """What `write` put there, unless it is missing or damaged."""
    try:
        checksum, _, data = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # tells `prune` that it is in use
    return data if checksum == hashlib.sha256(data).hexdigest().encode() else None


def write(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{secrets.token_hex(6)}")
    with suppress(OSError):
        try:
            temporary.write_bytes(hashlib.sha256(data).hexdigest().encode() + b"\n" + data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def prune() -> None:
    """Removes what has long been unused. Files that are not named as the cache's entries are left alone."""
    for name, days in _DAYS_KEPT.items():
        if home := folder(name):
            with suppress(OSError):
                for entry in home.iterdir():
                    if _ENTRY.fullmatch(entry.name):
                        _remove_unused(entry, time.time() - days * 24 * 3600)


def _remove_unused(path: Path, since: float) -> None:
    with suppress(OSError):
        is_old = path.lstat().st_mtime < since
        if path.is_dir() and not path.is_symlink():
            for child in path.iterdir():
                _remove_unused(child, since)
            if is_old:
                path.rmdir()  # fails unless it is empty
        elif is_old:
            path.unlink()


@functools.cache
def fingerprint(module: str) -> str:
    """A hash of a module's source and of all that it imports from this package."""
    sources: dict[str, bytes] = {}
    pending = [module.removeprefix("gamelang.")]
    while pending:
        name = pending.pop()
        path = _PACKAGE.joinpath(*name.split(".")).with_suffix(".py")
        if name not in sources and path.is_file():
            sources[name] = path.read_bytes()
            for home, names in re.findall(r"(?m)^from gamelang([\w.]*) import (\([^)]*|.*)", sources[name].decode()):
                pending += [f"{home}.{each}".strip(".") for each in ["", *re.findall(r"\w+", names)] if home or each]
    return entry_name(b"".join(source for _, source in sorted(sources.items())))
