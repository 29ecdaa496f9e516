"""A small detector on frozen patch features: a heat map of centres, and a box at every cell."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelsieve._utils.hardware import best_device, fast_dtype
from labelsieve.tasks.boxes.geometry import Drawn, Votes, areas, centres, inside, sides
from labelsieve.training.muon import Muon

CELLS, PIXELS = 2, 4  # along a patch's side
_COLOURS = 3 * PIXELS**2
_WIDTH, _FINE_WIDTH, _POOL = 64, 32, 3
_CROP, _DROPOUT = 0.75, 0.2
_BATCH, _MUON_RATE, _ADAM_RATE = 4, 0.05, 6e-3


class Example(NamedTuple):
    inputs: np.ndarray  # rows × columns of patches × features, of which the last are pixels
    drawn: Drawn  # in cells


def _layer(inputs: int, outputs: int, size: int = 3) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Head(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.entry, self.near = _layer(features, 2 * _WIDTH, 1), _layer(2 * _WIDTH, _WIDTH, 1)
        self.first, self.second = _layer(_WIDTH, _WIDTH), _layer(_WIDTH, _WIDTH)
        self.far = nn.Sequential(_layer(_WIDTH, _WIDTH), _layer(_WIDTH, _WIDTH))
        self.split = _layer(_WIDTH, 20 * CELLS**2, 1)
        self.fine = _layer(20 + _COLOURS // CELLS**2, _FINE_WIDTH)
        self.boxes = nn.Conv2d(_FINE_WIDTH, 7, 1)
        self.classes = nn.Conv2d(features + _WIDTH, classes, 1)
        self.foreground = nn.Conv2d(features, 1, 1)
        self.outputs = self.boxes, self.classes, self.foreground
        for parameter in (p for layer in self.outputs for p in layer.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, inputs: Tensor, present: Tensor, kept: Tensor | int) -> tuple[Tensor, Tensor]:
        """For each cell its heat, offset, size, spread, likeness and foreground; for each patch
        its classes' logits.

        `present` is 0 where a smaller image is padded.
        """
        hidden = self.near(self.entry(inputs * kept)) * present
        hidden = hidden + self.first(hidden) * present
        far = self.far(functional.avg_pool2d(hidden, _POOL, ceil_mode=True))
        far = functional.interpolate(far, scale_factor=_POOL)
        hidden = hidden + far[..., : hidden.shape[2], : hidden.shape[3]] * present
        hidden = hidden + self.second(hidden)
        fine = torch.cat([self.split(hidden) * present, inputs[:, -_COLOURS:]], 1)
        fine = self.fine(functional.pixel_shuffle(fine, CELLS))
        logits = self.classes(torch.cat([inputs, hidden], 1))
        foreground = functional.interpolate(self.foreground(inputs).float(), scale_factor=CELLS)
        with torch.autocast(inputs.device.type, enabled=False):
            return torch.cat([self.boxes(fine.float()), foreground], 1), logits.float()

    def run(
        self, inputs: Sequence[np.ndarray], rng: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        device = self.boxes.weight.device
        dtype = torch.bfloat16 if fast_dtype(device) == torch.bfloat16 else torch.float32
        batch = _stacked(inputs).to(device, dtype)
        present = _stacked([np.ones_like(one[..., :1]) for one in inputs]).to(device, dtype)
        kept: Tensor | int = 1
        if rng:  # dropout that leaves torch's own generator alone
            drawn = rng.random((len(batch), batch.shape[3], 1, 1)) > _DROPOUT
            kept = torch.from_numpy(drawn / (1 - _DROPOUT)).to(dtype).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            cells, logits = self(batch.permute(0, 3, 1, 2), present.permute(0, 3, 1, 2), kept)
        return cells.permute(0, 2, 3, 1), logits.permute(0, 2, 3, 1)

    @torch.inference_mode()
    def votes(self, inputs: np.ndarray, size: np.ndarray) -> Votes:
        """One for each cell, in the pixels of an image of this `size`."""
        (cells,), (logits,) = self.run([inputs])
        scale = np.tile(size / cells.shape[1::-1], 2).astype(np.float32)
        corners = _corners(cells, _places(*cells.shape[:2]).to(cells.device)).flatten(0, 1)
        classes = logits.softmax(2).repeat_interleave(CELLS, 0).repeat_interleave(CELLS, 1)
        rest = (
            (cells[..., 0] - 3).sigmoid(),
            classes,
            (cells[..., 6] - 2).sigmoid(),
            (cells[..., 5] - 2).exp(),
        )
        found = (one.flatten(0, 1).cpu().numpy() for one in rest)
        return Votes(inside(corners.cpu().numpy() * scale, size.astype(np.float32)), *found)


def colours(pixels: np.ndarray) -> np.ndarray:
    """For each patch, in the order in which `pixel_shuffle` deals them out to its cells."""
    rows, columns = np.array(pixels.shape[:2]) // PIXELS
    values = (pixels - pixels.mean((0, 1), np.float32)).reshape(
        rows, CELLS, -1, columns, CELLS, PIXELS // CELLS, 3
    )
    return values.transpose(0, 3, 2, 5, 6, 1, 4).reshape(rows, columns, -1) / (pixels.std() + 8)


def fit(
    example: Callable[[int], Example],
    order: np.ndarray,
    classes: int,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> Head:
    """One pass over the rows in `order`, which repeats them."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**32)))
        head = Head(example(order[0]).inputs.shape[2], classes)
    head.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    outputs = {layer.weight for layer in head.outputs}
    hidden = {p: None for p in head.parameters() if p.ndim > 1 and p not in outputs}
    rest = [p for p in head.parameters() if p not in hidden]
    optimisers = Muon(hidden, _MUON_RATE), torch.optim.AdamW(rest, _ADAM_RATE, fused=True)
    for start in range(0, len(order), _BATCH):
        done = (start + _BATCH / 2) / (len(order) + _BATCH)
        for optimiser, rate in zip(optimisers, (_MUON_RATE, _ADAM_RATE), strict=True):
            optimiser.param_groups[0]["lr"] = rate * min(done / 0.03, 1, (1 - done) / 0.8)
        batch = [_cropped(example(row), rng) for row in order[start : start + _BATCH]]
        _loss(head, batch, rng).backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        advance(len(batch))
    return head.eval()


