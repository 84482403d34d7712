"""Parsing our own tokens with a CoreNLP server, through NLTK's client."""

from collections.abc import Iterator

from cmw_keras.errors import InputError

_PROPERTIES = {
    "annotators": "tokenize,ssplit,pos,depparse",
    "tokenize.whitespace": "true",
    "ssplit.eolonly": "true",
}
# Together these keep a request under the server's default limit of 100,000 UTF-16 units.
_REQUEST_TOKENS = 1000
_TOKEN_CHARACTERS = 48
_TIMEOUT_SECONDS = 600


def parse(url: str, sentences: list[list[str]]) -> list[list[int]]:
    """Gets the sentences' trees from the server. Each call has a client, so threads may call it."""
    from nltk.parse.corenlp import CoreNLPDependencyParser

    # CoreNLP leaves most control characters unescaped in its JSON.
    client = CoreNLPDependencyParser(url, strict_json=False)
    parses = []
    try:
        with client.session:
            for text in _requests(sentences):
                answer = client.api_call(text, _PROPERTIES, timeout=_TIMEOUT_SECONDS)
                for sentence in answer["sentences"]:
                    arcs = sorted(sentence["basicDependencies"], key=lambda arc: arc["dependent"])
                    parses.append([arc["governor"] - 1 for arc in arcs])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"No parse came from the CoreNLP server at {url} ({type(error).__name__}: "
            f"{error}). Start the server, or give its address as corenlp:URL. If it timed out, "
            "raise its -timeout or lower `workers` (--workers)."
        ) from error
    return parses


def _requests(sentences: list[list[str]]) -> Iterator[str]:
    """Texts of one sentence a line, with a space between tokens and none inside them."""
    lines: list[str] = []
    size = 0
    for tokens in sentences:
        if lines and size + len(tokens) > _REQUEST_TOKENS:
            yield "\n".join(lines)
            lines, size = [], 0
        lines.append(" ".join("_".join(token.split())[:_TOKEN_CHARACTERS] for token in tokens))
        size += len(tokens)
    if lines:
        yield "\n".join(lines)
