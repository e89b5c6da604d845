"""The user can choose a group's keeper, and take one file out of a group."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("dismissals", sa.Column("file_id", sa.Integer))
    op.create_table(
        "keepers",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("file_id", sa.Integer, nullable=False),
    )
