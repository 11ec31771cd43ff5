"""Tells from a file's name whether it is a table, and reads its text, unpacking it if need be."""

import gzip
import io
import zlib
from pathlib import Path

from gamelang.support import files, limits
from gamelang.tables.cells import error_at

_TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_MEMORY_PER_BYTE = 16  # bytes of memory that reading takes for each byte of text
_CHUNK_BYTES = 2**20

# Formats that gamelang does not read, with their suffixes, so that a message can name them.
_FOREIGN_FORMATS = {
    "an Excel workbook": ".xlsx .xlsm .xlsb .xls",
    "an OpenDocument spreadsheet": ".ods",
    "a Numbers spreadsheet": ".numbers",
    "a Parquet file": ".parquet .pq",
    "an Arrow file": ".feather .arrow",
    "an ORC file": ".orc",
    "an Avro file": ".avro",
    "an HDF5 file": ".h5 .hdf5",
    "a pickle": ".pkl .pickle",
    "a NumPy array": ".npy",
    "a MATLAB file": ".mat",
    "an R data file": ".rds .rda .rdata",
    "a Stata file": ".dta",
    "an SPSS file": ".sav",
    "a SAS file": ".sas7bdat",
    "a database": ".sqlite .sqlite3 .db .duckdb",
    "a JSON file": ".json .jsonl .ndjson",
}
_ARCHIVE_SUFFIXES = (".zip", ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz", ".gz")


def is_table(path: str | Path) -> bool:
    """Returns whether a file's name says that it holds comma- or tab-separated text, perhaps packed by gzip."""
    return Path(path).name.lower().endswith(_TABLE_ENDINGS)


def foreign_format(path: str | Path) -> str:
    """Names a format that gamelang does not read, as in "an Excel workbook (.xlsx)". Returns "" for any other file."""
    suffix = Path(path).suffix.lower()
    for name, suffixes in _FOREIGN_FORMATS.items():
        if suffix in suffixes.split():
            return f"{name} ({suffix})"
    if suffix in _ARCHIVE_SUFFIXES and not is_table(path):
        return f"an archive ({suffix})"
    return ""


def refuse_foreign_format(path: str | Path) -> None:
    """Raises an error that names the format and the way to a CSV file, if `foreign_format` knows it."""
    name = foreign_format(path)
    if name:
        is_packed = Path(path).suffix.lower() in _ARCHIVE_SUFFIXES
        advice = "unpack it, or use .csv.gz" if is_packed else "export the table as CSV"
        raise error_at(path, f"gamelang does not read {name}; {advice}")


def read_csv(path: str | Path) -> str:
    """Returns the text of a table, without a byte-order mark and with `\\n` for every line ending."""
    return files.as_text(read_content(path)).read()


def read_content(path: str | Path) -> bytes:
    """Returns the bytes of a table, unpacked. They are checked to be UTF-8."""
    source = files.input_path(path)
    refuse_foreign_format(path)
    if source.suffix.lower() == ".gz":
        return _read_gzip(source)
    limits.require("bytes", _MEMORY_PER_BYTE * source.stat().st_size, f"reading {path} takes about {{}} bytes")
    return files.read_utf8(path)


def _read_gzip(path: Path) -> bytes:
    """Unpacks a file a piece at a time, since a small file can hold far more than the limit."""
    content = io.BytesIO()
    try:
        with gzip.open(path) as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                content.write(chunk)
                limits.require("bytes", _MEMORY_PER_BYTE * content.tell(), f"reading {path} takes at least {{}} bytes")
        unpacked = content.getvalue()
        unpacked.decode()
        return unpacked
    except (OSError, EOFError, zlib.error) as error:
        raise error_at(path, f"cannot unpack the file as gzip ({error})") from None
    except UnicodeDecodeError:
        raise error_at(path, "the unpacked file is not UTF-8 text; save it as UTF-8") from None
