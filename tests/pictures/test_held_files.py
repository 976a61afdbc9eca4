"""On Windows, an antivirus may hold a file that has just been written."""

import errno
import os
import time

import pytest

from causal.errors import CausalError
from causal.pictures.files import atomic_write


def test_a_file_that_is_held_for_a_moment_is_written_and_a_locked_one_kept(tmp_path, monkeypatch):
    path, replace, refusals = tmp_path / "edit.png", os.replace, [3]

    def held(source, target):
        refusals[0] -= 1
        if refusals[0] >= 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    atomic_write(path, b"first")
    refusals[0] = 100
    with pytest.raises(CausalError, match="Close any program that has it open"):
        atomic_write(path, b"second")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"first"]
