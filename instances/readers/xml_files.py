"""Parsing XML safely."""

from codecs import BOM_UTF8
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from wattbound.core.errors import InputError
from wattbound.core.files import MAX_OBJECTS


def parse_xml(content: bytes, origin: str) -> Element:
    if content.count(b"<") > MAX_OBJECTS:
        raise InputError(f"{origin}: has more than the limit of {MAX_OBJECTS:,} XML tags. Use a smaller file.")
    try:
        root: Element = ElementTree.fromstring(content.removeprefix(BOM_UTF8).lstrip())
    except DefusedXmlException:
        raise InputError(f"{origin}: declares XML entities, which are not read. Remove its DOCTYPE.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{origin}: not valid XML ({error}). Correct the syntax there.") from None
    return root
