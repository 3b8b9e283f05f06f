"""Each dialect of SQL gives the server's probabilities: in a real database, or else as sqlglot reads it."""

from functools import partial

import numpy as np
import pandas as pd
import pymysql
import pytest
import sqlglot
from numpy.testing import assert_allclose
from sqlglot import exp

import logitd
from tests.exchange.engines import in_duckdb, in_server, in_sqlite
from tests.shaping.support import borrowers
from tests.support import databases
from tests.support.data import LOAN, loans, with_gaps
from tests.support.http import Endpoint, ok, problem, to_records
from tests.support.server import run_logitd

NAME = "O'B\"r`i]e\\n {0} _1 %s?; --\\"
LEVELS = ["west", "West", "wést", "O'Brien\"; --", "back\\", "a\\nb", "a\\\nb", "😀", "😎", "{0} _1 %s"]


def exported(endpoint, dialect):
    reply = endpoint.get("export", format="sql", dialect=dialect)
    assert reply.status_code == 200, reply.text
    return reply.content


@pytest.fixture(scope="module")
def postgres():
    with databases.postgres() as connection:
        yield connection


@pytest.fixture(scope="module")
def mysql():
    with databases.mysql() as connection:
        yield connection


@pytest.fixture(params=["postgres", "mysql", "sqlite", "duckdb"])
def check(request):
    """Asserts that an engine gives the expected probabilities, by default the server's."""
    engine = request.param
    run = {"sqlite": in_sqlite, "duckdb": in_duckdb}.get(engine) or partial(
        in_server, request.getfixturevalue(engine), "`" if engine == "mysql" else '"'
    )

    def assert_gives(endpoint, frame, expected=None):
        found = run(exported(endpoint, "mysql" if engine == "mysql" else "postgres"), frame)
        assert_allclose(found, endpoint.probabilities(frame) if expected is None else expected, rtol=1e-11, atol=1e-300)

    return assert_gives


def trained(client, frame, terms, **options):
    endpoint = Endpoint(client)
    endpoint.train({"rows": to_records(frame), "terms": terms}, target="defaulted", validation="none", **options)
    return endpoint


@pytest.fixture(scope="module")
def awkward(client):
    frame = loans().assign(region=LEVELS * 60)
    frame = with_gaps(frame, income=40, region=30).rename(columns={"region": NAME, "age": f"{NAME}age"})
    terms = [f"income:{NAME}", "spline(income)", "log(income)", "income^-1"]
    return trained(client, frame, terms=terms, case_sensitive=NAME), frame


def test_awkward_names_and_levels_with_gaps_and_terms(check, awkward):
    endpoint, frame = awkward
    check(endpoint, frame.head(60))


def test_mysql_modes_and_character_sets_change_nothing(mysql, awkward):
    endpoint, frame = awkward[0], awkward[1].head(60)
    expression = exported(endpoint, "mysql")
    in_server(mysql, "`", expression, frame)
    with mysql.cursor() as cursor:
        cursor.execute("SET NAMES latin1, sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'")
        try:
            cursor.execute(f"SELECT {expression.decode()} FROM t ORDER BY row_position")
            assert_allclose(np.ravel(cursor.fetchall()), endpoint.probabilities(frame), rtol=1e-11)
        finally:
            cursor.execute("SET NAMES utf8mb4, sql_mode = DEFAULT")


def test_what_the_model_does_not_know_is_null(check, scorer):
    changes = [{}, {"income": None}, *({"region": level} for level in ("moon", "West", "wést", "west ", None))]
    frame = pd.DataFrame([LOAN | change for change in changes])
    check(scorer, frame, scorer.probabilities(frame.head(1)) + [np.nan] * 6)


def test_extreme_scores_keep_their_digits_and_end_at_zero_and_one(check, scorer):
    sizes = [0, 1e-320, 500, 1e4, 1.7e4, 2e4, 1e9, 1e300]
    check(scorer, pd.DataFrame([LOAN | {"income": sign * size} for size in sizes for sign in (1, -1)]))


@pytest.mark.parametrize(
    ("term", "scored", "undefined"),
    [
        ("x^3", [1e-200, 1e30, -1e30], [1e200, -1.7e308]),
        ("x^-2", [1e-40, 1e100], [0, 1e-200]),
        ("x^0.5", [0, 1e-320, 1e160], [-1]),
        ("log(x)", [1e-290, 1e290], [0, -1]),
        ("spline(x)", [1e-200, 1e90, -1e200], [1.7e308]),
        ("x:z", [1e-200, 1e40], [1e200]),
    ],
)
def test_no_extreme_row_aborts_the_query(check, client, term, scored, undefined):
    frame = loans()
    endpoint = trained(client, frame.assign(x=frame.income / 50, z=frame.age)[["x", "z", "defaulted"]], terms=[term])
    values = np.array([1.0, *scored, *undefined])
    rows = pd.DataFrame({"x": values, "z": values if term == "x:z" else 40.0})
    check(endpoint, rows, endpoint.probabilities(rows.head(1 + len(scored))) + [np.nan] * len(undefined))


