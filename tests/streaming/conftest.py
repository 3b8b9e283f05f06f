"""One table, its fit in memory, a bucket and a cluster."""

import pytest

pytest.register_assert_rewrite("tests.streaming.support")

from tests.streaming.cluster import Cluster  # noqa: E402
from tests.streaming.support import OPTIONS, SMALL, clicks, train, write_parts  # noqa: E402
from tests.support.s3 import aws_variables, make_bucket, moto_server  # noqa: E402


@pytest.fixture(scope="session")
def table():
    return clicks()


@pytest.fixture(scope="session")
def expected(table):
    return train(table, **OPTIONS)


@pytest.fixture(scope="session")
def folder(table, tmp_path_factory):
    """Parquet files as Spark leaves them, the first and another with no rows."""
    parts = [table[:0], table[:2500], table[:0], table[2500:2501], table[2501:]]
    written = write_parts(parts, tmp_path_factory.mktemp("clicks"), "parquet")
    (written / "_SUCCESS").touch()
    (written / ".part-1.parquet.crc").write_text("crc")
    return written


@pytest.fixture(scope="module")
def s3_port():
    with moto_server() as port:
        make_bucket(port)
        yield port


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3_port):
    with Cluster(tmp_path_factory.mktemp("cluster"), env=aws_variables(s3_port)) as running:
        yield running


@pytest.fixture
def upload_to_s3(s3_port, monkeypatch):
    """Give a function that copies a folder to the bucket and returns its address."""
    from logitd.store.bucket import s3_client
    from tests.support.s3 import fresh_store

    for name, value in aws_variables(s3_port).items():
        monkeypatch.setenv(name, value)

    def upload(local):
        client = s3_client(url := fresh_store(), 60)
        for path in filter(lambda path: path.is_file(), local.rglob("*")):
            client.put(str(path.relative_to(local)), path.read_bytes())
        return url

    return upload


@pytest.fixture(params=["disk", "cluster"])
def where(request):
    """The arguments of `train` that keep the rows out of memory."""
    return {"memory": SMALL} if request.param == "disk" else {"cluster": request.getfixturevalue("cluster").address}
