"""What a path alone says about a file: that it was thrown away, or belongs to another program.

Nothing here reads the disk. Case is ignored, and either kind of slash parts folders, since
archives move between systems.
"""

import re
import unicodedata

_TRASH_FOLDERS = (
    r"[._]?(?:trash|trashes|trashed|trash ?bin|trash ?can)(?:[ _-]\(?[\d-]+\)?)?",
    r"_?deleted(?: (?:files|items|photos|pictures))?|recently deleted|to[ _-]?delete",
    r"[$#@.]?recycle(?:[ ._]?bin)?|recycler",
    r"\.dtrash|files_trashbin",  # digiKam, Nextcloud
    # Google Takeout names the folder in the account's language.
    "(?<!usr/)(?<!local/)bin",
    "papierkorb|corbeille|papelera|cestino|prullenbak|lixeira|papperskorg|papirkurv|roskakori",
    "kosz|koš|корзина|ゴミ箱|回收站|垃圾桶|휴지통",
)
_ANDROID_TRASHED_FILE = r"\.trashed-\d+-"

# Photos, iPhoto, Aperture, and what each leaves behind when the next takes over.
_APPLE_LIBRARY = (
    r"(?:[^/]*\.(?:photoslibrary|(?:migrated)?(?:photo|ap)library|apvault)|iphoto library)"
)
_VIDEO_LIBRARY = r"[^/]*\.(?:imovielibrary|fcpbundle|theater)"
_LIBRARIES = (
    _APPLE_LIBRARY,
    _VIDEO_LIBRARY,
    r"[^/]*\.(?:approject|lrlibrary|lrdata|lrcat-data|cocatalog)",  # Aperture, Adobe, Capture One
    r"photo booth library|[^/]*\.photobooth(?:library)?",
    r"\.picasaoriginals",
    # Applications and documents that macOS shows as one file.
    r"[^/]*\.(?:app/contents|key/data|pages/data|numbers/data|rtfd|scriv|rcproject)",
)

_DERIVATIVES = (
    rf"{_APPLE_LIBRARY}/(?:scopes/[^/]+/)?(?:resources|private|internal|external)",
    rf"{_APPLE_LIBRARY}/(?:thumbnails|previews|data|data\.noindex|caches|database)",
    r"[^/]*\.approject/(?:[^/]+/)*(?:thumbnails|previews)",
    rf"{_VIDEO_LIBRARY}/[^/]+/(?:render files|transcoded media|analysis files)",
    "ipod photo cache|photo booth library/thumbnails",
    r"[^/]*\.(?:lrdata|lrcat-data|lrprev)",
    r"[^/]*\.lrlibrary/(?:[^/]+/)?(?:previews|proxies|thumbnails)(?:\.noindex)?",
    r"[^/]*\.cocatalog/(?:cache|adjustments)|captureone/(?:cache|settings\d+)",
    r"luminar[^/]*/(?:previewcache|cachedocuments)|perfectbrowsecache",  # the second is ON1's
    r"adobe/(?:cameraraw|bridge[^/]*)/cache\d*",
    r"(?:\.cache|caches)/(?:darktable|digikam|rawtherapee|shotwell|thumbnails)",
    r"darktable/mipmaps-[^/]*|digikam/cache|picasa[23]/(?:db3|cache)",
    r"\.thumbnails|\.sh_thumbnails",  # Android and Linux desktops
    r"@eadir|syno(?:photo|file)[_:]thumb_[^/]*|\.?@__thumb",  # Synology, QNAP
    r"appdata_[a-z0-9]+/preview",  # Nextcloud
    r"photoprism/(?:storage/)?(?:cache|sidecar)|immich[^/]*/(?:library/|upload/)?thumbs",
    "m4root/thmbnl",  # the stills that Sony cameras keep of their videos
)

_IN_TRASH = re.compile(f"/(?:(?:{'|'.join(_TRASH_FOLDERS)})/|{_ANDROID_TRASHED_FILE})")
_IN_LIBRARY = re.compile(f"/(?:{'|'.join(_LIBRARIES)})/")
_DERIVATIVE = re.compile(f"/(?:{'|'.join(_DERIVATIVES)})(?:/|$)")


def in_trash(path: bytes) -> bool:
    """Whether the file lies, at any depth, in a folder that a system or a person empties."""
    return _IN_TRASH.search(_comparable(path)) is not None


def in_other_library(path: bytes) -> bool:
    """Whether the file lies in another program's library, which breaks if the file goes."""
    return _IN_LIBRARY.search(_comparable(path)) is not None


def is_derivative(path: bytes) -> bool:
    """Whether the folder or file is, or lies in, another program's previews or caches.

    A common name such as "Previews" counts only in the place where that program puts it.
    """
    return _DERIVATIVE.search(_comparable(path)) is not None


def _comparable(path: bytes) -> str:
    text = unicodedata.normalize("NFC", path.decode(errors="replace"))
    return "/" + text.lower().replace("\\", "/")
