"""Files get a date and a camera. The user can choose a keeper, and take a file out of a group."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("files", sa.Column("taken", sa.Text))
    op.add_column("files", sa.Column("camera", sa.Text))
    op.create_index("ix_files_taken", "files", ["state", "taken", "picture_id"])
    op.add_column("dismissals", sa.Column("file_id", sa.Integer))
    op.create_table(
        "keepers",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("file_id", sa.Integer, nullable=False),
    )
