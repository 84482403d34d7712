"""The files that TensorBoard's embedding projector reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cmw_keras.files import PathLike, atomic_write

_CONFIG = """\
embeddings {
  tensor_name: "vectors"
  tensor_path: "vectors.tsv"
  metadata_path: "words.tsv"
}
"""


def write(folder: PathLike, words: Sequence[str], matrix: np.ndarray) -> None:
    from cmw_keras.display import escape  # Queries do without the terminal library.

    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    # The projector skips blank lines, and takes a first line with a tab for a header.
    labels = (escape(word) if word.strip("\ufeff").strip() else ascii(word) for word in words)
    with (
        atomic_write(folder / "projector_config.pbtxt") as config,
        atomic_write(folder / "words.tsv") as names,
        atomic_write(folder / "vectors.tsv") as vectors,
    ):
        np.savetxt(vectors, matrix, "%.9g", "\t")
        names.write_text("".join(f"{label}\n" for label in labels), "utf-8", newline="\n")
        config.write_text(_CONFIG, "utf-8")
