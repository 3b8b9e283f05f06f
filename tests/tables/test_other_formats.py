"""Archives, other workbooks, statistical packages and rare column types are read; other kinds are named."""

import bz2
import gzip
import io
import lzma
import sqlite3
import struct
import tarfile
import uuid
import zipfile
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt
from pandas.io.formats.excel import ExcelCell

import logitd
from logitd.errors import InvalidInputError, TooLargeError
from tests.support.data import by_term
from tests.support.http import ok, problem, to_csv
from tests.support.server import run_logitd
from tests.tables.forms import saved

TABLE = pd.DataFrame({"x": [0.0] * 4 + [1.0] * 4, "y": [0, 0, 0, 1, 0, 1, 1, 1]})
SCORES = pytest.approx([0.25] * 4 + [0.75] * 4)
PLAIN = {"target": "y", "validation": "none"}
CSV = to_csv(TABLE)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKINGS = {
    "zip": lambda body: zipped({"d/": "", "d/t.csv": body, "__MACOSX/d/._t.csv": "?", ".DS_Store": "?", "README": "?"}),
    "bzip2": lambda body: bz2.compress(body, 1),
    "xz": lzma.compress,
    "zstd": lambda body: pa.compress(body, "zstd", asbytes=True),
}


def cells_of(rows):
    return [(row, at, cell) for row, cells in enumerate(rows) for at, cell in enumerate(cells) if cell is not None]


def xls(rows, merges=()):
    """Each merge is the first and last row, and the first and last column."""
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, at, cell in cells_of(rows):
        if cell == "#DIV/0!":
            sheet.row(row).set_cell_error(at, cell)
        else:
            sheet.write(row, at, cell)
    for merge in merges:
        sheet.merge(*merge)
    return saved(book.save)


def through_pandas(engine):
    def write(rows, merges=()):
        corners = {(top, left): (bottom, right) for top, bottom, left, right in merges}
        cells = [ExcelCell(row, at, cell, None, *corners.get((row, at), ())) for row, at, cell in cells_of(rows)]
        with pd.ExcelWriter(file := io.BytesIO(), engine=engine) as writer:
            writer._write_cells([ExcelCell(0, 0, "Cover")], "Cover")
            writer._write_cells(cells, "Data")
        return file.getvalue()

    return write


