import os

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from orsis.records.db.archive import Archive
from tests.records import postgres


@pytest.fixture(scope="session")
def cluster():
    if postgres.programs() is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with postgres.Cluster("fsync=off", "shared_buffers=16MB") as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        (tmp_path / "records.db").touch()
        return f"sqlite:///{tmp_path / 'records.db'}"
    return request.getfixturevalue("cluster").new_database()


@pytest.fixture
def archive(address):
    with Archive(address) as opened:
        yield opened


@pytest.fixture(autouse=True)
def every_query_compiles_for_sql_server():
    """No SQL Server is at hand, so each statement that a test runs is at least compiled for one."""
    statements = {}

    def note(connection, statement, *_):
        if isinstance(statement, sa.Select | sa.Insert | sa.Update | sa.Delete):
            statements[statement._generate_cache_key().key] = statement

    sa.event.listen(sa.Engine, "before_execute", note)
    yield
    sa.event.remove(sa.Engine, "before_execute", note)
    dialect = mssql.dialect()
    dialect._supports_offset_fetch = True  # since SQL Server 2012; a connection finds this out by itself
    for statement in list(statements.values()):
        if "pg_catalog" not in str(statement):
            text = str(statement.compile(dialect=dialect))
            assert not any(foreign in text for foreign in (" LIMIT ", " true", " false", " IS 1", " IS 0")), text