def _cropped(example: Example, rng: np.random.Generator) -> Example:
    """It shows objects that a border cuts, even where nobody drew boxes around such."""
    inputs, (corners, codes, crowds) = example
    grid = np.array(inputs.shape[1::-1])
    size = np.ceil(_CROP * grid).astype(int)
    left, top = start = (rng.uniform(-0.5, 1.5, 2).clip(0, 1) * (grid - size)).round().astype(int)
    cut, crowds = (
        inside(one - CELLS * np.tile(start, 2), CELLS * size) for one in (corners, crowds)
    )
    kept = areas(cut) > 0.2 * areas(corners)
    inputs = inputs[top : top + size[1], left : left + size[0]]
    return Example(inputs, Drawn(cut[kept], codes[kept], np.vstack([crowds, cut[~kept]])))


def _loss(head: Head, batch: list[Example], rng: np.random.Generator) -> Tensor:
    cells, logits = head.run([one.inputs for one in batch], rng)
    targets = _stacked([_targets(one) for one in batch]).to(cells.device)
    heat, counted, weights = targets[..., :3].unbind(3)
    loss = functional.binary_cross_entropy_with_logits(
        cells[..., 0] - 3, heat, counted, reduction="sum"
    )
    boxed, foreground = targets[..., 8], cells[..., 7]
    loss = loss + 0.1 * functional.binary_cross_entropy_with_logits(
        foreground, (weights > 0).float(), counted, reduction="sum"
    )
    # The likeness learns nothing where an unboxed patch looks like those in boxes.
    known = counted * torch.maximum(boxed, (-4 * (foreground.detach() + 3.5)).sigmoid())
    loss = loss + functional.binary_cross_entropy_with_logits(
        cells[..., 6] - 2, heat, known, reduction="sum"
    )
    image, down, across = weights.nonzero(as_tuple=True)
    own, wanted = cells[image, down, across], targets[image, down, across]
    corners = _corners(own, torch.stack([across, down], 1) + 0.5)
    side = (wanted[:, 6:8] - wanted[:, 4:6] + 1).repeat(1, 2)
    error = ((corners - wanted[:, 4:8]).abs() / side).mean(1)
    spread = own[:, 5] - 2  # of a Laplace distribution, as a logarithm
    surprise = functional.cross_entropy(
        logits[image, down // CELLS, across // CELLS], wanted[:, 3].long(), reduction="none"
    )
    by_cell = 30 * error + 0.5 * (error.detach() / spread.exp() + spread) + surprise
    return (loss + wanted[:, 2] @ by_cell) / len(batch)


def _targets(example: Example) -> np.ndarray:
    """For each cell its heat and whether that counts; its box's weight, class, corners, reach."""
    corners, codes, crowds = example.drawn
    rows, columns = CELLS * np.array(example.inputs.shape[:2])
    across, down = np.arange(columns) + 0.5, np.arange(rows) + 0.5
    targets = np.zeros((rows, columns, 9), np.float32)
    targets[..., 1] = 1
    for left, top, right, bottom in crowds.round().astype(int):
        targets[top:bottom, left:right, 1] = 0
    if not len(corners):
        return targets

    def distances(widths: np.ndarray) -> np.ndarray:
        """Boxes × cells: squared, and 0 at the cell that holds the centre."""
        x, y = (
            (((places - centres(corners)[:, [axis]]) / widths[:, [axis]]) ** 2).astype(np.float32)
            for axis, places in enumerate((across, down))
        )
        return (y - y.min(1, keepdims=True))[:, :, None] + (x - x.min(1, keepdims=True))[:, None]

    targets[..., 0] = np.exp(-distances((sides(corners) / 8).clip(0.7, 2.5)).min(0) / 2)
    far = distances((sides(corners) / 5).clip(0.7))
    owners, nearest = far.argmin(0), far.min(0)
    weights = np.exp(-nearest.clip(max=9) / 2) * (nearest < 4)
    targets[..., 1] = np.maximum(targets[..., 1], weights > 0)
    targets[..., 2] = weights / np.bincount(owners.ravel(), weights.ravel())[owners].clip(1e-6)
    targets[..., 3], targets[..., 4:8] = codes[owners], corners[owners]
    targets[..., 8] = nearest < 6.25
    return targets


def _corners(cells: Tensor, places: Tensor) -> Tensor:
    halves = (cells[..., 3:5] + 1.2).clamp(max=6).exp()
    middles = places + cells[..., 1:3] * (halves.detach() + 1) / 2
    return torch.cat([middles - halves, middles + halves], -1)


def _places(rows: int, columns: int) -> Tensor:
    grid = torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy")
    return torch.stack(grid, 2) + 0.5


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    """Padded with zeros to the largest."""
    stack = np.zeros((len(arrays), *np.max([one.shape for one in arrays], 0)), arrays[0].dtype)
    for place, one in zip(stack, arrays, strict=True):
        place[: one.shape[0], : one.shape[1]] = one
    return torch.from_numpy(stack)
