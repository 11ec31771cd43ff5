"""The user's cache folder, which holds compiled code, what the parser makes, and the checksums of outputs.

Losing an entry costs only time, or a needless copy of an output. So a failure to read or write one is never an error.
"""

import functools
import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_SOURCE_ROOT = Path(__file__).parents[2]  # the folder that holds the package `gamelang`
_DAYS_KEPT = {"kernels": 30, "learners": 30, "trees": 30, "outputs": 400}  # since the last use
_FILES_PER_SECTION = 4096
_SECONDS_PER_DAY = 24 * 3600
_ENTRY_NAME = re.compile("[0-9a-f]{16}")  # as `entry_name` makes them

# Finding these statements by pattern is much quicker than parsing whole modules at every start.
_TOP_LEVEL_IMPORT = re.compile(r"\nfrom (gamelang[\w.]*) import (\((?:[^)#]|#.*\n)*\)|.*)")
_IMPORTED_NAME = re.compile(r"(\w+)(?: as \w+)?")
_COMMENT = re.compile("#.*")


def path_of(*names: str) -> Path:
    """Returns a path inside the cache, which need not exist."""
    return Path(os.environ.get("GAMELANG_CACHE") or user_cache_path("gamelang"), *names)


def folder(name: str) -> Path | None:
    """Creates a folder inside the cache and returns it, or returns None if it cannot be written."""
    path = path_of(name)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return path if os.access(path, os.W_OK) else None


def entry_name(key: bytes) -> str:
    """Returns a file name for a key: 16 hexadecimal digits of its hash."""
    return hashlib.sha256(key).hexdigest()[:16]


def fetch(section: str, key: str, make: Callable[[], bytes]) -> bytes:
    """Returns the data that a folder of the cache has under a key. If there is none, `make` makes it.

    Keys share a fixed number of files, so that a sweep over many settings cannot fill the disk.
    """
    digest = _checksum(key.encode())
    path = path_of(section, f"{int(digest, 16) % _FILES_PER_SECTION:016x}")
    stored = read(path)
    if stored and stored.startswith(digest):
        return stored.removeprefix(digest)

    data = make()
    write(path, digest + data)
    return data


def read(path: Path) -> bytes | None:
    """Returns the data that `write` stored at a path, or None if the entry is missing or damaged."""
    try:
        checksum, _, data = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # tells `prune` that the entry is in use
    return data if checksum == _checksum(data) else None


def write(path: Path, data: bytes) -> None:
    """Stores data with its checksum. Another process sees either the whole entry or none of it."""
    temporary = path.with_name(f".{os.urandom(6).hex()}")
    with suppress(OSError):
        _prune_daily()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(_checksum(data) + b"\n" + data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _prune_daily() -> None:
    marker = path_of("last-pruned")
    if not marker.exists() or abs(time.time() - marker.stat().st_mtime) > _SECONDS_PER_DAY:
        marker.touch()
        prune()


def prune() -> None:
    """Removes the entries that have long been unused. Files that are not named like entries are left alone."""
    for name, days in _DAYS_KEPT.items():
        cutoff = time.time() - days * _SECONDS_PER_DAY
        with suppress(OSError):
            for entry in path_of(name).iterdir():
                if _ENTRY_NAME.fullmatch(entry.name):
                    _remove_unused(entry, cutoff)


def _remove_unused(path: Path, cutoff: float) -> None:
    """Removes a file, or the files in a folder, that were last used before the time `cutoff`."""
    with suppress(OSError):
        is_old = path.lstat().st_mtime < cutoff
        if path.is_dir() and not path.is_symlink():
            for child in path.iterdir():
                _remove_unused(child, cutoff)
            if is_old:
                path.rmdir()  # fails unless the folder is empty
        elif is_old:
            path.unlink()


@functools.cache
def fingerprint(module: str) -> str:
    """Returns a hash of the source of a module, and of every gamelang module that it imports, directly or not.

    Compiled kernels are stored under this hash, so editing a helper in another file leaves no stale code behind.
    Only top-level statements of the form `from gamelang… import` are followed.

    Args:
        module: A full name, such as "gamelang.solvers.matrix".

    Raises:
        ModuleNotFoundError: If one of the modules has no source file. Leaving it out would let stale kernels run.
    """
    digests: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in digests:
            digests[name], imported = _scan(name)
            pending += imported
    return entry_name(b"".join(digests[name] for name in sorted(digests)))


@functools.cache
def _scan(module: str) -> tuple[bytes, list[str]]:
    """Returns a hash of a module's source, and the full names of the gamelang modules that it imports at top level."""
    path = _file_of(module)
    if not os.path.isfile(path):
        raise ModuleNotFoundError(f"cannot fingerprint {module}: there is no file {path}", name=module)
    with open(path, "rb") as file:
        source = file.read()

    imported = []
    for parent, names in _TOP_LEVEL_IMPORT.findall("\n" + source.decode()):
        if _is_module(parent):
            imported.append(parent)
        else:  # a package, from which only modules are imported
            imported += [f"{parent}.{name}" for name in _IMPORTED_NAME.findall(_COMMENT.sub("", names))]
    return _checksum(source), imported


@functools.cache
def _is_module(name: str) -> bool:
    return os.path.isfile(_file_of(name))


def _file_of(module: str) -> str:
    return os.path.join(_SOURCE_ROOT, *module.split(".")) + ".py"  # pathlib would take several times as long
