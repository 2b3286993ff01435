import shutil

import pytest

from tests.command import RELEASED


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with a copy of the released files."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
