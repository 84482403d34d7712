"""Cutting running text of any length into sentences, in bounded memory."""

from collections.abc import Iterable, Iterator

from cmw_keras.text import version_1

BLOCK_CHARACTERS = 1 << 17


def split_sentences(pieces: Iterable[str], *, one_sentence: bool = False) -> Iterator[str]:
    """Yields the sentences of the joined pieces. One of over half a block may come in parts."""
    split = _whole if one_sentence else version_1.split_sentences
    pending: list[str] = []
    size = 0
    for piece in pieces:
        pending.append(piece)
        size += len(piece)
        while size > BLOCK_CHARACTERS:
            text = "".join(pending)
            cut = _last_word_start(text[:BLOCK_CHARACTERS])
            sentences = split(_clean(text[:cut]))
            unfinished = ""
            if sentences and len(sentences[-1]) < cut // 2:
                unfinished = sentences.pop() + (" " if text[cut - 1].isspace() else "")
            yield from sentences
            pending = [unfinished, text[cut:]]
            size = len(unfinished) + len(text) - cut
    yield from split(_clean("".join(pending)))


def _last_word_start(block: str) -> int:
    """Where to end a block so that no word is cut, unless one fills half of it."""
    last_word = 0 if block[-1].isspace() else len(block.rsplit(maxsplit=1)[-1])
    return len(block) - last_word if last_word < len(block) // 2 else len(block)


def _clean(text: str) -> str:
    return " ".join(version_1.clean(text).split())


def _whole(text: str) -> list[str]:
    return [text] if text else []
