import stat

import pytest

from runtime.errors import InputError
from runtime.state_dir import locked_state_dir, write_atomically


def test_a_state_folder_is_private_and_has_one_holder_at_a_time(tmp_path):
    with locked_state_dir(tmp_path / "a" / "b") as folder:
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        with pytest.raises(InputError, match="another process"), locked_state_dir(folder):
            pass
    with locked_state_dir(folder):
        pass


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with pytest.raises(TypeError):
        write_atomically(tmp_path / "file", "not bytes")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
