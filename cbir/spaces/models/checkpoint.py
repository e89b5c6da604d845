"""A publisher's files for one model, and how they get into the user's cache."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cbir.errors import ArgumentError
from cbir.util.progress import Notice, Progress
from cbir.util.text import megabytes

WEIGHTS = "model.safetensors"


class Published(NamedTuple):
    size: int
    sha256: str


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """A commit on the hub, so that a later upload cannot change what distances mean."""
    files: Mapping[str, Published]

    @property
    def folder(self) -> Path:
        import platformdirs

        default = platformdirs.user_cache_path("cbir", appauthor=False) / "models"
        models = Path(os.environ.get("CBIR_MODELS") or default).expanduser()
        return models / self.name.replace("/", "--")

    def lock(self) -> AbstractContextManager[Any]:
        """Return what keeps other threads and processes from writing to the folder."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def bytes_to_download(self) -> int:
        return sum(self.files[file].size for file in self._absent() if not self._in_hub_cache(file))

    def fetch(self, progress: Progress) -> None:
        """Complete the folder: from the Hugging Face cache if that has a file, else the hub."""
        if not self._absent():
            return
        with self.lock():
            total = self.bytes_to_download()
            job = Notice(f"Downloading {self.name.partition('/')[2]}, {megabytes(total)} MB")
            for file in self._absent():
                partial = self.folder / f"{file}.partial"
                if cached := self._in_hub_cache(file):
                    shutil.copyfile(cached, partial)
                else:
                    earlier = total - self.bytes_to_download()
                    for size in self._download(file, partial):
                        progress(job, megabytes(earlier + size), megabytes(total))
                with partial.open("r+b") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                    os.fsync(stream.fileno())
                if digest != self.files[file].sha256:
                    partial.unlink()
                    source = f"{cached} is damaged; delete it" if cached else "it arrived damaged"
                    raise ArgumentError(f"cannot use the model {self.name}: {source}. Try again.")
                partial.replace(self.folder / file)

    def _absent(self) -> list[str]:
        def size(path: Path) -> int:
            return path.stat().st_size if path.exists() else 0

        return [file for file, own in self.files.items() if size(self.folder / file) != own.size]

    def _in_hub_cache(self, file: str) -> str | None:
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.name, file, revision=self.revision)
        return found if isinstance(found, str) else None

    def _download(self, file: str, partial: Path) -> Iterator[int]:
        """Go on from the end of `partial`, yielding its size. The hub's client would start over."""
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import httpx

        size = self.files[file].size
        url = hf_hub_url(self.name, file, revision=self.revision)
        with partial.open("ab") as out:
            if out.tell() >= size:
                return
            rest = {"Range": f"bytes={out.tell()}-", "Accept-Encoding": "identity"}
            try:
                with get_session().stream("GET", url, headers=rest, timeout=60) as response:
                    response.raise_for_status()
                    if response.status_code != 206:  # the server sends it all
                        out.truncate(0)
                        out.seek(0)
                    for chunk in response.iter_bytes():
                        out.write(chunk)
                        yield out.tell()
                        if out.tell() > size:
                            break
            except (httpx.HTTPError, ConnectionError) as error:
                raise ArgumentError(
                    f"cannot download the model {self.name} ({_cause(error)}). Try again when "
                    f"online, or copy the whole of {self.folder / file} from another machine."
                ) from error


def _cause(error: Exception) -> str:
    """The client's own messages run to several lines, and repeat the address."""
    from huggingface_hub import is_offline_mode

    if response := getattr(error, "response", None):
        return f"the hub answered {response.status_code}"
    return "HF_HUB_OFFLINE is set" if is_offline_mode() else str(error) or type(error).__name__
