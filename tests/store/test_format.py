"""A store that format 1 wrote must always open. Never make `format-1/` again: give a new format a folder of its own.

Its model `loans` has categories, gaps and terms. Versions 1 and 2 were released, 3 and 4 staged, and 4 deleted. Then
the threshold became 0.25, and version 3 was released and rolled back. The model `theta` was uploaded.

In `without-recipes/`, each model was trained once on `examples/loans.csv`, before reports held the options.
"""

import io
import json
import shutil
from pathlib import Path

import pytest

import logitd
from logitd.store.store import open_store

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore:.*unseen")
@pytest.mark.parametrize("stored", EXPECTED["versions"], ids=lambda stored: f"{stored['model']} {stored['version']}")
def test_each_version_scores_as_it_did(stored):
    model = logitd.load(stored["model"], FOLDER / "store", version=stored["version"])
    assert model.predict_proba(EXPECTED["rows"]).tolist() == pytest.approx(stored["probabilities"], rel=1e-12)
    interval = model.explain(EXPECTED["rows"][0])[0]["interval"]
    assert interval == (stored["interval"] and pytest.approx(stored["interval"], rel=1e-9))
    assert model.report["threshold"] == stored["threshold"]


def test_its_log_carries_on(tmp_path):
    store = open_store(shutil.copytree(FOLDER / "store", tmp_path / "store"))
    history = store.history("loans")
    assert (list(history.versions), history.live) == ([1, 2, 3], (2, 0.25))
    store.roll_back("loans")
    assert store.load("loans").report["threshold_policy"] == "f1"
    assert store.roll_back("loans").live == (1, 0.4)
    assert store.add("loans", store.load("loans"))["version"] == 5


def test_format_2_keeps_what_cells_mean():
    """`format-2/` was trained once with `decimal=comma` and `missing=-999`. Never make it again."""
    model = logitd.load("pay", FOLDER.with_name("format-2"))
    with pytest.warns(UserWarning, match="is null"):
        probabilities = model.predict_proba(io.StringIO("pay\n1.200\n2.200\n-999\n"))
    assert probabilities.tolist() == pytest.approx([0.25, 0.75, 0.5])


@pytest.mark.filterwarnings("ignore:.*unseen")
@pytest.mark.parametrize("name", ["auto", "card", "explicit"])
def test_format_3_keeps_curves_pairs_bins_and_points(name):
    """`format-3/` was trained once on simulated rows. Never make it again."""
    folder = FOLDER.with_name("format-3")
    model, expected = logitd.load(name, folder / "store"), json.loads((folder / "expected.json").read_text())
    for found, stored in zip(model.explain(expected["rows"]), expected[name], strict=True):
        assert [found["probability"], *found["interval"]] == pytest.approx([stored["probability"], *stored["interval"]])
        assert (found["reasons"], found.get("points")) == (stored["reasons"], stored.get("points"))


@pytest.mark.filterwarnings("ignore:.*not seen")
@pytest.mark.parametrize("name", ["words", "matrix", "imported"])
def test_format_4_keeps_text_tags_dates_levels_and_vectors(name):
    """`format-4/` was trained once on simulated rows. Never make it again."""
    folder = FOLDER.with_name("format-4")
    model, expected = logitd.load(name, folder / "store"), json.loads((folder / "expected.json").read_text())[name]
    found = model.explain(expected["rows"])
    assert [own["probability"] for own in found] == pytest.approx(expected["probabilities"], rel=1e-12)
    assert [[term["term"] for term in own["terms"]] for own in found] == expected["terms"]


def test_a_model_that_needs_nothing_newer_is_stored_in_format_1(tmp_path):
    logitd.save(logitd.train([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1]), store=tmp_path)
    (record,) = (json.loads(path.read_text()) for path in tmp_path.rglob("model.json"))
    released = json.loads(next((FOLDER / "store").rglob("model.json")).read_text())
    assert (record["format"], record.keys()) == (1, released.keys())
