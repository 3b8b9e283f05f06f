"""A seeded mutation fuzzer: `FUZZ_SECONDS=600 python -m tests.tables.fuzzing [PARSER ...]`.

Without FUZZ_SECONDS it tries a fixed number of cases. Anything but a LogitdError is a fault, and so is a hang or an
abort. The case in hand is kept in a file, so that it outlives the process. FUZZ_SEED chooses other cases.
"""

import faulthandler
import io
import os
import random
import re
import resource
import sys
import tempfile
import time
import warnings
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

import logitd
from logitd.errors import Limit, LogitdError
from logitd.features.notation import parse_terms
from logitd.options import ReadOptions
from logitd.tables.formats.json_text import Document
from logitd.tables.objects import table_of
from logitd.tables.read import Reading, read_data, read_pieces
from logitd.tables.records import Records
from logitd.tables.write import columns_of, frame_of, write_csv
from tests.tables.forms import CLEAN, FORMATS, TEXT_FORMS, saved

QUICK_CASES = 40
_HUNG_SECONDS = 120
_LIMIT = Limit(2**26, "LOGITD_MAX_SCORE_BYTES")
_TOKENS = [
    *(bytes([byte]) for byte in b"\",;\t|\r\n\0 .-%$(){}[]:^<>\\'0\xff"),
    *b'NaN inf 1e999 1,234 1.234 007 null true Total sep=; "" [[ {"a":[1]} \\ud800 log( spline( 2020-01-31'.split(),
    *(text.encode() for text in ("9" * 30, "\ufeff", "−", "é", "²", "١", "\u00a0", "\r\n")),  # noqa: RUF001
]
_EXTREMES = [0, 1, -1, 127, 128, 255, 2**15, 2**20, 2**27, 2**31 - 1, -(2**31), 2**32, 2**40, 2**62, 2**63 - 1]

Mutator = Callable[[random.Random, bytes], bytes]


def _edit_text(luck, data):
    start = luck.randrange(len(data) + 1) if luck.random() < 0.7 else luck.randrange(min(len(data), 100) + 1)
    end = start + luck.choice([0, 0, 1, 1, 3, 20, 200, len(data)])
    if luck.random() < 0.15:
        return data.replace(data[start : start + luck.randint(1, 3)] or b",", luck.choice(_TOKENS))[: 2**18]
    if luck.random() < 0.2 and (numbers := list(re.finditer(rb"\d+", data))):
        (start, end), new = luck.choice(numbers).span(), str(luck.choice(_EXTREMES)).encode()
    else:
        new = luck.choice([b"", luck.choice(_TOKENS), luck.choice(_TOKENS), data[start:end] * 2, luck.randbytes(1)])
    return data[:start] + new + data[end:]


def _edit_binary(luck, data):
    """Mostly keep the length, since offsets that no longer fit end a parse at once."""
    if luck.random() < 0.1 or len(data) < 16:
        return _edit_text(luck, data)
    size = luck.choice([1, 1, 1, 2, 4, 8])
    start = luck.randrange(len(data) - size) // size * size
    new = luck.choice([luck.choice(_EXTREMES), luck.getrandbits(64), data[start] ^ 1 << luck.randrange(8)])
    return data[:start] + (new % 256**size).to_bytes(size, "little") + data[start + size :]


