"""What a user can say about a file that does not say it itself."""

from collections.abc import Collection
from dataclasses import dataclass

from ..errors import DataError


@dataclass(frozen=True)
class Options:
    """The keyword options of `read`, checked."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    skip: Collection[int] = ()
    fill: bool = False
    missing: Collection[str | float] | None = None
    sheet: str | int | None = None
    name: str | None = None
    labels: bool = True

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and not _is_separator(self.separator):
            raise DataError(f"separator must be one character, such as ';' or '\\t', not {self.separator!r}.")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise DataError(f"header must be a row number from 1, or 0 for none, not {self.header!r}.")
        if not isinstance(self.skip, Collection) or not all(
            type(row) is int and row > 0 for row in self.skip
        ):
            raise DataError(f"skip must be a list of row numbers from 1, such as [2, 3], not {self.skip!r}.")
        if isinstance(self.missing, str) or not isinstance(self.missing, Collection | None):
            raise DataError(f"missing must be a list, such as ['NA', -99], not {self.missing!r}.")


def _is_separator(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n\0'
