"""The device, the precision and the threads that suit this machine."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from labelsieve._utils.errors import InputError
from labelsieve._utils.startup import import_library

if TYPE_CHECKING:
    import torch

PRECISIONS = ("float32", "bfloat16", "float16")
# Of the drivers for CUDA, Jetson, ROCm and WSL.
_GPU_FILES = [Path("/dev", name) for name in ("nvidiactl", "nvmap", "kfd", "dxg")]
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def torchrun_rank() -> int | None:
    """This process's number, if torchrun started it as one of several."""
    several = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    return int(os.environ["RANK"]) if several else None


def is_first_rank() -> bool:
    """Whether this process is the one that writes. A process on its own is."""
    return not torchrun_rank()


def best_device() -> torch.device:
    """CUDA, else MPS, else the CPU, unless LABELSIEVE_DEVICE names a device."""
    import torch

    name = os.environ.get("LABELSIEVE_DEVICE")
    if torchrun_rank() is not None and name in (None, "", "cuda") and torch.cuda.is_available():
        if (index := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise InputError("torchrun started more processes than GPUs. Lower --nproc-per-node.")
        return torch.device("cuda", index)
    if name:
        try:
            torch.ones(1, device=name).item()
        except Exception as error:  # each absent backend fails with an error of its own
            raise InputError(
                f"LABELSIEVE_DEVICE is {name!r}, which PyTorch cannot use on this machine. "
                "Unset it, or name a device that is present, such as cpu, cuda, cuda:1 or mps."
            ) from error
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def is_on_cpu() -> bool:
    """Whether `best_device` is the CPU. PyTorch is slow to import, so it is asked only in doubt."""
    if name := os.environ.get("LABELSIEVE_DEVICE"):
        return name == "cpu" or best_device().type == "cpu"
    windows_driver = Path(os.environ.get("SYSTEMROOT", "/"), "System32", "nvcuda.dll")
    may_have_gpu = sys.platform == "darwin" or any(map(Path.exists, (*_GPU_FILES, windows_driver)))
    return not may_have_gpu or best_device().type == "cpu"


def graph_precision(integers: bool) -> str | None:
    """The precision of an encoder in ONNX Runtime, or None where PyTorch has to run it."""
    chosen = os.environ.get("LABELSIEVE_PRECISION")
    if chosen not in (None, "", "float32") or not is_on_cpu():
        return None
    return "int8" if integers and not chosen else "float32"


def cpu_threads() -> int:
    """The cores that this process may use, within OMP_NUM_THREADS."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(limit)) if limit.isdecimal() and int(limit) else cpu_count()


def memory_bytes(device: torch.device) -> int:
    """All of the GPU's memory, or else of the machine's or its container's, and the swap."""
    import psutil
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    total: int = psutil.virtual_memory().total
    total = min(total, int(limit)) if limit.isdecimal() else total
    # psutil also reads how busy the swap is, which fails in sandboxes and on some Windows systems.
    with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        total += psutil.swap_memory().total
    return total


def fast_dtype(device: torch.device | str) -> torch.dtype:
    """Reduced precision where the device has it in hardware, unless LABELSIEVE_PRECISION is set.

    Emulated bfloat16 is several times slower than float32. The choice follows capability flags
    and not a timing, so that one machine always gives the same output.
    """
    import torch

    if name := os.environ.get("LABELSIEVE_PRECISION"):
        if name not in PRECISIONS:
            raise InputError(
                f"LABELSIEVE_PRECISION is {name!r}. Unset it, or use: {', '.join(PRECISIONS)}."
            )
        return getattr(torch, name)
    device = torch.device(device)
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        if generation >= 7:  # tensor cores came with 7, and their bfloat16 with 8
            return torch.bfloat16 if generation >= 8 else torch.float16
    # Every CPU with AMX has this flag too.
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


@contextmanager
def openmp_library(name: str) -> Iterator[ModuleType]:
    """LightGBM or faiss, for the block.

    On macOS each has another copy of OpenMP than torch's, whose worker threads crash beside it.
    """
    from threadpoolctl import threadpool_limits

    on_mac = sys.platform == "darwin"
    if on_mac:  # or the second copy aborts the process; scikit-learn sets this too
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
    try:
        library = import_library(name)
    except OSError as error:
        if "libomp" not in str(error):
            raise
        raise InputError(
            f"{name} needs the OpenMP library, which macOS lacks. Run: brew install libomp"
        ) from error
    with threadpool_limits(1, "openmp") if on_mac and "torch" in sys.modules else nullcontext():
        yield library
