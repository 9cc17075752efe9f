"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mssql

revision = "0001"
down_revision = None

# A migration keeps its own types: it must do the same whatever becomes of `schema`.
KEY = sa.String(32)
NAME = sa.Unicode(200)
TEXT = sa.Unicode()
TIME = sa.DateTime().with_variant(mssql.DATETIME2(), "mssql")
BYTES = sa.LargeBinary().with_variant(mssql.VARBINARY("max"), "mssql")


def upgrade() -> None:
    op.create_table(
        "coils",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_key", KEY, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("customer", NAME, nullable=False),
        sa.Column("product", NAME, nullable=False),
        sa.Column("line", NAME, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("sides", NAME, nullable=False),
        sa.Column("kdb_revision", NAME, nullable=False),
        sa.Column("settings", TEXT, nullable=False),
        sa.Column("search_text", TEXT, nullable=False),
        sa.Column("along_mm", sa.Double(), nullable=True),
        sa.Column("across_mm", sa.Double(), nullable=True),
        sa.Column("length_m", sa.Double(), nullable=True),
        sa.Column("lines", sa.BigInteger(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("ended_at", TIME, nullable=True),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("defect_count", sa.Integer(), nullable=False),
        sa.Column("lost_records", sa.Integer(), nullable=False),
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("run_key"),
    )
    op.create_index("ix_coils_name", "coils", ["name"])
    op.create_index("ix_coils_started_at", "coils", ["started_at"])
    op.create_table(
        "corrections",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("coil_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("class_name", NAME, nullable=False),
        sa.Column("who", NAME, nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("kdb_revision", NAME, nullable=True),
        sa.Column("note", TEXT, nullable=False),
        sa.Column("made_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_corrections_defect", "corrections", ["coil_id", "number"])
    op.create_table(
        "defects",
        sa.Column("coil_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("defect_id", sa.BigInteger(), nullable=False),
        sa.Column("side", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("class_name", NAME, nullable=False),
        sa.Column("class_key", NAME, nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("near_tie", sa.Boolean(), nullable=False),
        sa.Column("reviewed", sa.Boolean(), nullable=False),
        sa.Column("alarm", NAME, nullable=True),
        sa.Column("y", sa.BigInteger(), nullable=False),
        sa.Column("area_px", sa.BigInteger(), nullable=False),
        sa.Column("x", sa.Integer(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("strip_first", sa.Integer(), nullable=False),
        sa.Column("strip_after_last", sa.Integer(), nullable=False),
        sa.Column("start_m", sa.Double(), nullable=True),
        sa.Column("length_mm", sa.Double(), nullable=True),
        sa.Column("across_mm", sa.Double(), nullable=True),
        sa.Column("width_mm", sa.Double(), nullable=True),
        sa.Column("area_mm2", sa.Double(), nullable=True),
        sa.Column("strip_width_mm", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("coil_id", "number"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "deliveries",
        sa.Column("recorder", KEY, nullable=False),
        sa.Column("batch", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("recorder"),
    )
    op.create_table(
        "feature_sets",
        sa.Column("coil_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("digest", KEY, nullable=False),
        sa.Column("names", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("coil_id", "digest"),
    )
    op.create_table(
        "findings",
        sa.Column("coil_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("camera", NAME, nullable=False),
        sa.Column("class_name", NAME, nullable=False),
        sa.Column("rule", NAME, nullable=False),
        sa.Column("kdb_revision", NAME, nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("found_at", TIME, nullable=False),
        sa.Column("feature_set", KEY, nullable=False),
        sa.Column("features", BYTES, nullable=False),
        sa.Column("outline", BYTES, nullable=False),
        sa.PrimaryKeyConstraint("coil_id", "number"),
    )
    op.create_table(
        "pictures",
        sa.Column("coil_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("y", sa.BigInteger(), nullable=False),
        sa.Column("x", sa.Integer(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("bit_depth", sa.Integer(), nullable=False),
        sa.Column("along_mm", sa.Double(), nullable=True),
        sa.Column("across_mm", sa.Double(), nullable=True),
        sa.Column("codec", KEY, nullable=False),
        sa.Column("pixels", BYTES, nullable=False),
        sa.PrimaryKeyConstraint("coil_id", "number"),
    )
    op.create_table(
        "uninspected",
        sa.Column("coil_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("side", NAME, nullable=False),
        sa.Column("camera", NAME, nullable=False),
        sa.Column("reason", NAME, nullable=False),
        sa.Column("y", sa.BigInteger(), nullable=False),
        sa.Column("height", sa.BigInteger(), nullable=False),
        sa.Column("x", sa.Integer(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("start_m", sa.Double(), nullable=True),
        sa.Column("end_m", sa.Double(), nullable=True),
        sa.Column("acknowledged_by", NAME, nullable=True),
        sa.Column("acknowledged_at", TIME, nullable=True),
        sa.Column("note", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("coil_id", "number"),
    )
    op.create_table(
        "alarms",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("alarm_key", KEY, nullable=False),
        sa.Column("coil_id", sa.Integer(), nullable=True),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("message", TEXT, nullable=False),
        sa.Column("side", NAME, nullable=True),
        sa.Column("acknowledged_by", NAME, nullable=True),
        sa.Column("defect_id", sa.BigInteger(), nullable=True),
        sa.Column("position_m", sa.Double(), nullable=True),
        sa.Column("raised_at", TIME, nullable=False),
        sa.Column("acknowledged_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["coil_id"],
            ["coils.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("alarm_key"),
    )
    op.create_index("ix_alarms_coil_id", "alarms", ["coil_id"])
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("coil_id", sa.Integer(), nullable=False),
        sa.Column("verdict", NAME, nullable=False),
        sa.Column("graded", NAME, nullable=False),
        sa.Column("who", NAME, nullable=False),
        sa.Column("grade_name", NAME, nullable=False),
        sa.Column("sides", NAME, nullable=False),
        sa.Column("note", TEXT, nullable=False),
        sa.Column("rules", TEXT, nullable=False),
        sa.Column("settings", TEXT, nullable=False),
        sa.Column("reasons", TEXT, nullable=False),
        sa.Column("cuts", TEXT, nullable=False),
        sa.Column("made_at", TIME, nullable=False),
        sa.Column("coil_changes", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["coil_id"],
            ["coils.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_decisions_coil_id", "decisions", ["coil_id"])
    if op.get_context().dialect.name == "postgresql":
        # The pictures are compressed already; trying again takes longer than all the rest of storing them.
        op.execute("ALTER TABLE pictures ALTER COLUMN pixels SET STORAGE EXTERNAL")
