"""Finding a pretrained model's files: in a folder, in the hub's local cache, or on the hub."""

import hashlib
import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from labelsieve._utils.errors import InputError, is_full_disk
from labelsieve._utils.paths import as_path, cache_root, checksum
from labelsieve._utils.progress import import_rich, progress

WEIGHTS = ("*.safetensors",)
TIMM_WEIGHTS = "model.safetensors"
SETTINGS = ("*.json", "*.txt", "*.model")  # configuration and tokeniser: data, never code
_MODULES = "modules.json"  # how sentence-transformers pools a text's tokens
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
_SLOW_TO_HASH = 2**24  # bytes
_TALKATIVE = ("huggingface_hub", "sentence_transformers", "timm", "transformers")


def find_model(name: str, option: str) -> Path:
    """The folder with the files of `name`, which is a folder itself or a repository on the hub."""
    candidates = [as_path(name)]
    if models := os.environ.get("LABELSIEVE_MODELS"):
        candidates.append(as_path(models) / name)
    folder = next((path for path in candidates if path.is_dir()), None)
    if folder is None:
        if candidates[0].is_absolute() or name.startswith((".", "~")):
            raise InputError(
                f"The encoder folder {name} does not exist. Put the model there, "
                f"or give {option} another folder or a model's name."
            )
        folder = _from_hub(name, option)
    pickled = [path.parent for path in folder.rglob("pytorch_model.bin")]
    if not all(map(_has_weights, [folder, *pickled])):
        raise InputError(
            f"The encoder {name} has no weights in the safetensors format, the only one that is "
            f"loaded. Convert its weights, or give {option} another model."
        )
    if lacking := _lacking(folder):
        raise InputError(
            f"The encoder {name} lacks {lacking}. Fetch all of the model's files into {folder}, "
            f"or give {option} another model."
        )
    return folder.resolve()


def timm_repository(name: str, option: str) -> str:
    if Path(name).name != name or Path(name).is_absolute():  # a folder, or owner/model
        return name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if "." in name:
        return f"timm/{name}"
    with hushed():
        import timm

    config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    if config is None or not config.hf_hub_id:
        raise InputError(
            f"{name!r} is neither a folder nor a pretrained timm model. Give {option} "
            "a folder or a name from timm.list_pretrained()."
        )
    return config.hf_hub_id


def timm_settings(folder: Path, option: str, weights: str = TIMM_WEIGHTS) -> tuple[str, int, bool]:
    """The architecture, the size that it was trained at, and whether it is built for one size."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        inputs = config.get("pretrained_cfg", config)
        (folder / weights).stat()  # without this name, timm might pick a pickle
        size = int(inputs["input_size"][-1])
        return config["architecture"], size, bool(inputs.get("fixed_input_size"))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{folder} does not hold a timm model. Give {option} a timm model's name, or "
            "a folder with the config.json and model.safetensors that timm writes."
        ) from error


def fingerprint(folder: Path, patterns: tuple[str, ...] = WEIGHTS + SETTINGS) -> str:
    """A hash of the model's files that does not depend on where the folder is."""
    digest = hashlib.sha256()
    names = {path.relative_to(folder) for pattern in patterns for path in folder.rglob(pattern)}
    for name in sorted(path.as_posix() for path in names):
        if not name.startswith(".") and (folder / name).is_file():
            status = (folder / name).stat()
            digest.update(os.fsencode(name))
            times = status.st_mtime_ns, status.st_ctime_ns
            digest.update(_file_hash(folder / name, status.st_size, *times))
    return digest.hexdigest()


@contextmanager
def hushed() -> Iterator[None]:
    """Keep the model libraries' notices off the terminal, and restore their settings after."""
    import_rich()  # before they do
    with ExitStack() as stack:
        for logger in map(logging.getLogger, _TALKATIVE):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        from huggingface_hub import utils

        if not utils.are_progress_bars_disabled():
            utils.disable_progress_bars()
            stack.callback(utils.enable_progress_bars)
        yield


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # its first import resets the level that `hushed` chose
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@cache
def _file_hash(path: Path, size: int, *times: int) -> bytes:
    """A large file's hash is kept in the cache. `size` and `times` make a changed file miss it."""
    name = hashlib.sha256(ascii((str(path), size, times)).encode()).hexdigest()[:32]
    kept = cache_root() / "hashes" / name
    with suppress(OSError, ValueError):
        if len(known := bytes.fromhex(kept.read_text())) == hashlib.sha256().digest_size:
            return known
    found = checksum(path)
    if size > _SLOW_TO_HASH:
        with suppress(OSError):
            kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept.write_text(found)
    return bytes.fromhex(found)


