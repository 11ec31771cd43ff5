"""Finds, reads and writes users' files. Every failure becomes an error that names the file.

Writing never loses data: an output may not replace an input of the same job, a file is replaced only once the new one
is complete, and a file that gamelang did not write is copied first.
"""

import hashlib
import io
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import resources
from pathlib import Path, PureWindowsPath

from gamelang.support import cache, limits, progress
from gamelang.support.errors import GamelangError, Source, UsageError

# A worker of a sweep sets this, to give the worker's copy of each file that the user names.
stand_in: Callable[[Path], Path] = Path

# The files that each of this caller's open jobs has read, outermost job first.
_job_inputs: ContextVar[tuple[set[Path], ...]] = ContextVar("jobs", default=())

# Inside `redirected`: gives the path to read in place of the one that was asked for.
_redirect: ContextVar[Callable[[Path], Path] | None] = ContextVar("redirect", default=None)

# The temporary files that `atomic_write` has handed out and not yet moved or removed.
_unfinished: set[Path] = set()


def bundled_specs() -> dict[str, Path]:
    """Returns the path of each spec that comes with gamelang, by name, in alphabetical order."""
    folder = Path(str(resources.files("gamelang.specs")))
    return {path.stem: path for path in sorted(folder.glob("*.game"))}


def as_on_windows(path: Path) -> PureWindowsPath:
    """Returns what Windows would make of a path that was joined on any system.

    Elsewhere a backslash separates nothing, and the folder `specs` joined with `C:/a.csv` is `specs/C:/a.csv`.
    """
    parts = [f"{part}/" if part.endswith(":") else part for part in path.parts]
    return PureWindowsPath(*parts)


@contextmanager
def job() -> Iterator[set[Path]]:
    """Marks the run of a command or a public function, in which no output may overwrite an input. Jobs can nest.

    Yields:
        The set of the job's inputs, which grows as files are read.
    """
    inputs: set[Path] = set()
    token = _job_inputs.set((*_job_inputs.get(), inputs))
    try:
        yield inputs
    finally:
        _job_inputs.reset(token)


def note_inputs(paths: Collection[Path]) -> None:
    """Records files as inputs of every open job."""
    for inputs in _job_inputs.get():
        inputs.update(paths)


@contextmanager
def redirected(find: Callable[[Path], Path]) -> Iterator[None]:
    """Reads every input from `find(path)`, in place of `path`, inside a `with` block."""
    token = _redirect.set(find)
    try:
        yield
    finally:
        _redirect.reset(token)


def input_path(path: str | Path) -> Path:
    """Checks that a path names a regular file, records the file as an input, and returns the path to read."""
    find = _redirect.get() or Path
    path = stand_in(find(Path(path)))
    with _os_errors_reported("read", path):
        if not path.is_file():
            cause = "it is not a regular file" if path.exists() else "no such file"
            if any(escape in str(path) for escape in "\b\f\n\r\t"):  # as from "C:\temp\new.csv"
                cause += "; a backslash starts an escape, so write the path with /"
            raise GamelangError(f"cannot read {path}: {cause}")
        note_inputs([path.resolve()])
    return path


def read_text(path: str | Path) -> str:
    """Reads a UTF-8 file. The text has no byte-order mark, and `\\n` for every line ending."""
    return as_text(read_utf8(path)).read()


def read_utf8(path: str | Path) -> bytes:
    """Reads a file's bytes, and checks that they are UTF-8."""
    with _os_errors_reported("read", path):
        content = input_path(path).read_bytes()
    try:
        if not content.isascii():
            content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise GamelangError(f"{path}:{line}: the file is not UTF-8 text; save it as UTF-8") from None
    return content


def as_text(content: bytes) -> io.TextIOWrapper:
    """Opens UTF-8 bytes as the text that `read_text` would give. They are decoded as they are read."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")


def read_source(path: str | Path) -> Source:
    """Reads a source file, unless it is larger than the limit `source`."""
    limits.require("source", input_path(path).stat().st_size, f"{path} has {{}} bytes")
    return Source(str(path), read_text(path))


def checksum(path: Path) -> str:
    """Returns the SHA-256 hash of a file's contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def output_path(option: str, given: object, *suffixes: str) -> Path | None:
    """Checks an option that names an output file, so that the name does not promise the wrong format.

    Args:
        option: The option, as the message names it.
        given: What the user gave, or None.
        suffixes: The suffixes that are allowed, such as ".csv".

    Returns:
        The path, or None if none was given.
    """
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike) or Path(given).suffix.lower() not in suffixes:
        raise UsageError(f"{option} takes the name of a file, which must end in {' or '.join(suffixes)}, not `{given}`")
    return Path(given)


