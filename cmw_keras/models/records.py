"""What a model stores beside its settings and weights. The field names are part of the format."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, fields
from typing import Any, Self


@dataclass(eq=False, kw_only=True)
class Record(MutableMapping[str, Any]):
    """Named fields that also read and write as the JSON object in which they are stored.

    A field at its default is not stored. A key that is no field is kept in `others`, so a
    family of your own can store what it likes.
    """

    others: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        record = cls()
        record.update(stored)
        return record

    def __or__(self, changes: Mapping[str, Any]) -> Self:
        return self.of({**self, **changes})

    def copy(self) -> Self:
        return self.of(self)

    def __getitem__(self, key: str) -> Any:
        return self._stored()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if own := self._fields().get(key):
            setattr(self, own.name, value)
        else:
            self.others[key] = value

    def __delitem__(self, key: str) -> None:
        if own := self._fields().get(key):
            setattr(self, own.name, own.default)
        else:
            del self.others[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored())

    def __len__(self) -> int:
        return len(self._stored())

    def _fields(self) -> dict[str, Any]:
        return {own.metadata.get("key", own.name): own for own in fields(self)[1:]}

    def _stored(self) -> dict[str, Any]:
        values = {key: (getattr(self, own.name), own) for key, own in self._fields().items()}
        return {
            k: value for k, (value, own) in values.items() if value != own.default
        } | self.others


@dataclass(eq=False, kw_only=True)
class Sizes(Record):
    """What the corpus decided about the shapes of the weights.

    Attributes:
        word, sentence, paragraph, document: How many of each have a vector.
        sentence_slots, paragraph_slots, document_slots: The rows in memory, if the vectors of
            these levels are on disk in shards.
        words, characters: The sizes of CMW's softmax and of an alphabet.
        taught_words, taught_dimension: The shape of the vectors that CMW has from a teacher.
        pieces: The rows for subwords.
        word_blocks: The blocks of words in one step of the graph, on the device that the model
            was created on. It sets the rate of `concat`'s projection.
        inference_only: 1 if the tables that only training needs are left out.
    """

    word: int = 0
    sentence: int = 0
    paragraph: int = 0
    document: int = 0
    sentence_slots: int = 0
    paragraph_slots: int = 0
    document_slots: int = 0
    words: int = 0
    characters: int = 0
    taught_words: int = 0
    taught_dimension: int = 0
    pieces: int = 0
    word_blocks: int = 0
    inference_only: int = 0


@dataclass(eq=False, kw_only=True)
class Extra(Record):
    """A family's own data.

    Attributes:
        alphabet: The characters that have a row.
        splitter: `MorphSegmenter.to_dict()`.
        taught_words: The words that CMW has a teacher's vectors for, in the order of those.
        outline: `DocumentLayout.to_dict()`: the documents that the unit vectors belong to.
        extended: Whether words were added after the model was created.
        pieces: The name of each subword that has a row.
        split_words: How many of the vocabulary's first words have been given their subwords.
        unseen_words: `cmw_joint`'s method for them: "spelling", or before format 3 "characters".
    """

    alphabet: Any = None
    splitter: Any = None
    taught_words: list[str] | None = None
    outline: Any = None
    extended: bool = False
    pieces: list[str] | None = None
    split_words: int = 0
    unseen_words: str = "characters"


@dataclass(eq=False, kw_only=True)
class DuringFit(Record):
    """What a `fit` settles as it begins. Only a checkpoint stores it.

    Attributes:
        stages: For each stage before the main one, its `seconds` and what it found.
        cuts, cuts_of: Where CMW cuts each word of a corpus, and that corpus's fingerprint.
    """

    stages: dict[str, dict[str, Any]] | None = None
    cuts: list[list[int]] | None = None
    cuts_of: str | None = field(default=None, metadata={"key": "cuts of"})
