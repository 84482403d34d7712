"""Files, whatever they hold.

writing  files that appear whole or not at all, and temporary ones that go
kinds    what kind a file is, and whether it is whole
hdf5     HDF5 files on any file system, and on a full disk
"""

from cmw_keras.files.hdf5 import is_plain, new_hdf5, open_hdf5, scratch_hdf5
from cmw_keras.files.kinds import (
    CORPUS_FORMAT,
    HDF5_SIGNATURE,
    INDEX_SIGNATURE,
    check_output,
    is_corpus,
    is_index,
    open_archive,
)
from cmw_keras.files.writing import (
    PathLike,
    TemporaryFolder,
    atomic_write,
    check_writable,
    has_locks,
    scratch_folder,
)

__all__ = [
    "CORPUS_FORMAT",
    "HDF5_SIGNATURE",
    "INDEX_SIGNATURE",
    "PathLike",
    "TemporaryFolder",
    "atomic_write",
    "check_output",
    "check_writable",
    "has_locks",
    "is_corpus",
    "is_index",
    "is_plain",
    "new_hdf5",
    "open_archive",
    "open_hdf5",
    "scratch_folder",
    "scratch_hdf5",
]
