"""Arrays and state in one safetensors file: the form of every checkpoint and weights file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from shared.errors import UserError, require
from shared.runs.files import atomic_path, to_json


@dataclass
class Snapshot:
    """Arrays, and whatever else JSON can hold."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)

    def under(self, prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): a for name, a in self.arrays.items() if name.startswith(prefix)}

    def save(self, path: Path) -> None:
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        with atomic_path(path) as partial:
            try:
                safetensors.numpy.save_file(arrays, partial, {"state": to_json(self.state).decode()})
            except safetensors.SafetensorError as error:
                raise OSError(f"{path} could not be written: {error}") from None

    @classmethod
    def load(cls, path: Path, prefix: str = "") -> Self:
        require(path.is_file(), f"{path} does not exist")
        with damaged(path), safetensors.safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            return cls({name: file.get_tensor(name) for name in names}, json.loads(file.metadata()["state"]))


@contextmanager
def damaged(path: Path) -> Iterator[None]:
    """Report a failure to make sense of a stored file as the file's fault."""
    try:
        yield
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise UserError(f"{path} is damaged: {str(error).splitlines()[0]}") from None
