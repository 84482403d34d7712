"""What JSON, tables and wiki pages share: a record with named fields is a document."""

from collections.abc import Mapping

from cmw_keras.text.source import Source


def fold(name: str) -> str:
    """Drops a field name's case and padding, so that names match whatever those are."""
    return name.strip().casefold()


def label(source: Source, fields: Mapping[str, object], line: int | None = None) -> str | None:
    """The field that the user named, or by default the title or else the id. Names are folded."""
    chosen = source.fields.label
    if chosen is not None and fold(chosen) not in fields:
        raise source.error(
            f"no field {chosen!r}; found {list(fields)!r:.300}. Name the one with the label as "
            "label_field= (--label-field).",
            line,
        )
    values = map(fields.get, ("title", "id") if chosen is None else [fold(chosen)])
    return next(filter(None, (str(value).strip() for value in values if value is not None)), None)
