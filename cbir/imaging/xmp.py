"""Read and change the keywords and the rating in XMP, and leave all else in it as it is."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import IO, Any, NamedTuple

from lxml import etree
from PIL import IptcImagePlugin

from cbir.imaging import jpeg
from cbir.imaging.chunks import png_chunks, read_at
from cbir.imaging.formats import open_header, recognise, strict_pillow

MAX_BYTES = 50_000_000  # masks and brush strokes make some sidecars several megabytes
_SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "cbir": "urn:cbir:xmp:1/",
}
_EMPTY = f'''<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{_SPACES["rdf"]}"/>
</x:xmpmeta>'''.encode()
_PACKET = re.compile(rb"<x:xmpmeta[ >].*?</x:xmpmeta>", re.DOTALL)
_SEARCHED_BYTES = 1 << 20  # of a RAW file, whose tags come first
_JPEG_MARK = b"http://ns.adobe.com/xap/1.0/\0"
_IPTC_KEYWORDS = (2, 25)
_INTERNAL = "darktable|"  # its own bookkeeping, which it keeps among the keywords


class Said(NamedTuple):
    """Each is None where nothing is said of it. A rating of 0 says that there is none."""

    keywords: frozenset[str] | None = None
    rating: float | None = None

    def over(self, other: Said) -> Said:
        return Said(
            other.keywords if self.keywords is None else self.keywords,
            other.rating if self.rating is None else self.rating,
        )


class Packet:
    def __init__(self, data: bytes = _EMPTY) -> None:
        """Raises a `ValueError` that says why, if `data` is not XMP."""
        if len(data) > MAX_BYTES:
            raise ValueError(f"XMP may have up to {MAX_BYTES // 10**6} MB")
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._tree = etree.fromstring(data, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"it is not well-formed XML ({error.msg})") from error
        self._rdf: Any = next(self._tree.iter(_name("rdf:RDF")), None)
        if self._tree.docinfo.doctype or self._rdf is None:
            raise ValueError("it is XML, but not XMP")

    def __bytes__(self) -> bytes:
        return bytes(etree.tostring(self._tree, encoding="utf-8")) + b"\n"

    def said(self) -> Said:
        flat, paths = self._items("dc:subject"), self._items("lr:hierarchicalSubject")
        if paths is None and (tags := self._items("digiKam:TagsList")) is not None:
            paths = [tag.replace("/", "|") for tag in tags]
        paths = paths and [path for path in paths if not path.startswith(_INTERNAL)]
        keywords = {*(flat or ()), *(paths or ()), *(p.rpartition("|")[2] for p in paths or ())}
        rating = None
        with suppress(ValueError):
            rating = float(self.text("xmp:Rating"))
        return Said(
            None if flat is None and paths is None else frozenset(keywords - {""}),
            rating if rating is not None and -1 <= rating <= 5 else None,
        )

    def text(self, name: str) -> str:
        for description in self._descriptions():
            if found := description.get(_name(name)):
                return str(found).strip()
        return "" if (found := self._found(name)) is None else (found.text or "").strip()

    def set_rating(self, stars: int) -> None:
        for description in self._rdf:
            if _name("xmp:Rating") in description.attrib:
                description.set(_name("xmp:Rating"), str(stars))
                return
        self._property("xmp:Rating").text = str(stars)

    def set_keywords(self, wanted: set[str]) -> None:
        """Add these, and take out any others that were added here before. Other programs' stay."""
        wanted = wanted | {keyword.rpartition("|")[2] for keyword in wanted}
        ours, present = set(self._items("cbir:added") or ()), self.said().keywords or frozenset()
        stale, new = ours - wanted, wanted - present
        self._change("dc:subject", {each for each in new if "|" not in each}, stale)
        has_paths = self._items("lr:hierarchicalSubject") is not None
        tags = self._items("digiKam:TagsList")
        if has_paths or any("|" in each for each in new):
            # Programs that find this list read no other.
            every = new if has_paths else new | present
            steps = {step for path in wanted | present if "|" in path for step in path.split("|")}
            self._change("lr:hierarchicalSubject", every - steps, stale)
        if tags is not None:
            self._change(
                "digiKam:TagsList", *({k.replace("|", "/") for k in each} for each in (new, stale))
            )
        self._change("cbir:added", new, stale)

    def adopt(self, keywords: set[str]) -> None:
        """Add keywords as if another program had."""
        self.set_keywords(keywords)
        self._change("cbir:added", set(), keywords)

    def _found(self, name: str) -> Any:
        for description in self._descriptions():
            for found in description.iterchildren(_name(name)):
                return found
        return None

    def _descriptions(self) -> Any:
        return self._rdf.iterchildren(_name("rdf:Description"))

    def _items(self, name: str) -> list[str] | None:
        if (found := self._found(name)) is None:
            return [self.text(name)] if self.text(name) else None
        items = list(found.iter(_name("rdf:li"))) or [found]
        return [" ".join((item.text or "").split()) for item in items]

    def _property(self, name: str) -> Any:
        if (found := self._found(name)) is not None:
            return found
        if (description := self._rdf.find("rdf:Description", _SPACES)) is None:
            description = etree.SubElement(
                self._rdf, _name("rdf:Description"), {_name("rdf:about"): ""}
            )
        prefix = name.partition(":")[0]
        found = etree.SubElement(description, _name(name), nsmap={prefix: _SPACES[prefix]})
        found.text, found.tail = description.attrib.pop(_name(name), None), "\n"
        return found

    def _change(self, name: str, new: set[str], stale: set[str]) -> None:
        if not new and self._found(name) is None:
            return
        found = self._property(name)
        if (bag := found.find("*")) is None:
            new, found.text = new | {(found.text or "").strip()} - {""}, None
            bag = etree.SubElement(found, _name("rdf:Bag"))
        for item in [item for item in bag if item.text in stale]:
            bag.remove(item)
        for keyword in sorted(new):
            etree.SubElement(bag, _name("rdf:li")).text = keyword


