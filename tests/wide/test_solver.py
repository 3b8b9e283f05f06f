"""Truncated Newton gives what Newton's method gives."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import logitd
from logitd.errors import InvalidInputError
from tests.support.data import by_term, warnings
from tests.support.http import ok, problem
from tests.support.server import run_logitd
from tests.wide.support import matrix, visits

PENALTIES = [{"l2": 0.5}, {"l2": 30}, {"l1": 1.5}, {"l1": 0.7, "l2": 2}]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_sparse_matrix_gets_the_dense_fit(penalty, seed):
    X, y = matrix(seed=seed)
    options = {"weights": np.arange(len(y)) % 3 + 1, "standardize": False, "validation": "none", **penalty}
    wide, dense = logitd.train(X, y, **options), logitd.train(X.toarray(), y, **options)
    assert wide.report["fit"]["solver"] == "truncated_newton"
    assert wide.theta == pytest.approx(dense.theta, abs=1e-6)
    assert wide.predict_proba(X) == pytest.approx(dense.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_many_levels_beside_dense_columns_get_the_dense_fit(penalty, monkeypatch):
    table = visits(3000, 150).assign(known=np.linspace(-1, 1, 3000))
    options = {"target": "clicked", "categorical": "user_id", "offset": "known", "validation": "none", **penalty}
    dense = logitd.train(table, **options)
    monkeypatch.setenv("LOGITD_MAX_LEVELS", "20")
    wide = logitd.train(table, **options)
    assert wide.report["features"][0]["terms"] == 150
    assert wide.predict_proba(table) == pytest.approx(dense.predict_proba(table), abs=1e-6)
    assert by_term(wide.report)["age"] == pytest.approx(by_term(dense.report)["age"], abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"l1": "auto"}, {"l1": "auto", "l2": "auto"}])
def test_auto_does_about_as_well_as_the_best_strength(options):
    X, y = matrix(4000)
    new_X, new_y = matrix(8000, seed=1)
    model, name = logitd.train(X, y, **options), next(iter(options), "l2")
    fixed = (logitd.train(X, y, validation="none", **{name: strength}) for strength in (0.1, 0.3, 1, 3, 10))
    best = min(logitd.evaluate(own, new_X, new_y)["log_loss"] for own in fixed)
    assert logitd.evaluate(model, new_X, new_y)["log_loss"] < 1.02 * best
    assert ("wide_model" in warnings(model.report)) == (not options)
    assert model.report["coefficients"][1]["std_error"] is None
    assert "wide" in model.report["fit"]["undefined"]["std_error"]


def test_noise_is_not_validated_as_signal():
    X, _ = matrix(1500, 3000)
    assert logitd.train(X, np.arange(1500) % 2).report["validation"]["auc"] < 0.55


def test_a_narrow_sparse_matrix_is_an_ordinary_table():
    X, y = matrix(3000, 12)
    assert by_term(logitd.train(X.tocoo(), y).report, "std_error") == by_term(
        logitd.train(X.toarray(), y).report, "std_error"
    )


@pytest.mark.parametrize("columns", [12, 300])
@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_and_sparse_json_everywhere(columns, zero_based, endpoint, tmp_path):
    X, y = matrix(2000, columns)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    dump_svmlight_file(X, 2 * y - 1, str(path := tmp_path / "table.svm"), zero_based=zero_based, comment="a table")
    expected = logitd.train(X, y, l2=1).predict_proba(X)
    endpoint.train(path.read_bytes(), l2=1)
    assert ok(endpoint.post("predict_proba", path.read_bytes()))["probabilities"] == pytest.approx(expected, abs=1e-6)
    row = {"indices": (own := X[[np.diff(X.indptr).argmax()]]).indices.tolist(), "values": own.data.tolist()}
    line = "1 " + " ".join(f"{index + (not zero_based)}:{value}" for index, value in zip(*row.values(), strict=True))
    for body in ({"instances": [row]}, line.encode(), {"instances": own.toarray().tolist()}):
        found = ok(endpoint.post("predict_proba", body))["probabilities"]
        assert found == pytest.approx([expected[np.diff(X.indptr).argmax()]], abs=1e-6)
    assert ok(endpoint.post("evaluate", path.read_bytes()))["drift"]["drifted"] == []
    assert run_logitd("train", path, "--store", tmp_path / "store", "--l2", 1).returncode == 0
    printed = run_logitd("predict", path, "--store", tmp_path / "store", "--keep", "y").stdout.splitlines()
    assert [float(line.split(",")[1]) for line in printed[1:]] == pytest.approx(expected, abs=1e-6)


def test_a_libsvm_file_that_may_count_from_either_index_is_refused(tmp_path):
    model = logitd.train(*matrix(), l2=1)
    (path := tmp_path / "row.svm").write_text("1 3:1 7:0.5\n")
    with pytest.raises(InvalidInputError, match="first_index"):
        model.predict_proba(path)
    assert model.predict_proba(path, first_index=1) == model.predict_proba({"indices": [2, 6], "values": [1, 0.5]})


def test_bad_sparse_input_is_named(endpoint):
    X, y = matrix()
    rows = [{"indices": X[[at]].indices.tolist(), "values": X[[at]].data.tolist()} for at in range(len(y))]
    endpoint.train({"X": rows, "y": y.tolist()}, l2=1)
    for row in (
        {"indices": [300], "values": [1]},
        {"indices": [1, 2], "values": [1]},
        {"indices": [1], "values": [None]},
        [1, 2],
    ):
        assert problem(endpoint.post("classify", {"instances": [rows[0], row]}))["errors"][0]["row"] == 1
    assert "line 3" in problem(endpoint.post("train", b"1 1:1\n0 2:1\n1 2:1 3:1e999\n0 1:1\n"))["detail"]
    X.data[5] = np.nan
    with pytest.raises(InvalidInputError, match="row 0"):
        logitd.train(X, y)


@pytest.mark.parametrize("columns", [12, 300])
def test_the_client_sends_sparse_matrices(columns, server, endpoint):
    X, y = matrix(2000, columns)
    with logitd.Client(server.url, model=endpoint.name, trust_env=False) as client:
        client.train(X, y, l2=1)
        assert client.predict_proba(X) == pytest.approx(logitd.train(X, y, l2=1).predict_proba(X), abs=1e-6)
        assert client.evaluate(X, y)["auc"] > 0.5


@pytest.mark.parametrize("options", [{}, {"l1": "auto"}])
def test_one_large_column_does_not_set_the_penalty(options):
    X, y = matrix(3000)
    with_income = sparse.hstack([X, np.random.default_rng(0).normal(5e4, 2e4, (3000, 1))])
    areas = [logitd.train(own, y, **options).report["validation"]["auc"] for own in (with_income, X)]
    assert areas[0] == pytest.approx(areas[1], abs=0.02)


def test_a_retrain_counts_from_the_live_versions_first_index(endpoint):
    X, y = matrix(2000)
    for columns in (range(300), range(1, 299)):
        rows = X.toarray()
        lines = (
            " ".join([str(label), *(f"{at}:{row[at]}" for at in columns if row[at])])
            for label, row in zip(y, rows, strict=True)
        )
        report = endpoint.train("\n".join(lines).encode(), l2=1)
    assert (report["features"][0]["terms"], report["comparison"]["labels_changed"] < 0.05) == (300, True)
    row = {"indices": [299], "values": [1]}
    assert len(ok(endpoint.post("invocations", {"instances": [row, row]}))["predictions"]) == 2
