"""Reads Arrow IPC, as a file or as a stream."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa

from logitd.errors import LogitdError
from logitd.tables.formats.header import clean_name
from logitd.tables.objects import MatrixTable
from logitd.tables.read import Reading, explaining, head_of
from logitd.tables.table import Table

_ZSTD, _LZ4 = 0xFD2FB528, 0x184D2204
_FILE_START = b"ARROW1"


def read(file: IO[bytes], reading: Reading) -> Iterator[Table]:
    """Read a file, in pieces if the reading asks for that."""
    with explaining("Arrow"):
        schema, batches = _opened(file)
        pending, pending_bytes, total, has_given = [], 0, 0, False
        for batch in batches:
            reading.limit.check(total := total + (size := _batch_bytes(batch)))
            batch.validate(full=True)  # Polars trusts what it is handed
            step = max(len(batch) * (reading.piece_bytes or size) // max(size, 1), 1)
            for first in range(0, len(batch), step):
                pending.append(batch.slice(first, step))
                pending_bytes += size * len(pending[-1]) // len(batch)
                if reading.piece_bytes and pending_bytes > reading.piece_bytes // 2:
                    if reading.signature and not has_given:  # refused before any of it is scored
                        place = file.tell()
                        reading.limit.check(cell_bytes(file, reading, reading.limit.most))
                        file.seek(place)
                    yield table_of_arrow(pa.Table.from_batches(pending), reading)
                    pending, pending_bytes, has_given = [], 0, True
        if pending or not has_given:
            yield table_of_arrow(pa.Table.from_batches(pending, schema), reading)


def cell_bytes(file: IO[bytes], reading: Reading, room: float) -> float:
    """Inflate one batch after another, as far as `room`."""
    total = 0
    with suppress(LogitdError), explaining("Arrow"):  # a fault comes up again when the file is read
        for batch in _opened(file)[1]:
            if (total := total + _batch_bytes(batch)) > room:
                break
    return total


def plain_floats(body: bytes) -> MatrixTable | None:
    """Read a body of floats that takes no more space than its bytes. Any other gives None."""
    with suppress(LogitdError), explaining("Arrow"):
        if _may_inflate(body):
            return None
        schema, unread = _opened(io.BytesIO(body))
        if _all_floats(schema) and sum(map(_batch_bytes, batches := list(unread))) <= len(body):
            for batch in batches:
                batch.validate(full=True)
            return _matrix_table(schema, batches)
    return None


def _may_inflate(body: bytes) -> bool:
    """Look for the first word of zstd or LZ4. Arrow aligns each buffer in its message, and each message of a file."""
    words = np.frombuffer(body, "<u4", len(body) // 4)
    if (words == _ZSTD).any() or (words == _LZ4).any():
        return True
    messages = () if body.startswith(_FILE_START) else pa.ipc.MessageReader.open_stream(pa.py_buffer(body))
    return any(message.metadata.size % 4 or len(message.body or b"") % 4 for message in messages)


def _all_floats(schema: Any) -> bool:
    return {kind.id for kind in schema.types} == {pa.float64().id}


def _opened(file: IO[bytes]) -> tuple[Any, Iterator[Any]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    is_stream = not head_of(file).startswith(_FILE_START)
    source = pa.BufferReader(file.getvalue()) if isinstance(file, io.BytesIO) else file
    if is_stream:
        stream = pa.ipc.open_stream(source, options=options)
        return stream.schema, iter(stream)
    whole = pa.ipc.open_file(source, options=options)
    return whole.schema, map(whole.get_batch, range(whole.num_record_batches))


def _batch_bytes(batch: Any) -> int:
    return int(max(batch.get_total_buffer_size(), 8 * batch.num_rows * batch.num_columns))


def table_of_arrow(table: Any, reading: Reading) -> Table:
    """Take an Arrow table. Floats that are only to be scored need no Polars."""
    if reading.signature and not reading.verbatim and _all_floats(table.schema):
        return _matrix_table(table.schema, table.to_batches())
    from logitd.tables.formats.arrow_types import frame_of_arrow, plain_table

    return plain_table(frame_of_arrow(table), table.schema.names, reading.limit)


def _matrix_table(schema: Any, batches: Sequence[Any]) -> MatrixTable:
    parts = (batch.to_tensor(null_to_nan=True, row_major=False).to_numpy() for batch in batches if len(batch))
    names, height = list(map(clean_name, schema.names)), sum(map(len, batches))
    if len(batches) == 1 and height:
        return MatrixTable(next(parts), names)
    matrix, first = np.empty((height, len(schema)), order="F"), 0
    for part in parts:
        matrix[first : first + len(part)] = part
        first += len(part)
    return MatrixTable(matrix, names)


def write_arrow(columns: Sequence[tuple[str, Any]], file: IO[bytes], *, as_file: bool) -> None:
    """Write columns. One array of floats needs no Polars."""
    (name, cells), *others = columns
    if not others and isinstance(cells, np.ndarray) and cells.dtype == np.float64 and not np.isnan(cells).any():
        table = pa.table({name: pa.Array.from_buffers(pa.float64(), len(cells), [None, pa.py_buffer(cells.copy())])})
    else:
        from logitd.tables.write import frame_of

        table = frame_of(columns).to_arrow()
    with (pa.ipc.new_file if as_file else pa.ipc.new_stream)(file, table.schema) as writer:
        writer.write_table(table)
