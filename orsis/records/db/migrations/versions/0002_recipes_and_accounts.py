"""Recipes, knowledge bases, welds, notes, accounts and who did what; coil IDs without case; counts as they stand."""

import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mssql

revision = "0002"
down_revision = "0001"

NAME = sa.Unicode(200)
TEXT = sa.Unicode()
TIME = sa.DateTime().with_variant(mssql.DATETIME2(), "mssql")

_COUNT_CLASSES = """
INSERT INTO class_counts (coil_id, class_name, class_key, defects)
SELECT coil_id, MIN(class_name), class_key, COUNT(*) FROM (
    SELECT coil_id, class_name, class_key, ROW_NUMBER() OVER (
        PARTITION BY coil_id, side, defect_id ORDER BY COALESCE(area_mm2, area_px) DESC, number
    ) AS place FROM defects WHERE class_key <> 'sound'
) AS segments WHERE place = 1 GROUP BY coil_id, class_key
"""
# A coil was released without regard to a run under another spelling of its ID, which is not released.
_RELEASED = """EXISTS (
    SELECT 1 FROM decisions AS d WHERE d.coil_id = {0}.id AND d.verdict = 'release' AND d.coil_changes = {0}.changes
    AND d.id = (SELECT MAX(id) FROM decisions WHERE coil_id = {0}.id)
)"""
_OUTDATE_RELEASES = f"""
UPDATE coils SET changes = changes + 1 WHERE id IN (
    SELECT run.id FROM coils AS run JOIN coils AS other ON other.name_key = run.name_key AND other.name <> run.name
    WHERE {_RELEASED.format("run")} AND NOT {_RELEASED.format("other")}
)
"""
_STANDING = "COALESCE((SELECT SUM(defects) FROM class_counts WHERE coil_id = coils.id), 0)"
_WIDEST = "(SELECT MAX(strip_width_mm) FROM defects WHERE coil_id = coils.id)"


def _columns(kind: Any, names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def _create_for_coils(name: str, *columns: sa.Column[Any], nullable: bool = False) -> None:
    coil = sa.Column("coil_id", sa.Integer, sa.ForeignKey("coils.id"), nullable=nullable)
    op.create_table(name, sa.Column("id", sa.Integer, primary_key=True), coil, *columns)
    op.create_index(f"ix_{name}_coil_id", name, ["coil_id"])


def upgrade() -> None:
    for name in ("name_key", "recipe", "grade"):
        op.add_column("coils", sa.Column(name, NAME, nullable=False, server_default=""))
    for name in ("added_count", "dismissed_count", "line_dismissed_count"):
        op.add_column("coils", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.add_column("coils", sa.Column("width_mm", sa.Double))
    op.create_index("ix_coils_name_key", "coils", ["name_key"])
    for column in (
        *_columns(sa.Integer, "action_id", nullable=True),
        *_columns(NAME, "was_class", nullable=True),
        *_columns(sa.Double, "was_confidence", nullable=True),
        *_columns(sa.Boolean, "was_near_tie was_reviewed", nullable=True),
    ):
        op.add_column("corrections", column)
    _create_for_coils("class_counts", *_columns(NAME, "class_name class_key"), *_columns(sa.Integer, "defects"))
    _create_for_coils(
        "knowledge",
        *_columns(NAME, "revision name recipe"),
        *_columns(TEXT, "classes"),
        *_columns(sa.Boolean, "later"),
        *_columns(sa.BigInteger, "y"),
        sa.Column("start_m", sa.Double),
    )
    _create_for_coils(
        "welds",
        *_columns(sa.BigInteger, "y"),
        *_columns(sa.Double, "position_m width_before_mm width_after_mm", nullable=True),
        *_columns(sa.Boolean, "punched expected"),
    )
    _create_for_coils("holds", *_columns(TEXT, "reason"), *_columns(NAME, "who"))
    _create_for_coils(
        "notes",
        *_columns(TEXT, "text"),
        *_columns(NAME, "who"),
        *_columns(TIME, "made_at"),
        sa.Column("side", NAME),
        *_columns(sa.Double, "position across", nullable=True),
    )
    _create_for_coils(
        "actions",
        *_columns(NAME, "kind who"),
        *_columns(TEXT, "what reason"),
        *_columns(TIME, "made_at"),
        *_columns(sa.Boolean, "undone"),
        nullable=True,
    )
    op.create_index("ix_actions_made_at", "actions", ["made_at"])
    op.create_table(
        "accounts", sa.Column("name_key", NAME, primary_key=True), *_columns(NAME, "name roles password_hash")
    )
    op.execute(_COUNT_CLASSES)
    op.execute(
        f"UPDATE coils SET dismissed_count = defect_count - {_STANDING}, defect_count = {_STANDING}, "
        f"width_mm = {_WIDEST}"
    )
    op.execute("UPDATE coils SET dismissed_count = 0 WHERE dismissed_count < 0")
    op.execute("DELETE FROM class_counts WHERE coil_id IN (SELECT id FROM coils WHERE ended_at IS NULL)")
    if not op.get_context().as_sql:
        _fill_name_keys(op.get_bind())
        op.execute(_OUTDATE_RELEASES)


def _fill_name_keys(connection: sa.Connection) -> None:
    coils = sa.table("coils", sa.column("id"), *(sa.column(name, TEXT) for name in ("name", "name_key", "search_text")))
    rows = []
    for coil_id, name, search_text in connection.execute(sa.select(coils.c.id, coils.c.name, coils.c.search_text)):
        letters = unicodedata.normalize("NFKC", name).casefold()
        key = "".join(letter for letter in letters if not letter.isspace() and unicodedata.category(letter) != "Cf")
        key = key.encode("utf-16-le")[:400].decode("utf-16-le", errors="ignore")
        rows.append({"coil": coil_id, "name_key": key, "search_text": f"{search_text}\n{key}"})
    if rows:
        connection.execute(coils.update().where(coils.c.id == sa.bindparam("coil")), rows)
