"""NumPy .npz archives, read without trust: no pickle, and nothing is allocated before its size is checked."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from gamelang.support import files, limits
from gamelang.support.errors import GamelangError, printable

# What zipfile, zlib, json and NumPy's header parser raise on bad bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, FloatingPointError),
    *(ValueError, TypeError, SyntaxError, EOFError, OSError, RuntimeError, OverflowError),
)
# The header of a plain array. NumPy's parser takes more, and warns of some of it.
_HEADER = re.compile(rb"\{'descr': '[<>|][biufcSUO]\d*', 'fortran_order': (False|True), 'shape': \([\d, ]*\), \} *\n")


class Archive:
    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped
        self.unread = {member.filename.removesuffix(".npy"): member for member in zipped.infolist()}

    def take(self, name: str, dtype: type, *shape: int | None, limit: str = "cells") -> np.ndarray:
        """An array of this type and shape, where None is any length, and with no more items than the limit."""
        require(name in self.unread, f"`{name}` is missing")
        member = self.unread.pop(name)
        # The other methods can expand without bound in one step.
        require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"`{name}` is packed unusually")
        with self._zipped.open(member) as file:
            require(npy.read_magic(file) == (1, 0), f"`{name}` is not in version 1.0 of the .npy format")
            header = file.read(int.from_bytes(file.read(2), "little"))
            require(_HEADER.fullmatch(header), f"`{name}` lacks the header of a plain array")
            file.seek(npy.MAGIC_LEN)
            found, _, stored = npy.read_array_header_1_0(file)
            require(stored.type is dtype or stored == dtype, f"`{name}` holds {stored}, not {dtype.__name__}")
            fits = len(found) == len(shape) and all(want in (None, got) for want, got in zip(shape, found, strict=True))
            require(fits, f"`{name}` has the shape {list(found)}, not {list(shape)}".replace("None", "any"))
            limits.require(limit, math.prod(found), f"`{name}` in {self._zipped.filename} has {{}} items")
            size = file.tell() + math.prod(found) * stored.itemsize
            require(size == member.file_size, f"`{name}` has {member.file_size:,} bytes, not {size:,}")
            file.seek(0)
            return np.asarray(npy.read_array(file, allow_pickle=False), dtype, order="C")


def require(condition: object, problem: str) -> None:
    """Inside `opened`, reports the file as damaged unless the condition holds."""
    if not condition:
        raise ValueError(problem)


@contextmanager
def opened(path: str | Path) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(files.input_path(path)) as zipped, np.errstate(all="raise", under="ignore"):
            limits.require("bytes", sum(each.file_size for each in zipped.infolist()), f"{path} unpacks to {{}} bytes")
            yield Archive(zipped)
    except PermissionError:
        raise GamelangError(f"cannot read {path}: permission denied") from None
    except _DAMAGE as error:
        raise GamelangError(printable(f"{path} is damaged: {str(error)[:200] or 'it is cut short'}")) from None


def save(path: str | Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Like `numpy.savez_compressed`, but at the quickest level of compression."""
    with (
        files.atomic_write(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, True, 1) as zipped,
    ):
        for name, array in arrays.items():
            with zipped.open(f"{name}.npy", "w", force_zip64=True) as file:
                npy.write_array(file, array, allow_pickle=False)
