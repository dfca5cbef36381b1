"""Grids as text, pictures and films."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gridlm.tokens import Vocabulary
from shared.reports.fonts import unifont
from shared.runs.files import atomic

BLANK = "·"
HEATS, SHADES, ROW, CAPTION = 8, 16, 20, 28
INK, PAPER, GLOW, CRATER = (226, 230, 236), (24, 27, 34), (196, 104, 22), (6, 7, 10)


def visible(text: str) -> str:
    """Text for one line of a grid, with a glyph for each character that has none."""
    text = text.replace("<|endoftext|>", "§").replace("\n", "¶")
    return "".join(char if char.isprintable() else "\ufffd" for char in text)


def columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def labels(vocabulary: Vocabulary) -> list[str]:
    """Each token's text on its own. The blank's is empty."""
    return [visible(piece.decode(errors="replace")) for piece in vocabulary.pieces] + [""]


def usual_columns(vocabulary: Vocabulary) -> int:
    """How many columns of a terminal a cell takes, roughly."""
    if vocabulary.kind == "bpe":
        return 4
    return round(np.mean([columns(piece.decode(errors="replace")) for piece in vocabulary.pieces[:100]]))


def as_text(cells: np.ndarray, vocabulary: Vocabulary) -> str:
    """A line for each row. A character that spans several cells of a row is put together again."""
    blank = BLANK.rjust(usual_columns(vocabulary))
    return "\n".join(visible(vocabulary.decode(row, blank)) for row in cells)


@cache
def _fonts() -> tuple[ImageFont.FreeTypeFont, set[int], ImageFont.FreeTypeFont]:
    """A face for words, the characters that it has, and one that has every script."""
    from matplotlib import font_manager

    path = font_manager.findfont("DejaVu Sans")
    known = set(font_manager.get_font(path).get_charmap())
    return ImageFont.truetype(str(path), 12), known, ImageFont.truetype(str(unifont()), 16)


def _lettering(text: str, width: int, height: int = ROW, centred: bool = True) -> np.ndarray:
    """Shades [height, width] of a text, squeezed if it is too long."""
    words, known, any_script = _fonts()
    font = words if known.issuperset(map(ord, text)) else any_script
    image = Image.new("L", (max(width, round(font.getlength(text)) + 2), height))
    place, anchor = (image.width // 2, "ms") if centred else (8, "ls")
    ImageDraw.Draw(image).text((place, height // 2 + 5), text, 255, font, anchor)
    return np.asarray(image.resize((width, height), Image.Resampling.LANCZOS)) // (256 // SHADES)


class Painter:
    """Draws cells as equal boxes. A pixel is (heat, shade) in a fixed palette, so films need no quantising."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.labels, self.blank = labels(vocabulary), vocabulary.blank
        self.width = {1: 12, 2: 20}.get(usual_columns(vocabulary), 42)
        self.tiles: dict[int, np.ndarray] = {}
        grounds = np.vstack([np.linspace(PAPER, GLOW, HEATS), CRATER])[:, None]
        shades = np.linspace(0, 1, SHADES)[:, None]
        self.palette = (grounds * (1 - shades) + np.array(INK) * shades).astype(np.uint8).tobytes()

    def picture(self, cells: np.ndarray, heat: np.ndarray | float = 0.0, caption: str = "") -> Image.Image:
        """`heat` from 0 to 1 makes a cell glow."""
        tokens, places = np.unique(cells, return_inverse=True)
        for token in set(tokens.tolist()) - set(self.tiles):
            self.tiles[token] = _lettering(self.labels[token].strip(), self.width)
        grounds = np.where(cells == self.blank, HEATS, np.rint(heat * (HEATS - 1))).astype(np.uint8)
        boxes = np.stack([self.tiles[token] for token in tokens])[places] + SHADES * grounds[..., None, None]
        pixels = boxes.transpose(0, 2, 1, 3).reshape(len(cells) * ROW, -1)
        if caption:
            pixels = np.vstack([_lettering(caption, pixels.shape[1], CAPTION, False) + SHADES * HEATS, pixels])
        image = Image.fromarray(pixels)
        image.putpalette(self.palette)
        return image


def save_png(picture: Image.Image, path: Path) -> None:
    with atomic(path) as file:
        picture.save(file, "PNG")


def save_gif(pictures: Iterable[Image.Image], milliseconds: list[int], path: Path) -> None:
    first = next(pictures := iter(pictures))
    with atomic(path) as file:
        first.save(file, "GIF", save_all=True, append_images=pictures, duration=milliseconds, loop=0, optimize=False)
