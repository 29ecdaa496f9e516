"""The script that test_replicas.py gives to torchrun. Each rank writes what it saw as JSON."""

import contextlib
import gc
import hashlib
import io
import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import nn

from benchmarks.distributed import shared_and_alone
from labelsieve import InputError, RobustClassifier, cli
from labelsieve._utils.hardware import torchrun_rank
from labelsieve.io.images import Images
from labelsieve.methods import Need, find_record, fitting, records
from labelsieve.methods.auto import Auto
from labelsieve.methods.base import Method
from labelsieve.networks import NetworkFactory
from labelsieve.training import Recipe, Rows, Stage
from labelsieve.training.ranks import together
from labelsieve.training.sources import InMemory, Streamed

CPU, RANK, FOLDER = torch.device("cpu"), torchrun_rank(), Path(sys.argv[1])
CE = find_record("ce").method()
ROWS = 65  # so that the ranks' parts are uneven


def blobs(classes=3):
    rng = np.random.default_rng(0)
    truth = np.arange(ROWS) % classes
    X = 4 * np.eye(classes, 6)[truth] + rng.normal(size=(ROWS, 6))
    return X.astype(np.float32), (truth + (rng.random(ROWS) < 0.3)) % classes


def pictures():
    noise = np.random.default_rng(0).integers(0, 60, (ROWS, 6, 6, 1))
    return (noise + (20 * blobs()[0] + 50).clip(0, 190)[:, None, :, None]).astype(np.uint8)


def fit(method, network="mlp", needs=(), source=None, batch_size=64, epochs=3, **extras):
    classes = 2 if Need.TWO_CLASSES in needs else 3
    X, y = map(torch.tensor, blobs(classes))
    source = source or InMemory(torch.tensor(pictures()) if Need.IMAGES in needs else X, CPU)
    trusted = torch.arange(ROWS) < 12 if Need.TRUSTED in needs else None
    rows = Rows.of(source, y, classes, trusted, confidences=torch.linspace(0.4, 0.9, ROWS))
    # With SGD a gradient of the wrong scale shows; Adam would hide it.
    recipe = Recipe(epochs, batch_size, "sgd", 0.02)
    factory = NetworkFactory(network, source.shape, CPU)
    outcome = fitting.fit_method(method, rows, factory, recipe, 0.3, **extras)
    values = [v.flatten().float() for net in outcome.last for v in net.state_dict().values()]
    return torch.cat(values), outcome.flagged


def shared(*arguments, **settings):
    try:
        with together():
            return fit(*arguments, **settings)
    except InputError as error:
        return str(error)


def digest(values):
    return hashlib.sha256(np.asarray(values).tobytes()).hexdigest()


def compared(*arguments, **settings):
    if isinstance(result := shared(*arguments, **settings), str):
        return {"refusal": result}
    alone, flagged = fit(*arguments, **settings)
    return {
        "weights": digest(result[0]),
        "gap": (result[0] - alone).abs().max().item(),
        "same_flags": np.array_equal(result[1], flagged),
    }


def every_method():
    seen = {"auto": compared(Auto())}
    for name, record in records().items():
        if Need.PRETRAINED not in record.needs:
            mask = {"mask": np.ones((3, 3)).tolist()} if Need.MASK in record.needs else {}
            seen[name] = compared(record.method(**mask), needs=record.needs)
    return seen


class Awkward(nn.Module):
    """With dropout, and with a layer that is never used."""

    def __init__(self):
        super().__init__()
        self.unused, self.hidden, self.out = nn.Linear(2, 2), nn.Linear(6, 16), nn.Linear(16, 3)

    def forward(self, x):
        return self.out(nn.functional.dropout(self.hidden(x), 0.5, self.training))


def resumed():
    fitting.CHECKPOINT_SECONDS = 0
    method, folder, epochs = find_record("co-teaching").method(), FOLDER / f"disk-{RANK}", []

    def monitor(run, stage):
        epochs.append(stage.clock.epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return {}

    with contextlib.suppress(KeyboardInterrupt):
        shared(method, Awkward, checkpoint_folder=folder, monitor=monitor)
    wrote = folder.exists()
    weights, _ = shared(method, Awkward, checkpoint_folder=folder, monitor=monitor)
    whole, _ = shared(method, Awkward)
    return {"wrote": wrote, "epochs": epochs, "weights": digest(weights), "whole": digest(whole)}


def streamed():
    class Counted(Images):
        def open(self, *arguments):
            opened.append(1)
            return super().open(*arguments)

    opened = []
    source = Streamed(Counted(pictures()), (1, 6, 6), CPU)
    weights, _ = shared(CE, source=source)
    in_memory, _ = shared(CE, needs=[Need.IMAGES])
    return {"opened": len(opened), "same": torch.equal(weights, in_memory)}


class ByHand(Method):
    """Takes its gradients behind DistributedDataParallel's back."""

    def fit(self, run):
        class Stepping(Stage):
            def update(self, batch, optimisers):
                loss, weights = self.loss(batch), list(self.parameters())
                for weight, slope in zip(weights, torch.autograd.grad(loss, weights), strict=True):
                    weight.grad = slope
                optimisers[0].step()
                return loss

        return run.train(Stepping(run))


def wrappers_left():
    """One that waited for the collector would stop averaging at another moment on each rank."""
    gc.disable()
    shared(find_record("dividemix").method())
    left = sum(type(thing) is nn.parallel.DistributedDataParallel for thing in gc.get_objects())
    gc.enable()
    return left


def command(*words):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            cli.main([*map(str, words)])
        except SystemExit as stopped:
            return {"status": stopped.code, "printed": printed.getvalue()}


def commands():
    X, y = blobs()
    data = FOLDER / f"data-{RANK}.csv"
    pd.DataFrame(X, columns=list("uvwxyz")).assign(label=y).to_csv(data, index=False)
    given = {"ce": ["--method", "ce", "--epochs", 2], "auto": ["--effort", "fast"]}
    seen = {
        name: command("train", data, "--label", "label", "--out", FOLDER / f"{name}-{RANK}", *more)
        for name, more in given.items()
    }
    return seen | {"audit": command("audit", data, "--label", "label", "--out", FOLDER / "audit")}


def unseeded():
    X, y = blobs()
    model = RobustClassifier("ce", epochs=2, random_state=None).fit(X, y)
    model.save(FOLDER / f"saved-{RANK}")
    return digest(model.predict_proba(X))


def batch_norm(precision):
    """The precision is named, since the default for convolutions depends on the CPU."""
    with patch.dict(os.environ, LABELSIEVE_PRECISION=precision):
        return compared(find_record("mean-teacher").method(), "cnn", [Need.IMAGES], epochs=1)


if __name__ == "__main__":
    seen = {
        "wrappers left": wrappers_left(),
        "methods": every_method(),
        "batch norm": batch_norm("float32"),
        "bfloat16": batch_norm("bfloat16"),
        "tiny batches": compared(CE, batch_size=4, epochs=1),
        "resumed": resumed(),
        "streamed": streamed(),
        "other settings": shared(CE, epochs=1 + RANK),
        "by hand": str(shared(ByHand())),
        "commands": commands(),
        "unseeded": unseeded(),
        "digits": shared_and_alone(epochs=5),
    }
    (FOLDER / f"{RANK}.json").write_text(json.dumps(seen))
