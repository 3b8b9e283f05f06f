"""The guides' public tables."""

import contextlib
import runpy

import pandas as pd
import pytest

from tests.support.server import ROOT


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("public")):
        runpy.run_path(str(ROOT / "examples" / "public_tables.py"))
    return folder


@pytest.fixture
def rotterdam(tables):
    return pd.read_csv(tables / "rotterdam.csv")


@pytest.fixture
def gbsg(tables):
    return pd.read_csv(tables / "gbsg.csv")
