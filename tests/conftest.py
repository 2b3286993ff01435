import gc
import shutil

import pytest

from tests.command import RELEASED


def pytest_collection_finish():
    """Spare the garbage collector from walking every module and test again and again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    """The working folder, with a copy of the released files."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    return tmp_path
