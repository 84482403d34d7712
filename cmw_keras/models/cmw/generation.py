"""Writes text with the forward character model, as in Section 4.3.2 of the paper."""

import math
import numbers

import keras
import numpy as np

from cmw_keras.errors import InputError, check_count
from cmw_keras.layers.part import run
from cmw_keras.models.cmw.alphabet import RESERVED, Alphabet
from cmw_keras.text import MAX_WORD_CHARACTERS, TextSettings
from cmw_keras.text.tokens import is_punctuation

PROMPTS_A_CHUNK = 256
START_STATE_SCALE = 0.1


def as_read(prompt: str, text_settings: TextSettings) -> str:
    """The prompt as in training: tokens joined by spaces. The last may be unfinished."""
    tokens = prompt.split() if text_settings.custom_tokenizer else text_settings.tokenize(prompt)
    dropped = [not text_settings.punctuation and is_punctuation(token) for token in tokens]
    finished = prompt[-1:].isspace() or any(dropped[-1:])
    # `normalize` shortens a long word, and in unspaced writing that would lose the prompt's end.
    step = MAX_WORD_CHARACTERS // 2

    def normalized(token: str) -> str:
        parts = (token[at : at + step] for at in range(0, len(token), step))
        return "".join(map(text_settings.normalize, parts))

    words = ["" if drop else normalized(token) for token, drop in zip(tokens, dropped, strict=True)]
    text_settings.phrases.join(words)
    return " ".join(filter(None, words)) + (" " if finished else "")


def generate(
    reader: keras.Model,
    alphabet: Alphabet,
    prompts: list[str],
    length: int,
    temperature: float,
    seed: int | None,
) -> list[str]:
    """The `length` characters that follow each prompt. Sample `i` has its own random stream."""
    check_count("length", length)
    check_count("seed", seed, optional=True)
    if not isinstance(temperature, numbers.Real) or not 0 <= temperature < math.inf:
        raise InputError(f"`temperature` must be a number, at least 0. Received: {temperature!r}.")
    streams = np.random.default_rng(seed).spawn(len(prompts))
    texts = []
    for first in range(0, len(prompts), PROMPTS_A_CHUNK):
        chunk = slice(first, first + PROMPTS_A_CHUNK)
        ids = [alphabet.encode(prompt or " ").tolist() for prompt in prompts[chunk]]
        _extend(reader, ids, streams[chunk], length, temperature)
        texts += [alphabet.decode(row[len(row) - length :]) for row in ids]
    return texts


def _extend(
    reader: keras.Model,
    rows: list[list[int]],
    streams: list[np.random.Generator],
    length: int,
    temperature: float,
) -> None:
    """Reads all rows a character at a time. A row that has been read to its end grows by one."""
    units = reader.inputs[1].shape[-1]
    starts = [stream.normal(0, START_STATE_SCALE, (2, units)) for stream in streams]
    hidden, cell = np.stack(starts, axis=1, dtype=np.float32)
    ends = [len(row) + length for row in rows]
    for step in range(max(ends) - 1):
        ids = np.array([[row[min(step, len(row) - 1)]] for row in rows], np.int32)
        logits, hidden, cell = run(reader, [ids, hidden, cell])
        for row, end, stream, scores in zip(rows, ends, streams, logits[:, RESERVED:], strict=True):
            if step + 1 == len(row) < end:
                # The largest of the scores plus Gumbel noise is a draw from their softmax.
                noise = temperature * stream.gumbel(size=len(scores))
                row.append(RESERVED + int(np.argmax(scores + noise)))
