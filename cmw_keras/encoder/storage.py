"""An encoder as two files in a folder, for the Keras layer that holds one."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cmw_keras.encoder.composition import Description
from cmw_keras.encoder.model_file import FORMAT_VERSION, check_version
from cmw_keras.encoder.tables import Quantized
from cmw_keras.encoder.text_encoder import TextEncoder
from cmw_keras.files import PathLike

_DESCRIPTION, _TABLES, _SCALES = "encoder.json", "tables.npz", ".scales"


def save(encoder: TextEncoder, folder: PathLike) -> None:
    model, tables = encoder.parts()
    content = dict(zip(("family", "config", "assets"), model.to_dicts(), strict=True))
    text = json.dumps({"format_version": FORMAT_VERSION, **content})
    Path(folder, _DESCRIPTION).write_text(text, encoding="ascii")
    arrays: dict[str, Any] = dict(tables)
    for name, table in tables.items():
        if isinstance(table, Quantized):
            arrays |= {name: table.values, name + _SCALES: table.scales}
    np.savez(Path(folder, _TABLES), **arrays)


def load(folder: PathLike) -> TextEncoder:
    content = json.loads(Path(folder, _DESCRIPTION).read_text(encoding="ascii"))
    check_version(content.pop("format_version"))
    with np.load(Path(folder, _TABLES)) as arrays:
        tables = dict(arrays)
    for name in [name for name in tables if name + _SCALES in tables]:
        tables[name] = Quantized(tables[name], tables.pop(name + _SCALES))
    return TextEncoder(Description.from_dicts(**content), tables)
