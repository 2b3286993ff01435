"""Reading text, and writing files whole or not at all."""

import codecs
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from charset_normalizer import from_bytes

from milp_mech.core.errors import InputError

# Suffixes that promise a format. Any other name, such as `best` or `run.2`, may hold anything.
_FORMATS = (
    ".json .csv .tsv .tab .html .htm .xml .toml .yaml .yml .md .tex .py .ipynb .lp .mps "
    ".xlsx .xlsm .xlsb .xls .ods .numbers .docx .doc .odt .rtf .pptx .ppt .odp "
    ".png .svg .pdf .eps .jpg .jpeg .gif .tif .tiff .webp .zip .gz .bz2 .xz .zst .tar "
    ".parquet .feather .arrow .pkl .pickle .npy .npz .h5 .hdf5 .mat .rds .dta .sav .db .sqlite"
)
JSON, CSV, HTML = (".json",), (".csv",), (".html", ".htm")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Unicode where the file is valid as that, and else the code page `encoding`, or Windows-1252."""
    try:
        allowed = ["utf_8", "utf_16", codecs.lookup(encoding or "cp1252").name]
    except (LookupError, ValueError):
        raise InputError(f"{path}: {encoding!r} is not an encoding, such as 'cp1250' or 'cp932'") from None
    try:
        # With no sample to judge, the library cannot prefer a code page to UTF-8 that looks odd to it.
        decoded = from_bytes(
            path.read_bytes(), steps=1, chunk_size=0, cp_isolation=allowed, preemptive_behaviour=False
        ).best()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if decoded is None:
        raise InputError(
            f"{path}: not a text file in UTF-8 or {encoding or 'Windows-1252'}; save it as UTF-8, "
            "or give a table's `encoding`"
        )
    return str(decoded)


def check_output(path: Path, inputs: Iterable[Path] = (), suffixes: tuple[str, ...] = ()) -> None:
    """Refuse a path that cannot be written, or that is an input, before any work is done.

    `suffixes` are those of the format to be written: a name that promises another format is refused.
    """
    try:
        fault = _fault(path, inputs) or _wrong_format(path, suffixes)
    except (OSError, RuntimeError, ValueError) as error:  # such as a name too long, or a loop of links
        fault = getattr(error, "strerror", str(error))
    if fault:
        raise InputError(f"{path}: {fault}")


def _fault(path: Path, inputs: Iterable[Path]) -> str:
    folder = path.resolve().parent
    if not folder.is_dir():
        return f"the folder {folder} does not exist"
    if not os.access(folder, os.W_OK):
        return f"the folder {folder} is not writable"
    try:
        mode = path.stat().st_mode  # from Python 3.14, `exists` would hide why a name cannot be used
    except FileNotFoundError:
        return ""
    if stat.S_ISDIR(mode):
        return "is a folder; name a file"
    if not stat.S_ISREG(mode):
        return "is not a regular file"
    if any(source.exists() and path.samefile(source) for source in inputs):
        return "is an input of this run; write to another file"
    if not os.access(path, os.W_OK):
        return "is read-only"
    with _draft_of(path) as draft:
        draft.touch()
        try:
            _copy_access(path, draft)
        except PermissionError:
            return "belongs to a group that you are not in, which a new file would lose; write to another"
    return ""


def _wrong_format(path: Path, suffixes: tuple[str, ...]) -> str:
    if suffixes and (suffix := path.suffix.lower()) in _FORMATS.split() and suffix not in suffixes:
        return f"this output cannot be saved as {suffix}; end the name in {' or '.join(suffixes)}"
    return ""


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".milp-mech-") as scratch:
        yield Path(scratch, path.name)


def _copy_access(old: Path, new: Path) -> None:
    """A private file stays private, and a shared one stays shared with the same people."""
    wanted, given = old.stat(), new.stat()
    if wanted.st_gid != given.st_gid:
        os.chown(new, -1, wanted.st_gid)
    shutil.copymode(old, new)
    if wanted.st_uid != given.st_uid:
        with suppress(PermissionError):  # only root may give a file away
            os.chown(new, wanted.st_uid, -1)


@contextmanager
def replacing(
    path: Path | str, inputs: Iterable[Path] = (), suffixes: tuple[str, ...] = ()
) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds."""
    check_output(Path(path), inputs, suffixes)
    target = Path(path).resolve()
    with _draft_of(Path(path)) as draft:
        yield draft
        if target.exists():
            _copy_access(target, draft)
        draft.replace(target)


def write_text(path: Path | str, text: str, inputs: Iterable[Path], suffixes: tuple[str, ...]) -> None:
    with replacing(path, inputs, suffixes) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
