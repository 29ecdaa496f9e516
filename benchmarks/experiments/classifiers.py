"""The methods of the survey's three branches on noisy digits, beside cross entropy."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from benchmarks.experiments import Experiment
from labelsieve import RobustClassifier
from labelsieve.methods import MethodRecord, Need, records
from labelsieve.methods.parts.attack import Attack
from labelsieve.noise import corrupt

RATE, EPOCHS, TRUSTED, RADIUS = 0.3, 40, 100, 0.1
NOISES = {"symmetric": "symmetric", "class-conditional": "pair", "instance-dependent": "idn"}
PRETRAINED = "resnet18.a1_in1k"


@dataclass(frozen=True)
class Setting:
    noise: str | None  # None for clean labels, and attacked test images
    binary: bool
    trusted: bool  # the baseline also trains on those rows' true labels
    pretrained: bool

    @classmethod
    def of(cls, record: MethodRecord) -> "Setting":
        needs = Need.TWO_CLASSES, Need.TRUSTED, Need.PRETRAINED
        return cls(NOISES.get(record.designed_for[0]), *(need in record.needs for need in needs))

    def __str__(self) -> str:
        data = "1,200 digits" + ", odd against even" * self.binary
        noise = f"{RATE:.0%} {self.noise} noise" if self.noise else "clean labels"
        length = "ResNet-18, " * self.pretrained + f"{self.epochs} epochs"
        return f"{data}, {noise}{f', {TRUSTED} trusted rows' * self.trusted}; {length}, the last."

    @property
    def epochs(self) -> int:
        return 4 if self.pretrained else EPOCHS if self.noise else 8


@cache
def accuracy(name: str, setting: Setting, seed: int) -> float:
    record, (pixels, digits) = records()[name], load_digits(return_X_y=True)
    classes = digits % 2 if setting.binary else digits
    X, X_test, truth, test = train_test_split(
        pixels / 16, classes, train_size=1200, random_state=seed
    )
    y = corrupt(truth, f"{setting.noise}:{RATE}", seed, inputs=X) if setting.noise else truth
    trusted = np.arange(len(y)) < TRUSTED * setting.trusted
    y, options, given = np.where(trusted, truth, y), {"validation": 0}, {"trusted": trusted}
    if "noise_rate" in vars(record.method()):
        options["noise_rate"] = float(np.mean(y != truth))
    if Need.MASK in record.needs:
        options["mask"] = (np.histogram2d(truth, y, 10)[0] > 0).astype(int).tolist()
    if Need.CONFIDENCES in record.needs:
        hints = np.random.default_rng(seed).normal(np.where(y == truth, 1, -1))
        given["confidences"] = 1 / (1 + np.exp(-2 * hints))
    model = RobustClassifier(name, options=options, epochs=setting.epochs, random_state=seed)
    if setting.pretrained or not setting.noise:
        X, X_test = ((255 * part).astype(np.uint8).reshape(-1, 8, 8) for part in (X, X_test))
        model.set_params(network="cnn", image_encoder="pixels")
    if setting.pretrained:
        model.set_params(network=PRETRAINED, pretrained=name != "ce")
    if Need.PRETRAINED in record.needs:
        options["length"] = 1.0  # its default would leave one epoch of these few
    if "radius" in vars(record.method()):
        options["radius"] = RADIUS
    model.fit(X, y, **given)
    return model.score(X_test, test) if setting.noise else _attacked(model, X_test, test)


def _attacked(model: RobustClassifier, images: np.ndarray, labels: np.ndarray) -> float:
    network, attack = model.trained_.model.networks[0].eval(), Attack(RADIUS, 20, 0.25)
    x, y = torch.tensor(images[:, None] / 255, dtype=torch.float32), torch.tensor(labels)
    start = attack.anywhere(x, torch.Generator().manual_seed(0))
    return (network(attack(network, x, y, start)).argmax(1) == y).float().mean().item()


def _beside_ce(name: str, setting: Setting, seed: int) -> tuple[float, float]:
    return accuracy(name, setting, seed), accuracy("ce", setting, seed)


def _experiment(record: MethodRecord) -> Experiment:
    setting = Setting.of(record)
    measure = "accuracy" if setting.noise else f"accuracy under PGD-20 within {RADIUS}"
    baseline = "ce from random weights" if setting.pretrained else "ce"
    return Experiment(str(setting), measure, baseline, partial(_beside_ce, record.name, setting))


EXPERIMENTS = {
    name: _experiment(record)
    for name, record in records().items()
    if name != "ce" and ".related." not in record.method.__module__
}
