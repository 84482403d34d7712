"""`info` and `presets`."""

from pathlib import Path
from typing import Annotated, Any

import h5py
import typer

from cmw_keras import models
from cmw_keras.cli import output
from cmw_keras.cli.inputs import is_model
from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.models.settings import Settings, suggestion
from cmw_keras.vectors import WordVectors


def info(
    file: Annotated[Path, typer.Argument(help="A corpus, a .keras model or a vector file.")],
    as_json: output.Json = False,
) -> None:
    """Describe a corpus, model or vector file."""
    if is_model(file):
        facts = {"kind": "model", "path": str(file), **models.describe_file(file)}
    elif file.suffix == ".h5" or h5py.is_hdf5(file):
        facts = corpus_facts(Corpus.open(file))
    else:
        words, dimension = WordVectors.load_word2vec(file).matrix.shape
        facts = {"kind": "vectors", "path": str(file), "words": words, "dimension": dimension}
    output.show_facts(facts, as_json)


def corpus_facts(corpus: Corpus) -> dict[str, Any]:
    rare = corpus.counts[corpus.counts < Settings.min_count]
    dropped = {"min_count": Settings.min_count, "words": len(rare), "tokens": int(rare.sum())}
    return {"kind": "corpus", **corpus.summary(), "below_min_count": dropped}


def presets(
    name: Annotated[str | None, typer.Argument(help="Show this preset's settings.")] = None,
    as_json: output.Json = False,
) -> None:
    """List the presets, or one preset's settings."""
    described: dict[str, dict[str, Any]] = {
        key: {"description": p.description, "paper": p.paper, "settings": p.settings.to_dict()}
        for key, p in models.PRESETS.items()
    }
    if name is not None and name not in described:
        raise InputError(f"Unknown preset {name!r}. {suggestion(name, described)}")
    if as_json:
        output.show_json(described if name is None else described[name])
    elif name is None:
        rows = [(key, facts["description"], facts["paper"]) for key, facts in described.items()]
        output.show_table(["Preset", "What it is", "Paper"], rows)
    else:
        output.say(f"{described[name]['description']}\n{described[name]['paper']}\n")
        output.show_table(["Setting", "Value"], described[name]["settings"].items())
