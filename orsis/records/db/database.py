"""Opening a database: its address, its driver, its schema, and errors that hold no password."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import sqlalchemy as sa

from orsis.files.paths import user_folder
from orsis.model.errors import OrsisError
from orsis.records.db.schema import REVISION

if TYPE_CHECKING:
    from alembic.config import Config

PASSWORD_VARIABLE = "ORSIS_DB_PASSWORD"

CONNECT_TIMEOUT_S = 5
"""A server on the mill's network answers at once or not at all."""

LOCK_TIMEOUT_S = 30
"""How long a writer waits for another on one SQLite file."""

_DRIVERS = {
    "sqlite": "sqlite",
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mssql": "mssql+pymssql",
}
_EXTRAS = {"postgresql": "postgres", "mssql": "mssql"}
_FORMS = "a file name, sqlite:///FILE, postgresql://USER@HOST/NAME or mssql://USER@HOST/NAME"

# Two PCs that meet an old schema at once take turns. SQLite's write lock already does this.
_MIGRATION_LOCKS = {
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('orsis schema'))",
    "mssql": "EXEC sp_getapplock @Resource = 'orsis schema', @LockMode = 'Exclusive'",
}
_ALEMBIC = threading.Lock()  # it keeps the running migration in a global


class DatabaseAway(OrsisError):
    """The database cannot be used now. The same request may succeed later."""


class DatabaseRefusal(OrsisError):
    """The database will never take these values."""


def parse_address(address: str | None) -> sa.URL:
    """`address` is a URL or the name of an SQLite file; None is `ORSIS_DB`, else the user's own file."""
    address = address or os.environ.get("ORSIS_DB")
    if not address:
        return sa.URL.create("sqlite", database=str(user_folder() / "records.db"))
    # No message here repeats the address: a password cannot be picked out of one that is malformed.
    if "://" not in address:
        if re.search(r"(?i):.*@|(password|pwd)\s*=|^(sqlite|postgres|mssql)[\w+]*:", address):
            raise OrsisError(f"the database address is not understood; write {_FORMS}")
        return sa.URL.create("sqlite", database=str(Path(address).expanduser().resolve()))
    try:
        url = sa.make_url(address.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise OrsisError(f"the database address is not understood; write {_FORMS}") from None
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    if url.get_backend_name() not in _DRIVERS:
        raise OrsisError(f"ORSIS keeps no records in {url.get_backend_name()!r}; write {_FORMS}")
    if url.get_backend_name() == "sqlite":
        if url.host or url.database in (None, "", ":memory:"):
            raise OrsisError("an SQLite address needs a file: sqlite:///FILE, with three slashes")
        return url.set(database=str(Path(str(url.database)).expanduser().resolve()))
    if "@" in f"{url.host}{url.database}":
        raise OrsisError(f"in a database address, write an @ in the password as %40, or set {PASSWORD_VARIABLE}")
    if url.password is None and os.environ.get(PASSWORD_VARIABLE):
        return url.set(password=os.environ[PASSWORD_VARIABLE])
    return url


def migration_config(**attributes: object) -> "Config":
    from alembic.config import Config

    config = Config(attributes=attributes)
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


class Database:
    """A pool of connections. Nothing connects until the first transaction, which brings the schema up to date."""

    def __init__(self, address: str | None = None) -> None:
        self._url = url = parse_address(address)
        self.file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        public = sa.URL.create(url.get_backend_name(), url.username, None, url.host, url.port, url.database)
        self.name = str(self.file or public.render_as_string())  # safe to show
        self._migrated = False
        try:
            self.engine = sa.create_engine(
                url, connect_args=_connect_arguments(url), pool_pre_ping=not self.file, hide_parameters=True
            )
        except ImportError as error:
            extra = _EXTRAS.get(url.get_backend_name(), "postgres")
            own_driver = url.drivername not in _DRIVERS.values()
            remedy = f"pip install {url.get_driver_name()}" if own_driver else f'pip install "orsis[{extra}]"'
            raise OrsisError(f"the driver for {self.name} is missing ({error}); install it with: {remedy}") from None
        except sa.exc.ArgumentError as error:
            raise OrsisError(self._explain(error)) from None
        if self.file:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        elif self.engine.name == "postgresql":
            sa.event.listen(self.engine, "connect", _prepare_postgres)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        self.migrate()
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends."""
        self.migrate()
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def migrate(self) -> None:
        if self._migrated:
            return
        with self._transaction("BEGIN") as connection:
            current = _revision(connection)
        if current != REVISION:
            with _ALEMBIC, self._transaction("BEGIN IMMEDIATE") as connection:
                self._upgrade(connection)
        self._migrated = True

    def _upgrade(self, connection: sa.Connection) -> None:
        from alembic import command
        from alembic.script import ScriptDirectory

        if lock := _MIGRATION_LOCKS.get(connection.dialect.name):
            connection.exec_driver_sql(lock)
        config = migration_config(connection=connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if (current := _revision(connection)) not in {None, *known}:
            raise OrsisError(
                f"{self.name} was written by a newer ORSIS or another program (schema {current}, where this one "
                f"knows up to {REVISION}); it is left as it is"
            )
        command.upgrade(config, "head")

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                if self.file:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except (sa.exc.IntegrityError, sa.exc.DataError) as error:
            raise DatabaseRefusal(self._explain(error)) from None
        except sa.exc.SQLAlchemyError as error:
            raise DatabaseAway(self._explain(error)) from None

    def _explain(self, error: Exception) -> str:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        options = self._url.normalized_query
        secrets = [value for key in options if re.search("(?i)pass|pwd|odbc", key) for value in options[key]]
        for secret in filter(None, [self._url.password, *secrets]):
            cause = cause.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return f"database {self.name}: {cause}"


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def _connect_arguments(url: sa.URL) -> dict[str, Any]:
    arguments: dict[str, dict[str, Any]] = {
        # Python's driver begins no transaction before a SELECT or CREATE, so `Database` issues BEGIN itself.
        "pysqlite": {"timeout": LOCK_TIMEOUT_S, "isolation_level": None},
        # Without keep-alives, a pulled cable leaves a write waiting for a quarter of an hour.
        "psycopg": {
            "connect_timeout": CONNECT_TIMEOUT_S,
            "keepalives_idle": 10,
            "keepalives_interval": 5,
            "keepalives_count": 3,
            "tcp_user_timeout": 30_000,
            "client_encoding": "utf8",
        },
        "pymssql": {"login_timeout": CONNECT_TIMEOUT_S},
    }
    return {key: value for key, value in arguments.get(url.get_driver_name(), {}).items() if key not in url.query}


def _prepare_postgres(connection: Any, _: object) -> None:
    """The server too must notice a pulled cable: until it does, the lost connection's locks stop the line's next."""
    cursor = connection.cursor()
    cursor.execute("SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3")
    cursor.close()
    connection.commit()


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Readers and the line then do not wait for each other. SQLite does not retry this step when two try it at once."""
    deadline = time.monotonic() + LOCK_TIMEOUT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _prepare_sqlite(connection: Any, _: object) -> None:
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        # Large pages suit pictures, and incremental vacuum lets pruning give space back. Both hold for new files only.
        connection.execute("PRAGMA page_size = 16384")
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        _use_write_ahead_log(connection)
    connection.execute("PRAGMA journal_size_limit = 67108864")  # the log shrinks again after a flood
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = FAST")  # some builds overwrite every pruned picture with zeros
    connection.execute("PRAGMA foreign_keys = ON")
