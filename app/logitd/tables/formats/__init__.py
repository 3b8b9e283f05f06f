"""The file formats, told apart by their first bytes.

Each has a module with `read(file, reading)`, which gives the file's tables in order, and `cell_bytes(file, reading,
room)`, which estimates the space that its cells take, or gives None if it can only be read whole. A module is imported
on first use, since its library is slow to load.
"""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from logitd.errors import InvalidInputError

NPY, PARQUET, ZIP, XLS = b"\x93NUMPY", b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
ARROW = b"ARROW1\0\0", b"\xff\xff\xff\xff"
_MODULES: dict[Any, str] = {NPY: "npy", PARQUET: "parquet", ARROW: "arrow", (ZIP, XLS): "excel"}

# The keys below are patterns. Each goes on until no table of text could begin so.
COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": "bzip2",
    rb"\xfd7zXZ\0": "xz",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
}
STATISTICAL = {
    rb"<stata_dta><header>|[\x68-\x73][\x01\x02]\x01": "Stata",
    rb"\$FL[23].{60}(?:[\x02\x03]\0\0\0|\0\0\0[\x02\x03])": "SPSS",
    rb"\0{12}\xc2\xea\x81\x60": "SAS",
    rb"HEADER RECORD\*{7}LIB": "SAS transport",
}
_REFUSED = {
    b"|".join(COMPRESSIONS): "compressed twice",
    rb"%PDF-\d": "a PDF",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"X\n\0\0\0[\x02\x03]|A\n[23]\n\d{6}\n(?:131840|197888)\n": "R's RDS",
    rb"RD[XA][23]\n[XA]\n": "R's RData",
    rb"SQLite format 3\0": "an SQLite database",
    rb".{8}DUCK.\0\0\0": "a DuckDB database",
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": "an Access database",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x89HDF\r\n": "HDF5",
    rb"CDF[\x01\x02\x05]": "NetCDF",
    rb"ORC.{0,64}[\0-\x08]": "ORC",
    rb"Obj\x01": "Avro",
    rb"FEA1\0|FEA1.{0,64}[\0-\x08]": "Feather version 1",
    rb".{40}ASCII SPSS PORT FILE": "an SPSS portable file",
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalog",
    rb"\*\*COMPRESSED\*\* \*\*COMPRESSED": "a SAS CPORT file",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a\x07": "a RAR archive",
    rb".{257}ustar(?:  )?\0": "a tar archive",
    rb"PK\x05\x06": "an empty zip archive",
    rb"\x04\x22\x4d\x18": "compressed with LZ4",
    rb"\x89PNG\r\n": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a.{0,64}[\0-\x08]": "a GIF image",
    rb"II\*\0|MM\0\*": "a TIFF image",
    rb"RIFF.{4}WEBPVP8": "a WebP image",
    rb"BM.{4}\0{4}": "a BMP image",
    rb"\{\\rtf1": "an RTF document",
}


def matching(head: bytes, names: Mapping[bytes, str]) -> str | None:
    """Return the name of the first pattern that a file begins with."""
    return next((name for pattern, name in names.items() if re.match(pattern, head, re.DOTALL)), None)


def unknown_format(what: str) -> InvalidInputError:
    """Describe a file of a kind that is not read."""
    formats = "CSV, JSON, JSON Lines, Parquet, Arrow, a workbook, .npy, LIBSVM, or a Stata, SPSS or SAS data file"
    return InvalidInputError(f"The file is {what}; send {formats}.", "unknown_format")


def format_of(head: bytes) -> Any:
    """Return the module that reads a file which begins so. What has no signature is text."""
    name = next((module for magic, module in _MODULES.items() if head.startswith(magic)), None)
    if name is None and (found := matching(head, _REFUSED)):
        raise unknown_format(found)
    return import_module(f"{__name__}.{name or ('stats' if matching(head, STATISTICAL) else 'text')}")
