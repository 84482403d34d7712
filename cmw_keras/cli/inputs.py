"""The arguments that commands share, and opening the models, vectors and texts that they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmw_keras as ck
from cmw_keras import models
from cmw_keras.errors import InputError

if TYPE_CHECKING:
    from cmw_keras.models.base import CorpusModel
    from cmw_keras.vectors import WordVectors

STANDARD_INPUT = "-"

ModelFile = Annotated[Path, typer.Argument(help="A .keras model that reads characters.")]
VectorsFile = Annotated[
    Path, typer.Argument(help="A .keras model, or a word2vec, GloVe or fastText file.")
]
TextSource = Annotated[
    str, typer.Argument(help="A file or folder of texts, a corpus, or - for standard input.")
]
Format = Annotated[
    str | None,
    typer.Option(
        help="lines, or a format of `prepare`. By default it is detected, and a file of plain "
        "text has one text a line."
    ),
]
Encoding = Annotated[str, typer.Option(help="The text's encoding, such as cp1252 or utf-16.")]
TextFields = Annotated[
    list[str] | None,
    typer.Option(
        help="The key or column with the text in JSON, CSV and TSV. Repeat it to read several. "
        "By default, text."
    ),
]
LabelField = Annotated[
    str | None, typer.Option(help="The one that names each document. By default, title or else id.")
]
ClassField = Annotated[
    str | None, typer.Option(help="The one with each document's class, or list of classes.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output even if it is another kind of file.")
]
SegmentationFile = Annotated[
    Path | None, typer.Option(help="Words and their morphs, for the supervised splitter.")
]


def is_model(path: Path) -> bool:
    return path.suffix.lower() == ".keras"


def is_corpus(path: Path) -> bool:
    from cmw_keras.files import HDF5_SIGNATURE

    path = path.expanduser()
    if path.suffix == ".h5" or not path.is_file():  # Looking into a pipe would empty it.
        return path.suffix == ".h5"
    with path.open("rb") as file:
        return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE


def check_not_input(target: Path, *inputs: Path | str | None) -> None:
    """Even `--overwrite` must not replace what the command reads."""
    if target.resolve() in [Path(one).expanduser().resolve() for one in inputs if one]:
        raise InputError(f"{target} is both an input and the output. Write to another file.")


def open_texts(
    source: str,
    format: str | None,
    encoding: str,
    text_fields: list[str] | None = None,
    label_field: str | None = None,
) -> Any:
    """A `Corpus` or `Documents`. Either has `labels` once it has been read."""
    from cmw_keras.cli.documents import Documents
    from cmw_keras.text.fields import Fields

    if is_corpus(Path(source)):
        return ck.Corpus.open(source)
    fields = Fields(text_fields or "text", label_field, titles=not text_fields)
    return Documents(source, format, encoding, fields)


def load_encoder(path: Path) -> Any:
    """Or the model itself, if it has none."""
    from cmw_keras.formats.model_file import NoExportError

    try:
        return ck.TextEncoder.load(path)
    except NoExportError:
        return models.load_model(path, compile=False)


def load_vectors(path: Path) -> "WordVectors":
    from cmw_keras.vectors import fasttext

    if is_model(path):
        return load_encoder(path).word_vectors()
    if path.is_file() and fasttext.is_fasttext_file(path):
        return ck.WordVectors.load_fasttext(path)
    return ck.WordVectors.load_word2vec(path)


def load_character_model(path: Path, method: str) -> Any:
    model = models.load_model(path, compile=False)
    if not hasattr(model, method):
        able = [name for name, p in models.PRESETS.items() if hasattr(p.model_class, method)]
        raise InputError(
            f"{path} is a {model.name} model, which cannot {method}. "
            f"Train one of: {', '.join(able)}."
        )
    return model


def check_takes_splitter(model: "CorpusModel") -> None:
    if not hasattr(model, "fit_splitter"):
        reason = (
            "learns its own stems" if hasattr(model, "segment") else "does not cut words into stems"
        )
        raise InputError(f"{model.name} {reason}, so it takes no splitter.")
