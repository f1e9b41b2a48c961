import os
from pathlib import Path

import pytest

from amanet import AmanetError
from amanet.utils.files import check_writable, write_atomically, write_together


def test_a_failed_write_leaves_the_earlier_file_and_no_temporary_file(tmp_path):
    target = tmp_path / "model.amanet"
    target.write_text("earlier")
    with pytest.raises(AmanetError, match="No space"), write_atomically(target) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_path_that_cannot_hold_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for target in (tmp_path, tmp_path / "file" / "model.amanet"):
        with pytest.raises(AmanetError, match="Cannot write"):
            check_writable(target)


def test_a_pipe_or_a_device_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        pytest.raises(AmanetError, match="device or a pipe"),
        write_atomically(tmp_path / "pipe") as temporary,
    ):
        temporary.write_text("new")
    assert (tmp_path / "pipe").is_fifo()


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    with write_atomically(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_text() == "new"


@pytest.mark.parametrize("locked", ["first", "last", "stale"])
def test_a_file_that_cannot_be_replaced_leaves_all_outputs_unchanged(tmp_path, monkeypatch, locked):
    previous = {"first": b"old", "last": b"old", "stale": b"old"}
    for name, content in previous.items():
        (tmp_path / name).write_bytes(content)
    replace = Path.replace

    def replace_unless_locked(source, target):  # as on Windows, while a spreadsheet has the file open
        if locked in (source.name, Path(target).name):
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    def read_outputs():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.name != "lock"}

    contents = {tmp_path / name: b"new" for name in ("first", "added", "last")}
    with monkeypatch.context() as patch, pytest.raises(AmanetError, match=f"{locked}: .*Close"):
        patch.setattr(Path, "replace", replace_unless_locked)
        write_together(contents, tmp_path / "lock", remove=[tmp_path / "stale"])
    assert read_outputs() == previous
    write_together(contents, tmp_path / "lock", remove=[tmp_path / "stale"])
    assert read_outputs() == dict.fromkeys(["first", "added", "last"], b"new")
