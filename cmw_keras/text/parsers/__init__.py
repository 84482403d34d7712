"""Dependency parsers: token lists in, head lists out."""

import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from cmw_keras.errors import InputError
from cmw_keras.text import pools, trees
from cmw_keras.text.parsers import corenlp, spacy_model

Parser = Callable[[list[list[str]]], list[list[int]]]


class Backend(NamedTuple):
    """A parser, and what a long run needs to know about it.

    Attributes:
        identify: Gives a text that changes with the parser. Without it, no run is resumed.
        pool: Where it can run in parallel, if anywhere.
        parse_in_pool: What the pool's workers are sent, where `parse` is too heavy.
    """

    parse: Parser
    identify: Callable[[], str] | None = None
    pool: pools.Pool | None = None
    parse_in_pool: Parser | None = None


def get_parser(parser: str | Parser) -> Parser:
    """Returns a function that gives one valid tree (root -1) for each list of tokens.

    Args:
        parser: `"chain"`, `"spacy"`, `"spacy:MODEL_OR_FOLDER"`, `"corenlp"`, `"corenlp:URL"`,
            or your own function of the same shape, whose answers are then checked.

    >>> get_parser("chain")([["a", "b", "c"]])
    [[1, 2, -1]]
    """
    return get_backend(parser).parse


def get_backend(parser: str | Parser) -> Backend:
    if callable(parser):
        key = getattr(parser, "resume_key", None)
        return Backend(partial(_checked, parser), None if key is None else lambda: f"custom {key}")
    name, _, argument = str(parser).partition(":")
    if parser == "chain":
        return Backend(chain)
    if name == "spacy":
        model = argument or "en_core_web_sm"
        pipeline = spacy_model.load(model)
        return Backend(
            partial(_checked, partial(spacy_model.parse, pipeline)),
            partial(spacy_model.identify, pipeline),
            pools.PROCESSES,
            partial(_checked, partial(spacy_model.load_and_parse, model)),
        )
    if name == "corenlp":
        url = argument or "http://localhost:9000"
        parse = partial(_checked, partial(corenlp.parse, url))
        return Backend(parse, lambda: f"corenlp {url}", pools.THREADS)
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
