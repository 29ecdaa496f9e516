"""From what was asked to a list of jobs. Whatever is wrong in the request is refused here."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import torch

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device
from labelsieve.bench import paper
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.jobs import (
    AUTO,
    TRUE_TRANSITION,
    Job,
    Noise,
    Reveal,
    Settings,
    View,
    parse_variant,
    variant_name,
)
from labelsieve.bench.labelling import real_labels
from labelsieve.bench.preparing import CPU, Prepared, Shelf, load_pool
from labelsieve.bench.sets import DataSpec
from labelsieve.data import Kind
from labelsieve.methods import Method, MethodRecord, Need, find_record, records
from labelsieve.methods.auto import Auto
from labelsieve.methods.feeding import reads_tokens
from labelsieve.methods.fitting import no_tokens
from labelsieve.methods.method_file import MethodFile, names_a_file
from labelsieve.methods.parts.attack import AdversarialMethod
from labelsieve.methods.plan import RECIPE_PREFIX, Plan
from labelsieve.networks import NetworkFactory, default_architecture, reads_features
from labelsieve.noise import parse_noise
from labelsieve.noise.corruption import READ_INPUTS, REPLACE_INPUTS
from labelsieve.training import Recipe

_RECIPE_KEYS = {setting.name for setting in fields(Recipe)}
_BALANCED = ("fashion-mnist", "cifar10", "cifar100", "cifar10n", "cifar100n")
_Asked = tuple[MethodRecord | None, dict[str, str], bool]  # None is auto; True if named by `all`


@dataclass
class Grid:
    jobs: list[Job] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # methods of `all` whose needs are unmet
    warnings: list[str] = field(default_factory=list)
    shelf: Shelf = field(default_factory=Shelf)


def plan_grid(
    sets: Sequence[DataSpec],
    noises: Sequence[str],
    methods: Sequence[str],
    seeds: int,
    settings: Settings,
    shelf: Shelf | None = None,
    skip_unmet: bool = False,
) -> Grid:
    """With no `noises`, each set has its labels as given."""
    files: dict[str, MethodFile] = {}
    asked, grid, device = (
        list(_methods(methods, files)),
        Grid(shelf=shelf or Shelf()),
        best_device(),
    )
    changes = {k.removeprefix(RECIPE_PREFIX): v for k, v in settings.changes.items()}
    settings = replace(settings, changes=changes)
    known = _RECIPE_KEYS.union(*(_option_names(record) for record, _, _ in asked))
    if unknown := sorted(settings.changes.keys() - known):
        raise InputError(
            f"There is no option {unknown[0]!r} for these methods. The options are: "
            f"{', '.join(sorted(known))}."
        )
    jobs: dict[str, Job] = {}
    for spec in sets:
        spec = replace(spec, label_columns=tuple(noises))
        prepared = grid.shelf.get(spec)
        grid.warnings += prepared.benchmark.warnings
        planner = _Planner(spec, prepared, settings, device)
        templates = []
        for record, options, optional in asked:
            if not (unmet := record and planner.unmet(record, options)):
                file = files.get(record.name) if record else None
                templates.append(replace(planner.job(record, options), file=file))
            elif optional or skip_unmet:
                grid.skipped.append(unmet)
            else:
                raise InputError(unmet)
        for noise in map(planner.noise, noises or list(prepared.benchmark.real_labels)[:1]):
            for seed in range(seeds):
                for job in (replace(template, noise=noise, seed=seed) for template in templates):
                    jobs.setdefault(job.name, job)
    grid.jobs = list(jobs.values())
    return grid


def _methods(methods: Sequence[str], files: dict[str, MethodFile]) -> Iterator[_Asked]:
    """Those from outside the package are also put in `files`, by their names."""
    for name, options in map(parse_variant, methods):
        if name == "all":
            yield from ((record, options, True) for record in records().values())
            yield None, {}, True
        elif names_a_file(name):
            file = MethodFile.read(name)
            if (other := files.setdefault(file.record.name, file)).code != file.code:
                raise InputError(
                    f"{other.path} and {name} both name their method {file.record.name!r}. "
                    "Rename one."
                )
            yield file.record, options, False
        else:
            yield None if name == AUTO else find_record(name), options, False


def _option_names(record: MethodRecord | None) -> set[str]:
    return {setting.name for setting in fields(record.method if record else Auto)}


class _Planner:
    """The choices for one set."""

    def __init__(
        self, spec: DataSpec, prepared: Prepared, settings: Settings, device: torch.device
    ) -> None:
        self.spec, self.settings, self.device = spec, settings, device
        self.benchmark: Benchmark = prepared.benchmark
        protocol = paper.PROTOCOLS.get(spec.name) if settings.paper else None
        self.protocol = protocol or paper.Protocol()
        network = settings.network or self.protocol.network
        pretrained = settings.pretrained or (self.protocol.pretrained and not settings.network)
        images = self.benchmark.has_only_images
        kinds = {column.kind for column in self.benchmark.train.columns}
        encoder = settings.image_encoder or (None if pretrained else "pixels")
        self.features = View(None, settings.text_encoder, encoder if Kind.IMAGE in kinds else None)
        self.view = self.features
        encoded = (pretrained or settings.image_encoder) and (
            not network or reads_features(network)
        )
        if images and not encoded:
            size = settings.image_size or self.protocol.image_size or self.benchmark.image_size
            self.view = View(prepared.image_shape(size, device))
        elif reads_tokens(network, self.benchmark.train):
            self.view = View(text_encoder=network, tokens=True)
        self.network = network or default_architecture(self.view.shape or (1,), device)
        self.pretrained = pretrained and not self.view.reads_features
        if settings.attack_radius is not None and self.view.shape is None:
            raise InputError(
                f"--attack-radius is for a network that reads pixels, and on {spec.name} it reads "
                "features. Use a set of images without an encoder, or leave the option out."
            )
        if network:  # refuses one that is unknown, or that cannot read these inputs
            with torch.random.fork_rng(devices=[]):
                shape = () if self.view.tokens else self.view.shape or (1,)
                self.trial = NetworkFactory(network, shape, CPU, self.pretrained)(2)

    def noise(self, text: str) -> Noise:
        benchmark, settings = self.benchmark, self.settings
        if real := real_labels(benchmark, text):
            return Noise(real[0], hashlib.sha256(real[1].tobytes()).hexdigest())
        try:
            kind, rate = parse_noise(text)
        except InputError as error:
            names = ", ".join(benchmark.real_labels)
            raise InputError(f"{error} Or name labels of {self.spec.name}: {names}.") from error
        noise = Noise(f"{kind}:{rate:g}")
        if kind in REPLACE_INPUTS and self.view.tokens:
            raise InputError(f"The noise {kind} changes features, not tokens. Leave out --network.")
        if kind == "asymmetric":
            return replace(noise, class_map=settings.class_map)
        if kind in READ_INPUTS + REPLACE_INPUTS and benchmark.has_only_images:
            noise = replace(noise, image_size=settings.image_size)
        if kind != "open-set":
            return noise
        if not (settings.pool and benchmark.has_only_images):
            raise InputError(
                "Open-set noise needs a set of images, and --pool with images of none of its "
                "classes. For other inputs use damaged:RATE."
            )
        content = load_pool(settings.pool, self.spec.data_dir)[1]
        return replace(noise, pool=settings.pool, content=content)

    def unmet(self, record: MethodRecord, options: Mapping[str, str]) -> str | None:
        settings, pixels = self.settings, self.view.shape is not None
        has_mask = settings.true_mask or "mask" in {*options, *settings.changes}
        needs = {
            Need.TRUSTED: (settings.trusted_rows > 0, "give --trusted-rows N"),
            Need.CONFIDENCES: (settings.confidences, "give --simulate-confidences"),
            Need.MASK: (has_mask, "give --true-mask, or --set mask=FILE"),
            Need.TWO_CLASSES: (len(self.benchmark.classes) == 2, "use a set with two"),
            Need.IMAGES: (pixels, "use a set of images, and a network that reads pixels"),
            Need.PRETRAINED: (self.pretrained, "give --pretrained and --network NAME"),
        }
        if self.view.tokens and not record.method.READS_TOKENS:
            return no_tokens(record.name)
        for need in record.needs:
            met, cure = needs[need]
            if not met:
                return f"On {self.spec.name}, {record.name} needs {need}: {cure}."
        return None

    def job(self, record: MethodRecord | None, given: Mapping[str, str]) -> Job:
        """Without its noise and seed."""
        name, own, settings = record.name if record else AUTO, _option_names(record), self.settings
        changes = {k: v for k, v in settings.changes.items() if k in own - _RECIPE_KEYS} | {**given}
        job = Job(
            data=self.spec,
            fingerprint=self.benchmark.fingerprint,
            noise=Noise(""),
            method=name,
            typed=variant_name(name, given),
            variant=variant_name(name, changes),
            seed=0,
            setting=self._setting(),
            device=self.device.type,
            view=self.features,
            reveal=Reveal(),
            options=changes,
        )
        if record is None and self.view.reads_features:
            return job
        defaults: dict[str, Any] = {**record.paper_options} if record and settings.paper else {}
        if record is None and self.spec.name in _BALANCED:
            defaults["equal_classes"] = True
        needs = record.needs if record else ()
        later = TRUE_TRANSITION if TRUE_TRANSITION.items() <= changes.items() else {}
        now = defaults | changes | dict.fromkeys(later)
        chosen = Plan.of(
            record.method() if record else Auto(),
            now,
            network=self.network,
            pretrained=self.pretrained,
        )
        options = asdict(chosen.for_classes(self.benchmark.classes).method) | later
        reveal = Reveal(
            settings.trusted_rows * (Need.TRUSTED in needs),
            settings.confidences and Need.CONFIDENCES in needs,
            Need.MASK in needs and options.get("mask") is None,
        )
        radius = settings.attack_radius
        if radius is None and isinstance(chosen.method, AdversarialMethod):
            radius = chosen.method.radius
        return replace(
            job,
            view=self.view,
            reveal=reveal,
            options=options,
            network=self.network,
            pretrained=self.pretrained,
            recipe=asdict(self._recipe(record, chosen.method).updated(chosen.recipe_changes)),
            scores_curves=settings.scores_curves,
            whole_test_curve=settings.paper,
            attack_radius=radius,
        )

    def _recipe(self, record: MethodRecord | None, method: Method) -> Recipe:
        settings, rows = self.settings, len(self.benchmark.train)
        images = self.view.shape is not None
        recipe = Recipe.for_images(rows, self.device) if images else Recipe.for_features(rows)
        if self.view.tokens:  # the papers' recipes are for images
            recipe = Recipe.for_tokens(rows, self.trial.width)
            return method.recipe(recipe, rows, self.device).updated(self._shared_changes())
        if record and settings.paper:
            theirs = {**paper.RECIPE, **record.paper_recipe}
            recipe = recipe.updated(theirs if images else theirs | {"augmentation": "jitter"})
        if self.pretrained:  # a rate for random weights would erase what was learned
            recipe = replace(recipe, learning_rate=recipe.learning_rate / 20)
        recipe = method.recipe(recipe, rows, self.device)
        if record:
            recipe = recipe.updated(self.protocol.recipe)
        # A CPU's short recipe is better without flips, and they change digits and letters.
        if recipe.augmentation == "crop" and self.benchmark.mirrors:
            recipe = replace(recipe, augmentation="crop-flip")
        elif "flip" in recipe.augmentation and not self.benchmark.mirrors:
            recipe = replace(recipe, augmentation="crop")
        return recipe.updated(self._shared_changes())

    def _shared_changes(self) -> dict[str, Any]:
        changes = {k: v for k, v in self.settings.changes.items() if k in _RECIPE_KEYS}
        return changes | ({"epochs": self.settings.epochs} if self.settings.epochs else {})

    def _setting(self) -> str:
        settings = self.settings
        named = ("image_size", "text_encoder", "image_encoder", "attack_radius")
        values = self._shared_changes() | {name: getattr(settings, name) for name in named}
        words = [self.network, "pretrained" * settings.pretrained, "paper recipe" * settings.paper]
        words += [f"{key}={value}" for key, value in sorted(values.items()) if value is not None]
        return ", ".join(filter(None, words))
