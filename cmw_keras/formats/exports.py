"""An `Export` as JSON and tables, among the assets of our model or of a user's own.

The JSON says where each table is. One that is also a Keras weight is not stored a second time.

    {"file": "tables/words.npy"}        a NumPy array, perhaps with "scales", or a sparse `.npz`,
                                        which must have the given "shape"
    {"layer": "word_table", "index": 0} one of that layer's weights

Either may have "columns", the start and the stop of those to use.
"""

import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.tables import Quantized, Table, columns
from cmw_keras.files import PathLike
from cmw_keras.text import TextSettings

Place = Mapping[str, Any]

_FOLDER = "tables"


def export_json(export: Export, places: Mapping[str, Place]) -> dict[str, Any]:
    return {
        "vocabulary": {"words": export.words, "counts": export.counts.tolist()},
        "text_settings": export.text_settings.to_dict(),
        "export": {
            "name": export.name,
            "pooling": export.pooling,
            "options": export.options,
            "postprocessing": export.postprocessing,
            "tables": places,
        },
    }


def read_export(content: Mapping[str, Any], read: Callable[[Place], Table]) -> Export:
    """From what `export_json` gave. `read` gives the whole table at a place."""
    stored, tables = content["export"], {}
    for name, place in stored["tables"].items():
        table = read(place)
        if "shape" in place and list(table.shape) != place["shape"]:
            raise ValueError(f"The table {name!r} is {table.shape}, not {tuple(place['shape'])}.")
        tables[name] = columns(table, *place["columns"]) if "columns" in place else table
    return Export(
        name=stored["name"],
        words=content["vocabulary"]["words"],
        counts=np.array(content["vocabulary"]["counts"], np.int64),
        text_settings=TextSettings.from_dict(content["text_settings"]),
        pooling=stored["pooling"],
        options=stored["options"],
        postprocessing=stored["postprocessing"],
        tables=tables,
    )


def write_table(assets: PathLike, name: str, table: Table) -> Place:
    Path(assets, _FOLDER).mkdir(exist_ok=True)
    place = {"file": f"{_FOLDER}/{name}.{'npz' if sparse.issparse(table) else 'npy'}"}
    if sparse.issparse(table):
        sparse.save_npz(Path(assets, place["file"]), table, compressed=False)
    elif isinstance(table, Quantized):
        place["scales"] = f"{_FOLDER}/{name}.scales.npy"
        np.save(Path(assets, place["file"]), table.values)
        np.save(Path(assets, place["scales"]), table.scales)
    else:
        np.save(Path(assets, place["file"]), table)
    return {**place, "shape": list(table.shape)}


def read_table(assets: Path | zipfile.Path, place: Place) -> Table:
    if place["file"].endswith(".npz"):
        matrix = sparse.load_npz(io.BytesIO(_member(assets, place["file"]).read_bytes()))
        matrix.check_format()  # SciPy trusts indices unless asked, and would read past the arrays.
        return matrix
    values = _read_array(_member(assets, place["file"]))
    if "scales" in place:
        return Quantized(values, _read_array(_member(assets, place["scales"])))
    return values


def _member(assets: Path | zipfile.Path, name: str) -> Path | zipfile.Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"The table {name!r} lies outside the file.")
    return assets / name


def _read_array(path: Path | zipfile.Path) -> np.ndarray:
    with path.open("rb") as file:
        array = np.lib.format.read_array(file)
        # Only at its end does a member of an archive check its checksum.
        if file.read(1):
            raise ValueError(f"{path.name} is longer than its header says.")
    return array
