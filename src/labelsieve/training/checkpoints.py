"""A stage's state between two epochs, from which a killed run goes on."""

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve.io.storage import atomic_file
from labelsieve.training.ranks import from_first

FORMAT_VERSION = 1
Record = dict[str, float | int | str]


@dataclass
class Progress:
    """What the loop itself remembers of a stage."""

    history: list[Record] = field(default_factory=list)  # a record for each finished epoch
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights at the chosen epoch
    best_epoch: int = -1


class Checkpoints:
    """A file for each stage of one run. A stage without a file is simply trained again.

    Of several ranks, only the first touches the disk; it sends the others what it reads.
    """

    def __init__(self, home: Path, fingerprint: str, interval: float, on_disk: bool = True) -> None:
        self.folder = home / f"run-{FORMAT_VERSION}-{fingerprint[:24]}"
        self.interval = interval  # seconds; quick epochs are not worth a write each
        self.on_disk = on_disk
        self._written = time.monotonic()

    def save(
        self, number: int, stage: nn.Module, optimisers: Sequence[Optimizer], progress: Progress
    ) -> None:
        if not self.on_disk or time.monotonic() - self._written < self.interval:
            return
        tensors = {f"stage/{name}": value for name, value in stage.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in progress.best.items()}
        for i, optimiser in enumerate(optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{i}/{parameter}/{k}": v for k, v in state.items()}
        copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
        notes = {"history": json.dumps(progress.history), "best": str(progress.best_epoch)}
        with atomic_file(self._file(number)) as draft:
            draft.write_bytes(save(copies, notes))
        self._written = time.monotonic()

    def restore(self, number: int, stage: nn.Module, optimisers: Sequence[Optimizer]) -> Progress:
        if not (stored := from_first(self._read(number) if self.on_disk else None)):
            return Progress()
        notes, tensors = stored

        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        stage.load_state_dict(under("stage/"))
        for i, optimiser in enumerate(optimisers):
            state: dict[int, dict[str, Tensor]] = {}
            for key, value in under(f"optimiser{i}/").items():
                parameter, _, name = key.partition("/")
                state.setdefault(int(parameter), {})[name] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
            for parameter_, moments in optimiser.state.items():
                # Fused steps need each moment laid out in memory as its parameter is.
                for name, value in moments.items():
                    if value.shape == parameter_.shape and value.ndim:
                        moments[name] = parameter_.detach().clone().copy_(value)
        return Progress(json.loads(notes["history"]), under("best/"), int(notes["best"]))

    def discard(self) -> None:
        if self.on_disk:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self, number: int) -> tuple[dict[str, str], dict[str, Tensor]] | None:
        try:
            with safe_open(self._file(number), "pt") as file:
                # Copies: a tensor keeps its file mapped, and Windows cannot replace such a file.
                names = file.keys()
                return file.metadata(), {name: file.get_tensor(name).clone() for name in names}
        except (FileNotFoundError, SafetensorError):
            return None

    def _file(self, number: int) -> Path:
        return self.folder / f"stage-{number}.safetensors"
