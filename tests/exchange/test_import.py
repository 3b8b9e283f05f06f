"""An imported model gives scikit-learn's answers."""

import io

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from logitd.errors import InvalidInputError
from logitd.exchange.export import export
from logitd.exchange.scikit import import_scikit_learn
from tests.exchange.engines import ENGINES
from tests.support.data import gaussian, loans, with_gaps
from tests.support.http import ok
from tests.support.server import run_logitd

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
NUMBERS, TEXTS = ["age", "income"], ["region", "owner"]
X, Y = gaussian(300)
X = X * [1, 1e3, 1e-3] + [0, 5e4, 1]
FRAME = with_gaps(loans().replace({"south": "O'Brien\"; --"}), income=30, region=50)
OUTCOMES = FRAME.pop("defaulted")


def imported(estimator, names=None):
    joblib.dump(estimator, file := io.BytesIO())
    file.seek(0)
    return import_scikit_learn(file, "y", names)


def assert_same(estimator, rows, tolerance=1e-9):
    model = imported(estimator)
    column = estimator.classes_.tolist().index(model.classes[1])
    assert_allclose(model.predict_proba(rows), estimator.predict_proba(rows)[:, column], rtol=0, atol=tolerance)
    assert model.classify(rows).tolist() == estimator.predict(rows).tolist()
    return model


def mixed(encoder=None, numbers=None, texts=(), **options):
    numbers = numbers or (SimpleImputer(add_indicator=True), StandardScaler())
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (make_pipeline(*numbers), NUMBERS), (make_pipeline(*texts, encoder), TEXTS), **options
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize(
    "steps",
    [
        [LogisticRegression()],
        [MaxAbsScaler(), LogisticRegressionCV(Cs=3, cv=2)],
        [StandardScaler(with_mean=False), "passthrough", LogisticRegression(fit_intercept=False)],
        [SimpleImputer(), RobustScaler(with_centering=False), LogisticRegression(l1_ratio=1, solver="liblinear")],
    ],
)
def test_arrays(steps, form):
    estimator = make_pipeline(*steps).fit(form(X), Y)
    rows = X.copy()
    rows[:9, 1] = np.nan if isinstance(steps[0], SimpleImputer) else 0
    assert_same(estimator, rows)


def test_sgd_with_sparse_coefficients():
    estimator = make_pipeline(MinMaxScaler(), SGDClassifier("log_loss", random_state=0)).fit(X, Y == 1)
    estimator[-1].sparsify()
    assert assert_same(estimator, X).classes == (False, True)


DENSE = {"handle_unknown": "ignore", "sparse_output": False}
PIPELINES = {
    "unseen levels ignored": mixed(),
    "sparse throughout": mixed(sparse_threshold=1),
    "first level dropped": mixed(OneHotEncoder(drop="first", handle_unknown="ignore")),
    "one of two dropped": mixed(OneHotEncoder(drop="if_binary", handle_unknown="warn")),
    "infrequent levels": mixed(OneHotEncoder(max_categories=3, handle_unknown="infrequent_if_exist")),
    "commonest level": mixed(texts=[SimpleImputer(strategy="most_frequent", add_indicator=True)]),
    "a level named missing": mixed(texts=[SimpleImputer(strategy="constant", fill_value="missing")]),
    "imputed after scaling": mixed(numbers=[RobustScaler(), SimpleImputer(strategy="constant", fill_value=2)]),
    "weighted branches": mixed().set_params(columntransformer__transformer_weights={"pipeline-1": 0.3}),
    "pandas output": mixed(OneHotEncoder(**DENSE)).set_output(transform="pandas"),
    "polars output": mixed(OneHotEncoder(**DENSE)).set_output(transform="polars"),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines_with_unseen_levels_and_gaps(name):
    rows = with_gaps(FRAME.iloc[::-1].reset_index(drop=True), age=5, owner=9)
    rows.loc[20:25, "region"], rows.loc[24:30, "owner"] = "West", "maybe"
    assert_same(PIPELINES[name].fit(FRAME, OUTCOMES), rows)


@pytest.mark.parametrize(
    "types",
    [
        {"region": object, "owner": object},
        {"region": "category", "owner": "category"},
        {"region": "string", "owner": "string", "age": "Int64", "income": "Float64"},
    ],
)
def test_pandas_types(types):
    frame = FRAME.astype(types)
    imputer = SimpleImputer(missing_values=pd.NA if "age" in types else np.nan, strategy="most_frequent")
    assert_same(mixed(texts=[imputer]).fit(frame, OUTCOMES), frame)


def test_none_as_the_missing_value():
    frame = FRAME.astype({"region": object})
    frame.loc[frame.region.isna(), "region"] = None
    for texts in ([], [SimpleImputer(missing_values=None, strategy="most_frequent")]):
        assert_same(mixed(texts=texts).fit(frame, OUTCOMES), frame)


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_levels_that_are_numbers_or_booleans_and_columns_left_over(unknown):
    frame = loans().assign(owner=lambda own: own.owner == "yes", age=lambda own: own.age // 10, share=[0.5, 1.5] * 300)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown), ["age", "owner", "share"]),
        ("drop", ["region", "defaulted"]),
        remainder="passthrough",
    )
    assert_same(make_pipeline(columns, LogisticRegression(max_iter=500)).fit(frame, OUTCOMES), frame)


def test_an_original_that_computes_in_single_precision():
    rows = FRAME[TEXTS].dropna()
    estimator = make_pipeline(OneHotEncoder(dtype=np.float32), LogisticRegression()).fit(rows, OUTCOMES[rows.index])
    assert_same(estimator, rows, tolerance=1e-6)


def test_a_wide_model():
    rows, outcomes = gaussian(200, slopes=[0.05] * 1500)
    rows[::7, ::3] = np.nan
    assert_same(make_pipeline(SimpleImputer(), LogisticRegression()).fit(rows, outcomes), rows)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: FixedThresholdClassifier(inner, threshold=0.2),
        lambda inner: FixedThresholdClassifier(inner, threshold=0.2, pos_label="no"),
        lambda inner: FixedThresholdClassifier(inner, threshold=1, pos_label="no", response_method="decision_function"),
        lambda inner: FixedThresholdClassifier(FrozenEstimator(inner.fit(FRAME, OUTCOMES)), threshold=0.7),
        lambda inner: TunedThresholdClassifierCV(inner, cv=2),
        lambda inner: TunedThresholdClassifierCV(inner, cv=2, scoring=make_scorer(f1_score, pos_label="no")),
    ],
)
def test_thresholds(wrap):
    rows = FRAME.assign(region=FRAME.region.replace("west", "moon"))
    assert assert_same(wrap(mixed()).fit(FRAME, OUTCOMES), rows).threshold != 0.5


