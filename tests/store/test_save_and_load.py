"""`logitd.save` and `logitd.load`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.datasets import load_breast_cancer

import logitd
from logitd.errors import DamagedRecordError, HeldError, InvalidInputError, NotFoundError
from tests.support.data import TUMOUR, features, loans, with_gaps

FRAME = with_gaps(loans(), income=30, region=4)


@pytest.fixture(scope="module")
def model():
    return logitd.train(FRAME, target="defaulted", terms="spline(age),income:owner", threshold="f1")


def test_a_loaded_model_is_the_saved_one_to_the_bit(tmp_path, model):
    assert logitd.save(model, "loans", store=tmp_path) == 1
    loaded = logitd.load("loans", store=tmp_path)
    assert loaded.explain(FRAME[4:]) == model.explain(FRAME[4:])
    assert loaded.report == model.report | {"model": "loans", "version": 1, "live": True}


def test_a_harmful_version_is_held_until_promoted(tmp_path, model):
    other = logitd.train(FRAME, target="defaulted", ignore="owner")
    logitd.save(model, "loans", store=tmp_path)
    with pytest.raises(HeldError, match="owner") as held:
        logitd.save(other, "loans", store=tmp_path)
    assert held.value.version == 2
    assert "owner" in features(logitd.load("loans", store=tmp_path).report)
    assert "owner" not in features(logitd.load("loans", store=tmp_path, version=2).report)
    assert logitd.save(other, "loans", store=tmp_path, promote=True) == 3
    assert logitd.load("loans", store=tmp_path).report["version"] == 3


def test_what_is_not_there_is_not_found(tmp_path, model):
    logitd.save(model, "staged", store=tmp_path, promote=False)
    for name, version in [("absent", None), ("staged", None), ("staged", 2)]:
        with pytest.raises(NotFoundError, match=name):
            logitd.load(name, store=tmp_path, version=version)


@pytest.mark.parametrize("name", ["", "..", "../outside", "a/b", "loans\n"])
def test_a_name_cannot_be_a_path(tmp_path, model, name):
    with pytest.raises(InvalidInputError, match="name"):
        logitd.save(model, name, store=tmp_path / "store")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_simultaneous_writers_never_share_a_number(tmp_path, model):
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda _: logitd.save(model, "loans", store=tmp_path), range(16)))
    assert sorted(versions) == list(range(1, 17))
    assert logitd.load("loans", store=tmp_path).report["version"] == 16


def test_a_changed_file_is_noticed(tmp_path, model):
    logitd.save(model, "loans", store=tmp_path)
    for path in (tmp_path / "versions").rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"north", b"south"))
    with pytest.raises(DamagedRecordError):
        logitd.load("loans", store=tmp_path)


def test_the_shipped_model_predicts_malignancy(shipped_store):
    sample, cancer = logitd.load("default", store=shipped_store), load_breast_cancer(as_frame=True)
    assert list(features(sample.report)) == list(TUMOUR)
    assert (sample.report["target"], sample.report["classes"]) == ("diagnosis", ["benign", "malignant"])
    assert (sample.classify(cancer.data) == cancer.target_names[cancer.target]).mean() > 0.93
