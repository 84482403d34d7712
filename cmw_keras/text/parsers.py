"""Dependency parsers: token lists in, head lists out."""

import operator
from collections.abc import Callable
from functools import partial

from cmw_keras.errors import InputError, MissingExtraError
from cmw_keras.text import trees

Parser = Callable[[list[list[str]]], list[list[int]]]

# The parser's accuracy does not depend on these.
_UNUSED_SPACY_PIPES = ["tagger", "morphologizer", "attribute_ruler", "lemmatizer", "ner", "senter"]


def get_parser(parser: str | Parser) -> Parser:
    """Returns a function that gives one valid tree (root -1) for each list of tokens.

    Args:
        parser: `"chain"`, `"spacy"`, `"spacy:MODEL_OR_FOLDER"`, `"corenlp"`, `"corenlp:URL"`,
            or your own function of the same shape, whose answers are then checked.

    >>> get_parser("chain")([["a", "b", "c"]])
    [[1, 2, -1]]
    """
    if callable(parser):
        return partial(_checked, parser)
    name, _, argument = str(parser).partition(":")
    if parser == "chain":
        return chain
    if name == "spacy":
        return partial(_checked, _load_spacy(argument or "en_core_web_sm"))
    if name == "corenlp":
        return partial(_checked, _connect_corenlp(argument or "http://localhost:9000"))
    raise InputError(
        f"Unknown parser {parser!r}. Use chain, spacy, spacy:MODEL_OR_FOLDER, corenlp or "
        "corenlp:URL."
    )


def chain(sentences: list[list[str]]) -> list[list[int]]:
    """Makes each token depend on the next, so that a tree layer reads from left to right."""
    return [[*range(1, len(tokens)), -1] if tokens else [] for tokens in sentences]


def _checked(parser: Parser, sentences: list[list[str]]) -> list[list[int]]:
    filled = [tokens for tokens in sentences if tokens]
    parses = [list(map(operator.index, heads)) for heads in parser(filled)] if filled else []
    if list(map(len, parses)) != list(map(len, filled)):
        raise InputError("The parser must return one list a sentence, with one head a token.")
    for tokens, heads in zip(filled, parses, strict=True):
        if fault := trees.find_fault(heads):
            raise InputError(
                f"The parser gave no tree for {' '.join(tokens)[:80]!r}: at "
                f"{tokens[fault[0]]!r}, {fault[1]}. Heads count from 0, and the root's is -1."
            )
    remaining = iter(parses)
    return [trees.join_roots(next(remaining)) if tokens else [] for tokens in sentences]


def _load_spacy(model: str) -> Parser:
    try:
        import spacy
        from spacy.tokens import Doc
    except ImportError as error:
        raise MissingExtraError("The spacy parser", "spacy") from error
    try:
        pipeline = spacy.load(model, exclude=_UNUSED_SPACY_PIPES)
    except OSError as error:
        raise InputError(
            f"spaCy has no model {model!r}. Run `python -m spacy download en_core_web_sm`, or "
            "name an installed model or its folder as spacy:MODEL_OR_FOLDER."
        ) from error
    if not any("token.head" in pipeline.get_pipe_meta(p).assigns for p in pipeline.pipe_names):
        raise InputError(f"The spaCy model {model!r} has no dependency parser. Name another.")

    def parse(sentences: list[list[str]]) -> list[list[int]]:
        # Without sentence starts spaCy splits again, and returns several roots.
        documents = (
            Doc(pipeline.vocab, words=tokens, sent_starts=[i == 0 for i in range(len(tokens))])
            for tokens in sentences
        )
        return [
            [-1 if token.head.i == token.i else token.head.i for token in document]
            for document in pipeline.pipe(documents)
        ]

    return parse


def _connect_corenlp(url: str) -> Parser:
    from nltk.parse.corenlp import CoreNLPDependencyParser

    client = CoreNLPDependencyParser(url)
    properties = {
        "annotators": "tokenize,ssplit,pos,depparse",
        "tokenize.whitespace": "true",
        "ssplit.eolonly": "true",
    }

    def parse(sentences: list[list[str]]) -> list[list[int]]:
        lines = (" ".join("_".join(token.split()) for token in tokens) for tokens in sentences)
        try:
            parses = []
            for sentence in client.api_call("\n".join(lines), properties, timeout=600)["sentences"]:
                arcs = sorted(sentence["basicDependencies"], key=lambda arc: arc["dependent"])
                parses.append([arc["governor"] - 1 for arc in arcs])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"No parse came from the CoreNLP server at {url} ({type(error).__name__}: "
                f"{error}). Start the server, or give its address as corenlp:URL."
            ) from error
        return parses

    return parse
