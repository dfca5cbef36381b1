"""Grids as pictures and films."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gridlm.tokens import Vocabulary
from gridlm.viewer.text import cell_labels, usual_columns
from shared.reports.fonts import unifont
from shared.runs.files import atomic

CELL_HEIGHT, CAPTION_HEIGHT = 20, 28
CELL_WIDTHS, WORD_WIDTH = {1: 12, 2: 20}, 42
"""Pixels across a cell of one or two terminal columns, and across any wider one."""
INK, PAPER, GLOW, CRATER = (226, 230, 236), (24, 27, 34), (196, 104, 22), (6, 7, 10)
HEATS, SHADES = 8, 16
"""The palette has HEATS backgrounds from PAPER to GLOW and then CRATER, each in SHADES steps towards INK."""


class Painter:
    """Draws cells as equal boxes. Every picture has the same palette, so films need no quantising."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.cell_width = CELL_WIDTHS.get(usual_columns(vocabulary), WORD_WIDTH)
        self._tile = cache(lambda label: _lettering(label.strip(), self.cell_width, CELL_HEIGHT, centred=True))
        backgrounds = np.vstack([np.linspace(PAPER, GLOW, HEATS), CRATER])[:, None]
        shades = np.linspace(0, 1, SHADES)[:, None]
        self._palette = (backgrounds * (1 - shades) + np.array(INK) * shades).astype(np.uint8).tobytes()

    def picture(self, cells: np.ndarray, heat: np.ndarray | float = 0.0, caption: str = "") -> Image.Image:
        """A picture of cells [height, width]. `heat`, from 0 to 1, makes a cell glow."""
        height, width = cells.shape
        tiles = np.array([self._tile(label) for label in cell_labels(cells, self.vocabulary)])
        backgrounds = np.where(cells == self.vocabulary.blank, HEATS, np.rint(heat * (HEATS - 1))).astype(np.uint8)
        tiles += SHADES * backgrounds.reshape(-1, 1, 1)
        pixels = tiles.reshape(height, width, CELL_HEIGHT, -1).transpose(0, 2, 1, 3).reshape(height * CELL_HEIGHT, -1)
        if caption:
            strip = _lettering(caption, pixels.shape[1], CAPTION_HEIGHT, centred=False) + SHADES * HEATS
            pixels = np.vstack([strip, pixels])
        image = Image.fromarray(pixels)
        image.putpalette(self._palette)
        return image


def save_png(picture: Image.Image, path: Path) -> None:
    with atomic(path) as file:
        picture.save(file, "PNG")


def save_gif(pictures: Iterable[Image.Image], milliseconds: list[int], path: Path) -> None:
    """Save a looping film, in which each picture stays for its `milliseconds`."""
    rest = iter(pictures)
    first = next(rest)
    with atomic(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=False)


@cache
def _font_for_words() -> tuple[ImageFont.FreeTypeFont, set[int]]:
    """A face that is easy to read, and the code points that it has."""
    from matplotlib import font_manager

    path = font_manager.findfont("DejaVu Sans")
    return ImageFont.truetype(str(path), 12), set(font_manager.get_font(path).get_charmap())


@cache
def _font_for_any_script() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(unifont()), 16)


def _lettering(text: str, width: int, height: int, centred: bool) -> np.ndarray:
    """The shades [height, width] of a text, squeezed if it is too long. Joiners and the like take no ink."""
    text = "".join(char for char in text.replace("\t", " ") if unicodedata.category(char) != "Cf")
    font, known = _font_for_words()
    if not known.issuperset(map(ord, text)):
        font = _font_for_any_script()
    image = Image.new("L", (max(width, round(font.getlength(text)) + 2), height))
    x, anchor = (image.width // 2, "ms") if centred else (8, "ls")
    ImageDraw.Draw(image).text((x, height // 2 + 5), text, 255, font, anchor)
    return np.asarray(image.resize((width, height), Image.Resampling.LANCZOS)) // (256 // SHADES)
