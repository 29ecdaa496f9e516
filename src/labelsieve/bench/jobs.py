"""One run of a grid, described fully enough to be sent to another process."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve.bench.sets import DataSpec
from labelsieve.methods.method_file import MethodFile, names_a_file

AUTO = "auto"
TRUE_TRANSITION = {"transition": "true"}  # an option that a run fills in from the true labels


@dataclass(frozen=True)
class Settings:
    """What the user asks of every run in a grid."""

    epochs: int | None = None
    network: str | None = None
    pretrained: bool = False
    paper: bool = False
    changes: Mapping[str, str] = field(default_factory=dict)  # to the recipe or to methods
    image_size: int | None = None
    text_encoder: str | None = None
    image_encoder: str | None = None
    class_map: str | None = None
    pool: str | None = None
    trusted_rows: int = 0
    confidences: bool = False
    true_mask: bool = False
    attack_radius: float | None = None
    scores_curves: bool = True  # at every epoch


@dataclass(frozen=True)
class View:
    """How a set's inputs reach a network: as pixels of this shape, as tokens, or as features."""

    shape: tuple[int, ...] | None = None
    text_encoder: str | None = None
    image_encoder: str | None = None
    tokens: bool = False  # those of the text encoder, which is then the network too

    @property
    def reads_features(self) -> bool:
        return self.shape is None and not self.tokens


@dataclass(frozen=True)
class Noise:
    name: str  # KIND:RATE, or the name of real labels
    content: str = ""  # a digest of the real labels, or of the pool
    class_map: str | None = None
    pool: str | None = None
    image_size: int | None = None  # of the pixels that a generator reads


@dataclass(frozen=True)
class Reveal:
    """What this run is shown of the truth, beyond the noise rate."""

    trusted_rows: int = 0
    confidences: bool = False
    true_mask: bool = False


@dataclass(frozen=True)
class Job:
    data: DataSpec
    fingerprint: str  # of the set's content
    noise: Noise
    method: str  # a record's name, or "auto"
    typed: str  # with the options that were given in brackets
    variant: str  # with those from --set as well
    seed: int
    setting: str  # what else was asked, in words; runs that share it share a table
    device: str  # the type of device that the rest was chosen for
    view: View
    reveal: Reveal
    options: Mapping[str, Any]  # all of the method's, defaults included
    network: str = ""
    pretrained: bool = False
    recipe: Mapping[str, Any] = field(default_factory=dict)
    scores_curves: bool = True
    whole_test_curve: bool = False
    attack_radius: float | None = None  # for robust accuracy; it follows `setting` or `options`
    file: MethodFile | None = None  # of a method from outside the package

    @property
    def name(self) -> str:
        """Of the run's file. It covers what was asked, so asking again finds the same file."""
        asked = [self.fingerprint, asdict(self.noise), self.variant, self.seed, self.setting]
        return f"{self.method}-{digest([*asked, self.device, asdict(self.reveal)])}"

    @property
    def key(self) -> str:
        """Covers defaults and a file's code, so that a change to them repeats the run."""
        implied = ("data", "typed", "attack_radius", "scores_curves", "file")
        chosen = {k: v for k, v in asdict(self).items() if k not in implied}
        return digest([chosen, self.file and self.file.digest, version("labelsieve")])

    def columns(self) -> dict[str, Any]:
        """Those of results.csv that are known before the job runs."""
        return {
            "data": self.data.name,
            "noise": self.noise.name,
            "method": self.typed,
            "seed": self.seed,
            "variant": self.variant,
            "setting": self.setting,
            "network": self.network,
            "pretrained": self.pretrained,
            "epochs": self.recipe.get("epochs"),
            "options": json.dumps(self.options),
            "recipe": json.dumps(self.recipe),
            **asdict(self.reveal),
            "class_map": self.noise.class_map,
            "pool": self.noise.pool,
            "device": self.device,
            "fingerprint": self.fingerprint[:12],
            "run": self.name,
        }

    def __str__(self) -> str:
        return f"{self.data.name}, {self.noise.name}, {self.variant}, seed {self.seed}"


def digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character == "[") - (character == "]")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return list(dict.fromkeys(item.strip() for item in items if item.strip()))


def parse_settings(settings: list[str]) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        key = key.strip().replace("-", "_")
        if not key or not equals or key in parsed:
            raise InputError(f"Cannot use {setting!r}. Write KEY=VALUE, once for each key.")
        parsed[key] = value.strip()
    return parsed


def parse_variant(text: str) -> tuple[str, dict[str, str]]:
    """The name and the options in "co-teaching[ramp=0.1;epochs=5]"."""
    if not (match := re.fullmatch(r"([^\[\]]+)(?:\[(.*)\])?", text)):
        raise InputError(f"Cannot read the method {text!r}. Write NAME or NAME[KEY=VALUE;...].")
    name = match[1].strip()
    name = name if names_a_file(name) else name.lower()
    return name, parse_settings([s for s in (match[2] or "").split(";") if s])


def variant_name(method: str, options: Mapping[str, str]) -> str:
    inside = ";".join(f"{key}={value}" for key, value in sorted(options.items()))
    return f"{method}[{inside}]" if inside else method
