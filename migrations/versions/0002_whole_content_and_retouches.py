"""Pictures are told apart by their whole content, and remember retouches and confirmations.

The digests of format 1 stay until `index` has reason to read their files again.
"""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "retouches",
        sa.Column("picture_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True),
        sa.Column("successor", sa.LargeBinary, primary_key=True),
        sa.Column("likely", sa.Boolean, nullable=False),
    )
    # A retouch is the next record at a path, unless its picture was known under another name.
    op.execute("""
        INSERT OR IGNORE INTO retouches
        SELECT old.picture_id, pictures.digest, TRUE
        FROM (
            SELECT picture_id, state, lead(id) OVER (PARTITION BY path ORDER BY id) AS next_id
            FROM files
        ) AS old
        JOIN files AS new ON new.id = old.next_id
        JOIN pictures ON pictures.id = new.picture_id
        WHERE old.state = 'replaced'
          AND NOT EXISTS (SELECT 1 FROM files WHERE picture_id = new.picture_id AND id < new.id)
    """)
    op.create_table(
        "confirmations",
        sa.Column("field_id", sa.Integer, sa.ForeignKey("fields.id"), primary_key=True),
        sa.Column(
            "picture_id", sa.Integer, sa.ForeignKey("pictures.id"), primary_key=True, index=True
        ),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.execute("UPDATE failures SET stamp = NULL")  # more kinds of file can be read now
