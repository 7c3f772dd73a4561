"""The file from which a long run resumes: a line of JSON about the run, then one for each finished study."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..arguments import choose_seed
from ..errors import Error
from ..io.files import PathLike, check_output, write_atomically

type Key = tuple[int, ...]
type Result = dict[str, Any]

_MARK = "lmmformula_simulations"
_LONGEST_HEADER = 1000


@dataclass(frozen=True)
class Journal:
    """A run's seed and its results so far. Without a `path` they are kept in memory only."""

    seed: int
    path: Path | None = None
    results: dict[Key, Result] = field(default_factory=dict)

    def add(self, key: Key, result: Result) -> None:
        self.results[key] = result
        if self.path:
            try:
                with self.path.open("a", encoding="utf-8") as file:
                    # The line break comes first, so that a line that a crash cut short spoils no other.
                    file.write("\n" + json.dumps([key, result]))
            except OSError as error:
                raise Error(
                    f"cannot write '{self.path}': {error.strerror}. It holds the run so far."
                ) from error


def open_journal(
    path: PathLike | None, fingerprint: str, seed: int | None, inputs: Iterable[PathLike] = ()
) -> Journal:
    """Continue the run in a file, or start one there. Without a `seed`, the file's own is taken."""
    chosen = choose_seed(seed)
    if path is None:
        return Journal(chosen)
    target = check_output(path, inputs)
    if not target.exists() or not os.path.getsize(target):
        with write_atomically(target) as temporary:
            temporary.write_text(json.dumps({_MARK: fingerprint, "seed": chosen}), encoding="utf-8")
        return Journal(chosen, target)
    with target.open("rb") as file:
        header = _parsed(file.readline(_LONGEST_HEADER))
        if not isinstance(header, dict) or header.keys() != {_MARK, "seed"}:
            raise Error(f"'{path}' holds something other than simulated studies. Choose another name.")
        if header[_MARK] != fingerprint or seed not in (None, header["seed"]):
            differs = "another seed" if header[_MARK] == fingerprint else "another model, design or version"
            raise Error(
                f"'{path}' holds studies that were simulated with {differs}, and cannot be mixed with "
                "these. Choose another name, or delete the file to start again."
            )
        lines = [line for line in map(_parsed, file) if isinstance(line, list) and len(line) == 2]
    return Journal(choose_seed(header["seed"]), target, {tuple(key): result for key, result in lines})


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None
