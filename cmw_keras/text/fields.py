"""Which keys or columns of a record are its text, its label and its classes."""

from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from cmw_keras.errors import InputError


def fold(name: str) -> str:
    """Drops a field name's case and padding, so that names match whatever those are."""
    return name.strip().casefold()


@dataclass(frozen=True)
class Fields:
    """The keys or columns to read, in formats that have them.

    Attributes:
        text: One, or several that are read in this order.
        label: By default, the title or else the id.
        titles: Whether a record's title, if it has one, is read before its text.
    """

    text: str | Sequence[str] = "text"
    label: str | None = None
    classes: str | None = None
    titles: bool = False

    def __post_init__(self) -> None:
        names = [*self.texts, *(name for name in (self.label, self.classes) if name is not None)]
        if not self.texts or not all(isinstance(name, str) for name in names):
            raise InputError(
                "`text_field`, `label_field` and `class_field` must be the names of keys or "
                "columns, and only `text_field` may be a list. Received: "
                f"{self.text!r:.60}, {self.label!r:.60} and {self.classes!r:.60}."
            )

    @cached_property
    def texts(self) -> list[str]:
        """The fields of text that a file must have."""
        is_one = isinstance(self.text, str | Set) or not isinstance(self.text, Iterable)
        return [cast(str, self.text)] if is_one else list(self.text)

    @cached_property
    def text_keys(self) -> list[str]:
        """The folded names of all that is read as text."""
        keys = list(dict.fromkeys(map(fold, self.texts)))
        return ["title", *keys] if self.titles and "title" not in keys else keys

    def needed_among(self, names: Collection[str]) -> list[str]:
        """The fields of text that a file with these fields must have. Titles alone will do."""
        others = set(map(fold, names)) - {"title", "id", "_id", "", *self.label_keys}
        is_titles = self.titles and not others and "title" in map(fold, names)
        return ["title"] if is_titles else self.texts

    @cached_property
    def label_keys(self) -> list[str]:
        """The folded names of what may be the label, best first. `_id` counts as `id`."""
        keys = ["title", "id"] if self.label is None else [fold(self.label)]
        return [*keys, "_id"] if "id" in keys else keys