def _edit_workbook(luck, data):
    """Mostly edit the XML, which a checksum guards."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    except Exception:
        members = {}
    names = [name for name in members if re.search("sheet|shared|workbook|styles", name)]
    if not names or luck.random() < 0.1:
        return _edit_binary(luck, data)
    name = luck.choice(names)
    members[name] = _edit_text(luck, members[name])
    with zipfile.ZipFile(edited := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return edited.getvalue()


@cache
def _model():
    return logitd.train(CLEAN, target="defaulted", validation="none")


def _score(data):
    """As the server and `logitd predict` do."""
    wanted = _model().schema.signature
    for verbatim in (False, True):
        reading = Reading(ReadOptions(), 16, _LIMIT, wanted, verbatim, 700 if verbatim else None)
        for piece in read_pieces(io.BytesIO(data), reading):
            if isinstance(piece, Document) and not verbatim and isinstance(piece.rows, list | np.ndarray):
                Records(piece.rows).select(wanted)
                continue
            table = table_of(piece.rows) if isinstance(piece, Document) else piece
            table.select(wanted)
            write_csv(frame_of(columns_of(table)), io.BytesIO())


def _survey(data):
    """As training does, before it fits."""
    source = read_data(io.BytesIO(data), Reading(ReadOptions(), 16, _LIMIT, piece_bytes=[None, 900][len(data) % 2]))
    table = table_of(source.rows) if isinstance(source, Document) else source
    for column in range(min(len(table.names), 20)):
        table.distinct(column)
        if table.kind(column) == "number":
            table.numbers([column])
        for level in list(filter(None, table.totals(column)))[:3]:
            table.label(column, level)


def _term(data):
    parse_terms([data.decode(errors="replace")], ["age", "a:b", "log(x)", "Age "], ["region"])


class Target(NamedTuple):
    samples: Callable[[], list[bytes]]
    edit: Mutator
    uses: tuple[Callable[[bytes], None], ...] = (_score, _survey)


def _files(*names):
    return [(FORMATS | TEXT_FORMS)[name](CLEAN.head(24)) for name in names]


def _typed_files(*writers):
    """With the types that a frame can hold beside numbers and text."""
    frame = pl.from_pandas(CLEAN.head(6)).with_columns(
        pl.col("region").cast(pl.Categorical),
        day=pl.date(2020, 1, 31),
        flag=pl.col("age") > 40,
        price=pl.col("age").cast(pl.Decimal(10, 2)),
        tags=pl.concat_list("age", "age"),
        pair=pl.struct("age", "owner"),
    )
    return [saved(lambda file, write=write: write(frame, file)) for write in writers]


def _matrices():
    numbers = np.random.default_rng(0).random((90, 6)).round(3)
    arrays = (numbers, np.asfortranarray(numbers[:9], ">f4"), numbers[:5].astype("U5"), numbers[0] > 0.5)
    return [saved(lambda file, array=array: np.save(file, array)) for array in arrays]


def _documents():
    numbers = pd.DataFrame(np.random.default_rng(0).random((90, 6))).to_json(orient="values")
    rows = CLEAN.head(9)
    texts = (f'{{"instances": {numbers}, "keep": ["a"]}}', numbers, rows.to_json(orient="records"))
    return [text.encode() for text in (*texts, rows.to_json(orient="values")[1:-1].replace("],", "]\n"))]


TARGETS = {
    "delimited": Target(lambda: _files("csv", *TEXT_FORMS), _edit_text),
    "json": Target(lambda: _files("jsonl", "jsonl") + _documents(), _edit_text),
    "parquet": Target(
        lambda: _files("parquet", "plain parquet", "polars parquet") + _typed_files(pl.DataFrame.write_parquet),
        _edit_binary,
    ),
    "arrow": Target(
        lambda: (
            _files("feather", "arrow stream", "zstd arrow stream", "polars arrow")
            + _typed_files(pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream)
        ),
        _edit_binary,
    ),
    "excel": Target(lambda: _files("xlsx", "xlsx with a title"), _edit_workbook),
    "npy": Target(lambda: _files("npy") + _matrices(), lambda luck, data: _edit_text(luck, data[:200]) + data[200:]),
    "terms": Target(lambda: [b"age^2", b"log(a:b)", b"spline(age)", b"age:region:a:b"], _edit_text, (_term,)),
}


def fuzz(name, seconds, seed):
    """Return how many cases were tried, and how many of them were read without an error."""
    target, luck, deadline = TARGETS[name], random.Random(seed), time.monotonic() + seconds
    samples, cases, accepted = target.samples(), 0, 0
    kept = Path(tempfile.gettempdir(), f"logitd-fuzz-{name}-{os.getpid()}")
    print(f"{name}: the case in hand is {kept}", flush=True)
    while cases < QUICK_CASES or time.monotonic() < deadline:
        data = luck.choice(samples)
        for _ in range(luck.choice([1, 1, 1, 2, 3, 8])):
            data = target.edit(luck, data)
        kept.write_bytes(data)
        faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
        cases, accepted = cases + 1, accepted + any([_accepts(use, data) for use in target.uses])  # noqa: C419
    kept.unlink()
    return cases, accepted


def _accepts(use, data):
    try:
        use(data)
    except LogitdError:
        return False
    return True


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    warnings.simplefilter("error", RuntimeWarning)
    faulthandler.enable()
    for parser in sys.argv[1:] or TARGETS:
        counts = fuzz(parser, float(os.environ.get("FUZZ_SECONDS", 0)), int(os.environ.get("FUZZ_SEED", 0)))
        print("{}: {:,} cases, {:,} accepted".format(parser, *counts), flush=True)
