"""What JSON, tables and wiki pages share: a record with named fields is a document."""

from collections.abc import Iterator, Mapping

from cmw_keras.errors import InputError
from cmw_keras.text.classes import as_classes
from cmw_keras.text.events import Event, NewDocument, NewParagraph, Text
from cmw_keras.text.fields import fold
from cmw_keras.text.readers import plain
from cmw_keras.text.source import Source

Record = Mapping[str, object]  # Its names are folded.


def document(source: Source, record: Record, line: int) -> Iterator[Event]:
    """Each field of text starts a paragraph."""
    yield start(source, record, line)
    for name in source.fields.text_keys:
        text = record.get(name)
        if isinstance(text, str | int | float):  # A title may be 1984.
            if text != "" and text == text:  # NaN is a gap.
                yield from plain.read_string(str(text))
        elif text is not None and name in map(fold, source.fields.texts):  # if it was asked for
            message = f"{name!r} must be a string: {text!r:.60}."
            if isinstance(text, dict):
                message += ' From pandas, use to_json(orient="records").'
            raise source.error(message, line)


def article_start(source: Source, record: Record) -> Iterator[Event]:
    """What comes before the body of a wiki's page."""
    if source.fields.classes is not None and fold(source.fields.classes) not in record:
        raise missing(source, "class", source.fields.classes, list(record))
    yield start(source, record)
    if "title" in source.fields.text_keys:
        yield Text([str(record.get("title") or "")])
        yield NewParagraph()


def start(source: Source, record: Record, line: int | None = None) -> NewDocument:
    """The label is the field that the user named, or by default the title or else the id."""
    fields = source.fields
    values = [record[key] for key in fields.label_keys if key in record]
    if fields.label is not None and not values:
        raise missing(source, "label", fields.label, list(record), line)
    label = next(filter(None, (str(value).strip() for value in values if value is not None)), None)
    if fields.classes is None:
        return NewDocument(label)
    try:
        return NewDocument(label, as_classes(record.get(fold(fields.classes))))
    except InputError as error:
        raise source.error(str(error), line) from error


def missing(
    source: Source, role: str, name: str, found: list[str], line: int | None = None
) -> InputError:
    return source.error(
        f"no field {name!r}; found {found!r:.300}. Name the one with the {role} as "
        f"{role}_field= (--{role}-field).",
        line,
    )
