"""scikit-learn's text pipelines and wide classifiers."""

import joblib
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import logitd
from logitd.errors import InvalidInputError
from logitd.exchange.document import from_json
from logitd.exchange.export import export
from logitd.exchange.scikit import import_scikit_learn
from logitd.settings import Settings
from tests.wide.support import matrix, messages

TABLE = messages(400)
NEW = [*messages(30, seed=1).message, "The PRIZE: prize, clíck here", ""]


def imported(estimator, folder):
    joblib.dump(estimator, folder / "model.joblib")
    with (folder / "model.joblib").open("rb") as file:
        logitd.save(import_scikit_learn(file, "spam", None), store=folder / "store")
    return from_json(export(logitd.load(store=folder / "store"), "json"), None, Settings())


@pytest.mark.parametrize(
    "steps",
    [
        [CountVectorizer()],
        [make_pipeline(CountVectorizer(), TfidfTransformer())],
        [CountVectorizer(binary=True, ngram_range=(2, 3), lowercase=False)],
        [TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, stop_words="english", strip_accents="unicode")],
        [TfidfVectorizer(use_idf=False, norm=None, min_df=3)],
        [CountVectorizer(strip_accents="ascii", token_pattern=r"[a-z]+"), TfidfTransformer()],
    ],
)
def test_a_text_pipeline_scores_as_it_did(steps, tmp_path):
    pipeline = make_pipeline(*steps, LogisticRegression()).fit(TABLE.message, TABLE.spam)
    found = imported(pipeline, tmp_path).predict_proba({"text": NEW})
    assert found == pytest.approx(pipeline.predict_proba(NEW)[:, 1], abs=1e-12)


def test_text_beside_other_columns(tmp_path):
    table = TABLE.drop(columns="spam").assign(subject=TABLE.message.str[:9])
    steps = make_column_transformer(
        (StandardScaler(), ["length"]), (CountVectorizer(), "subject"), (TfidfVectorizer(), "message")
    )
    pipeline = make_pipeline(steps, LogisticRegression()).fit(table, TABLE.spam)
    assert imported(pipeline, tmp_path).predict_proba(table) == pytest.approx(pipeline.predict_proba(table)[:, 1])


def test_a_classifier_of_a_wide_matrix(tmp_path):
    X, y = matrix(300, 20_000)
    classifier = LogisticRegression().fit(X, y)
    assert imported(classifier, tmp_path).predict_proba(X) == pytest.approx(classifier.predict_proba(X)[:, 1])


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([HashingVectorizer()], "HashingVectorizer"),
        ([TfidfVectorizer(analyzer="char")], "analyzer='char'"),
        ([CountVectorizer(tokenizer=str.split, token_pattern=None)], "a tokenizer"),
        ([CountVectorizer(), MaxAbsScaler()], "MaxAbsScaler after a vectoriser"),
    ],
)
def test_the_rest_is_refused_by_name(steps, name, tmp_path):
    with pytest.raises(InvalidInputError, match=name):
        imported(make_pipeline(*steps, LogisticRegression()).fit(TABLE.message, TABLE.spam), tmp_path)
