import os
import subprocess
import sys

import numpy as np
import pytest

from ketnet.errors import InputError
from ketnet.storage.archive import read_archive, write_archive
from ketnet.storage.atomic import atomic_write

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def test_an_error_while_writing_leaves_only_the_old_file(tmp_path):
    def write():
        with atomic_write(tmp_path / "a", "w") as file:
            file.write("new")
            raise OSError("disk full")

    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_process_killed_while_saving_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, {"format": "test", "version": 1}, {"x": [1, 2]})
    script = """
import sys, numpy as np
from ketnet.storage.archive import write_archive
real = np.lib.format.write_array
def stall(file, array, **options):
    real(file, array, **options)
    if array.size > 1:
        print("writing", flush=True)
        sys.stdin.read()
np.lib.format.write_array = stall
write_archive(sys.argv[1], {"format": "test", "version": 1}, {"x": np.zeros(10**5)})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], text=True, **pipes) as process:
        assert process.stdout.readline() == "writing\n"
        process.kill()
    np.testing.assert_array_equal(read_archive(path, "test", 1)[1]["x"], [1, 2])


@posix
def test_links_modes_pipes_and_folders_are_not_replaced(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link", "pipe"):
        with atomic_write(tmp_path / name) as file:
            file.write(b"new")
    assert os.read(reader, 9) == (tmp_path / "real").read_bytes() == b"new"
    os.close(reader)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="got a folder"), atomic_write(tmp_path):
        pass
