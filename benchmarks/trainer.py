"""Time a `ce` epoch on Fashion-MNIST beside bare steps and a DataLoader, and measure its memory."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from time import perf_counter, process_time
from typing import TYPE_CHECKING

from benchmarks import docs, sets
from benchmarks.measure import measure

if TYPE_CHECKING:  # torch is imported late, so that the measured process starts from a small one
    from torch import Tensor

    from labelsieve.networks import NetworkFactory
    from labelsieve.training import Recipe, Rows

OURS, BARE, USUAL = "labelsieve", "Bare steps", "DataLoader"
UNTUNED = "DataLoader and default layout"  # as most scripts have it: not channels-last


def prepare(options: argparse.Namespace) -> tuple[Rows, NetworkFactory, Recipe]:
    import torch

    from labelsieve._utils.hardware import best_device
    from labelsieve.bench.official import load_official
    from labelsieve.networks import NetworkFactory, default_architecture
    from labelsieve.training import Recipe, Rows
    from labelsieve.training.sources import image_source

    fashion, device = load_official("fashion-mnist", options.data_dir), best_device()
    source = image_source(fashion.train.columns[0].values, None, device)
    rows = Rows.of(source, torch.tensor(fashion.given), len(fashion.classes))
    name = options.network or default_architecture(source.shape, device)
    changes = {"epochs": 1, "augmentation": "crop-flip", "compile": "never"}
    recipe = Recipe.for_images(len(rows), device).updated(changes)
    return rows, NetworkFactory(name, source.shape, device), recipe


def epochs(
    rows: Rows, factory: NetworkFactory, recipe: Recipe, workers: int
) -> dict[str, Callable[[], object]]:
    """One epoch of each contender, with the same network, optimiser, rows and batch size."""
    import torch
    from PIL import Image
    from torch.nn.functional import cross_entropy
    from torch.utils.data import DataLoader, Dataset
    from torchvision import transforms

    from labelsieve.training import Run, Stage

    run = Run(rows, factory, recipe.updated({"validation": 0.0}), noise_rate=0.0)
    stage = Stage(run)
    indices = torch.arange(len(rows), device=run.device).split(recipe.batch_size)
    ready = [(batch.x, batch.y) for batch in rows.batches(indices, run.augmentation)]
    pixels, labels = run.batch(torch.cat(indices)).raw[:, 0].cpu().numpy(), rows.labels.tolist()
    steps = [transforms.RandomCrop(28, padding=4), transforms.RandomHorizontalFlip()]
    transform = transforms.Compose([*steps, transforms.ToTensor()])

    class PerImage(Dataset):
        def __len__(self) -> int:
            return len(labels)

        def __getitem__(self, i: int) -> tuple[Tensor, int]:
            return transform(Image.fromarray(pixels[i])), labels[i]

    loader = DataLoader(
        PerImage(),
        recipe.batch_size,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context="fork" if workers else None,
    )

    def by_hand(
        batches: Iterable[tuple[Tensor, Tensor]], layout: torch.memory_format = torch.channels_last
    ) -> Callable[[], float]:
        network = run.network().to(memory_format=layout)
        optimiser = recipe.make_optimiser(network.parameters())

        def epoch() -> float:
            for x, y in batches:
                loss = cross_entropy(network(x.to(run.device)), y.to(run.device))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
            return loss.item()  # waits for the device

        return epoch

    def ours() -> None:
        with run.seeded():
            run.train(stage)

    untuned = by_hand(loader, torch.contiguous_format)
    return {OURS: ours, BARE: by_hand(ready), USUAL: by_hand(loader), UNTUNED: untuned}


def compare(options: argparse.Namespace) -> dict[str, object]:
    """Short rounds in turn, so that a change in the machine's load falls on all alike."""
    import torch

    rows, factory, recipe = prepare(options)
    on_cpu = factory.device.type == "cpu"
    rows = rows.take(torch.arange(options.rows or (1280 if on_cpu else 25_600)))
    contenders = epochs(rows, factory, recipe, options.workers)
    # With one thread, CPU time is the wall time of an idle machine.
    alone = on_cpu and torch.get_num_threads() == 1 and not options.workers
    clock = process_time if alone else perf_counter
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + options.rounds):
        for name, epoch in contenders.items():
            started = clock()
            epoch()
            seconds[name].append(clock() - started)
    hardware = docs.machine()
    if factory.device.type == "cuda":
        hardware += f", {torch.cuda.get_device_name(factory.device)}"
    return {
        "seconds": {name: times[1:] for name, times in seconds.items()},  # the first warms up
        "rows": len(rows),
        "on_cpu": on_cpu,
        "setting": f"`{factory.architecture}` on {factory.device.type}, batches of "
        f"{recipe.batch_size}, {options.rounds} rounds of {len(rows):,} images, "
        f"{options.workers} DataLoader workers, {'CPU' if alone else 'wall'} time. "
        f"{hardware}.",
    }


def train(options: argparse.Namespace) -> dict[str, object]:
    from labelsieve.methods.catalogue import records
    from labelsieve.methods.fitting import fit_method

    return dict(fit_method(records()["ce"].method(), *prepare(options), 0.0).history[-1])


PARTS = {"speed": compare, "memory": train}


def report(speed: dict, peak_bytes: int) -> str:
    seconds = speed["seconds"]

    def ratio(above: str, below: str) -> float:
        return median(a / b for a, b in zip(seconds[above], seconds[below], strict=True))

    return (
        f"{speed['rows'] / median(seconds[OURS]):,.0f} images a second: {ratio(OURS, BARE):.2f}× "
        f"the cost of bare steps, {ratio(USUAL, OURS):.2f}× the speed of a DataLoader, and "
        f"{ratio(UNTUNED, OURS):.2f}× without channels-last. Peak memory "
        f"{peak_bytes / 2**30:.2f} GiB. {speed['setting']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=sets.CHECKOUT / "data")
    parser.add_argument("--network", help="by default, the one that suits the device")
    parser.add_argument("--rows", type=int, help="images in a round")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--workers", type=int, default=0, help="the DataLoader's processes")
    parser.add_argument("--only", choices=PARTS, help="run one in this process; print JSON")
    options = parser.parse_args()
    if options.only:
        print(json.dumps(PARTS[options.only](options)))
        return
    command = [sys.executable, "-m", "benchmarks.trainer", *sys.argv[1:], "--only"]
    speed = json.loads(measure([*command, "speed"]).output.splitlines()[-1])
    memory = measure([*command, "memory"])
    print("The epoch on the whole set:", memory.output)
    body = report(speed, memory.peak_bytes)
    print(body)
    docs.write_section("trainer-cpu" if speed["on_cpu"] else "trainer-gpu", body)


if __name__ == "__main__":
    main()
