"""The tables. A test holds them equal to what the revisions in `migrations/` build."""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

APPLICATION_ID = int.from_bytes(b"cbir")
VERSION = 3
"""The newest revision. It is copied to SQLite's `user_version`, to be read without Alembic."""


class State(StrEnum):
    """What became of a file. The last record of a picture goes only by `cbir forget`."""

    PRESENT = "present"
    LINK = "link"  # another name for a present file
    MISSING = "missing"
    REPLACED = "replaced"  # a different picture now has its path


metadata = MetaData()

spaces = Table(
    "spaces",
    metadata,
    Column("name", Text, primary_key=True),
    Column("recipe", JSON, nullable=False),
    # Raised whenever stored records change, so that caches know to start again.
    Column("version", Integer, nullable=False),
    Column("built_through", Integer),  # the last picture with records; null where all have them
    Column("arrays", LargeBinary),  # what was fitted to the data, as an .npz file
)

pictures = Table(
    "pictures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),  # see `store.pictures`
    sqlite_autoincrement=True,
)

chunks = Table(
    "chunks",
    metadata,
    Column("space", Text, primary_key=True),
    Column("level", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("records", LargeBinary, nullable=False),
)

files = Table(
    "files",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("path", LargeBinary, nullable=False),
    Column("state", Text, nullable=False),
    Column("picture_id", ForeignKey("pictures.id"), nullable=False, index=True),
    Column("digest", LargeBinary, nullable=False),  # BLAKE3 of the file
    Column("size", Integer, nullable=False),
    Column("stamp", Text, nullable=False),  # size and times: changes when the file does
    Column("inode", Text),  # device:inode, where the file system has them
    Column("symlink", Boolean, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("format", Text, nullable=False),
    Column("quality", Integer),
    Column("loader", Integer, nullable=False),
    Column("taken", Text),  # by the camera's clock, as 2019-06-30T18:05:00
    Column("camera", Text),  # empty if the file names none, and null until its header is read
    Index("ix_files_taken", "state", "taken", "picture_id"),
    Index("ix_files_path", "path", unique=True, sqlite_where=text("state != 'replaced'")),
    Index("ix_files_state", "state", "picture_id"),
    sqlite_autoincrement=True,
)

folders = Table("folders", metadata, Column("path", LargeBinary, primary_key=True))

excludes = Table("excludes", metadata, Column("glob", LargeBinary, primary_key=True))

failures = Table(
    "failures",
    metadata,
    Column("path", LargeBinary, primary_key=True),
    Column("stamp", Text),  # null where the fault was not the file's, so that it is tried again
    Column("reason", Text, nullable=False),
)

fields = Table(
    "fields",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),  # "label", "score" or "keywords"
    Column("tuned", JSON),
    sqlite_autoincrement=True,
)

annotations = Table(
    "annotations",
    metadata,
    Column("field_id", ForeignKey("fields.id"), primary_key=True),
    Column("picture_id", ForeignKey("pictures.id"), primary_key=True, index=True),
    Column("label", Text),  # or keywords, one to a line
    Column("score", Float),
)

predictions = Table(
    "predictions",
    metadata,
    Column("field_id", ForeignKey("fields.id"), primary_key=True),
    Column("picture_id", ForeignKey("pictures.id"), primary_key=True, index=True),
    Column("label", Text),
    Column("score", Float),
    Column("confidence", Float),
)

confirmations = Table(
    "confirmations",
    metadata,
    Column("field_id", ForeignKey("fields.id"), primary_key=True),
    Column("picture_id", ForeignKey("pictures.id"), primary_key=True, index=True),
    # What the user says is right, as JSON. Being one column of text lets salvage tell these rows
    # from those of `annotations`.
    Column("value", Text, nullable=False),
)

links = Table(
    "links",
    metadata,
    Column("first_id", ForeignKey("pictures.id"), primary_key=True),
    Column("second_id", ForeignKey("pictures.id"), primary_key=True, index=True),
    Column("link", JSON),  # how one is a copy of the other; null where it proved not to be
)

dismissals = Table(
    "dismissals",
    metadata,
    Column("number", Integer, primary_key=True),  # pictures that share one are not duplicates
    Column("picture_id", ForeignKey("pictures.id"), primary_key=True, index=True),
    Column("repeated", Boolean, nullable=False),  # nor are this picture's own files
    # If set, the others may be duplicates of each other, but not of this file.
    Column("file_id", Integer),
)

keepers = Table(
    "keepers",
    metadata,
    Column("number", Integer, primary_key=True),  # a later choice outranks an earlier one
    Column("file_id", Integer, nullable=False),  # ids are never reused, so a stale one is harmless
)

retouches = Table(
    "retouches",
    metadata,
    Column("picture_id", ForeignKey("pictures.id"), primary_key=True),
    # The digest of the new picture that took its place, and may since have gone to another shard.
    Column("successor", LargeBinary, primary_key=True),
    Column("likely", Boolean, nullable=False),  # false where it may just have reused the name
)
