"""An encoder's tables as NumPy files, among the assets of a compact model or of a user's own."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cmw_keras.embeddings.tables import Quantized, Table
from cmw_keras.files import PathLike

_FOLDER, _SCALES = "tables", ".scales"


def save_tables(tables: Mapping[str, Table], assets: PathLike) -> None:
    (folder := Path(assets, _FOLDER)).mkdir()
    for name, table in tables.items():
        if isinstance(table, Quantized):
            np.save(folder / f"{name}{_SCALES}.npy", table.scales)
        np.save(folder / f"{name}.npy", table.values if isinstance(table, Quantized) else table)


def load_tables(assets: Path | zipfile.Path) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for path in (assets / _FOLDER).iterdir():
        with path.open("rb") as file:
            tables[path.stem] = np.lib.format.read_array(file)
    for name in [name for name in tables if name + _SCALES in tables]:
        tables[name] = Quantized(tables[name], tables.pop(name + _SCALES))
    return tables
