"""Trees for our own tokens from a spaCy model."""

import hashlib
from functools import cache
from typing import Any

from cmw_keras.errors import InputError, MissingExtraError
from cmw_keras.text import alignment
from cmw_keras.text.tokens import MAX_WORD_CHARACTERS, Written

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
    """Parses spaCy's tokens with their spaces, as it was trained to, and gives ours those arcs."""
    with pipeline.memory_zone():  # or else every worker keeps every word that it has met
        prepared = [_document(pipeline, tokens) for tokens in sentences]
        documents = pipeline.pipe(document for document, _ in prepared)
        return [
            _heads_of(spans, document)
            for (_, spans), document in zip(prepared, documents, strict=True)
        ]


def _document(pipeline: Any, tokens: list[str]) -> tuple[Any, list[alignment.Span]]:
    """The sentence for spaCy, and where our tokens are in its text."""
    from spacy.tokens import Doc

    text = tokens.text if isinstance(tokens, Written) else ""
    if max(map(len, tokens)) <= MAX_WORD_CHARACTERS and (spans := alignment.locate(tokens, text)):
        theirs = pipeline.make_doc(text)
        words, spaces = [word.text for word in theirs], [bool(word.whitespace_) for word in theirs]
    else:  # The text is unknown, so each token is cut alone, and the spaces are the usual ones.
        tokens = [" ".join(token.split())[:MAX_WORD_CHARACTERS] or "_" for token in tokens]
        words, spaces, spans, start = [], [], [], 0
        for token, spaced in zip(tokens, alignment.usual_spaces(tokens), strict=True):
            theirs = pipeline.make_doc(f"{token} " if spaced else token)
            words += [word.text for word in theirs]
            spaces += [bool(word.whitespace_) for word in theirs]
            spans.append((start, start + len(token)))
            start += len(theirs.text)
    # Without sentence starts spaCy splits again, and returns several roots.
    starts: list[Any] = [place == 0 for place in range(len(words))]
    return Doc(pipeline.vocab, words=words, spaces=spaces, sent_starts=starts), spans


def _heads_of(spans: list[alignment.Span], document: Any) -> list[int]:
    theirs = [(word.idx, word.idx + len(word)) for word in document]
    heads = [-1 if word.head.i == word.i else word.head.i for word in document]
    return alignment.project(heads, theirs, spans)


_load_once = cache(load)


def load_and_parse(model: str, sentences: list[list[str]]) -> list[list[int]]:
    """Parses in a worker process, which is sent the model's name and loads it only once."""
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
