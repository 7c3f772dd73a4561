"""A fit as one netCDF file. docs/reference/saved-fits.md describes the format."""

import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import h5netcdf
import numpy as np
import pandas as pd

from ... import __version__
from ...errors import Error, warn
from ...families.base.family import Array, Family
from ...model.specification import Specification
from ...posterior.draws import Posterior, sample_again
from ...sampling.convergence import Convergence
from ...sampling.settings import Settings
from ..files import PathLike, check_output, write_atomically
from .checks import describe_checks, verify_checks
from .data_frames import as_bytes, digest, from_bytes
from .migrations import FORMAT
from .models import describe_model, is_own_family, rebuild_model

_MARK = "lmmformula_format"
_AXES = ("chain", "draw")
_BLOCK = 2**20  # numbers under one checksum
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError)


def save_posterior(posterior: Posterior, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    check_destination(path, inputs)
    content = to_content(posterior)
    with write_atomically(path, inputs) as temporary:
        temporary.write_bytes(content)


def to_content(posterior: Posterior) -> bytes:
    """The file's bytes. HDF5 gets only memory to write to, since a failed write makes it crash Python."""
    model, vectors = describe_model(posterior.specification)
    verdict = posterior.convergence
    description = {
        "model": model,
        "checks": describe_checks(posterior),
        "requested": vars(posterior.requested),
        "settings": vars(posterior.settings),
        "scalars": list(posterior.draws),
        "effects": list(posterior.effects),
        "statistics": {name: x.dtype.name for name, x in posterior.statistics.items()},
        "diagnostics": {"rows": list(verdict.table.index), "columns": list(verdict.table.columns)},
        "divergences": int(verdict.divergences),
        "judged_draws": int(verdict.draws),
        "verdict": {"harmless": verdict.harmless, "faults": verdict.faults, "notes": verdict.notes},
    }
    blobs = [as_bytes(vector) for vector in vectors]
    description["vector_ends"] = np.cumsum([len(blob) for blob in blobs]).tolist()
    arrays: dict[str, tuple[tuple[str, ...], Array]] = {
        "description": (("description_byte",), np.frombuffer(json.dumps(description).encode(), np.uint8)),
        "data": (("data_byte",), np.frombuffer(b"".join(blobs), np.uint8)),
        "scalars": (("scalar", *_AXES), np.stack(list(posterior.draws.values()))),
        "statistics": (("statistic", *_AXES), np.array(list(posterior.statistics.values()), float)),
        "diagnostics": (("diagnosed", "diagnostic"), verdict.table.to_numpy(float)),
    }
    for k, effects in enumerate(posterior.effects.values()):
        arrays[f"effects_{k}"] = ((*_AXES, f"effect_{k}", f"level_{k}"), effects)
    with h5netcdf.File(content := io.BytesIO(), "w") as file:
        file.attrs.update(
            {
                _MARK: FORMAT,
                "lmmformula_version": __version__,
                "fingerprint": _fingerprint(posterior.specification, posterior.requested),
                "seed": str(posterior.requested.seed),
            }
        )
        file.dimensions = {
            axis: n for axes, x in arrays.values() for axis, n in zip(axes, x.shape, strict=True)
        }
        for name, (axes, values) in arrays.items():
            checked = {"fletcher32": True, "chunks": _blocks(values.shape)} if values.size else {}
            file.create_variable(name, axes, data=values, **checked)
    return content.getvalue()


def load_posterior(
    path: PathLike, family: Family | None = None, specification: Specification | None = None
) -> Posterior:
    """Give the `specification` if it is known to be the saved one."""
    with _opened(path) as file:
        posterior = _read(file, family, specification)
    for problem in posterior.convergence.problems:
        warn(problem)
    return posterior


def from_content(content: bytes, family: Family | None = None) -> Posterior:
    with h5netcdf.File(io.BytesIO(content), "r") as file:
        return _read(file, family, None)


def _read(file: Any, family: Family | None, specification: Specification | None) -> Posterior:
    description = json.loads(file["description"][...].tobytes())
    data, ends = file["data"][...].tobytes(), [0, *description["vector_ends"]]
    specification = specification or rebuild_model(
        description["model"],
        int(file.attrs[_MARK]),
        lambda k: from_bytes(data[ends[k] : ends[k + 1]]),
        family,
    )
    draws = dict(zip(description["scalars"], file["scalars"][...], strict=True))
    effects = {name: file[f"effects_{k}"][...] for k, name in enumerate(description["effects"])}
    stored = zip(description["statistics"].items(), file["statistics"][...], strict=True)
    statistics = {name: values.astype(kind) for (name, kind), values in stored}
    labels = description["diagnostics"]
    table = pd.DataFrame(file["diagnostics"][...], labels["rows"], labels["columns"])
    rest: Any = {k: tuple(x) if isinstance(x, list) else x for k, x in description.get("verdict", {}).items()}
    convergence = Convergence(table, description["divergences"], description["judged_draws"], **rest)
    requested, settings = Settings(**description["requested"]), Settings(**description["settings"])
    again = cache(partial(sample_again, specification, requested))
    posterior = Posterior(specification, draws, effects, statistics, requested, settings, convergence, again)
    if "checks" in description:  # format 1 has none
        verify_checks(posterior, description["checks"], file.attrs["lmmformula_version"])
    return posterior


def check_destination(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """A fit may replace an earlier fit, or an empty file, and nothing else."""
    target = check_output(_expanded(path), inputs)
    if target.exists() and target.stat().st_size:
        try:
            with _opened(path):
                pass
        except Error as error:
            raise Error(f"{error} It was left as it is: choose another name, or delete it first.") from None


def reuse_posterior(
    path: PathLike, specification: Specification, settings: Settings, *, any_seed: bool
) -> Posterior | None:
    """The saved fit, if the file holds this very model, data and settings."""
    # Describing the model also shows, before any sampling, that it can be saved.
    fingerprint = _fingerprint(specification, settings)
    if not os.path.isfile(_expanded(path)):
        return None
    try:
        with _opened(path) as file:
            saved, is_earlier = file.attrs["fingerprint"], file.attrs[_MARK] < FORMAT
            if not (any_seed or file.attrs["seed"] == str(settings.seed)):
                return None
        if is_earlier:  # its fingerprint is of a description whose defaults were others
            family = specification.request.family
            earlier = load_posterior(path, family if is_own_family(family) else None)
            saved = _fingerprint(earlier.specification, earlier.requested)
        return load_posterior(path, specification=specification) if saved == fingerprint else None
    except Error:
        return None  # whether it may be replaced is for `check_destination` to say


def _expanded(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike):
        raise Error(f'give the name of a file, such as "fit.nc", not {path!r}.')
    return os.path.expanduser(path)


def _fingerprint(specification: Specification, settings: Settings) -> str:
    model, vectors = describe_model(specification)
    del model["template"]  # which leaves the model as it is
    return digest([model, vars(replace(settings, seed=0))], vectors)


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    """Open a saved fit, and turn whatever goes wrong in reading it into one clear error."""
    place = _expanded(path)
    if not os.path.isfile(place):
        raise Error(
            f"cannot load '{path}': {'it is not a' if os.path.exists(place) else 'there is no such'} file."
        )
    try:
        with open(place, "rb") as stream:
            if stream.read(8) != b"\x89HDF\r\n\x1a\n":
                raise Error("it is not a saved fit.")
            with h5netcdf.File(stream, "r", phony_dims="access") as file:
                if _MARK not in file.attrs:
                    raise Error("it is a netCDF or HDF5 file, but not a saved fit.")
                if file.attrs[_MARK] > FORMAT:
                    version = file.attrs.get("lmmformula_version")
                    raise Error(
                        f"it was saved by lmmformula {version}, in a newer format. Upgrade lmmformula."
                    )
                yield file
    except Error as error:
        raise Error(f"cannot load '{path}': {error}") from None
    except PermissionError as error:
        raise Error(f"cannot load '{path}': {error.strerror}.") from None
    except _DAMAGE as error:
        raise Error(f"cannot load '{path}': it is cut short or damaged. Copy or fit it again.") from error


def _blocks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Blocks that divide each axis nearly evenly, since a part-filled one takes a whole one's room."""
    room, block = _BLOCK, []
    for length in reversed(shape):
        block.append(-(-length // -(-length // room)))
        room = max(1, room // block[-1])
    return tuple(reversed(block))
