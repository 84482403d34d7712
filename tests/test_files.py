import pytest

from cmw_keras.errors import InputError
from cmw_keras.files import atomic_write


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