@pytest.mark.parametrize("change", [{"region": "moon"}, {"owner": None}, {"age": None}])
def test_what_the_original_refuses_is_refused(change):
    rows = FRAME.dropna()
    model = imported(mixed(OneHotEncoder(), [StandardScaler()]).fit(rows, OUTCOMES[rows.index]))
    with pytest.raises(InvalidInputError, match=next(iter(change))):
        model.predict_proba(rows.head(1).assign(**change))


def test_an_import_can_be_exported():
    estimator = mixed().fit(FRAME, OUTCOMES)
    for form, run in ENGINES.values():
        found = run(export(imported(estimator), form), FRAME)
        assert_allclose(found, estimator.predict_proba(FRAME)[:, 1], rtol=0, atol=1e-9)


DATES = pd.DataFrame({"day": pd.to_datetime(np.arange(300) % 3, unit="D").as_unit("ns")})


@pytest.mark.parametrize(
    ("fit", "hint"),
    [
        (lambda: make_pipeline(PCA(2), LogisticRegression()).fit(X, Y), "PCA"),
        (lambda: make_pipeline(MinMaxScaler(clip=True), LogisticRegression()).fit(X, Y), "clip=True"),
        (lambda: make_pipeline(SimpleImputer(missing_values=0), LogisticRegression()).fit(X, Y), "missing_values=0"),
        (lambda: make_pipeline(OneHotEncoder(**DENSE), LogisticRegression()).fit(DATES, Y), "not text"),
        (lambda: SGDClassifier().fit(X, Y), "hinge"),
        (lambda: LogisticRegression().fit(X, np.arange(300) % 3), "3 classes"),
        (lambda: GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2).fit(X, Y), "best_estimator_"),
        (lambda: make_pipeline(StandardScaler(), LogisticRegression().fit(X, Y)), "could not be run"),
        (LogisticRegression, "not fitted"),
        (dict, "dict"),
    ],
)
def test_anything_else_is_refused_by_name(fit, hint):
    with pytest.raises(InvalidInputError, match=hint):
        imported(fit())


def test_a_model_that_fails_the_check_is_refused():
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
    estimator[0].transform = np.tanh
    with pytest.raises(InvalidInputError, match="probabilities differ"):
        imported(estimator)


def test_from_the_command_line_to_the_old_callers(server, endpoint, tmp_path):
    estimator = FixedThresholdClassifier(mixed(), threshold=0.8, pos_label="no").fit(FRAME, OUTCOMES)
    joblib.dump(estimator, tmp_path / "model.joblib")
    finished = run_logitd("import", tmp_path / "model.joblib", "-m", endpoint.name, "--store", server.store)
    assert finished.returncode == 0, finished.stderr
    assert ok(endpoint.post("invocations", FRAME))["predictions"] == estimator.predict(FRAME).tolist()
    by_class = ok(endpoint.post("invocations", FRAME, predict_method="predict_proba"))["predictions"]
    assert_allclose(by_class, estimator.predict_proba(FRAME), rtol=0, atol=1e-9)
    assert endpoint.post("versions", (tmp_path / "model.joblib").read_bytes()).status_code == 422
