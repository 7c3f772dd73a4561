"""From a file on disk to its bytes, and from those to UTF-8 text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from ..errors import DataError

MAX_BYTES = 2**30
ZIP_SIGNATURE = b"PK\x03\x04"
_CHUNK_BYTES = 2**24
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
# With more candidates than these, a few short labels are often put down to the wrong one.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp932"]
_UTF8_ACCENT = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x90-\xa6]")


def unpack(path: Path) -> bytes:
    """Give a file's content, decompressed according to its first bytes."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large()
        with path.open("rb") as file:
            content = file.read() if path.is_file() else _read_within_limit(file)
    except OSError as error:
        raise DataError(f"the file cannot be opened ({error.strerror}).") from error
    try:
        for signature, decompress in _DECOMPRESSORS.items():
            if content.startswith(signature):
                content = _read_within_limit(decompress(io.BytesIO(content)))
                break
        if len(members := archive_members(content)) == 1:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                content = archive.read(members[0])
            archive_members(content)  # a workbook is an archive too, and has its size checked
        return content
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"the file cannot be decompressed ({error}). Save or copy it again.") from error


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    """Give text as UTF-8, without byte-order marks or padding."""
    content = content.removeprefix(codecs.BOM_UTF8)
    if encoding is not None:
        try:
            content = content.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise DataError(f"the file cannot be read with encoding={encoding!r} ({error}).") from error
    elif not _is_utf8(content):
        content = _decode(content).encode()
    # Looking for one byte first spares a large file the slower search.
    if codecs.BOM_UTF8[2:] in content:
        content = content.replace(codecs.BOM_UTF8, b"")
    if b"\0" in content:
        content = content.replace(b"\0", b"")
    return content.removesuffix(b"\x1a")


def _is_utf8(content: bytes) -> bool:
    # UTF-16 without a mark is also valid UTF-8, but every digit and separator in it has a zero byte.
    start = content[:1000]
    if start.count(0) > len(start) / 5:
        return False
    try:
        bounds = pa.array([0, len(content)], pa.int64()).buffers()[1]
        pa.LargeStringArray.from_buffers(1, bounds, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _decode(content: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if best is None:
        raise DataError(
            "the file is not text in UTF-8, UTF-16, Windows-1252 or Shift-JIS. Save it as 'CSV UTF-8', "
            "or name its encoding, as in lmm.read(path, encoding='cp1251')."
        )
    if best.encoding == "cp1252" and _UTF8_ACCENT.search(content):
        raise DataError(
            "the file mixes UTF-8 with another encoding, which would split its labels. Save it as "
            "'CSV UTF-8', or name its encoding, as in lmm.read(path, encoding='cp1252')."
        )
    return str(best)


def archive_members(content: bytes) -> list[str]:
    """The visible files of a zip archive that is within the limit, and none for other content."""
    if not content.startswith(ZIP_SIGNATURE):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise _too_large()
        names = archive.namelist()
    return [name for name in names if name[-1] != "/" and not PurePosixPath(name).name.startswith(".")]


def _read_within_limit(stream: Any) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk)
        if content.tell() > MAX_BYTES:
            raise _too_large()
    return content.getvalue()


def _too_large() -> DataError:
    return DataError(
        f"the file holds more than the limit of {MAX_BYTES / 2**30:g} GiB. "
        "Load the columns that you need with pandas or Polars, and pass that frame."
    )
