"""Parse XML that may come from anyone, and make text fit for XML."""

import re
from typing import NoReturn
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from espst.base.errors import InputError

_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class SafeBuilder(ElementTree.TreeBuilder):
    """Refuses a DOCTYPE, whose entities can name other files, or swell to gigabytes."""

    def doctype(self, *_: object) -> NoReturn:
        raise ElementTree.ParseError("it has a DOCTYPE, which may define entities")


def parse_xml(text: str, name: object) -> Element:
    """Return an element that holds the root, and the comments before and after that."""
    builder = SafeBuilder(insert_comments=True, insert_pis=True)
    document = builder.start("", {})
    parser = ElementTree.XMLParser(target=builder)
    try:
        parser.feed(text.lstrip())
        parser.close()
    except ElementTree.ParseError as error:
        raise InputError(
            f"{name}: cannot be read ({error}); save it again from its program, or restore a backup"
        ) from None
    return document


def xml_text(text: str) -> str:
    return _FORBIDDEN.sub("\ufffd", text)
