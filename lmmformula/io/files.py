"""Write output files whole or not at all, and never over an input."""

import os
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import Error

type PathLike = str | os.PathLike[str]

AUTHOR = "lmmformula"  # of the Word and Excel files that it writes


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse an output path that cannot be written or is one of the input files, before any long work.

    Links and other spellings of one file count as that file. `lmmformula.io.finding.find_files` lists the
    files of a folder or pattern.
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.is_dir():
        raise Error(f"cannot write '{path}': it is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise Error(f"cannot write '{path}': there is no folder '{target.parent}'. Create it first.")
    if target.exists():
        for source in map(os.path.expanduser, inputs):
            if os.path.exists(source) and target.samefile(source):
                raise Error(f"writing '{path}' would overwrite the input '{source}'. Choose another name.")
        if not target.is_file():
            raise Error(f"cannot write '{path}': it is not an ordinary file. Choose another name.")
        if not os.access(target, os.W_OK):
            raise Error(f"cannot write '{path}': the file is read-only. Choose another name.")
        if _is_somebodys_document(target):
            raise Error(
                f"'{path}' was written or edited in another program, and that work would be lost. "
                "Choose another name, or delete the file first."
            )
    if not os.access(target.parent, os.W_OK):
        raise Error(f"cannot write '{path}': its folder is read-only. Choose another folder.")
    return target


@contextmanager
def write_atomically(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Give a temporary path with the same suffix, which becomes `path` if the block ends without an error.

    A file that is replaced keeps its permissions, and a new one gets the user's usual ones.
    """
    target = check_output(path, inputs)
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise Error(f"cannot write '{path}': {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def check_report_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a path that cannot take a report. The suffix keeps a slip from replacing other files."""
    target = check_output(path, inputs)
    if target.suffix.lower() not in (".html", ".htm", ".docx"):
        raise Error(f"a report's name must end in .html, or in .docx for Word, unlike '{path}'.")
    return target


def _is_somebodys_document(file: Path) -> bool:
    """Word, Excel and their like put their user's name in place of ours whenever they save."""
    if file.suffix.lower() not in (".docx", ".xlsx") or not file.stat().st_size:
        return False
    try:
        with zipfile.ZipFile(file) as archive, archive.open("docProps/core.xml") as properties:
            return f"lastModifiedBy>{AUTHOR}<".encode() not in properties.read(2**16)
    except (zipfile.BadZipFile, KeyError):
        return True