@pytest.mark.parametrize("categorical", [[], ["owner"]])
def test_booleans_may_be_stored_as_booleans_integers_or_floats(check, endpoint, categorical):
    frame = loans()[["owner", "region", "defaulted"]].assign(owner=lambda rows: (rows.owner == "yes").astype(int))
    endpoint.train(frame, target="defaulted", categorical=categorical, terms="owner:region", validation="none")
    for kind in (bool, int, float):
        check(endpoint, frame.head(20).astype({"owner": kind}), endpoint.probabilities(frame.head(20)))


def test_mysql_takes_no_word_for_a_number(endpoint, mysql):
    endpoint.train(loans()[["age", "defaulted"]], target="defaulted", validation="none")
    frame = pd.DataFrame({"age": ["41", " 4.1e1", "0", "old", "41 years", ""]})
    expected = [*endpoint.probabilities(pd.DataFrame({"age": [41, 41, 0]})), *[np.nan] * 3]
    assert_allclose(in_server(mysql, "`", exported(endpoint, "mysql"), frame), expected, rtol=1e-11)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_over_a_thousand_terms(request, endpoint, engine):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(-3, 4, size=(5, 1200))).add_prefix("x")
    slopes = dict(zip(frame, random.normal(0, 0.03, 1200).tolist(), strict=True))
    ok(endpoint.post("versions", {"intercept": 0.1, "coefficients": slopes}), 201)
    mark = "`" if engine == "mysql" else '"'
    found = in_server(request.getfixturevalue(engine), mark, exported(endpoint, engine), frame)
    assert_allclose(found, endpoint.probabilities(frame), rtol=1e-11)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
def test_the_other_dialects_parse_and_translate_to_the_same_probabilities(awkward, dialect):
    endpoint, frame = awkward[0], awkward[1].head(60)
    tree = sqlglot.parse_one(exported(endpoint, dialect).decode(), dialect)
    assert {column.name for column in tree.find_all(exp.Column)} == set(frame) - {"defaulted"}
    if dialect == "tsql":
        tree = with_duckdb_strings(tree)
    unseen = frame.tail(1).assign(**{NAME: "moon"})
    found = in_duckdb(tree.sql("duckdb").encode(), pd.concat([frame, unseen]))
    assert_allclose(found, [*endpoint.probabilities(frame), np.nan], rtol=1e-11)


def with_duckdb_strings(tree):
    """Translate what sqlglot leaves of T-SQL: its collations, its + of strings, and its FLOAT, which is a double."""
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Collate):
            node.replace(node.this)
        elif isinstance(node, exp.Add) and isinstance(node.expression, exp.National):
            node.replace(exp.DPipe(this=node.this, expression=node.expression))
        elif isinstance(node, exp.DataType) and node.is_type("float"):
            node.replace(exp.DataType.build("double"))
    return tree


def test_the_command_and_the_client_take_a_dialect(server, scorer):
    expected = exported(scorer, "mysql")
    assert b"`age`" in expected
    finished = run_logitd("export", "-m", scorer.name, "--store", server.store, "--format", "sql", "--dialect", "mysql")
    assert finished.stdout == expected.decode(), finished.stderr
    with logitd.Client(server.url, model=scorer.name) as client:
        assert client.export("sql", dialect="mysql") == expected
    assert problem(scorer.get("export", format="sql", dialect="oracle"))["code"] == "invalid_option"


@pytest.mark.parametrize("options", [{"terms": "auto"}, {"scorecard": "true"}], ids=str)
def test_curves_pairs_and_bins(check, endpoint, options):
    endpoint.train(borrowers(2000), target="bad", validation="none", **options)
    check(endpoint, borrowers(150).drop(columns="bad"))


def test_mysql_refuses_the_default_dialect_whose_names_it_would_take_for_text(endpoint, mysql):
    frame = loans()[["age", "income", "defaulted"]]
    endpoint.train(frame, target="defaulted")
    with pytest.raises(pymysql.ProgrammingError):
        mysql.cursor().execute(f"SELECT {exported(endpoint, 'postgres').decode()} FROM (SELECT 1 age, 2 income) t")
