"""ELAN's files (EAF): find their recording, read their tiers, and add tiers to them."""

import copy
import heapq
import itertools
import mimetypes
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from espst.annotations.elan_tiers import read_tiers
from espst.annotations.tiers import NewTier, Tier, read_limited
from espst.base.errors import InputError
from espst.base.paths import relative
from espst.base.xml_files import parse_xml, xml_text

# Takes the paths that a file gives for its media, and returns the recording that they mean.
Finder = Callable[[Sequence[str]], Path | None]

_XSI = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_ORDER = "LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"
_URLS = "RELATIVE_MEDIA_URL", "MEDIA_URL"


class ElanFile:
    """`document` holds the root element, with any comments around it."""

    def __init__(self, path: Path, document: Element, find: Finder) -> None:
        self.path, self._document = path, document
        root = document.find("ANNOTATION_DOCUMENT")
        if root is None or root.find("HEADER") is None or root.find("TIME_ORDER") is None:
            raise InputError(f"{path}: is not an ELAN file; save it from ELAN as .eaf")
        self._media, self.recording = _find_media(root, find)
        urls = (own.get("MEDIA_URL", "") for own in root.iterfind("HEADER/MEDIA_DESCRIPTOR"))
        self.media_names: Sequence[str] = [PureWindowsPath(unquote(url)).name for url in urls]
        try:
            origin = self._media.get("TIME_ORIGIN", "0")
            if not re.fullmatch(r"-?\d{1,12}", origin):
                raise ValueError(f"its TIME_ORIGIN is {origin[:20]!r}")
            self._origin = int(origin)
            self.tiers: Sequence[Tier] = read_tiers(root, self._origin)
        except ValueError as error:
            raise InputError(f"{path}: {error}; open it in ELAN and save it again") from None

    @classmethod
    def read(cls, path: Path, find: Finder) -> "ElanFile":
        return cls(path, parse_xml(read_limited(path), path), find)

    @classmethod
    def empty(cls, recording: Path | None) -> "ElanFile":
        now = datetime.now(UTC).isoformat(timespec="seconds")
        root = SubElement(document := Element(""), "ANNOTATION_DOCUMENT", AUTHOR="", DATE=now)
        schema = "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
        root.attrib |= {"FORMAT": "3.0", "VERSION": "3.0", _XSI: schema}
        header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
        if recording:
            kind = mimetypes.guess_type(recording.name)[0] or "audio/*"
            kind = "audio/x-wav" if recording.suffix.lower() == ".wav" else kind
            url = f"file:///{_escaped(recording.absolute().as_posix().lstrip('/'))}"
            SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE=kind)
        SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = "0"
        SubElement(root, "TIME_ORDER")
        return cls(Path(), document, lambda _: recording)

    def with_tiers(self, added: Sequence[NewTier], folder: Path) -> str:
        document, media = copy.deepcopy((self._document, self._media))
        (root,) = document.iterfind("ANNOTATION_DOCUMENT")
        is_moved = folder.resolve() != self.path.parent.resolve() or not self.path.name
        if self.recording and is_moved and not _leads_to(media, self.recording, folder):
            url = _escaped(relative(self.recording.resolve(), folder.resolve()))
            media.set("RELATIVE_MEDIA_URL", url if url.startswith("../") else f"./{url}")
        _Additions(root, self._origin).add(added)
        ElementTree.indent(root, "    ")
        parts = (ElementTree.tostring(own, "unicode").strip() for own in document)
        text = "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *parts, ""])
        return text.replace("\r", "&#13;")  # or a parser would drop it


def _escaped(path: str) -> str:
    """ELAN reads its URLs as plain paths, so only what the schema forbids is escaped."""
    return re.sub(r"[\[\]#]|%(?![0-9A-Fa-f]{2})", lambda mark: f"%{ord(mark[0]):X}", xml_text(path))


def _paths(media: Element) -> list[str]:
    """Some versions of ELAN escape a space as %20, and others do not."""
    urls = (re.sub(r"^file:/*(?=\.|[A-Za-z]:|/[^/])", "", media.get(name, "")) for name in _URLS)
    return [path for url in urls if url for path in dict.fromkeys([url, unquote(url)])]