def xlsb(rows, merges=()):
    """No library writes the format, so these are the fewest records of [MS-XLSB] that make a workbook."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, 3)) + record(145)
    for row, at, cell in cells_of(rows):
        kind, value = (6, wide(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
        sheet += record(0, struct.pack("<I13x", row)) + record(kind, struct.pack("<I4x", at) + value)
    sheet += record(146) + record(177, struct.pack("<I", len(merges)))
    sheet += b"".join(record(176, struct.pack("<4I", *merge)) for merge in merges) + record(178)
    index = record(156, struct.pack("<2I", 0, 1) + wide("rId1") + wide("Data")) + record(144) + record(132)
    links = '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>'
    root = (
        '<Relationships><Relationship Id="rId1" Target="xl/workbook.bin" Type="http://schemas.openxmlformats.org/'
        'officeDocument/2006/relationships/officeDocument"/></Relationships>'
    )
    parts = {"workbook.bin": index, "_rels/workbook.bin.rels": links, "worksheets/sheet1.bin": sheet}
    return zipped({"_rels/.rels": root} | {f"xl/{name}": part for name, part in parts.items()})


WORKBOOKS = {"xlsx": through_pandas("xlsxwriter"), "ods": through_pandas("odf"), "xls": xls, "xlsb": xlsb}


def trained_scores(endpoint, body, **options):
    report = endpoint.train(body, **PLAIN, **options)
    return report, ok(endpoint.post("predict_proba", body))["probabilities"]


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_table_is_read_within_the_limit(packing, endpoint, monkeypatch):
    pack = PACKINGS[packing]
    assert trained_scores(endpoint, pack(CSV))[1] == SCORES
    assert f"not valid {packing}" in problem(endpoint.post("predict_proba", pack(CSV)[:-9]))["detail"]
    monkeypatch.setenv("LOGITD_MAX_TRAIN_BYTES", "64KiB")
    with pytest.raises(TooLargeError):
        logitd.train(io.BytesIO(pack(CSV + b" " * 2**17)), **PLAIN)


@pytest.mark.parametrize("kind", WORKBOOKS)
def test_merged_cells_share_their_value_and_a_merged_title_stays_one(kind, endpoint):
    sites = ["hill", None, None, None, "lake", None, None, None]
    rows = [[None, "Survey"], [], [None, "site", "y"], *([None, *row] for row in zip(sites, TABLE.y, strict=True))]
    body = WORKBOOKS[kind](rows, [(0, 0, 1, 2), (3, 6, 1, 1), (7, 10, 1, 1)])
    assert trained_scores(endpoint, body)[1] == SCORES
    assert ok(endpoint.post("predict_proba", body, keep="site"))["keep"]["site"] == ["hill"] * 4 + ["lake"] * 4


def test_cells_merged_across_columns_share_their_value(client):
    rows = [["worst perimeter", "worst concave points"], [90, 0.1], [1, None], [100, 0.2]]
    expected = client.post("/predict_proba", json={"instances": [[90, 0.1], [1, 1], [100, 0.2]]})
    reply = client.post("/predict_proba", content=WORKBOOKS["xlsx"](rows, [(2, 2, 0, 1)]))
    assert ok(reply)["probabilities"] == ok(expected)["probabilities"]


def test_an_error_in_an_old_workbook_is_no_gap(client):
    rows = [[], [None, "worst perimeter", "worst concave points"], [None, 90, 0.1], [None, "#DIV/0!", 0], [None, 9, 0]]
    (cell,) = problem(client.post("/predict_proba", content=xls(rows)))["errors"]
    assert (cell["line"], cell["column"], cell["message"]) == (4, "worst perimeter", "'#DIV/0!' is not a number")


def test_repeated_rows_of_an_ods_count_towards_the_limit(client):
    original = zipfile.ZipFile(io.BytesIO(WORKBOOKS["ods"]([["x"], [1]])))
    repeated = b'<table:table-row table:number-rows-repeated="999999999">'
    members = {name: original.read(name).replace(b"<table:table-row>", repeated) for name in original.namelist()}
    problem(client.post("/predict_proba", content=zipped(members)), 413)


def statistical(path, writer, frame, **options):
    getattr(pyreadstat, f"write_{writer}")(frame, path, **options)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("writer", "options"),
    [("dta", {}), ("dta", {"version": 10}), ("sav", {}), ("sav", {"compress": True}), ("xport", {})],
)
def test_a_statistical_package_s_file_is_read(writer, options, endpoint, tmp_path):
    assert trained_scores(endpoint, statistical(tmp_path / "t", writer, TABLE, **options))[1] == SCORES


@pytest.mark.parametrize("writer", ["sav", "dta"])
def test_labels_are_levels_and_missing_codes_gaps_but_a_measure_stays_a_number(writer, endpoint, tmp_path):
    gap = {"sav": -9, "dta": "a"}[writer]
    ages = [20, 30, 40, 90, 0, 50, gap, 60]
    frame = pd.DataFrame({"site": [1, 2] * 20, "age": ages * 5, "y": [0, 1, 1, 0, 1] * 8})
    options = {
        "variable_value_labels": {"site": {1: "hill", 2: "lake"}, "age": {0: "baby", 90: "90+", gap: "refused"}},
        "missing_ranges" if writer == "sav" else "missing_user_values": {"age": [gap]},
    }
    report, scores = trained_scores(endpoint, statistical(tmp_path / "t", writer, frame, **options))
    spelt = frame.assign(site=["hill", "lake"] * 20, age=[None if age == gap else age for age in frame.age])
    assert by_term(report) == pytest.approx(by_term(logitd.train(spelt, **PLAIN).report))
    # Every age in these rows has a label.
    few = statistical(tmp_path / "few", writer, frame[3:5], **options)
    assert ok(endpoint.post("predict_proba", few))["probabilities"] == scores[3:5]


def rare_columns():
    periods = {f"period {unit}": pd.period_range("2020-02-03", periods=8, freq=unit) for unit in PERIODS}
    frame = TABLE.assign(**periods, span=pd.interval_range(0, 8), zoned=pd.date_range("2020", periods=8, tz="+05:30"))
    table = pa.Table.from_pandas(frame).set_column(0, "x", pa.array(map(Decimal, TABLE.x), pa.decimal256(50, 2)))
    others = {
        "uuid": pa.array([uuid.UUID(int=row).bytes for row in range(8)], pa.uuid()),
        "blob": pa.array([b"\xff"] * 8),
        "map": pa.array([[("a", 1)]] * 8, pa.map_(pa.string(), pa.int8())),
        "times": pa.array([[1]] * 8, pa.list_(pa.timestamp("us", "+05:30"))),
    }
    for name, column in others.items():
        table = table.append_column(name, column)
    return table


PERIODS = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min", "s"]


def rare_arrow(path):
    table = rare_columns().append_column("wait", pa.array([(1, 2, 3)] * 8, pa.month_day_nano_interval()))
    pyarrow.feather.write_feather(table.append_column("runs", pc.run_end_encode(pa.array([1] * 8))), path)


def rare_parquet(path):
    pq.write_table(rare_columns(), path, row_group_size=3)


@pytest.mark.parametrize("write", [rare_arrow, rare_parquet])
def test_rare_column_types_are_read_and_echoed(write, tmp_path):
    write(path := tmp_path / "rare")
    model = logitd.train(path, **PLAIN)
    assert list(by_term(model.report))[1:] == ["x"]
    logitd.save(model, "rare", tmp_path / "store")
    done = run_logitd("predict", path, "--model", "rare", env={"LOGITD_STORE": tmp_path / "store"})
    assert (done.returncode, "panicked" in done.stderr) == (0, False), done.stderr
    echoed = pd.read_csv(io.StringIO(done.stdout))
    assert list(echoed.probability) == SCORES
    assert pd.Timestamp(echoed.zoned[0]) == pd.Timestamp("2020-01-01T00:00+05:30")
    for unit in PERIODS:
        assert pd.Timestamp(echoed[f"period {unit}"][0]) == pd.Period("2020-02-03", unit).start_time


def test_parquet_with_a_period_or_a_database_s_interval_is_read(endpoint, tmp_path):
    months = TABLE.assign(month=pd.period_range("2020-01", periods=8, freq="M"))
    assert trained_scores(endpoint, saved(months.to_parquet))[1] == SCORES
    duckdb.from_df(TABLE).select("*, INTERVAL 1 MONTH AS wait").write_parquet(str(tmp_path / "t"))
    assert ok(endpoint.post("predict_proba", (tmp_path / "t").read_bytes()))["probabilities"] == SCORES


@pytest.mark.parametrize("kind", ["zip", "sav", "xport", "parquet"])
def test_a_streamed_file_gives_the_same_fit(kind, tmp_path, monkeypatch):
    random, path = np.random.default_rng(0), tmp_path / "t"
    # In the first piece every x has a label.
    frame = pd.DataFrame({"x": np.r_[np.zeros(70_000), random.normal(size=9000)], "y": random.integers(2, size=79_000)})
    expected = by_term(logitd.train(frame, **PLAIN).report)
    if kind == "zip":
        path.write_bytes(PACKINGS["zip"](to_csv(frame)))
    elif kind == "parquet":
        frame.assign(at=pd.Timestamp("2020", tz="+05:30")).to_parquet(path, row_group_size=30_000)
    else:
        statistical(path, kind, frame, **({"variable_value_labels": {"x": {0: "a", 9: "b"}}} if kind == "sav" else {}))
    monkeypatch.setenv("LOGITD_TRAIN_MEMORY", "2MiB")
    assert by_term(logitd.train(path, **PLAIN).report) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_field_names_of_npy_3_are_utf8():
    rows = TABLE.rename(columns={"x": "возраст"}).to_records(index=False)
    assert "возраст" in by_term(logitd.train(io.BytesIO(saved(lambda file: np.save(file, rows))), **PLAIN).report)


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))


def sqlite():
    TABLE.to_sql("t", database := sqlite3.connect(":memory:"))
    return database.serialize()


REFUSED = {
    "ARFF": b"% A long comment\n" * 400 + b"@RELATION t\n@attribute x numeric\n@data\n0\n",
    "Markdown fence": b'```json\n[{"x": 1, "y": 0}]\n```',
    "RDS": gzip.compress(b"X\n\0\0\0\3\0\4\3\1"),
    "RData": lzma.compress(b"RDX3\nX\n\0\0\0\3"),
    "SQLite": sqlite(),
    "HDF5": b"\x89HDF\r\n\x1a\n\0",
    "ORC": saved(lambda file: pyarrow.orc.write_table(pa.table(TABLE), file)),
    "Avro": saved(pl.from_pandas(TABLE).write_avro),
    "7z": b"7z\xbc\xaf\x27\x1c\0\4",
    "tar": saved(tar),
    ".npz": saved(lambda file: np.savez(file, X=TABLE.x, y=TABLE.y)),
    "HTML": TABLE.to_html().encode(),
    "XML": TABLE.to_xml(parser="etree").encode(),
    "PNG": b"\x89PNG\r\n\x1a\n\0",
    "Word": zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
    "'train.csv', 'test.csv'": zipped({"train.csv": CSV, "test.csv": CSV}),
    "twice": zipped({"t.zip": zipped({"t.csv": CSV})}),
    "line 1": b'1,"y":0}\n{"x":1,"y":0}\n{"x":1,"y":1}\n',
    "On line 1": b'{"x":1,"y":0\n{"x":1,"y":0}\n{"x":1,"y":1}\n',
    "line 2": b'{"x":1,"y":0}\n{"x":1,"y\n{"x":1,"y":1}\n',
}


@pytest.mark.parametrize("named", REFUSED)
def test_a_refusal_names_its_cause(named):
    with pytest.raises(InvalidInputError, match=named):
        logitd.train(io.BytesIO(REFUSED[named]), **PLAIN)


@pytest.mark.parametrize(
    "name", ["ORC", "BZh9", "BM", "GIF89a", "$FL2", "%PDF-share", "@relation id", "<html>", "RDX3"]
)
def test_a_csv_that_begins_like_another_format_is_read(name):
    assert name in by_term(logitd.train(io.BytesIO(name.encode() + CSV[1:]), **PLAIN).report)
