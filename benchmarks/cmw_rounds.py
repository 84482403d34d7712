"""Trains the models for `cmw_paper`, in rounds that are saved, so that a run resumes."""

from pathlib import Path
from typing import Any

import keras

import cmw_keras as ck
from cmw_keras.models.cmw import CMW

STEPS_A_ROUND = 250
VALIDATION_TRIPLES = 1024
BLOCK_PARAGRAPHS = 200
HELD_OUT_EVERY = 20


def train_cmw(path: Path, preset: str, corpus: ck.Corpus, rounds: int, **options: Any) -> CMW:
    """A preset, trained on four fifths of the triples. `log_of` gives each round's losses."""
    model = ck.load_model(path) if path.exists() else ck.create_model(preset, corpus, **options)
    log = log_of(model)

    def keep(_: int, losses: dict[str, float]) -> None:
        log.append(dict(losses))
        model.save(path)

    if len(log) < rounds:
        model.fit(
            corpus,
            epochs=rounds,
            initial_epoch=len(log),
            steps_per_epoch=STEPS_A_ROUND,
            validation_split=0.2,
            validation_steps=VALIDATION_TRIPLES // model.settings.batch_size,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=keep)],
            verbose=2,
        )
    return model


def log_of(model: CMW) -> list[dict[str, float]]:
    """Kept inside the model's file, so that the two cannot disagree after an interruption."""
    return model.assets.extra.notes.setdefault("rounds", [])


def hold_out_blocks(corpus: ck.Corpus) -> tuple[ck.Corpus, ck.Corpus]:
    """Sets every 20th block of 200 paragraphs aside. The rest keeps its trees."""
    passage = corpus.read(range(corpus.num_sentences))
    assert passage.heads is not None
    sides: tuple[list[list[str]], ...] = [], []
    trees, paragraphs = {}, passage.paragraphs.tolist()
    for row, words in enumerate(corpus.sentences()):
        trees[tuple(words)] = passage.heads[
            passage.offsets[row] : passage.offsets[row + 1]
        ].tolist()
        side = sides[paragraphs[row] // BLOCK_PARAGRAPHS % HELD_OUT_EVERY == HELD_OUT_EVERY - 1]
        side.append(words)
        if paragraphs[row + 1 : row + 2] != [paragraphs[row]]:
            side.append([])
    training = ck.Corpus.from_sentences(
        sides[0], parser=lambda batch: [trees[tuple(words)] for words in batch]
    )
    return training, ck.Corpus.from_sentences(sides[1])
