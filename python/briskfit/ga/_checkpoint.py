"""Checkpoints are NumPy .npz files, without pickles. A list `name` is `name.0`, `name.1`, ..."""

import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from briskfit._saving import versioned, without_version

_LISTS = ("population", "violations", "best")


def write_checkpoint(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    arrays = {f"{name}.{i}": part for name in _LISTS for i, part in enumerate(state[name])}
    arrays.update({name: value for name, value in versioned(state).items() if name not in _LISTS})
    # Damage to the archive's index can hide its later members, so the one we look for comes last.
    arrays["problem"] = arrays.pop("problem")
    target = Path(path)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
            arrays["problem"]
        except MemoryError:
            raise
        except Exception as error:  # The zip and .npy readers raise errors of many kinds.
            raise ValueError(
                f"{os.fspath(path)!r} is damaged, or is not a briskfit checkpoint. Use another "
                "path, or delete the file to start afresh."
            ) from error
    state = {name: array if array.ndim else array.item() for name, array in arrays.items()}
    for name in _LISTS:
        state[name] = [state.pop(key) for key in arrays if key.startswith(f"{name}.")]
    return without_version(state, "checkpoint")
