"""Finding, reading and writing files. Every failure becomes an error that names the file."""

import hashlib
import itertools
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import resources
from pathlib import Path

from gamelang.support import cache, limits, progress
from gamelang.support.errors import GamelangError, Source, UsageError

# What each of this caller's jobs has read, outermost first.
_jobs: ContextVar[tuple[set[Path], ...]] = ContextVar("jobs", default=())
_unfinished: set[Path] = set()
stand_ins: dict[Path, Path] = {}  # in a worker of a sweep, its copies of the files that a spec names by absolute path


def bundled_specs() -> dict[str, Path]:
    folder = Path(str(resources.files("gamelang.specs")))
    return {path.stem: path for path in sorted(folder.glob("*.game"))}


@contextmanager
def job() -> Iterator[set[Path]]:
    """A command or a public function, none of whose outputs may overwrite its inputs. Gives those inputs."""
    inputs: set[Path] = set()
    before = _jobs.set((*_jobs.get(), inputs))
    try:
        yield inputs
    finally:
        _jobs.reset(before)


def note_inputs(paths: Collection[Path]) -> None:
    for inputs in _jobs.get():
        inputs.update(paths)


def input_path(path: str | Path) -> Path:
    """A path to a regular file, which is noted as an input."""
    path = stand_ins.get(Path(path), Path(path))
    with _reporting("read", path):
        if not path.is_file():
            raise GamelangError(
                f"cannot read {path}: {'it is not a regular file' if path.exists() else 'no such file'}"
            )
        note_inputs([path.resolve()])
    return path


def read_text(path: str | Path) -> str:
    """UTF-8 text, without a byte-order mark and with `\\n` for every line ending."""
    with _reporting("read", path):
        try:
            return input_path(path).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise GamelangError(f"{path}:{line}: the file is not UTF-8 text; save it as UTF-8") from None


def read_source(path: str | Path) -> Source:
    limits.require("source", input_path(path).stat().st_size, f"{path} has {{}} bytes")
    return Source(str(path), read_text(path))


def output_path(option: str, given: object, *suffixes: str) -> Path | None:
    """The file that an option names, if any. Its name must not promise another format than it will have."""
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike) or Path(given).suffix.lower() not in suffixes:
        raise UsageError(f"{option} takes the name of a file, which must end in {' or '.join(suffixes)}, not `{given}`")
    return Path(given)


def check_outputs(outputs: Iterable[str | Path | None]) -> None:
    """Refuses, before any work is done, outputs that cannot be written or that name one file twice."""
    seen = set()
    for path in map(Path, filter(None, outputs)):
        with _reporting("write", path):
            target = Path(os.path.realpath(path))
            if target.exists() and any(_same_file(target, each) for inputs in _jobs.get() for each in list(inputs)):
                raise UsageError(f"{path} is an input; choose another name for the output")
            if target in seen:
                raise UsageError(f"{path} is named for two outputs")
            if target.exists() and not target.is_file():
                raise GamelangError(f"cannot write {path}: it is not a regular file")
            if not target.parent.is_dir():
                raise GamelangError(f"cannot write {path}: there is no folder {path.parent}")
        seen.add(target)


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` only if the block ends well.

    A file that is already there is first copied to NAME.1, or the next free number, unless it is just as gamelang
    last wrote it there.
    """
    check_outputs([path])
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    _unfinished.add(temporary)
    with _reporting("write", path):
        try:
            yield temporary
            new = checksum(temporary)
            if target.exists():
                temporary.chmod(target.stat().st_mode)
                if target.stat().st_size and checksum(target) not in (new, _last_written(target)):
                    _keep_copy(target)
            os.replace(temporary, target)
            _note_written(target, new)
        finally:
            temporary.unlink(missing_ok=True)
            _unfinished.discard(temporary)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_of(output: Path) -> Path | None:
    """Where the cache holds the checksum of what was last written to this path."""
    folder = cache.folder("outputs")
    return folder and folder / cache.entry_name(os.fsencode(output))


def _last_written(output: Path) -> str:
    record = _record_of(output)
    return ((record and cache.read(record)) or b"").decode()


def _note_written(output: Path, its_checksum: str) -> None:
    if output not in _unfinished and (record := _record_of(output)):
        cache.write(record, its_checksum.encode())


def _keep_copy(old: Path) -> None:
    for number in itertools.count(1):
        copy = Path(f"{old}.{number}")
        with suppress(FileExistsError):
            copy.touch(0o600, exist_ok=False)  # takes the name, so that no other writer can
            break
    try:
        shutil.copy2(old, copy)
    except BaseException:
        copy.unlink()
        raise
    progress.notice(f"the earlier {old.name} is kept as {copy.name}")


def discard_unfinished() -> None:
    """For a process that must end at once."""
    for temporary in list(_unfinished):
        temporary.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _same_file(first: Path, second: Path) -> bool:
    """Also under another name: a hard link, or another letter case where the file system ignores it."""
    return second.exists() and first.samefile(second)


@contextmanager
def _reporting(verb: str, path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GamelangError(f"cannot {verb} {path}: {(error.strerror or str(error)).lower()}") from None
