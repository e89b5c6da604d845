"""Routes that say which spaces can be searched, and build the others."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from cbir import ArgumentError, Library
from cbir.errors import CbirError
from cbir.spaces.registry import NAMES, get_space
from cbir.web.builds import Build
from cbir.web.state import TheGallery, Watched

router = APIRouter(tags=["Spaces"])


class Space(BaseModel):
    name: str
    has_model: bool
    built: bool
    """Whether it holds every image."""
    download: int | None
    """The bytes of its model that this machine lacks, or null if that is unknown."""
    build: Build


@router.get("/spaces")
def spaces(gallery: TheGallery) -> list[Space]:
    """List the spaces, best first."""
    return [
        Space(
            name=name,
            has_model=bool(get_space(name).default_model),
            build=gallery.builds.state(name),  # first, so that a build that is over shows as built
            built=_is_built(gallery.library, name),
            download=gallery.library.download_size(name),
        )
        for name in reversed(NAMES)
    ]


@router.post("/build")
def build(gallery: TheGallery, progress: Watched, space: str) -> None:
    """Build `appearance`, or catch up a space that the library has. It downloads nothing."""
    library = gallery.library
    if _is_built(library, get_space(space).name):
        return
    if running := gallery.builds.running():  # a library builds one space at a time
        raise HTTPException(
            409, f"the {space} space is not ready while {running[0]} is being built"
        )
    if get_space(space).default_model and space not in library.info().spaces:
        raise ArgumentError(
            f"the library has no {space} space. The Search page offers to build it."
        )
    if library.download_size(space) != 0:
        raise ArgumentError(
            f"the model of the {space} space is not on this machine. "
            "The Search page offers to download it."
        )
    library.build(space, progress=progress)


@router.post("/builds/{space}", status_code=202)
def start_build(gallery: TheGallery, space: str) -> Build:
    """Download a space's model if need be, and build the space, in the background."""
    library = gallery.library
    gallery.builds.start(
        get_space(space).name, lambda progress: library.build(space, progress=progress)
    )
    return gallery.builds.state(space)


@router.get("/builds/{space}")
def build_state(gallery: TheGallery, space: str) -> Build:
    """Say how far a background build has come, or why it failed."""
    return gallery.builds.state(get_space(space).name)


def _is_built(library: Library, space: str) -> bool:
    try:
        with library.read_only():
            library.build(space)
    except CbirError:
        return False
    return True
