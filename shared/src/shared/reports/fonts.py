"""A font for users' text, whatever its script."""

import lzma
from functools import cache
from pathlib import Path

from shared.runs.files import atomic, cache_folder


@cache
def unifont() -> Path:
    """The file of GNU Unifont, which ships compressed and is unpacked into the user's cache on first use."""
    path = cache_folder("fonts") / "unifont.otf"
    if not path.exists():
        with atomic(path) as file:
            file.write(lzma.decompress((Path(__file__).parent / "unifont.otf.xz").read_bytes()))
    return path
