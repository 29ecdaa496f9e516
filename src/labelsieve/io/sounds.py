"""Sound clips in any form, decoded one at a time and only when asked for."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.io.limits import MAX_SAMPLES
from labelsieve.io.media import Media, decoded_frames, unwrap

FORMATS = "WAV, FLAC, Ogg, MP3 and AIFF"
# The last cannot be decoded. They are known so that their rows are named, and not passed over.
SUFFIXES = (
    *(".aif", ".aiff", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".wav"),
    *(".aac", ".m4a", ".wma"),
)
_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|FORM....AIF|fLaC|OggS|ID3|\xff[\xe2-\xfd]|....ftypM4A", re.DOTALL
)
RATE = 16_000  # samples a second, as speech encoders take them
HEARD_SECONDS, EXCERPT_SECONDS = 60, 10
_UNKNOWN_LENGTH = 2**63 - 1  # as libsndfile gives it, for a file that was written to a pipe
_CANCELLED = 0.1  # of the loudest channel's level: a mix this faint is of opposite phases
_SILENT = 3e-5  # one step of 16 bits, as dither has
_FEWEST_SAMPLES = 1000  # of an array that looks like a waveform
_MOMENTS, _BAND_EDGES = 16, np.geomspace(60, 7600, 13)  # of a sketch


@dataclass(frozen=True)
class Clip:
    samples: np.ndarray  # float32, one channel, from -1 to 1
    rate: int
    seconds: float  # of the whole recording, of which `samples` may hold only excerpts

    def encoded(self, form: str) -> bytes:
        """As a new "WAV" or "MP3" file, which has none of the original's bytes or tags."""
        import soundfile

        buffer = io.BytesIO()
        soundfile.write(buffer, self.samples, self.rate, format=form)
        return buffer.getvalue()


class Sounds(Media):
    """Paths, encoded bytes, or dicts with an `array` of samples and its `sampling_rate`."""

    def open(self, position: int, rate: int = RATE, seconds: int = HEARD_SECONDS) -> Clip | None:
        """The clip in one channel at `rate`, or None if it is damaged, empty or missing.

        Of one that lasts over `seconds`, as many are taken in evenly spaced excerpts.
        """
        import soxr

        item = self._items[position]
        try:
            if isinstance(item, Mapping):
                own_rate, frames = int(item["sampling_rate"]), decoded_frames(item)
                count = len(frames)
                parts = [_mono(frames[span]) for span in _spans(count, own_rate, seconds)]
            else:
                with self._stream(position) as stream:
                    own_rate, count, parts = _decode(stream, seconds)
            samples = soxr.resample(np.concatenate(parts), own_rate, rate)
        except (RuntimeError, OSError, TypeError, ValueError, KeyError):
            return None
        if not len(samples) or not np.isfinite(samples).all():
            return None
        return Clip(samples / max(1, np.abs(samples).max()), rate, count / own_rate)

    def find_unreadable(self) -> np.ndarray:
        """Decode every clip, and mark those that fail."""
        return self._survey[1]

    def sketches(self) -> np.ndarray:
        """Each clip's coarse spectrogram as a row of bytes; zeros if silent or unreadable."""
        return self._survey[0]

    def find_blank(self) -> np.ndarray:
        """The clips that are silent."""
        return ~self.sketches().any(axis=1) & ~self.find_unreadable()

    @cached_property
    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        sketches = np.zeros((len(self), _MOMENTS * (len(_BAND_EDGES) - 1)), np.uint8)
        unreadable = np.ones(len(self), dtype=bool)
        for position in range(len(self)):
            if clip := self.open(position):
                sketches[position], unreadable[position] = _sketch(clip.samples), False
        return sketches, unreadable


def is_sound(cell: Any) -> bool:
    """By a path's ending, or by how the bytes begin."""
    item = unwrap(cell)
    if isinstance(item, str | os.PathLike):
        name = os.fsdecode(item).strip().lower()
        return name.endswith(SUFFIXES) and "://" not in name
    if isinstance(item, Mapping):
        return "sampling_rate" in item
    return isinstance(item, bytes) and bool(_SIGNATURE.match(item))


def refuse_waveforms(cells: Iterable[Any], name: str) -> None:
    """Samples cannot be heard without their rate, and would pass for texts or images."""
    found = [_is_waveform(cell) for cell in cells]
    if sum(found) > len(found) / 2:
        raise InputError(
            f"{name} seems to hold waveforms without their rate. Give each clip as "
            '{"array": samples, "sampling_rate": rate} or (samples, rate). If these are vectors, '
            "give them one dimension and equal length."
        )


def _is_waveform(cell: Any) -> bool:
    if not isinstance(cell, np.ndarray) or not (cell.dtype.kind == "f" or cell.dtype == np.int16):
        return False
    length = max(cell.shape, default=0)
    return length >= _FEWEST_SAMPLES and cell.size <= 2 * length


def _decode(stream: IO[bytes], seconds: int) -> tuple[int, int, list[np.ndarray]]:
    """The rate, the number of frames and the excerpts. The content tells the format."""
    import soundfile

    with soundfile.SoundFile(stream) as file:
        file.seekable = lambda: False  # or it seeks after each read, which fails without a length
        rate, known = file.samplerate, file.frames != _UNKNOWN_LENGTH
        parts, place = [], 0
        for span in _spans(file.frames if known else seconds * rate, rate, seconds):
            if (length := span.stop - span.start) * file.channels > MAX_SAMPLES:
                raise ValueError("The clip is too large.")
            if file.format == "MP3":  # a jump would lose the bits that a frame borrows
                for start in range(place, span.start, length):
                    file.read(min(length, span.start - start), "int16")
            elif span.start:
                file.seek(span.start)
            parts.append(_mono(file.read(length, "float32", always_2d=True)))
            place = span.stop
        return rate, file.frames if known else len(parts[0]), parts


def _spans(count: int, rate: int, seconds: int) -> list[slice]:
    if count <= seconds * rate:
        return [slice(0, count)]
    length = EXCERPT_SECONDS * rate
    starts = np.linspace(0, count - length, seconds // EXCERPT_SECONDS)
    return [slice(int(start), int(start) + length) for start in starts]


def _mono(frames: np.ndarray) -> np.ndarray:
    if frames.shape[1] == 1 or not frames.size:
        return frames.ravel()
    with np.errstate(all="ignore"):  # values that are not finite are found afterwards
        mix, levels = frames.mean(axis=1), np.einsum("ij,ij->j", frames, frames) ** 0.5
        cancelled = np.linalg.norm(mix) < _CANCELLED * levels.max()
    return frames[:, levels.argmax()].copy() if cancelled else mix


def _sketch(samples: np.ndarray) -> np.ndarray:
    samples = samples * (samples.std() > _SILENT)
    parts = np.pad(samples, (0, -len(samples) % _MOMENTS)).reshape(_MOMENTS, -1)
    size = max(512, 1 << (parts.shape[1] - 1).bit_length())
    power = np.abs(np.fft.rfft(parts * np.hanning(parts.shape[1]), size)) ** 2
    levels = np.add.reduceat(power, (_BAND_EDGES * size / RATE).astype(int), axis=1)[:, :-1] ** 0.25
    return (255 * levels / max(levels.max(), 1e-12)).round().ravel()
