"""Scores a file of any size, a piece at a time."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from logitd.cli.output import replacing
from logitd.errors import InvalidInputError
from logitd.model.batch import Batch
from logitd.tables.read import Reading
from logitd.tables.records import Records
from logitd.tables.spelling import require_names
from logitd.tables.write import columns_of, frame_of, without_bytes, write_csv

_PIECE_BYTES = 2**23
_OTHER_FORMATS = ".xlsx .xls .xlsb .ods .npy .json .pq .dta .sav .gz .bz2 .xz .zst .zip".split()  # noqa: SIM905


def scored_frames(batch: Batch, file: IO[bytes]) -> Iterator[pl.DataFrame]:
    """Give each piece's columns, or those of `keep`, with `probability`, `label` and perhaps `error`."""
    for source in batch.sources(file, Reading(batch.options, verbatim=True, piece_bytes=_PIECE_BYTES)):
        first, probabilities = batch.height, pl.Series(batch.score(source).probabilities, nan_to_null=True)
        table = source.as_table() if isinstance(source, Records) else source
        columns = columns_of(table)
        names = [] if batch.options.keeps_all else batch.options.keep
        kept = [columns[at] for at in require_names(names, table.names, "keep")] or columns
        labels = pl.Series(batch.model.classes, strict=False).gather((probabilities > batch.threshold).cast(pl.UInt32))
        scores = [("probability", probabilities), ("label", labels)]
        if batch.options.on_error == "null":
            scores.append(("error", pl.Series(batch.reasons(first, source.height), dtype=pl.String)))
        yield frame_of([*kept, *scores])


def write_frames(frames: Iterator[pl.DataFrame], output: str) -> None:
    """Write in the format that the file's extension names; `-` is CSV on standard output."""
    suffix = Path(output).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InvalidInputError(f"Cannot write {suffix}; end the name in .csv, .tsv, .jsonl, .parquet or .arrow.")
    with replacing(output) as file:
        if suffix in (".parquet", ".arrow", ".feather"):
            _write_columnar(frames, file, parquet=suffix == ".parquet")
            return
        # Python does the writing, since Polars would report a closed pipe as a nameless OSError.
        for text in _as_text(frames, suffix):
            while text:  # under PYTHONUNBUFFERED a write may be partial
                text = text[file.write(text) :]


def _as_text(frames: Iterator[pl.DataFrame], suffix: str) -> Iterator[memoryview]:
    names = None
    for frame in frames:
        text = io.BytesIO()
        if suffix in (".jsonl", ".ndjson"):
            pl.DataFrame(list(map(without_bytes, frame))).write_ndjson(text)
        else:
            aligned = frame if names is None else _with_columns(frame, names)
            write_csv(aligned, text, header=names is None, separator="\t" if suffix == ".tsv" else ",")
            names = aligned.columns
        yield text.getbuffer()


def _with_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    if late := [name for name in frame.columns if name not in names]:
        raise InvalidInputError(f"The column {late[0]!r} appears only late in the file; choose columns with --keep.")
    return pl.concat([pl.DataFrame(schema=names), frame], how="diagonal_relaxed") if frame.columns != names else frame


def _write_columnar(frames: Iterator[pl.DataFrame], file: IO[bytes], *, parquet: bool) -> None:
    """The pieces wait on disk, since a later one may widen a column's type."""
    with tempfile.TemporaryDirectory() as folder:
        pieces = []
        for number, frame in enumerate(frames):
            frame.write_parquet(path := Path(folder, f"{number}.parquet"), compression="lz4")
            pieces.append(pl.scan_parquet(path, glob=False))
        whole = pl.concat(pieces, how="diagonal_relaxed", parallel=False)
        (whole.sink_parquet if parquet else whole.sink_ipc)(file)
