"""Two writers, with the second let in at the worst moment for the first."""

import shutil

import pytest

import logitd
from logitd.errors import ConflictError, HeldError, NotFoundError
from logitd.store.blobs import Folder
from logitd.store.store import Store, open_store
from tests.support.data import loans


@pytest.fixture(scope="module")
def model():
    return logitd.train(loans(), target="defaulted", validation="none")


@pytest.fixture
def rival(tmp_path, model):
    """A store in which version 2 of `loans` is live."""
    store = open_store(tmp_path)
    for _ in range(2):
        store.add("loans", model)
    return store


def interrupted(folder, method, prefix, interruption):
    """Return a store that lets something happen just before it first calls a method on such a key."""
    blobs, waiting = Folder(folder), [interruption]
    original = getattr(blobs, method)

    def call(key, *rest):
        if waiting and key.startswith(prefix):
            waiting.pop()()
        return original(key, *rest)

    setattr(blobs, method, call)
    return Store(blobs)


@pytest.mark.parametrize(("method", "prefix"), [("read", "versions/"), ("create", "log/")])
def test_a_version_that_is_deleted_meanwhile_is_not_released(tmp_path, rival, method, prefix):
    store = interrupted(tmp_path, method, prefix, lambda: rival.delete("loans", 1))
    with pytest.raises(NotFoundError, match="no version 1"):
        store.release("loans", 1, None)
    assert rival.load("loans").report["version"] == 2


def test_a_version_that_is_released_meanwhile_is_not_deleted(tmp_path, rival):
    store = interrupted(tmp_path, "create", "log/", lambda: rival.release("loans", 1, None))
    with pytest.raises(ConflictError, match="is live"):
        store.delete("loans", 1)
    assert rival.load("loans").report["version"] == 1


def test_a_new_version_is_judged_against_the_one_that_overtook_it(tmp_path, rival, model):
    other = logitd.train(loans(), target="defaulted", ignore="owner", validation="none")
    store = interrupted(tmp_path, "create", "log/", lambda: rival.add("loans", other, True))
    with pytest.raises(HeldError) as held:
        store.add("loans", model)
    assert (held.value.version, rival.history("loans").live.version) == (4, 3)


def test_a_listing_that_lags_does_not_stop_a_writer(tmp_path, rival, model):
    blobs = Folder(tmp_path)
    blobs.keys = lambda prefix: ["log/loans/00000001.json"]
    assert Store(blobs).add("loans", model)["version"] == 3


def test_a_log_that_was_restored_and_has_grown_again_is_read_afresh(tmp_path, rival, model):
    backup = shutil.copytree(tmp_path / "log", tmp_path / "backup")
    rival.roll_back("loans")
    assert rival.history("loans").live.version == 1
    shutil.rmtree(tmp_path / "log")
    backup.rename(tmp_path / "log")
    open_store(tmp_path).add("loans", model)
    assert rival.history("loans").live.version == 3
