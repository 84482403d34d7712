"""The two stages that come before joint training, as part of one `fit`."""

import time
from collections.abc import Callable
from typing import Any

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.display import Bar, note
from cmw_keras.models.cmw_joint.character_model import SpellingStage
from cmw_keras.training.checkpoint import Checkpoint

SPELLING = "spelling"  # the stage that has a checkpoint of its own

Facts = dict[str, Any]


def run_stages(
    model: Any, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None
) -> None:
    """Trains the character language model and finds the stems, where the model lacks them."""
    stages = model.assets.during_fit.stages = model.assets.during_fit.stages or {}

    def run(name: str, stage: Callable[[], Facts]) -> None:
        start = time.monotonic()
        stages[name] = stage() | {"seconds": time.monotonic() - start}
        if checkpoint:
            checkpoint.save()

    own = checkpoint.for_stage(SPELLING) if checkpoint else None
    if not model.can_spell:
        run(SPELLING, lambda: _learn_spelling(model, corpus, verbose, own))
    if own and backend.is_writer():
        own.path.unlink(missing_ok=True)
    if model.split_words < len(model.vocabulary):
        run("stems", lambda: _find_stems(model, verbose))


def _learn_spelling(
    model: Any, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None
) -> Facts:
    model.speller.trainable = True
    try:
        with backend.scope_of(model):
            stage = SpellingStage(model.speller, model.settings, model.assets)
        history = stage.fit(
            corpus,
            epochs=model.settings.spelling_epochs,
            verbose=verbose,
            callbacks=[checkpoint] if checkpoint else [],
        )
    finally:
        model.speller.trainable = False
    losses = history.history["character_loss"]
    model.character_loss.assign(losses[-1])
    model.spelling = None
    return {"character_loss": losses}


def _find_stems(model: Any, verbose: int | str) -> Facts:
    words, stems = model.vocabulary.words[model.split_words :], []
    with Bar(drawn=verbose in ("auto", 1)) as bar:
        for done, own in enumerate(model.read().stems(words)):
            stems.append(own)
            if verbose:
                bar.update(done / len(words), f"Stems ({done / len(words):.0%})")
    model.assign_stems(stems)
    facts = {"words": len(words), "pieces": len(model.pieces)}
    if verbose:
        note("Stems - {words:,} words - {pieces:,} shared subwords".format(**facts))
    return facts
