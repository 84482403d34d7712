import errno
import gc
import threading

import h5py
import pytest

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.files import atomic_write, scratch_hdf5
from cmw_keras.text.saved_parses import SavedParses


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


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_may_refuse_locks(tmp_path, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, "No locks available")

    def open_unlocked(file, *arguments, real=h5py.File, **options):
        if isinstance(file, type(tmp_path)) and options.get("locking") is not False:
            refuse()
        return real(file, *arguments, **options)

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(h5py, "File", open_unlocked)
    with atomic_write(tmp_path / "first") as first:  # which the later writers must leave alone
        first.write_text("1")
        for word in "ab":
            assert Corpus.from_texts([word], tmp_path / "c.h5").words == [word]
    parses = SavedParses(tmp_path / "a ?#.parses")
    parses.put(b"key", [[-1]])
    assert parses.get(b"key") == [[-1]]
    parses.delete()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.h5", "first"]
