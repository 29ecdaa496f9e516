"""Arrays in a nameless file, so that memory does not grow with their number."""

import os
import tempfile
import weakref

import numpy as np

from labelsieve.features.cache import cache_folder


class Shelf:
    def __init__(self) -> None:
        self._places: dict[int, tuple[int, tuple[int, ...], np.dtype]] = {}
        try:  # the usual temporary folder is often in memory
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        except OSError:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, key: int, array: np.ndarray) -> None:
        self._places[key] = self._file.seek(0, os.SEEK_END), array.shape, array.dtype
        self._file.write(array.tobytes())

    def __getitem__(self, key: int) -> np.ndarray:
        start, shape, dtype = self._places[key]
        array = np.empty(shape, dtype)
        self._file.seek(start)
        self._file.readinto(array.data)
        return array
