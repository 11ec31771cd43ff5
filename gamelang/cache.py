"""The user's cache of compiled kernels and parser tables. It only saves time, so no failure here is an error."""

import functools
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from gamelang import files
from gamelang.errors import GamelangError

_PACKAGE = Path(__file__).parent


def folder(name: str) -> Path | None:
    """A folder inside the user's cache, or None where it cannot be written."""
    path = Path(os.environ.get("GAMELANG_CACHE") or user_cache_path("gamelang")) / name
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return path if os.access(path, os.W_OK) else None


def read(path: Path) -> bytes | None:
    """What `write` put there, unless it is missing or damaged."""
    with suppress(OSError):
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum == hashlib.sha256(data).hexdigest().encode():
            return data
    return None


def write(path: Path, data: bytes) -> None:
    with suppress(GamelangError), files.written(path) as temporary:
        temporary.write_bytes(hashlib.sha256(data).hexdigest().encode() + b"\n" + data)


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
    return hashlib.sha256(b"".join(source for _, source in sorted(sources.items()))).hexdigest()[:16]
