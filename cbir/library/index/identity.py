"""When are two pictures one photo, so that the newer has the older's values without asking?"""

from typing import NamedTuple

from cbir.store.files import File
from cbir.store.pictures import content_hash, pixel_hash
from cbir.util.paths import stem


class Version(NamedTuple):
    """A file's record, and the digest of its picture."""

    file: File
    picture: bytes


def same_photo(old: Version, new: Version) -> bool:
    """Whether two pictures differ only in how a file was packed, tagged or decoded."""
    if old.file.digest == new.file.digest:
        return True  # only the loader has changed
    partial = not content_hash(old.picture)
    if not partial and content_hash(old.picture) == content_hash(new.picture):
        return True  # only the orientation tag or the colour profile has
    if pixel_hash(old.picture) != pixel_hash(new.picture):
        return False
    # The content cannot be compared if format 1 never hashed it, or if a JPEG was packed anew, as
    # optimisers do. Equal pixels then suffice under the same name, or from a camera, whose files
    # have no pages to differ in.
    jpegs = old.file.format == new.file.format == "JPEG"
    if stem(old.file.path) == stem(new.file.path):
        return partial or jpegs
    return partial and old.file.format == new.file.format in ("JPEG", "HEIF", "RAW")
