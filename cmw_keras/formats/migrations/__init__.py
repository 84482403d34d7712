"""Turns what any release stored into today's form, once, as it is read.

Each function takes the JSON of any version up to today's, and returns today's. No array is
rewritten: an old file's export says where among its weights the tables are. `pickles` does the
same for the objects that the manual says can be pickled.

To change a format, raise its version, add a step here, and add a folder of files to
tests/formats/released.
"""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cmw_keras.errors import InputError

CORPUS_VERSION = 3
MODEL_VERSION = 5
CHECKPOINT_VERSION = 3
INDEX_VERSION = 2

Json = dict[str, Any]

# What a `cmw_joint` meant by lacking the settings that format 4 added.
_BEFORE_FORMAT_4 = {"weight_decay": 0.0, "mixing": "sum", "retrofitting": 0.0}
_POSTPROCESSING = ("stem_weight", "output_weight", "centred", "mixing", "whitening", "retrofitting")
_TERM_OPTIONS = (
    "dimension",
    "learned_dimension",
    "topic_dimension",
    "topic_share",
    "hashed_share",
    "prefixes",
    "idf_power",
    "lead_weight",
)
_KEPT_EXTRA = ("alphabet", "splitter", "taught_words", "pieces", "split_words", "outline")


def check_version(what: str, version: int, latest: int) -> None:
    if version > latest:
        raise InputError(
            f"{what} was saved in format {version} by a newer cmw_keras; this release reads "
            f"formats up to {latest}. Upgrade cmw_keras."
        )


def corpus_metadata(metadata: Json) -> Json:
    added = {"has_pairs": False, "given_tokens": False, "classes": 0}
    return {**added, **metadata, "text_settings": _text_settings(metadata["text_settings"])}


def model_config(class_name: str, config: Mapping[str, Any]) -> Json:
    """The `config` of a model's `config.json`."""
    check_version("The model", config["format_version"], MODEL_VERSION)
    if config["format_version"] == MODEL_VERSION:
        return dict(config)
    settings, sizes = dict(config["settings"]), dict(config["sizes"])
    if config.get("family", class_name) == "CMWJoint":
        settings = _BEFORE_FORMAT_4 | settings
    if sizes.get("inference_only"):  # The flag stood for these sizes.
        if "pieces" in sizes:
            sizes["pieces"] = 1
        if settings["hierarchy"] == "plain":
            sizes["targets"] = 1
    upgraded = {"format_version": MODEL_VERSION, "settings": settings, "sizes": sizes}
    return {**config, **upgraded, "frozen": []}


def model_assets(class_name: str, config: Mapping[str, Any], assets: Json) -> Json:
    """A model's `assets.json`, given its config in today's form."""
    if "export" in assets:
        return assets
    extra = assets["extra"]
    kept = {key: extra[key] for key in _KEPT_EXTRA if key in extra}
    if splitter := kept.get("splitter"):
        kept["splitter"] = {"version": 1} | splitter
    if outline := kept.get("outline"):
        kept["outline"] = {"later": {}, "counted": sum(outline["paragraph_sizes"])} | outline
    dropped = (*_KEPT_EXTRA, "extended", "unseen_words")
    kept["notes"] = {key: value for key, value in extra.items() if key not in dropped}
    return assets | {
        "text_settings": _text_settings(assets["text_settings"]),
        "extra": kept,
        "export": _export(class_name, config, assets),
    }


def encoder_layer(content: Json, folder: Path) -> Json:
    """The `encoder.json` of the layer from `to_keras_layer`."""
    check_version("The layer", content["format_version"], MODEL_VERSION)
    if content["format_version"] == MODEL_VERSION:
        return content
    config = content["config"] | {"family": content["family"]}
    return with_scales(model_assets("CompactModel", config, content["assets"]), folder)


def with_scales(assets: Json, folder: Path | zipfile.Path) -> Json:
    """Before format 5, only a second file showed that a table was quantized."""
    for place in (assets["export"] or {"tables": {}})["tables"].values():
        scales = place.get("file", "").removesuffix(".npy") + ".scales.npy"
        if (folder / scales).exists():
            place["scales"] = scales
    return assets


def settings_to_match(class_name: str, config: Mapping[str, Any]) -> list[str]:
    """Those that a model must share with a file, as it was stored, to take its weights.

    A script that is older than a setting cannot have chosen today's default for it.
    """
    return (
        list(_POSTPROCESSING) if class_name == "CMWJoint" and config["format_version"] < 4 else []
    )


