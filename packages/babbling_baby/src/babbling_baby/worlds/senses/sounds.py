"""A sound file as a small spectrogram [FRAMES, BANDS, 1], from 0 to 255."""

import math
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image
from scipy import signal

from shared.errors import UserError, require

SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".mp3", ".aif", ".aiff")
LONGEST_SECONDS = 60
HIGHEST_RATE = 384_000
RATE = 8000
"""Every sound is brought to a telephone's sample rate, which keeps what lies under 4 kHz."""
WINDOW, HOP = 256, 64
"""In samples: 32 ms of sound, every 8 ms."""
FRAMES, BANDS = 32, 16
LOWEST_HERTZ, HIGHEST_HERTZ = 80, 3600
QUIET_DECIBELS = 30
"""The start and the end are cut off for as long as they are this far under the loudest moment."""
RANGE_DECIBELS = 55
STEADY_SHARE = 0.3
"""Where this share of the moments are about as quiet as the quietest, they are taken for the noise of the room."""
PAUSE = 25
"""In moments of HOP samples. A longer quiet parts one burst of sound from the next."""
FAINT_BURST = 0.2
"""A burst at either end is cut off if it has under this share of the strongest one's energy, as a click does."""


def read(path: Path, name: str) -> np.ndarray:
    """Read a sound. Its sample rate, channels, loudness and the pauses round it make no difference."""
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            rate = file.samplerate
            require(rate <= HIGHEST_RATE, f"{name} has a sample rate over {HIGHEST_RATE:,}")
            require(file.frames <= LONGEST_SECONDS * rate, f"{name} is over {LONGEST_SECONDS} seconds long")
            samples = file.read(file.frames, always_2d=True).mean(1)
    except soundfile.LibsndfileError as error:
        raise UserError(f"{name} cannot be read as a sound: {error.error_string}") from None
    require(np.isfinite(samples).all(), f"{name} has samples that are not numbers")
    require(len(samples) and np.ptp(samples), f"{name} is silent")
    centred = samples - samples.mean()
    return spectrogram(centred if rate == RATE else signal.resample_poly(centred, RATE, rate, window=_low_pass(rate)))


@lru_cache(4)
def _low_pass(rate: int) -> np.ndarray:
    """The filter that `resample_poly` would design for every sound anew, which takes longer than using it."""
    factor = max(rate, RATE) // math.gcd(rate, RATE)
    return signal.firwin(20 * factor + 1, 1 / factor, window=("kaiser", 5.0))


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """The loudness in each band of the mel scale, from the sound's start to its end, stretched to FRAMES."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, WINDOW), WINDOW)[::HOP]
    power = np.abs(np.fft.rfft(windows * np.hanning(WINDOW))) ** 2 @ _mel_filters()
    power = _trimmed(_without_hiss(power))
    decibels = 10 * np.log10(power / power.max() + 1e-12)
    levels = np.maximum(1 + decibels / RANGE_DECIBELS, 0).astype(np.float32)
    stretched = Image.fromarray(levels).resize((BANDS, FRAMES), Image.Resampling.BILINEAR)
    return np.rint(255 * np.asarray(stretched)).astype(np.uint8)[..., None]


def _without_hiss(power: np.ndarray) -> np.ndarray:
    """Subtract a steady background from the power [moments, BANDS], so that the pauses round a sound are quiet."""
    total = power.sum(1)
    floor = np.quantile(total[total > 0], 0.1)
    steady = (floor / 2 < total) & (total < 2.5 * floor)
    if steady.mean() < STEADY_SHARE or total.max() < 10 * floor:  # there is no background, or nothing else
        return power
    hiss = power[steady].mean(0)
    return np.maximum(power - hiss, hiss / 20) * np.where(total < 3 * floor, 1e-3, 1)[:, None]


def _trimmed(power: np.ndarray) -> np.ndarray:
    """The moments from the start of the first strong burst to the end of the last."""
    total = power.sum(1)
    loud = np.flatnonzero(total >= total.max() * 10 ** (-QUIET_DECIBELS / 10))
    bursts = np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE) + 1)
    energies = np.array([total[burst].sum() for burst in bursts])
    strong = np.flatnonzero(energies >= FAINT_BURST * energies.max())
    return power[bursts[strong[0]][0] : bursts[strong[-1]][-1] + 1]


@cache
def _mel_filters() -> np.ndarray:
    """Overlapping triangles [frequencies, BANDS], evenly spaced in log(700 + hertz)."""
    edges = np.geomspace(700 + LOWEST_HERTZ, 700 + HIGHEST_HERTZ, BANDS + 2) - 700
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    return np.stack([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)], 1)
