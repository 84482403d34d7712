"""What JSON Lines and tables share: a record with named fields is a document."""

from collections.abc import Iterator, Mapping

from cmw_keras.text.events import Event, NewDocument
from cmw_keras.text.readers import plain


def fold(name: str) -> str:
    """Field names match whatever their case and padding."""
    return name.strip().casefold()


def document(fields: Mapping[str, object], text: str) -> Iterator[Event]:
    """A document of plain text, labelled by the record's title or else its id."""
    labels = (fields.get(name) for name in ("title", "id"))
    texts = (str(label).strip() for label in labels if label is not None)
    yield NewDocument(next(filter(None, texts), None))
    yield from plain.paragraphs(plain.pieces_of(text))
