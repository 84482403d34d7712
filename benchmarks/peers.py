"""Trains gensim's models on a corpus's tokens, and keeps the vectors that the probes need."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from gensim.models import Doc2Vec, FastText, Word2Vec
from gensim.models.fasttext import save_facebook_model

import cmw_keras as ck
from cmw_keras.embeddings.postprocessing import postprocessed
from cmw_keras.embeddings.unseen import UnseenWords
from cmw_keras.files import atomic_write

TREE = {"hs": 1, "negative": 0}
# Each has our presets' rate for its context. FastText scores lower on most sets at 0.05.
PEERS: dict[str, tuple[Any, dict[str, float]]] = {
    "skip-gram": (Word2Vec, {"sg": 1, "alpha": 0.025}),
    "CBOW": (Word2Vec, {"sg": 0, "alpha": 0.05}),
    "FastText": (FastText, {"sg": 1, "alpha": 0.025}),
    "Doc2Vec, mean": (Doc2Vec, {"dm": 1, "dm_mean": 1, "alpha": 0.05}),
    "Doc2Vec, concatenated": (Doc2Vec, {"dm": 1, "dm_concat": 1, "alpha": 0.05}),
    "skip-gram, HS": (Word2Vec, {"sg": 1, "alpha": 0.025, **TREE}),
    "CBOW, HS": (Word2Vec, {"sg": 0, "alpha": 0.05, **TREE}),
}


@dataclass(frozen=True)
class Trained:
    """A finished run. `unseen` holds a vector for each probe word, if the model can make them."""

    words: list[str]
    matrix: np.ndarray
    unseen: dict[str, np.ndarray]
    seconds: float
    file_bytes: int

    def vectors(self, *, centred: bool = False) -> ck.WordVectors:
        mean = self.matrix.mean(axis=0) * centred

        def encoder(words: list[str]) -> np.ndarray:
            return np.array([self.unseen[word] for word in words]) - mean

        return ck.WordVectors(
            self.words, self.matrix - mean, encoder=encoder if self.unseen else None
        )

    def save(self, path: Path) -> None:
        facts = json.dumps([self.words, list(self.unseen), self.seconds, self.file_bytes])
        with atomic_write(path) as scratch:
            np.savez(scratch, facts=facts, matrix=self.matrix, unseen=list(self.unseen.values()))

    @classmethod
    def load(cls, path: Path) -> "Trained":
        with np.load(path) as saved:
            words, others, seconds, file_bytes = json.loads(str(saved["facts"]))
            unseen = dict(zip(others, saved["unseen"], strict=True))
            return cls(words, saved["matrix"], unseen, seconds, file_bytes)


def lines(corpus: ck.Corpus, *, paragraphs: bool) -> Iterator[str]:
    """A sentence a line for Word2Vec. Doc2Vec gives a line a vector, so it gets paragraphs."""
    sentences = map(" ".join, corpus.sentences())
    if not paragraphs:
        yield from sentences
        return
    owners = (row for span in corpus.spans(1 << 20) for row in corpus.read(span).paragraphs)
    for _, group in groupby(zip(owners, sentences, strict=True), key=lambda pair: pair[0]):
        yield " ".join(sentence for _, sentence in group)


def train_peer(
    name: str, corpus: ck.Corpus, epochs: int, folder: Path, unseen: Sequence[str] = ()
) -> Trained:
    """Times `train` alone, in gensim's fastest mode, and leaves the result in the folder.

    Its output vectors stay there too, and FastText's `.bin` file.
    """
    kind, options = PEERS[name]
    model = kind(vector_size=300, window=5, sample=1e-4, workers=joblib.cpu_count(), **options)
    with tempfile.TemporaryDirectory() as scratch:
        tokens = Path(scratch, "tokens.txt")
        with tokens.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines(corpus, paragraphs=kind is Doc2Vec))
        model.build_vocab(corpus_file=str(tokens))
        sizes = {"total_examples": model.corpus_count, "total_words": model.corpus_total_words}
        start = time.perf_counter()
        model.train(corpus_file=str(tokens), epochs=epochs, **sizes)
        seconds = time.perf_counter() - start
    others, size = {}, 0
    if model.negative:
        np.save(folder / f"{name}.outputs.npy", model.syn1neg)
    if kind is FastText:
        save_facebook_model(model, str(saved := folder / f"{name}.bin"))
        others, size = {word: model.wv[word] for word in unseen}, saved.stat().st_size
    trained = Trained(model.wv.index_to_key, model.wv.vectors, others, seconds, size)
    trained.save(folder / f"{name}.npz")
    return trained


def with_our_postprocessing(
    trained: Trained, outputs: np.ndarray, corpus: ck.Corpus
) -> ck.WordVectors:
    """A peer's tables, treated as `cmw_joint`'s are. Unseen words are made by its rule too."""
    by_word = dict(zip(corpus.words, corpus.counts.tolist(), strict=True))
    words, counts = trained.words, np.array([by_word[word] for word in trained.words])
    settings = ck.models.PRESETS["cmw_joint"].settings.to_dict()
    matrix = postprocessed(trained.matrix.copy(), outputs, settings, counts, words)
    return ck.WordVectors(words, matrix, encoder=UnseenWords(words, counts, matrix))