def _has_weights(folder: Path) -> bool:
    return any(folder.glob(WEIGHTS[0]))


def _reads_text(config: Any) -> bool:
    """A speech model has a vocabulary too, but only to write."""
    keys = set(config) if isinstance(config, dict) else set()
    return "vocab_size" in keys and not keys & {"num_mel_bins", "conv_dim"}


def _lacking(folder: Path) -> str | None:
    """What a text model lacks. Without a vocabulary it would load, and know no word."""
    config = _read_json(folder / "config.json")
    if not _reads_text(config):
        return None
    reads_bytes = "ByT5" in str(config.get("tokenizer_class"))
    if not reads_bytes and not any(any(folder.glob(name)) for name in _VOCABULARIES):
        return "its tokenizer's files, such as tokenizer.json"
    for module in _read_json(folder / _MODULES) or ():
        kind, home = module["type"].rpartition(".")[2], folder / module["path"]
        if kind in ("Pooling", "Dense") and not (home / "config.json").is_file():
            return f"the folder {module['path']}"
        if kind == "Dense" and not any(home.glob("*model.*")):
            return f"the weights in {module['path']}"
    return None


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):  # whoever loads the model reports it
        return None


def _snapshot(name: str) -> Path | None:
    """The model's folder in the hub's cache, whose client takes a tenth of a second to import."""
    from huggingface_hub import constants

    home = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    with suppress(OSError, ValueError):
        folder = home / "snapshots" / (home / "refs" / "main").read_text()
        return folder if (folder / "config.json").is_file() else None
    return None


def _from_hub(name: str, option: str) -> Path:
    # Other programs fill the same cache, with only the files that they need.
    if (cached := _snapshot(name)) and _has_weights(cached) and not _lacking(cached):
        known_absent = cached.parents[1] / ".no_exist" / cached.name / _MODULES
        is_text = _reads_text(_read_json(cached / "config.json"))
        if not is_text or (cached / _MODULES).is_file() or known_absent.is_file():
            return cached
    try:
        with hushed():
            return _download(name, option)
    except InputError:
        raise
    except Exception as error:  # the hub client passes on the errors of its HTTP library
        if cached and _has_weights(cached) and not _lacking(cached):
            return cached
        raise InputError(_why_not_downloaded(name, option, error, cached)) from error


def _download(name: str, option: str) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    # Weights come last, so a folder that has them is not an interrupted download.
    with progress(f"Downloading {name}"):
        for patterns in (SETTINGS, WEIGHTS):
            folder = Path(
                snapshot_download(
                    name, allow_patterns=list(patterns), ignore_patterns=_OTHER_RUNTIMES
                )
            )
            if not (folder / "config.json").is_file():
                raise InputError(
                    f"The model {name} is of a kind that is not supported: it has no config.json. "
                    f"Give {option} a model for transformers or timm."
                )
    if not (folder / _MODULES).exists():
        with suppress(Exception):  # the cache then records that there is none
            hf_hub_download(name, _MODULES)
    return folder


def _why_not_downloaded(name: str, option: str, error: Exception, cached: Path | None) -> str:
    from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

    causes = (error, error.__cause__)
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        return (
            f"The model {name} is gated. Accept its terms on its page at Hugging Face and log in "
            f"with `hf auth login`, or give {option} another model."
        )
    if any(isinstance(cause, RepositoryNotFoundError | HFValidationError) for cause in causes):
        return (
            f"{name} is neither a folder nor a public model at Hugging Face. Check the name given "
            f"to {option}; for a private model, log in with `hf auth login`."
        )
    if is_full_disk(error):
        return f"The disk is too full to download {name}. Free some space, or set HF_HOME."
    lacking = cached and _lacking(cached)
    state = f"lacks {lacking} in this machine's cache" if lacking else "is not on this machine"
    return (
        f"The model {name} {state} and could not be downloaded "
        f"({type(error).__name__}). Check the name and the network. To work offline, run "
        f"`hf download {name} --local-dir MODELS/{name}` on a connected machine, copy MODELS "
        f"here and set LABELSIEVE_MODELS to it, or give {option} the model's own folder."
    )
