"""Reading text, and writing files whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from milp_mech.errors import InputError


def read_text(path: Path) -> str:
    try:
        decoded = from_bytes(
            path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
        ).best()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if decoded is None:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return str(decoded)


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or that is an input, before any work is done."""
    try:
        fault = _fault(path, inputs)
    except (OSError, RuntimeError) as error:  # a name that is too long, or a loop of links
        fault = getattr(error, "strerror", str(error))
    if fault:
        raise InputError(f"{path}: {fault}")


def _fault(path: Path, inputs: Iterable[Path]) -> str:
    folder = path.resolve().parent
    if path.is_dir():
        return "is a folder; name a file"
    if not folder.is_dir():
        return f"the folder {folder} does not exist"
    if not os.access(folder, os.W_OK):
        return f"the folder {folder} is not writable"
    if not path.exists():
        return ""
    if not path.is_file():
        return "is not a regular file"
    if any(source.exists() and path.samefile(source) for source in inputs):
        return "is an input of this run; write to another file"
    return "" if os.access(path, os.W_OK) else "is read-only"


@contextmanager
def replacing(path: Path | str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds."""
    check_output(Path(path), inputs)
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".milp-mech-") as scratch:
        draft = Path(scratch, Path(path).name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)


def write_text(path: Path | str, text: str, inputs: Iterable[Path] = ()) -> None:
    with replacing(path, inputs) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
