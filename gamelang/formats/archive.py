"""Reads and writes NumPy's .npz archives.

Reading does not trust the file: it uses no pickle, and checks the size of each array before allocating it.
"""

import hashlib
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO

import numpy as np
from numpy.lib import format as npy

from gamelang.support import files, limits
from gamelang.support.errors import GamelangError, printable

# What zipfile, zlib, json and NumPy raise on bad bytes.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    FloatingPointError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)
# The header of a plain array. NumPy's parser takes more, and warns of some of it.
_HEADER = re.compile(rb"\{'descr': '[<>|][biufcSUO]\d*', 'fortran_order': (False|True), 'shape': \([\d, ]*\), \} *\n")
_CHUNK_BYTES = 2**20
_LONGEST_CAUSE = 200  # characters of another library's message that an error quotes


class Archive:
    """An open .npz file, from which arrays are taken one at a time.

    Attributes:
        unread: The members that have not been taken yet, by the name of their array.
    """

    def __init__(self, zip_file: zipfile.ZipFile) -> None:
        self._zip_file = zip_file
        self.unread = {member.filename.removesuffix(".npy"): member for member in zip_file.infolist()}

    def take(self, name: str, dtype: type, *shape: int | None, limit: str = "cells") -> np.ndarray:
        """Reads an array, and removes it from `unread`. If it is not as expected, the file is reported as damaged.

        Args:
            name: The array's name.
            dtype: The type that it must have.
            shape: The length that it must have along each axis, or None for any length.
            limit: The name of the limit on its number of items.
        """
        require(name in self.unread, f"`{name}` is missing")
        member = self.unread.pop(name)
        with self._open(member) as file:
            stored_shape, stored_dtype = _read_header(file, name)
            has_dtype = stored_dtype.type is dtype or stored_dtype == dtype
            require(has_dtype, f"`{name}` holds {stored_dtype}, not {dtype.__name__}")
            _check_shape(name, stored_shape, shape)

            items = math.prod(stored_shape)
            limits.require(limit, items, f"`{name}` in {self._zip_file.filename} has {{}} items")
            size = file.tell() + items * stored_dtype.itemsize
            require(size == member.file_size, f"`{name}` has {member.file_size:,} bytes, not {size:,}")

            file.seek(0)
            return np.asarray(npy.read_array(file, allow_pickle=False), dtype, order="C")

    def take_any(self, name: str) -> np.ndarray:
        """Reads an array of numbers, whatever its type and shape, as `take` does."""
        with self._open(self.unread[name]) as file:
            shape, dtype = _read_header(file, name)
        require(dtype.kind in "biuf", f"`{name}` does not hold numbers")
        return self.take(name, dtype.type, *shape, limit="bytes")

    def checksum(self) -> str:
        """Returns what `checksum` gave for the arrays that have not been taken yet, if they are unchanged."""
        digest = hashlib.sha256()
        for name in sorted(self.unread):
            digest.update(name.encode())
            with self._open(self.unread[name]) as file:
                while chunk := file.read(_CHUNK_BYTES):
                    digest.update(chunk)
        return digest.hexdigest()

    def _open(self, member: zipfile.ZipInfo) -> IO[bytes]:
        # The other methods of compression can expand without bound in one step.
        is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(is_usual, f"`{member.filename.removesuffix('.npy')}` is packed unusually")
        return self._zip_file.open(member)


def checksum(arrays: Mapping[str, np.ndarray]) -> str:
    """Returns the SHA-256 hash, in hexadecimal, of each array's name and then its .npy file, in order of name."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode())
        npy.write_array(SimpleNamespace(write=digest.update), arrays[name], allow_pickle=False)
    return digest.hexdigest()


def _read_header(file: IO[bytes], name: str) -> tuple[tuple[int, ...], np.dtype]:
    """Returns the shape and the dtype of an .npy file, and leaves the file at the start of its data."""
    require(npy.read_magic(file) == (1, 0), f"`{name}` is not in version 1.0 of the .npy format")
    length = int.from_bytes(file.read(2), "little")
    require(_HEADER.fullmatch(file.read(length)), f"`{name}` lacks the header of a plain array")
    file.seek(npy.MAGIC_LEN)
    shape, _, dtype = npy.read_array_header_1_0(file)
    return shape, dtype


def _check_shape(name: str, actual: tuple[int, ...], expected: tuple[int | None, ...]) -> None:
    expected_text = str(list(expected)).replace("None", "any")
    problem = f"`{name}` has the shape {list(actual)}, not {expected_text}"
    require(len(actual) == len(expected), problem)
    for length, expected_length in zip(actual, expected, strict=True):
        require(expected_length in (None, length), problem)


def require(condition: object, problem: str) -> None:
    """Reports the file as damaged unless a condition holds. Call this only inside `open_archive`."""
    if not condition:
        raise ValueError(problem)


@contextmanager
def open_archive(path: str | Path) -> Iterator[Archive]:
    """Opens an .npz file for a `with` block. Any sign of damage there becomes an error that names the file."""
    try:
        with zipfile.ZipFile(files.input_path(path)) as zip_file, np.errstate(all="raise", under="ignore"):
            unpacked_size = sum(member.file_size for member in zip_file.infolist())
            limits.require("bytes", unpacked_size, f"{path} unpacks to {{}} bytes")
            yield Archive(zip_file)
    except PermissionError:
        raise GamelangError(f"cannot read {path}: permission denied") from None
    except _DAMAGE_ERRORS as error:
        cause = str(error)[:_LONGEST_CAUSE] or "it is cut short"
        raise GamelangError(printable(f"{path} is damaged: {cause}")) from None


def save(path: str | Path, arrays: Mapping[str, np.ndarray], keep_copy: bool = True) -> None:
    """Writes arrays as `numpy.savez_compressed` does, but atomically, and at the quickest level of compression.

    `keep_copy` is as for `files.atomic_write`.
    """
    with files.atomic_write(path, keep_copy) as temporary, temporary.open("wb") as output:
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_file:
            for name, array in arrays.items():
                with zip_file.open(f"{name}.npy", "w", force_zip64=True) as file:
                    npy.write_array(file, array, allow_pickle=False)
        # Otherwise a power cut could leave the new name on a file whose bytes never reached the disk.
        output.flush()
        os.fsync(output.fileno())