def embedded(stream: IO[bytes], name: str) -> Said:
    """Return what a photo's own XMP says, and else its IPTC. No pixel is decoded."""
    kind = recognise(stream, os.path.splitext(name)[1])
    if kind == "JPEG" and (said := _said_in_jpeg(stream)).keywords is not None:
        return said  # IPTC could add nothing, so the rest of the header need not be parsed
    stream.seek(0)
    with strict_pillow():
        image = None if kind in ("RAW", "JXL") else open_header(stream, kind)
        iptc = IptcImagePlugin.getiptcinfo(image) if image else None  # type: ignore[arg-type]
    data = image.info.get("xmp") if image else None
    if not data and kind != "JPEG":
        chunks = [c for c in png_chunks(stream) if c.name == b"iTXt"] if kind == "PNG" else []
        searched = b"".join(c.read(stream) for c in chunks) or read_at(stream, 0, _SEARCHED_BYTES)
        data = match[0] if (match := _PACKET.search(searched)) else None
    words = (iptc or {}).get(_IPTC_KEYWORDS) or []
    keywords = frozenset(map(_decoded, [words] if isinstance(words, bytes) else words)) - {""}
    said = Packet(data.strip(b"\0 \n")).said() if data else Said()
    return said.over(Said(keywords or None))


def _said_in_jpeg(stream: IO[bytes]) -> Said:
    for start in jpeg.metadata_starts(stream, _JPEG_MARK):
        before = len(_JPEG_MARK) + 2  # a segment's length counts its own two bytes
        length = int.from_bytes(read_at(stream, start - before, 2))
        return Packet(read_at(stream, start, length - before).strip(b"\0 \n")).said()
    return Said()


def _decoded(word: bytes) -> str:
    """IPTC is UTF-8 from today's programs, and Windows-1252 from older ones."""
    try:
        return word.decode().strip("\0 ")
    except UnicodeDecodeError:
        return word.decode("cp1252", errors="replace").strip("\0 ")


@cache
def _name(prefixed: str) -> str:
    prefix, _, name = prefixed.partition(":")
    return f"{{{_SPACES[prefix]}}}{name}"
