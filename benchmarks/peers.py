"""Trains gensim's models on a corpus's tokens, and keeps the vectors that the probes need."""

import json
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import FastText, Word2Vec
from gensim.models.fasttext import save_facebook_model

import cmw_keras as ck
from cmw_keras.files import atomic_write

PEERS: dict[str, tuple[Any, dict[str, float]]] = {
    "FastText 0.025": (FastText, {"sg": 1, "alpha": 0.025}),
    "skip-gram": (Word2Vec, {"sg": 1, "alpha": 0.025}),
    "CBOW": (Word2Vec, {"sg": 0, "alpha": 0.05}),
    "FastText 0.05": (FastText, {"sg": 1, "alpha": 0.05}),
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


def train_peer(name: str, corpus: ck.Corpus, epochs: int, unseen: Sequence[str]) -> Trained:
    """Times `train` alone, in gensim's fastest mode. FastText's size is that of its `.bin` file."""
    kind, options = PEERS[name]
    model = kind(vector_size=300, window=5, sample=1e-4, workers=os.cpu_count(), **options)
    with tempfile.TemporaryDirectory() as folder:
        tokens, saved = Path(folder, "tokens.txt"), Path(folder, "model.bin")
        with tokens.open("w", encoding="utf-8") as file:
            file.writelines(" ".join(sentence) + "\n" for sentence in corpus.sentences())
        model.build_vocab(corpus_file=str(tokens))
        start = time.perf_counter()
        model.train(corpus_file=str(tokens), total_words=model.corpus_total_words, epochs=epochs)
        seconds = time.perf_counter() - start
        if kind is not FastText:
            return Trained(model.wv.index_to_key, model.wv.vectors, {}, seconds, 0)
        save_facebook_model(model, str(saved))
        others = {word: model.wv[word] for word in unseen}
        return Trained(
            model.wv.index_to_key, model.wv.vectors, others, seconds, saved.stat().st_size
        )
