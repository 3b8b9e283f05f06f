"""Wide models, on rows that are not in memory."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.streaming.support import train, was_in_pieces, write_parts
from tests.support.data import by_term
from tests.wide.support import matrix, messages, visits


def test_text_tags_dates_and_many_levels(where, tmp_path):
    table = pl.from_pandas(messages(4000)).with_columns(user=visits(4000).user_id.to_numpy())
    day = pl.date(2025, 1, 1) + pl.duration(days=pl.col("user") % 60)
    write_parts(
        table.with_columns(day=day, tags=pl.col("message").str.split(" ").list.head(2)).iter_slices(2000),
        tmp_path,
        "parquet",
    )
    options = {"target": "spam", "text": "message", "tags": "tags", "dates": "day", "categorical": "user", "l2": 3}
    found, expected = train(tmp_path, **where, **options), train(tmp_path, **options)
    assert was_in_pieces(found)
    assert found["features"] == expected["features"]
    assert by_term(found) == pytest.approx(by_term(expected), abs=1e-6)


def test_a_libsvm_file_with_a_tuned_lasso(where, tmp_path):
    X, y = matrix(3000)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    dump_svmlight_file(X, y, str(path := tmp_path / "table.svm"))
    found = train(path, **where | {"memory": 2_000_000} if "memory" in where else where, l1="auto")
    assert was_in_pieces(found)
    assert by_term(found) == pytest.approx(by_term(train(path, l1=found["fit"]["l1"])), abs=1e-6)