def checkpoint_state(state: Json) -> Json:
    """A checkpoint's `checkpoint.json`."""
    check_version("The checkpoint", state["version"], CHECKPOINT_VERSION)
    if state["version"] == CHECKPOINT_VERSION:
        return state
    run, during_fit = dict(state["run"]), state["during_fit"]
    run.pop("size of word_blocks", None)
    if run["model"] in ("CMWJoint", "SpellingStage"):
        run = _BEFORE_FORMAT_4 | run
    return {
        "path": "graph",  # Version 1 had no other.
        **state,
        "run": run,
        "first_rate": None,
        "during_fit": {"stages": during_fit.get("stages"), "cuts": during_fit.get("cuts")},
    }


def index_header(path: Path, header: Json) -> Json:
    """The JSON of an index's file."""
    check_version(str(path), header["format_version"], INDEX_VERSION)
    return {"numbers_used": 0} | header


def index_state(state: Json) -> Json:
    """That of a pickled `Index`. Before it had a version, it held one float32 vector a document."""
    state = {"numbers_used": 0} | state
    if "format_version" in state:
        check_version("The index", state["format_version"], INDEX_VERSION)
        return state
    vectors = state["vectors"]
    scales = vectors.any(axis=1, keepdims=True).astype(np.float32)
    offsets = np.arange(len(vectors) + 1)
    return state | {"arrays": {"offsets": offsets, "vectors": vectors, "scales": scales}}


def _text_settings(stored: Json) -> Json:
    return {"rules_version": 1, "language": None, "splitter": None, "phrases": []} | stored


def _export(class_name: str, config: Mapping[str, Any], assets: Json) -> Json | None:
    """Before format 5, each family's code knew where its tables were, and what to do to them."""
    family, settings, extra = config.get("family", class_name), config["settings"], assets["extra"]
    words, compact = len(assets["vocabulary"]["words"]), class_name == "CompactModel"
    export = {"name": config["name"], "pooling": "word_means", "postprocessing": None}
    if family == "CMWText":
        options = {name: settings[name] for name in _TERM_OPTIONS}
        options["prefix_terms"] = extra.get("pieces") or []
        tables = _term_tables(settings, compact)
        return export | {"pooling": "term_sums", "options": options, "tables": tables}
    if family == "ExplicitModel":
        options = {"dimension": 2 * settings["window"] * words, "unseen_from": 0}
        place = {"file": "tables/words.npy" if compact else "ppmi.npz"}
        counted = compact or assets["epochs_trained"]
        return export | {"options": options, "tables": {"words": place}} if counted else None
    if family not in ("CMWJoint", "GloVe", "JointModel"):
        return None

    def weight(layer: str) -> Json:
        return {"layer": layer, "index": 0, "columns": [0, settings["dimension"]]}

    known = (extra.get("split_words") or words) if family == "CMWJoint" else 0
    export["options"] = {"dimension": settings["dimension"], "unseen_from": known}
    if compact:
        return export | {"tables": {"words": {"file": "tables/words.npy"}}}
    if family == "GloVe":
        tables = {"inputs": weight("word_vectors"), "outputs": weight("context_vectors")}
        return export | {"tables": tables, "postprocessing": {"method": "sum"}}
    if family == "JointModel" or config["sizes"].get("inference_only"):
        return export | {"tables": {"words": weight("word_table")}}
    names = extra.get("pieces") or []
    return export | {
        "tables": {
            "inputs": weight("word_table"),
            "outputs": weight("word_targets"),
            "subwords": weight("pieces"),
            "members": {"layer": "word_table", "index": 2},
        },
        "postprocessing": {
            "method": "subwords",
            "subwords": len(names),
            "ngram_rows": [row for row, name in enumerate(names) if name[0] in "<>"],
            **{name: settings[name] for name in (*_POSTPROCESSING, "output")},
        },
    }


def _term_tables(settings: Mapping[str, Any], compact: bool) -> Json:
    topics = min(settings["topic_dimension"], settings["dimension"] // 4)
    learned = min(settings["learned_dimension"], settings["dimension"] - topics)
    counts = ("passage_counts", "passages", "variances")
    if compact:  # The two blocks were side by side in one table.
        return {name: {"file": f"tables/{name}.npy"} for name in counts} | {
            "topics": {"file": "tables/terms.npy", "columns": [0, topics]},
            "learned": {"file": "tables/terms.npy", "columns": [topics, topics + learned]},
        }
    names = ("learned", *counts, "topics")
    tables: Json = {name: {"layer": "term_table", "index": at} for at, name in enumerate(names)}
    tables["topics"]["columns"] = [0, topics]
    return tables
