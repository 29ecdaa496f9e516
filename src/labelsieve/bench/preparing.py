"""A loaded set's inputs in the forms that runs read, each made once."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from labelsieve._utils.errors import InputError
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.jobs import View
from labelsieve.bench.official import SET_NAMES, SETS, load_official
from labelsieve.bench.sets import DataSpec
from labelsieve.data import Column, Kind
from labelsieve.features import Featurizer
from labelsieve.io.images import Images
from labelsieve.io.reading import read_table
from labelsieve.methods.feeding import token_source
from labelsieve.methods.preparing import Layout
from labelsieve.networks.text_models import Tokenizer
from labelsieve.training.sources import InMemory, Source, image_source

CPU = torch.device("cpu")
_SHAPE_SAMPLE = 64
Matrices = tuple[np.ndarray, np.ndarray]  # of the training and the test rows


class Prepared:
    def __init__(self, benchmark: Benchmark, matrices: dict[View, Matrices] | None = None) -> None:
        self.benchmark = benchmark
        self._matrices = matrices or {}
        self._sources: dict[tuple[View, torch.device], tuple[Source, Source]] = {}

    @property
    def images(self) -> Images:
        return self.benchmark.train.columns[0].values

    def image_shape(self, size: int | None, device: torch.device) -> tuple[int, ...]:
        sample = np.linspace(0, len(self.images) - 1, _SHAPE_SAMPLE).astype(int)
        return image_source(self.images[sample], size, device).shape

    def matrices(self, view: View) -> Matrices:
        """Frozen features of the training and test rows, scaled by the training rows alone."""
        if view not in self._matrices:
            featurizer = Featurizer(view.text_encoder, view.image_encoder)
            train = featurizer.fit_transform(self.benchmark.train)
            layout, test = Layout.fit(train), featurizer.transform(self.benchmark.test)
            self._matrices[view] = layout.matrix(train), layout.matrix(test)
        return self._matrices[view]

    def sources(self, view: View, device: torch.device) -> tuple[Source, Source]:
        """Of the training and test rows."""
        if (view, device) not in self._sources:
            if view.tokens:
                tokenizer = Tokenizer.of(str(view.text_encoder))
                train, test = (
                    token_source(tokenizer, inputs, device)
                    for inputs in (self.benchmark.train, self.benchmark.test)
                )
            elif view.shape is None:
                train, test = (_on_device(matrix, device) for matrix in self.matrices(view))
            else:
                channels, size, _ = view.shape
                train, test = (
                    image_source(inputs.columns[0].values, size, device, channels)
                    for inputs in (self.benchmark.train, self.benchmark.test)
                )
            self._sources[view, device] = train, test
        return self._sources[view, device]

    def raw_inputs(self, view: View, image_size: int | None) -> np.ndarray:
        """What a noise generator reads: pixels from 0 to 255, or else features."""
        if self.benchmark.has_only_images:
            return pixels(self.images, image_size)
        return self.matrices(view)[0]

    def with_inputs(self, raw: np.ndarray, view: View) -> Prepared:
        """The same set, with a changed copy of `raw_inputs` to train on."""
        benchmark = self.benchmark
        if benchmark.has_only_images:
            column = replace(benchmark.train.columns[0], values=Images(raw))
            return Prepared(replace(benchmark, train=replace(benchmark.train, columns=(column,))))
        matrices = raw, self.matrices(view)[1]
        train, test = (
            replace(inputs, columns=(Column("features", Kind.VECTOR, matrix),))
            for inputs, matrix in zip((benchmark.train, benchmark.test), matrices, strict=True)
        )
        return Prepared(replace(benchmark, train=train, test=test), {view: matrices})


class Shelf:
    """Keeps the set that was last used, since a grid goes through one set at a time."""

    def __init__(self) -> None:
        self._held: dict[DataSpec, Prepared] = {}

    def get(self, spec: DataSpec) -> Prepared:
        if spec not in self._held:
            self._held.clear()
            self._held[spec] = self.load(spec)
        return self._held[spec]

    def load(self, spec: DataSpec) -> Prepared:
        return Prepared(spec.load())


def pixels(images: Images, size: int | None, channels: int | None = None) -> np.ndarray:
    source = image_source(images, size, CPU, channels)
    if not isinstance(source, InMemory):
        raise InputError("This noise needs all images in memory. Lower --image-size or --rows.")
    return source.values.numpy()


def load_pool(name: str, data_dir: Path) -> tuple[Images, str]:
    """The images of an official set or of a folder, and a digest of them."""
    if name in SETS:
        benchmark = load_official(name, data_dir)
        return benchmark.train.columns[0].values, benchmark.fingerprint
    table = read_table(name)
    if table.format != "folder" or "image" not in table.frame:
        raise InputError(f"--pool takes a folder of images, or one of {SET_NAMES}.")
    images = Images(table.frame["image"], table.root)
    images = images[np.flatnonzero(~images.find_unreadable())]
    return images, hashlib.sha256(b"".join(map(images.digest, range(len(images))))).hexdigest()


def _on_device(matrix: np.ndarray, device: torch.device) -> Source:
    return InMemory(torch.from_numpy(np.require(matrix, np.float32, ["C", "W"])), device)
