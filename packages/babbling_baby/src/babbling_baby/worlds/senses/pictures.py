"""A picture file as a few pixels [side, side, 3], from 0 to 255."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from shared.errors import UserError, require

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff")
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF")
MOST_PIXELS = 120_000_000
DIGITS = "zero one two three four five six seven eight nine".split()
DIGIT_SIDE = 8
"""scikit-learn's digits fill the height of a square of this many pixels."""
FRAME = 128
"""Another digit is made like them in a square of this many."""
LEAST_INK = 0.24
"""Their pens were thick: few cover less than this share of that square."""


def read(path: Path, name: str, side: int, as_digit: bool = False) -> np.ndarray:
    """Read a picture upright, on white where it is transparent, and squeeze it into a square."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            require(image.width * image.height <= MOST_PIXELS, f"{name} has over {MOST_PIXELS:,} pixels")
            image.draft(None, (16 * side, 16 * side))  # a JPEG can be decoded at a fraction of its size
            plain = _as_rgb(ImageOps.exif_transpose(image))
    except UserError:
        raise
    except Image.UnidentifiedImageError:
        raise UserError(f"{name} is not a picture in any of the formats {', '.join(FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} cannot be read: {error}") from None
    return _shrunk(_framed(plain) if as_digit else plain, side)


def digits(side: int) -> tuple[np.ndarray, list[str]]:
    """scikit-learn's 1,797 handwritten digits, as ink on white, and their names."""
    from sklearn.datasets import load_digits

    found = load_digits()
    grey = np.rint(255 * (1 - found.images / 16)).astype(np.uint8)
    pixels = [_shrunk(Image.fromarray(picture).convert("RGB"), side) for picture in grey]
    return np.stack(pixels), [DIGITS[number] for number in found.target]


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip to 8 and not scale
        image = image.convert("I").point(lambda value: value / 257 + 0.5).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _shrunk(image: Image.Image, side: int) -> np.ndarray:
    return np.asarray(image.resize((side, side), Image.Resampling.BOX))


def _framed(image: Image.Image) -> Image.Image:
    """A digit in any ink, on any paper and with any margin, as scikit-learn's are: thick, black and of full height."""
    grey = np.asarray(ImageOps.autocontrast(image.convert("L")))
    paper = np.median(np.concatenate([grey[:, 0], grey[:, -1]]))
    ink = Image.fromarray(255 - grey if paper > 127 else grey)
    marks = ink.point(lambda value: 255 * (value > 127)).getbbox()
    if marks and ink.height > DIGIT_SIDE:  # one of scikit-learn's own size is framed already
        ink = ImageOps.pad(ink.crop(marks), (FRAME, FRAME)).point(lambda value: 255 * (value > 96))
        for _ in range(FRAME // 16):
            if np.asarray(ink).mean() < 255 * LEAST_INK:
                ink = ink.filter(ImageFilter.MaxFilter(3))
    return ImageOps.invert(ink).convert("RGB")
