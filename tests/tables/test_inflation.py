"""A small file that would inflate past the limit is refused by a server that has 1 GiB of memory."""

import gzip
import io
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.data import TUMOUR
from tests.support.http import ok, problem
from tests.support.server import Server, copy_shipped_store
from tests.tables.forms import saved, workbook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is set with prlimit")
GIB = 2**30
ZEROS = pa.table({"worst perimeter": np.zeros(2**21)})


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    store = copy_shipped_store(tmp_path_factory.mktemp("capped") / "models")
    # Each thread reserves memory, so the cap would otherwise depend on the machine's cores.
    threads = {"POLARS_MAX_THREADS": 2, "OPENBLAS_NUM_THREADS": 2}
    with Server(store, env={"LOGITD_MAX_TRAIN_BYTES": "64MiB", **threads}) as server:
        for pid in _family(server.process.pid):
            resource.prlimit(pid, resource.RLIMIT_DATA, (GIB, GIB))
        yield server.client


def _family(pid):
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return [pid, *(member for child in children for member in _family(int(child)))]


def gzip_of_rows():
    return gzip.compress(b"1,0\n" * 2**22) * 128


def parquet_of_zeros():
    def write(file):
        with pq.ParquetWriter(file, ZEROS.schema, compression="zstd", use_dictionary=False) as writer:
            for _ in range(80):
                writer.write_table(ZEROS)

    return saved(write)


def arrow_of_zeros():
    def write(file):
        with pa.ipc.new_stream(file, ZEROS.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            for _ in range(80):
                writer.write_table(ZEROS)

    return saved(write)


def _one_long_text():
    return pa.table({"worst perimeter": pa.DictionaryArray.from_arrays(np.zeros(4000, np.int8), ["x" * 2**20])})


def parquet_of_one_long_text():
    return saved(lambda file: pq.write_table(_one_long_text(), file, store_schema=False))


def arrow_of_one_long_text():
    return saved(_one_long_text().to_pandas().to_feather)


def _edited_workbook(member, edit, frame):
    original = zipfile.ZipFile(io.BytesIO(workbook({"Sheet": frame})))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in original.namelist():
            with archive.open(name, "w") as stream:
                stream.writelines(edit(original.read(name)) if member in name else [original.read(name)])
    return file.getvalue()


def workbook_of_spaces():
    return _edited_workbook("sheet1.xml", lambda xml: [xml, *[b" " * 2**20] * 100], pd.DataFrame([TUMOUR]))


def workbook_that_understates_its_size():
    body = workbook_of_spaces()
    size = max(member.file_size for member in zipfile.ZipFile(io.BytesIO(body)).infolist())
    return body.replace(size.to_bytes(4, "little"), (1000).to_bytes(4, "little"))


def workbook_of_one_long_text():
    frame = pd.DataFrame({"worst perimeter": ["word"] * 2000})
    return _edited_workbook("sharedStrings", lambda xml: [xml.replace(b"word", b"x" * 2**20)], frame)


def workbook_that_claims_many_texts():
    claim = b'uniqueCount="4000000000"'
    return _edited_workbook(
        "sharedStrings", lambda xml: [xml.replace(b'uniqueCount="2"', claim)], pd.DataFrame([TUMOUR])
    )


def workbook_with_a_far_cell():
    return _edited_workbook("sheet1.xml", lambda xml: [xml.replace(b'"B2"', b'"XFD1048576"')], pd.DataFrame([TUMOUR]))


def npy_that_claims_too_much():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 2)}
    return saved(lambda file: np.lib.format.write_array_header_1_0(file, header)) + bytes(64)


@pytest.mark.parametrize(
    ("make", "status"),
    [
        (gzip_of_rows, 413),
        (parquet_of_zeros, 413),
        (parquet_of_one_long_text, 413),
        (arrow_of_zeros, 413),
        (arrow_of_one_long_text, 413),
        (workbook_of_spaces, 413),
        (workbook_of_one_long_text, 413),
        (workbook_that_understates_its_size, 422),
        (workbook_that_claims_many_texts, 422),
        (workbook_with_a_far_cell, 422),
        (npy_that_claims_too_much, 413),
    ],
)
def test_it_is_refused_and_the_server_lives_on(make, status, capped):
    body = make()
    assert len(body) < 2**22
    for route, limit in (("/predict_proba", "LOGITD_MAX_SCORE_BYTES"), ("/train", "LOGITD_MAX_TRAIN_BYTES")):
        assert (limit if status == 413 else ".xlsx") in problem(capped.post(route, content=body), status)["detail"]
    ok(capped.post("/predict_proba", json={"features": TUMOUR}))
