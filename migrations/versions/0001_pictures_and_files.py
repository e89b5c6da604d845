"""Pictures, their levels, the files that hold them, and annotations."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "spaces",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("recipe", sa.JSON, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("built_through", sa.Integer),
        sa.Column("arrays", sa.LargeBinary),
    )
    op.create_table(
        "pictures",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "chunks",
        sa.Column("space", sa.Text, primary_key=True),
        sa.Column("level", sa.Integer, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("records", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "files",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("path", sa.LargeBinary, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column(
            "picture_id", sa.Integer, sa.ForeignKey("pictures.id"), nullable=False, index=True
        ),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("inode", sa.Text),
        sa.Column("symlink", sa.Boolean, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("format", sa.Text, nullable=False),
        sa.Column("quality", sa.Integer),
        sa.Column("loader", sa.Integer, nullable=False),
        sa.Index("ix_files_path", "path", unique=True, sqlite_where=sa.text("state != 'replaced'")),
        sa.Index("ix_files_state", "state", "picture_id"),
        sqlite_autoincrement=True,
    )
    op.create_table("folders", sa.Column("path", sa.LargeBinary, primary_key=True))
    op.create_table("excludes", sa.Column("glob", sa.LargeBinary, primary_key=True))
    op.create_table(
        "failures",
        sa.Column("path", sa.LargeBinary, primary_key=True),
        sa.Column("stamp", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "fields",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("tuned", sa.JSON),
        sqlite_autoincrement=True,
    )
    for name, extra in (("annotations", []), ("predictions", [sa.Column("confidence", sa.Float)])):
        op.create_table(
            name,
            sa.Column("field_id", sa.Integer, sa.ForeignKey("fields.id"), primary_key=True),
            sa.Column(
                "picture_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True, index=True
            ),
            sa.Column("label", sa.Text),
            sa.Column("score", sa.Float),
            *extra,
        )
    op.create_table(
        "links",
        sa.Column("first_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True),
        sa.Column(
            "second_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True, index=True
        ),
        sa.Column("link", sa.JSON),
    )
    op.create_table(
        "dismissals",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column(
            "picture_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True, index=True
        ),
        sa.Column("repeated", sa.Boolean, nullable=False),
    )