def check_outputs(outputs: Iterable[str | Path | None]) -> None:
    """Refuses outputs that are inputs, that name one file twice, or that cannot be written. None is skipped.

    Call this before any long work, so that the user does not wait for a result that cannot be saved.
    """
    seen = set()
    for path in map(Path, filter(None, outputs)):
        with _os_errors_reported("write", path):
            target = Path(os.path.realpath(path))
            if target.exists() and _is_input(target):
                raise UsageError(f"{path} is an input; choose another name for the output")
            if target in seen:
                raise UsageError(f"{path} is named for two outputs")
            if target.exists() and not target.is_file():
                raise GamelangError(f"cannot write {path}: it is not a regular file")
            if not target.parent.is_dir():
                raise GamelangError(f"cannot write {path}: there is no folder {path.parent}")
            if sys.platform == "win32" and target.exists():
                _check_replaceable(target, path)
        seen.add(target)


def _check_replaceable(target: Path, given: Path) -> None:
    """Refuses a file that Windows would not replace."""
    if not os.access(target, os.W_OK):
        raise GamelangError(f"cannot write {given}: it is read-only")
    try:
        os.rename(target, target)  # changes nothing, but needs the same access
    except PermissionError:
        raise GamelangError(f"cannot write {given}: it is open in another program, or is not yours to change") from None


def _is_input(path: Path) -> bool:
    """Whether an open job has read a file, perhaps through a hard link or in another letter case."""
    for inputs in _job_inputs.get():
        for candidate in list(inputs):  # a copy, since another thread may add to the set
            if candidate.exists() and path.samefile(candidate):
                return True
    return False


@contextmanager
def atomic_write(path: str | Path, keep_copy: bool = True) -> Iterator[Path]:
    """Yields a temporary path to write to, which replaces `path` only if the block ends without an error.

    A file that is already at `path` is first copied to NAME.1, or the next free number, unless it is just as gamelang
    last wrote it there, or `keep_copy` is false.
    """
    check_outputs([path])
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    _unfinished.add(temporary)
    with _os_errors_reported("write", path):
        try:
            yield temporary
            _replace(target, temporary, keep_copy)
        finally:
            temporary.unlink(missing_ok=True)
            _unfinished.discard(temporary)


def write_text(path: str | Path, text: str, keep_copy: bool = True) -> None:
    """Writes a UTF-8 file through `atomic_write`. Its lines end in `\\n` on every system."""
    with atomic_write(path, keep_copy) as temporary:
        temporary.write_bytes(text.encode())


def rewrite_text(path: str | Path, text: str) -> None:
    """Replaces a file that the job has read with the same content in another form, so no copy is kept."""
    token = _job_inputs.set(())
    try:
        write_text(path, text, keep_copy=False)
    finally:
        _job_inputs.reset(token)


def discard_unfinished() -> None:
    """Removes the temporary files of all writes in progress. This is for a process that must end at once."""
    for temporary in list(_unfinished):
        with suppress(OSError):  # Windows does not remove a file that is still open
            temporary.unlink()


def _replace(target: Path, temporary: Path, keep_copy: bool) -> None:
    """Moves a finished file into place. It takes the permissions of the old file, which is backed up if need be."""
    new_checksum = checksum(temporary)
    if target.exists():
        temporary.chmod(target.stat().st_mode)
        if keep_copy and target.stat().st_size and checksum(target) not in (new_checksum, _recorded_checksum(target)):
            _back_up(target)
    os.replace(temporary, target)
    if target not in _unfinished:  # when writes nest, the target is itself a temporary file
        _record_checksum(target, new_checksum)


def _checksum_entry(output: Path) -> Path | None:
    """The cache's entry for the checksum of what gamelang last wrote to a path, or None if there is no cache."""
    folder = cache.folder("outputs")
    if folder is None:
        return None
    return folder / cache.entry_name(os.fsencode(output))


def _recorded_checksum(output: Path) -> str | None:
    entry = _checksum_entry(output)
    if entry is None:
        return None
    recorded = cache.read(entry)
    return None if recorded is None else recorded.decode()


def _record_checksum(output: Path, new_checksum: str) -> None:
    entry = _checksum_entry(output)
    if entry is not None:
        cache.write(entry, new_checksum.encode())


def _back_up(path: Path) -> None:
    """Copies a file to NAME.1, or the next free number, and tells the user."""
    for number in itertools.count(1):
        backup = Path(f"{path}.{number}")
        with suppress(FileExistsError):
            backup.touch(0o600, exist_ok=False)  # takes the name, so that no other writer can
            break
    try:
        shutil.copy2(path, backup)
    except BaseException:
        backup.unlink()
        raise
    progress.notice(f"the earlier {path.name} is kept as {backup.name}")


@contextmanager
def _os_errors_reported(verb: str, path: str | Path) -> Iterator[None]:
    """Turns an `OSError` into a message such as "cannot read a.csv: permission denied"."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise GamelangError(f"cannot {verb} {path}: {cause.lower()}") from None
