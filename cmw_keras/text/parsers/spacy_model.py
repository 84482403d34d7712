"""Parsing our own tokens with a spaCy model."""

import hashlib
from functools import cache
from typing import Any

from cmw_keras.errors import InputError, MissingExtraError

# The parser's accuracy does not depend on these.
_UNUSED_PIPES = ["tagger", "morphologizer", "attribute_ruler", "lemmatizer", "ner", "senter"]


def load(model: str) -> Any:
    try:
        import spacy
    except ImportError as error:
        raise MissingExtraError("The spacy parser", "spacy") from error
    try:
        pipeline = spacy.load(model, exclude=_UNUSED_PIPES)
    except OSError as error:
        raise InputError(
            f"spaCy has no model {model!r}. Run `python -m spacy download en_core_web_sm`, or "
            "name an installed model or its folder as spacy:MODEL_OR_FOLDER."
        ) from error
    if not any("token.head" in pipeline.get_pipe_meta(p).assigns for p in pipeline.pipe_names):
        raise InputError(f"The spaCy model {model!r} has no dependency parser. Name another.")
    return pipeline


def parse(pipeline: Any, sentences: list[list[str]]) -> list[list[int]]:
    from spacy.tokens import Doc

    # Without sentence starts spaCy splits again, and returns several roots.
    documents = (
        Doc(pipeline.vocab, words=tokens, sent_starts=[i == 0 for i in range(len(tokens))])
        for tokens in sentences
    )
    with pipeline.memory_zone():  # or else every worker keeps every word that it has met
        return [
            [-1 if token.head.i == token.i else token.head.i for token in document]
            for document in pipeline.pipe(documents)
        ]


_load_once = cache(load)


def load_and_parse(model: str, sentences: list[list[str]]) -> list[list[int]]:
    """For worker processes, which are sent the model's name and keep the model."""
    return parse(_load_once(model), sentences)


def identify(pipeline: Any) -> str:
    """A model trained again keeps its name, so this digests its files."""
    import spacy

    digest = hashlib.sha256()
    for path in sorted(pipeline.path.rglob("[!.]*")):
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"spacy {spacy.about.__version__} {digest.hexdigest()}"
