"""A fresh, empty STORE of each kind. Import `store` into a conftest.py to use it."""

import uuid
from contextlib import contextmanager

import pytest

from tests.support import setting


@contextmanager
def fresh_store(kind, folder):
    """A path that does not exist yet, or the URL of an empty schema on the server at COUNTERFOIL_POSTGRES."""
    name = f"test_{uuid.uuid4().hex}"
    if kind == "sqlite":
        yield str(folder / f"{name}.db")
        return
    url = setting("COUNTERFOIL_POSTGRES")
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
        try:
            yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}&application_name={name}"
        finally:
            # A transaction that the test left open would make the DROP wait for ever.
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s", [name]
            )
            connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    with fresh_store(request.param, tmp_path) as fresh:
        yield fresh