def _find_media(root: Element, find: Finder) -> tuple[Element, Path | None]:
    """Prefer sound to video, and any file that is named to one of the document's own name."""
    listed = root.findall("HEADER/MEDIA_DESCRIPTOR")
    listed.sort(key=lambda own: not own.get("MIME_TYPE", "").startswith("audio"))
    for media in listed:
        if found := find(_paths(media)):
            return media, found
    return [*listed, Element("")][0], find([])


def _leads_to(media: Element, recording: Path, folder: Path) -> bool:
    places = (folder / path for path in _paths(media))
    is_linked = any(path.resolve() == recording.resolve() for path in places)
    return is_linked and _URLS[0] in media.attrib


class _Additions:
    """Adds tiers to a document, with ids that it does not use yet."""

    def __init__(self, root: Element, origin: int) -> None:
        self._root, self._origin = root, origin
        self._counter = root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
        self._ids = self._free("ANNOTATION_ID", "" if self._counter is None else self._counter.text)
        self._slot_ids = self._free("TIME_SLOT_ID")
        self._slots: list[Element] = []
        self._aligned: dict[tuple[str, float], str] = {}

    def _free(self, name: str, also: str | None = "") -> Iterator[int]:
        ids = [also or "", *(own.get(name, "") for own in self._root.iterfind(f".//*[@{name}]"))]
        return itertools.count(1 + max(map(int, re.findall(r"\d{1,18}", f"0 {' '.join(ids)}"))))

    def add(self, tiers: Sequence[NewTier]) -> None:
        for tier in tiers:
            self._add_tier(tier)
        (order,) = self._root.iterfind("TIME_ORDER")
        self._slots.sort(key=_time)
        order[:] = list(heapq.merge(order, self._slots, key=_time))
        if self._counter is not None:
            self._counter.text = str(next(self._ids) - 1)

    def _add_tier(self, tier: NewTier) -> None:
        element = Element("TIER", LINGUISTIC_TYPE_REF=self._type_of(tier))
        named = {"PARENT_REF": tier.parent, "PARTICIPANT": tier.speaker, "TIER_ID": tier.name}
        element.attrib |= {name: xml_text(value) for name, value in named.items() if value}
        for start, end, text in tier.annotations:
            key, holder = f"a{next(self._ids)}", SubElement(element, "ANNOTATION")
            if tier.is_association:
                own = SubElement(holder, "REF_ANNOTATION", ANNOTATION_ID=key)
                own.set("ANNOTATION_REF", self._aligned[tier.parent, start])
            else:
                own = SubElement(holder, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=key)
                own.attrib |= {
                    "TIME_SLOT_REF1": self._slot(start),
                    "TIME_SLOT_REF2": self._slot(end),
                }
                self._aligned[tier.name, start] = key
            SubElement(own, "ANNOTATION_VALUE").text = xml_text(text)
        self._insert(element)

    def _slot(self, seconds: float) -> str:
        time, key = max(round(1000 * seconds) - self._origin, 0), f"ts{next(self._slot_ids)}"
        self._slots.append(Element("TIME_SLOT", TIME_SLOT_ID=key, TIME_VALUE=str(time)))
        return key

    def _type_of(self, tier: NewTier) -> str:
        stereotype = "Symbolic_Association" if tier.is_association else "Included_In"
        name = "espst " + ("label" if tier.is_association else "part" if tier.parent else "segment")
        if self._root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{name}']") is None:
            kind = Element("LINGUISTIC_TYPE", {"CONSTRAINTS": stereotype} if tier.parent else {})
            kind.attrib |= {"GRAPHIC_REFERENCES": "false", "LINGUISTIC_TYPE_ID": name}
            kind.set("TIME_ALIGNABLE", str(not tier.is_association).lower())
            self._insert(kind)
        if tier.parent and self._root.find(f"CONSTRAINT[@STEREOTYPE='{stereotype}']") is None:
            self._insert(Element("CONSTRAINT", STEREOTYPE=stereotype))
        return name

    def _insert(self, element: Element) -> None:
        """The schema fixes the order of the kinds of element."""
        before = {*itertools.takewhile(element.tag.__ne__, _ORDER), element.tag}
        last = max(index for index, own in enumerate(self._root) if own.tag in before)
        self._root.insert(last + 1, element)


def _time(slot: Element) -> int:
    """A slot with no time comes first in a merge, and so stays after its predecessor."""
    return int(slot.get("TIME_VALUE", -1))
