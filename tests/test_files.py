import gc
import threading

import pytest

from cmw_keras.errors import InputError
from cmw_keras.files import atomic_write, scratch_hdf5


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with atomic_write(tmp_path / "link") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


@pytest.mark.parametrize(("name", "cause"), [("no/out.txt", "does not exist"), (".", "a folder")])
def test_a_bad_path_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), atomic_write(tmp_path / name):
        pass


def test_a_killed_writers_folder_is_cleared_and_a_live_ones_is_not(tmp_path):
    dead = tmp_path / ".writing-dead"
    dead.mkdir()
    (dead / ".cmw-keras-lock").touch()
    (tmp_path / ".writing-someone-elses").mkdir()
    with atomic_write(tmp_path / "first") as first:
        first.write_text("1")
        with atomic_write(tmp_path / "second") as second:
            second.write_text("2")
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"first", "second", ".writing-someone-elses"}


def test_a_scratch_file_has_no_name_and_closes_with_its_owner(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    owner = threading.Event()
    file = scratch_hdf5(owner)
    file["numbers"] = [1, 2]
    assert not list(tmp_path.iterdir()) and file["numbers"][1] == 2
    file.create_dataset("sparse", (100_000,), "f4")[:2] = 1
    assert file["sparse"][:].sum() == 2
    del owner
    gc.collect()
    assert not file
