"""Errors name the option, or the file, the row and the line."""

import io

import polars as pl
import pytest

from logitd.errors import InvalidCellsError, InvalidInputError
from tests.streaming.support import OPTIONS, SMALL, train, write_parts


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"method": "firth"}, "method=firth"),
        ({"solver": "swarm"}, "solver=swarm"),
        ({"l1": 1.0}, "l1"),
        ({"l2": "auto"}, "l2=auto"),
        ({"validation": "cv"}, "validation=cv"),
        ({"groups": "items"}, "groups"),
        ({"importance": True}, "importance"),
        ({"terms": ["spline(age)"]}, "a spline in terms"),
    ],
)
def test_options_that_need_all_rows_at_once(folder, options, name):
    with pytest.raises(InvalidInputError, match=f"LOGITD_TRAIN_MEMORY.* rules out {name};"):
        train(folder, SMALL, target="bought", **options)


def spoilt(table, column, cell):
    cells = table[column].cast(pl.String).scatter([5000, 5002], cell)
    return table.with_columns(visits=1).with_columns(cells)


FAULTS = pytest.mark.parametrize(
    ("column", "cell"), [("spend", "oops"), ("spend", "inf"), ("spend", "-1"), ("visits", "-2"), ("spend", "1,2,3")]
)
LOGGED = {**OPTIONS, "terms": ["log(spend)"]}


def failure(*arguments, **options):
    with pytest.raises(InvalidCellsError) as caught:
        train(*arguments, **options)
    return caught.value


@FAULTS
def test_one_file_gets_the_error_that_it_gets_in_memory(table, tmp_path, column, cell):
    text = spoilt(table, column, cell).write_csv(quote_style="never")
    (path := tmp_path / "t.csv").write_text(text.replace("\n", "\n\n", 3))
    found, expected = failure(path, SMALL, **LOGGED), failure(path, **LOGGED)
    assert (found.cells, found.code) == (expected.cells, expected.code)
    assert (found.cells[0].row, found.cells[0].line) == (5000, 5005)


@FAULTS
@pytest.mark.parametrize("memory", [SMALL, None])
def test_among_several_files_the_row_is_that_of_the_file(table, tmp_path, column, cell, memory):
    for number, part in enumerate(spoilt(table, column, cell).iter_slices(2600)):
        part.write_csv(tmp_path / f"{number}.csv", quote_style="never")
    first = failure(tmp_path, memory, **LOGGED).cells[0]
    assert (first.row, first.line) == (2400, 2402)
    assert first.message.endswith(f"(in {tmp_path}/1.csv)")


@pytest.mark.parametrize("memory", [SMALL, None])
def test_faults_of_a_whole_file(table, tmp_path, memory):
    write_parts([table, table.drop("age")], tmp_path, "parquet")
    with pytest.raises(InvalidInputError, match=r"part-1\.parquet lacks the column 'age'"):
        train(tmp_path, memory, **OPTIONS)
    (second := tmp_path / "part-1.parquet").write_bytes(second.read_bytes()[:-100])
    with pytest.raises(InvalidInputError, match=r"part-1\.parquet: The file is not valid Parquet"):
        train(tmp_path, memory, **OPTIONS)


def test_an_outcome_with_many_values_is_not_miscounted(folder):
    with pytest.raises(InvalidInputError, match="'spend' must have exactly two values but has over 100"):
        train(folder, SMALL, target="spend")


def test_a_category_too_large_to_count():
    pl.select(code=pl.int_range(200_000), y=pl.int_range(200_000) % 2).write_parquet(file := io.BytesIO())
    with pytest.raises(InvalidInputError, match=r"'code' has about [12]\d\d,\d{3} values"):
        train(file, 2**22, categorical=["code"])


def test_nothing_to_read(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match=r"^Cannot read t\.csv: No such file or directory\.$"):
        train("t.csv")
    with pytest.raises(InvalidInputError, match="matches none"):
        train("*.csv")
    for memory in (1, None):
        with pytest.raises(InvalidInputError, match="no rows"):
            train(write_parts([table[:0]] * 2, tmp_path, "parquet"), memory, **OPTIONS)
