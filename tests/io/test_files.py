import sys

import pytest

import lmmformula as lmm
from lmmformula.io.files import check_output, write_atomically


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permission bits")
def test_a_new_file_has_the_usual_permissions_and_a_replaced_one_keeps_its_own(tmp_path):
    usual, new, private = (tmp_path / name for name in ("usual", "new", "private"))
    usual.touch()
    private.touch(mode=0o600)
    for path in (new, private):
        with write_atomically(path) as temporary:
            temporary.write_text("done")
        assert path.read_text() == "done"
    assert new.stat().st_mode == usual.stat().st_mode
    assert private.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(sys.platform == "win32", reason="a symbolic link needs an administrator")
def test_an_input_is_recognised_under_another_name(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    for name in ("data.csv", "soft.csv", "hard.csv"):
        with pytest.raises(lmm.Error, match="would overwrite the input"):
            check_output(tmp_path / name, [data])


@pytest.mark.parametrize(("name", "cause"), [("absent/report.html", "no folder"), (".", "is a folder")])
def test_a_place_that_cannot_be_written_is_refused(tmp_path, name, cause):
    with pytest.raises(lmm.Error, match=cause):
        check_output(tmp_path / name)
