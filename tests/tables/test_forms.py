"""However a table is saved, it gives the clean file's model and the clean file's scores."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import logitd
from tests.support.data import by_term, features, figures, gaussian, warnings
from tests.support.http import ok
from tests.tables.forms import CLEAN, FORMATS, TEXT_FORMS, as_csv, saved

FORMS = FORMATS | TEXT_FORMS
OPTIONS = {"target": "defaulted", "validation": "none"}


def estimates(report):
    return {unicodedata.normalize("NFKC", term).casefold(): value for term, value in by_term(report).items()}


def test_the_clean_file_is_read_as_it_was_meant(clean, clean_scores):
    report = ok(clean.get("report"))
    types = [feature["type"] for feature in report["features"]]
    assert types == ["date", "number", "number", "number", "category", "category", "category"]
    assert sorted(features(report)["region"]["levels"]) == ["NA", "São Paulo", "Zürich"]
    assert sorted(features(report)["branch"]["levels"]) == ["007", "012", "100"]
    assert clean_scores == clean.probabilities(CLEAN)


@pytest.mark.parametrize("form", FORMS)
def test_training(form, endpoint, clean):
    report = endpoint.train(FORMS[form](CLEAN), **OPTIONS)
    assert report["fit"]["rows"] == len(CLEAN)
    assert estimates(report) == estimates(ok(clean.get("report")))


@pytest.mark.parametrize("form", FORMS)
def test_scoring_agrees_to_the_bit(form, clean, clean_scores):
    assert ok(clean.post("predict_proba", FORMS[form](CLEAN)))["probabilities"] == clean_scores


@pytest.mark.parametrize("form", ["xlsx", "parquet", "gzip", "utf-16"])
def test_a_file_in_a_form_is_evaluated_like_the_clean_one(form, clean):
    reply = clean.client.post(f"{clean.path}/evaluate", files={"file": ("table", FORMS[form](CLEAN))})
    assert ok(reply) == ok(clean.post("evaluate", CLEAN))


@pytest.mark.filterwarnings("ignore:.*is null in")
@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame.convert_dtypes, pl.from_pandas, lambda frame: io.StringIO(frame.to_csv())],
    ids=["pandas", "polars", "text in memory"],
)
def test_python_takes_frames_and_open_files(convert, clean_scores):
    assert logitd.train(convert(CLEAN), **OPTIONS).predict_proba(convert(CLEAN)).tolist() == clean_scores


@pytest.mark.parametrize(
    "save",
    [
        lambda matrix: saved(lambda file: np.savetxt(file, matrix)),
        lambda matrix: saved(lambda file: np.savetxt(file, matrix, delimiter=",")),
        lambda matrix: as_csv(pd.DataFrame(matrix), header=False, sep=";", decimal=","),
        lambda matrix: saved(lambda file: np.save(file, matrix)),
        lambda matrix: saved(lambda file: np.save(file, np.asfortranarray(matrix, ">f8"))),
        lambda matrix: "".join(f"{row}\n" for row in matrix.tolist()).encode(),
    ],
    ids=["spaces", "commas", "decimal commas", "npy", "npy by column", "json lines"],
)
def test_a_matrix_with_no_header_is_data_with_the_outcome_last(save, endpoint):
    X, y = gaussian(80)
    report = endpoint.train(save(np.column_stack([X, y])))
    assert figures(report) == approx(figures(logitd.train(X, y).report), rel=1e-9)
    assert ok(endpoint.post("predict_proba", save(X))) == ok(endpoint.post("predict_proba", {"instances": X.tolist()}))


def test_a_first_row_with_a_text_of_its_own_is_not_lost_as_a_header(endpoint):
    X, y = gaussian(80)
    frame = pd.DataFrame(X).assign(name=[f"person {row}" for row in range(80)], y=y)
    assert endpoint.train(as_csv(frame, header=False))["fit"]["rows"] == 80


def test_years_can_name_columns(endpoint):
    frame = CLEAN[["age", "income", "defaulted"]].set_axis(["2019", "2020", "defaulted"], axis=1)
    assert list(features(endpoint.train(frame))) == ["2019", "2020"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["é", "à", "°C", "ÖÄÜ", "5€", "l’eau"])
def test_a_small_file_keeps_its_letters(word, encoding, client):
    for rows in (1, 2, 5):
        body = ("worst perimeter,worst concave points,x\n" + f"1,0,{word}\n" * rows).encode(encoding)
        assert ok(client.post("/predict_proba?keep=x", content=body))["keep"] == {"x": [word] * rows}


def test_another_encoding_can_be_named(clean):
    body = as_csv(CLEAN.head(2).assign(city="Köln"), "cp850")
    assert ok(clean.post("predict_proba", body, keep="city", encoding="cp850"))["keep"] == {"city": ["Köln"] * 2}


def test_levels_that_differ_in_case_are_merged_and_the_report_says_so(endpoint, clean):
    shouted = CLEAN.assign(owner=CLEAN.owner.mask(CLEAN.index % 7 == 0, CLEAN.owner.str.upper()))
    report = endpoint.train(shouted, **OPTIONS)
    assert by_term(report) == by_term(ok(clean.get("report")))
    assert warnings(report)["merged_levels"]["columns"] == ["owner"]


def test_case_is_kept_where_nothing_else_tells_values_apart(endpoint):
    report = endpoint.train(CLEAN.assign(branch=CLEAN.branch.map({"007": "AA", "012": "Aa", "100": "aa"})), **OPTIONS)
    assert sorted(features(report)["branch"]["levels"]) == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("form", ["csv", "semicolons", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize("level", ["007", "1,5", "None", "TRUE"])
def test_a_level_stays_one_in_a_batch_that_has_no_other(level, form, endpoint):
    frame = CLEAN.assign(branch=CLEAN.branch.map({"007": level, "012": "7", "100": "other"}))
    endpoint.train(frame, **OPTIONS)
    batch = frame[frame.branch == level]
    assert ok(endpoint.post("predict_proba", FORMS[form](batch)))["probabilities"] == endpoint.probabilities(batch)
