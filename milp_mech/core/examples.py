"""Bundled instances as a starting point for one's own."""

import json
import shutil
from pathlib import Path

from milp_mech.core.errors import InputError
from milp_mech.core.files import read_text, replacing
from milp_mech.core.source import bundled, locate


def titles() -> dict[str, str]:
    return {name: read_text(path).partition("\n")[0].removeprefix("# ") for name, path in bundled().items()}


def text_of(name: str) -> str:
    """It names its table in full, so that it can be saved anywhere."""
    instance, *tables = _files(name)
    text = read_text(instance)
    for table in tables:
        text = text.replace(f'"{table.name}"', json.dumps(table.resolve().as_posix(), ensure_ascii=False))
    return text


def copy(name: str, folder: Path) -> list[Path]:
    """A file that is already there may hold the user's work, so none is replaced."""
    targets = {file: folder / file.name for file in _files(name)}
    try:
        if taken := [target for target in targets.values() if target.exists()]:
            raise InputError(f"{taken[0]}: already exists; remove it, or name another folder")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    for file, target in targets.items():
        with replacing(target) as draft:
            shutil.copyfile(file, draft)
    return list(targets.values())


def _files(name: str) -> list[Path]:
    """The instance, and then its table, which has the same stem."""
    instance = bundled().get(name) or locate(name)
    table = instance.with_suffix(".csv")
    return [instance, table] if table.is_file() else [instance]
