"""Plain values from the objects that rdata parses. Only what is asked for is converted."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import DataError

_LATIN1, _UTF8 = 1 << 2, 1 << 3


@dataclass(frozen=True)
class RObject:
    parsed: Any
    encoding: str  # of text that R did not mark

    @property
    def kind(self) -> str:
        """R's name for the type: LGL, INT, REAL, STR, VEC for a list, and others."""
        return str(self.parsed.info.type.name)

    @cached_property
    def attributes(self) -> dict[str, "RObject"]:
        return self._wrap(self.parsed.attributes).pairs() if self.parsed.attributes else {}

    def pairs(self) -> dict[str, "RObject"]:
        """A pairlist, such as a workspace, by its tags."""
        found, node = {}, self.parsed
        while node.info.type.name == "LIST":
            head, rest = node.value
            found[self._text(self._wrap(node.tag).parsed.value) or ""] = self._wrap(head)
            node = rest
        return found

    def items(self) -> list["RObject"]:
        return [self._wrap(item) for item in self.parsed.value] if self.kind == "VEC" else []

    def values(self) -> Any:
        """An array, which is masked where integers or truth values are missing."""
        if self.kind == "STR":
            return np.array([self._text(item) for item in self.parsed.value], dtype=object)
        return self.parsed.value if self.kind in ("LGL", "INT", "REAL") else np.empty(0)

    def attribute(self, name: str) -> list[Any]:
        return self.attributes[name].values().tolist() if name in self.attributes else []

    def _wrap(self, parsed: Any) -> "RObject":
        return RObject(parsed.referenced_object or parsed, self.encoding)

    def _text(self, parsed: Any) -> str | None:
        if parsed.value is None:
            return None
        # R reads its own "latin1" as Windows-1252.
        flags = parsed.info.gp
        encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self.encoding
        # Where it was saved on Windows before version 4.2, its text is neither marked nor UTF-8.
        for candidate in (encoding, "cp1252"):
            with suppress(UnicodeError):
                return str(parsed.value.decode(candidate))
        raise DataError(
            f"the text {parsed.value[:40]!r} is not in {encoding}. Name the encoding of the computer that "
            "saved it, as in lmm.read(path, encoding='cp932')."
        )
