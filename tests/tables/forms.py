"""One table, saved in each format and in each way that people save it."""

import csv
import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from tests.support.data import loans


def _clean():
    frame, random = loans(150), np.random.default_rng(1)
    frame = frame.assign(
        opened=(pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 900, 150), "D")).astype(str),
        income=(frame.income * 1000).round(2),
        größe=pd.Series(random.random(150).round(13)).mask(frame.index % 50 == 3),
        region=frame.region.replace({"north": "Zürich", "south": "São Paulo", "west": "NA"}),
        branch=random.choice(["007", "012", "100"], 150),
    )
    return frame[["opened", "age", "income", "größe", "region", "branch", "owner", "defaulted"]]


CLEAN = _clean()


def saved(write):
    """Return what a function writes to a file."""
    write(file := io.BytesIO())
    return file.getvalue()


def text(frame, **options):
    return frame.to_csv(**{"index": False, **options})


def as_csv(frame, encoding="utf-8", **options):
    return text(frame, **options).encode(encoding)


def workbook(sheets, title=None, **options):
    """Save frames as the sheets that they are keyed by."""

    def write(file):
        with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, **{"index": False, **options})
                if title:
                    writer.sheets[name].write(1, 1, title)

    return saved(write)


def arrow_stream(frame, rows=None, compression=None):
    def write(file):
        table = pa.Table.from_pandas(frame)
        with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write_table(table, rows)

    return saved(write)


def _dated(frame):
    return frame.assign(opened=pd.to_datetime(frame.opened))


def _dates(spelling):
    return lambda frame: as_csv(_dated(frame), date_format=spelling)


def _grouped(frame, group, decimal):
    marks = str.maketrans({",": group, ".": decimal})
    return frame.assign(income=frame.income.map(lambda value: f"{value:,.2f}".translate(marks)))


def _respelt(frame, spell):
    words = {name: frame[name].map(spell) for name in ("region", "owner", "defaulted")}
    return frame.assign(**words).rename(columns=spell)


def _structured(frame):
    widths = dict.fromkeys(frame.select_dtypes(exclude="number"), "U12")
    return saved(lambda file: np.save(file, frame.to_records(index=False, column_dtypes=widths)))


FORMATS = {
    "csv": as_csv,
    "gzip": lambda frame: gzip.compress(as_csv(frame), mtime=0),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True, double_precision=15).encode(),
    "parquet": lambda frame: _dated(frame).to_parquet(),
    "plain parquet": lambda frame: frame.to_parquet(compression=None, data_page_version="2.0", use_dictionary=False),
    "parquet with an index": lambda frame: frame.set_axis(frame.index**2).to_parquet(row_group_size=40),
    "polars parquet": lambda frame: saved(pl.from_pandas(frame).write_parquet),
    "gzipped parquet": lambda frame: gzip.compress(frame.to_parquet()),
    "feather": lambda frame: saved(_dated(frame).astype({"region": "category"}).to_feather),
    "arrow stream": lambda frame: arrow_stream(frame.astype({"region": "category"}), rows=10),
    "zstd arrow stream": lambda frame: arrow_stream(frame, compression="zstd"),
    "polars arrow": lambda frame: saved(pl.from_pandas(frame).write_ipc),
    "xlsx": lambda frame: workbook({"Loans": _dated(frame)}),
    "xlsx with a title": lambda frame: workbook({"Loans": frame}, "Loans, 2024", startrow=4, startcol=2, na_rep="n/a"),
    "xlsx with an index": lambda frame: workbook({"Loans": frame}, index=True),
    "xlsx of text": lambda frame: workbook({"Loans": frame.astype(str)}),
    "xlsx with #N/A": lambda frame: workbook({"Loans": frame}, na_rep="#N/A"),
    "npy": _structured,
}

TEXT_FORMS = {
    "semicolons": lambda frame: as_csv(frame, sep=";"),
    "tabs": lambda frame: as_csv(frame, sep="\t"),
    "pipes": lambda frame: as_csv(frame, sep="|"),
    "decimal commas": lambda frame: as_csv(frame, sep=";", decimal=","),
    "decimal commas in quotes": lambda frame: as_csv(frame, decimal=","),
    "thousands commas": lambda frame: as_csv(_grouped(frame, ",", ".")),
    "thousands points": lambda frame: as_csv(_grouped(frame, ".", ","), sep=";", decimal=","),
    "thousands spaces": lambda frame: as_csv(_grouped(frame, "\u202f", ","), sep=";", decimal=","),
    "thousands apostrophes": lambda frame: as_csv(_grouped(frame, "’", "."), sep=";"),
    "crlf": lambda frame: as_csv(frame, lineterminator="\r\n"),
    "cr": lambda frame: as_csv(frame, lineterminator="\r"),
    "no last line end": lambda frame: as_csv(frame).rstrip(),
    "byte-order mark": lambda frame: as_csv(frame, "utf-8-sig"),
    "utf-16": lambda frame: as_csv(frame, "utf-16", sep="\t", lineterminator="\r\n"),
    "big-endian utf-16": lambda frame: ("\ufeff" + text(frame)).encode("utf-16-be"),
    "windows-1252": lambda frame: as_csv(frame, "cp1252"),
    "quotes": lambda frame: as_csv(frame, quoting=csv.QUOTE_ALL),
    "padding": lambda frame: as_csv(frame).replace(b",", b" , "),
    "padded quotes": lambda frame: as_csv(frame, quoting=csv.QUOTE_ALL).replace(b",", b" , "),
    "no-break spaces": lambda frame: text(frame).replace(" ", "\u00a0").encode(),
    "sep line": lambda frame: b"sep=;\r\n" + as_csv(frame, sep=";"),
    "title": lambda frame: b"Loans of 2024\n" + as_csv(frame),
    "export notes": lambda frame: b"Loans,,,,,,,\nExported:,2024-05-01,,,,,,\n,,,,,,,\n" + as_csv(frame),
    "empty rows": lambda frame: b"\n" + as_csv(frame).replace(b"yes\n", b"yes\n\n,,,,,,,\n") + b"\n\n",
    "empty columns": lambda frame: "".join(f",{line},,\n" for line in text(frame).splitlines()).encode(),
    "upper case": lambda frame: as_csv(_respelt(frame, str.upper)),
    "decomposed accents": lambda frame: unicodedata.normalize("NFD", text(frame)).encode(),
    "american dates": _dates("%m/%d/%Y"),
    "german dates": _dates("%d.%m.%y"),
    "written dates": _dates("%B %d, %Y"),
    "compact dates": _dates("%Y%m%d"),
    "timestamps": _dates("%Y-%m-%dT%H:%M:%SZ"),
    "index": lambda frame: as_csv(frame, index=True),
    "n/a": lambda frame: as_csv(frame, na_rep="n/a"),
    "NaN": lambda frame: as_csv(frame, na_rep="NaN"),
    "#N/A": lambda frame: as_csv(frame, na_rep="#N/A"),
}
