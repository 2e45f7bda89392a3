"""XML metadata, parsed without a document type, so that no entity is ever expanded."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from spectralift.errors import InvalidInput, LimitExceeded

_MOST_PARTS = 400_000


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: str | None) -> None:
        raise ElementTree.ParseError("a document type is declared")


def parse(text: bytes, what: str) -> Element:
    """The root, with the namespaces taken off all tags and attributes. `what` names the text in an error."""
    # Each element has a `<`, and each attribute a `=`. Parsed, one takes some hundred bytes.
    if text.count(b"<") + text.count(b"=") > _MOST_PARTS:
        raise LimitExceeded(f"{what} has too many elements to be metadata.")
    try:
        root = ElementTree.fromstring(text.strip(b"\0 \r\n\t"), ElementTree.XMLParser(target=_Builder()))
    except ElementTree.ParseError as error:
        raise InvalidInput(f"{what} is not sound XML: {error}.", "damaged_file") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
    return root


def numbers(root: Element, path: str) -> list[float]:
    """The number in each element at a path."""
    return [float(element.text or "") for element in root.iterfind(path)]
