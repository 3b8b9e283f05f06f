"""The Python interface takes arrays, frames and paths."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import logitd
from logitd.errors import InvalidCellsError, InvalidInputError
from tests.support.data import by_term, figures, gaussian, loans, with_gaps


def test_every_exported_name_exists():
    assert {"train", "evaluate", "save", "load"} <= set(logitd.__all__)
    assert [getattr(logitd, name).__name__ for name in logitd.__all__] == list(logitd.__all__)


def test_frames_and_paths_give_one_model_and_the_same_bits(tmp_path):
    frame, path = with_gaps(loans(), income=30, region=25), tmp_path / "loans.csv"
    frame.to_csv(path, index=False)
    model = logitd.train(frame.drop(columns="defaulted"), frame.defaulted)
    assert model.report["target"] == "defaulted"
    for source in (
        frame,
        frame.convert_dtypes(),
        frame.astype({"region": "category"}),
        pl.from_pandas(frame),
        path,
        str(path),
    ):
        assert by_term(logitd.train(source, target="defaulted").report) == approx(by_term(model.report), rel=1e-9)
        assert model.predict_proba(source).tolist() == model.predict_proba(frame).tolist()


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, np.ndarray.tolist, np.float32, np.int64, lambda X: np.repeat(X, 2, axis=1)[:, ::2]],
    ids=["Fortran order", "lists", "float32", "integers", "strided"],
)
def test_any_kind_of_array_gives_one_model_and_the_same_bits(convert):
    X, y = gaussian(3000, [0.3] * 17)
    X = np.round(X * 100)
    model = logitd.train(X, y, validation="none")
    assert figures(logitd.train(convert(X), y, validation="none").report) == approx(figures(model.report), rel=1e-9)
    assert model.predict_proba(convert(X)).tolist() == model.predict_proba(X).tolist()
    assert model.predict_proba(X).shape == (3000,)


@pytest.mark.parametrize("kind", [pl.Int8, pl.UInt64, pl.Int128, pl.Float64, pl.Decimal(5, 1), pl.String], ids=str)
def test_a_third_outcome_at_the_end_of_a_long_frame_is_seen(kind):
    X, y = gaussian(32_000)
    frame = pl.DataFrame(X).with_columns(y=pl.Series(y).cast(int).cast(kind))
    assert figures(logitd.train(frame, validation="none").report) == approx(figures(logitd.train(X, y).report))
    with pytest.raises(InvalidInputError, match="exactly two values"):
        logitd.train(pl.concat([frame, frame.tail(1).with_columns(y=pl.lit(2).cast(kind))]), target="y")


def test_the_callers_arrays_are_left_alone():
    X, y = gaussian(200)
    X[:30, 0] = np.nan
    before = X.copy()
    logitd.train(X, y).predict_proba(X)
    np.testing.assert_array_equal(X, before)


def test_bad_input_raises_an_error_that_names_it():
    X, y = gaussian(200)
    model = logitd.train(X, y)
    with pytest.raises(InvalidInputError, match="did you mean 'validation'"):
        logitd.train(X, y, validaton="none")
    with pytest.raises(InvalidInputError, match="199"):
        logitd.train(X, y[1:])
    with pytest.raises(InvalidInputError, match="3"):
        model.predict_proba(X[:, :2])
    with pytest.raises(InvalidInputError, match="threshold"):
        model.classify(X, threshold=2)
    X[5, 1] = np.inf
    for call in (lambda: logitd.train(X, y), lambda: model.predict_proba(X)):
        with pytest.raises(InvalidCellsError, match="row 5, column 'x2'"):
            call()
