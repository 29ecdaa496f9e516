"""Write outputs so that a kill or a full disk harms nothing, and read them back checked."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path, checksum

if TYPE_CHECKING:
    import numpy as np

    Arrays = Mapping[str, np.ndarray]

FILE = "file"  # the kind of output that is one file; any other kind names a folder's contents
MANIFEST = "labelsieve.json"
_CONFIG = "config.json"
_ARRAYS = "arrays.safetensors"
_PARTIAL = ".labelsieve-partial-"  # starts the name of anything still being written
_READY = ".labelsieve-ready"  # a complete new output, whose files are being moved into place


@dataclass(frozen=True)
class Bundle:
    config: dict[str, Any]
    arrays: dict[str, np.ndarray]
    version: int


def check_output(path: StrPath, kind: str, inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would harm other files."""
    with _writing(path):
        target = as_path(path).resolve()
        replaced = [target, *own_files(target)]
        for source in filter(Path.exists, (as_path(p).resolve() for p in inputs if p is not None)):
            if any(file.exists() and file.samefile(source) for file in replaced):
                raise InputError(f"Writing {path} would replace the input. Choose another output.")
            if source in target.parents:
                raise InputError(
                    f"{path} lies inside the input folder {source}. Choose an output outside it."
                )
        if kind == FILE and target.exists() and not target.is_file():
            raise InputError(f"{path} is not an ordinary file. Give the name of a file to write.")
        if kind != FILE and target.exists():
            _check_replaceable(as_path(path), kind)
        home = next(p for p in (target, *target.parents) if p.exists())
        if home != target and not home.is_dir():
            raise InputError(f"Cannot write {path}: {home} is a file. Choose another output.")
        if not os.access(home, os.W_OK):
            raise InputError(f"Cannot write {path}: {home} is read-only. Choose another output.")


def kind_of(folder: StrPath) -> str | None:
    """None if it is not one of labelsieve's outputs."""
    return (_read_manifest(_current(as_path(folder), MANIFEST)) or {}).get("kind")


def own_files(folder: StrPath) -> list[Path]:
    """The files that labelsieve wrote in `folder`; none if it is not one of its outputs."""
    home = as_path(folder)
    manifest = _read_manifest(_current(home, MANIFEST))
    return [home / name for name in (*manifest["files"], MANIFEST)] if manifest else []


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a path with the same suffix to write to; it becomes `path` if the block succeeds.

    If `path` does not exist yet, the block may write a whole tree of files there instead.
    """
    with atomic_files(path) as (draft,):
        yield draft


@contextmanager
def atomic_files(path: StrPath, *companions: StrPath) -> Iterator[list[Path]]:
    """Like `atomic_file`, with further files that describe the first.

    After a kill a companion may be absent, but it never lies beside a file of another run.
    """
    paths = [as_path(one) for one in (path, *companions)]
    for one in paths:
        check_output(one, FILE)
    targets = [one.resolve() for one in paths]
    with _writing(path), ExitStack() as stack:
        homes = [stack.enter_context(_staging(t.parent, t.name)) for t in targets]
        drafts = [home / one.name for home, one in zip(homes, paths, strict=True)]
        yield drafts
        for draft, target in zip(drafts, targets, strict=True):
            for written in draft.parent.rglob("*"):
                _sync(written)
            if target.exists():
                shutil.copymode(target, draft)
        for target in targets[1:]:
            target.unlink(missing_ok=True)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
            _sync(target.parent)


@contextmanager
def atomic_folder(path: StrPath, kind: str, version: int = 1) -> Iterator[Path]:
    """Yield an empty folder to fill with files; they appear in `path` if the block succeeds.

    One rename commits the new output. An existing folder is never itself replaced, so other
    files in it stay where they are, even while another program has them open.
    """
    check_output(path, kind)
    target = as_path(path).resolve()
    existed = target.exists()
    with _writing(path), _staging(target if existed else target.parent, target.name) as staging:
        yield staging
        files = {file.name: checksum(file) for file in sorted(staging.iterdir())}
        manifest = {"kind": kind, "format_version": version, "files": files}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        for written in (*staging.iterdir(), staging):
            _sync(written)
        if existed:
            _move_in(target)  # finishes the work of a run that was killed after its commit
            staging.rename(target / _READY)
            _move_in(target)
        else:
            staging.rename(target)
            _sync(target.parent)


def save_bundle(
    folder: StrPath, kind: str, version: int, config: Mapping[str, Any], arrays: Arrays
) -> None:
    """Store JSON values and numeric arrays as a folder. Nothing is pickled."""
    with atomic_folder(folder, kind, version) as staging:
        write_bundle(staging, config, arrays)


def write_bundle(staging: Path, config: Mapping[str, Any], arrays: Arrays) -> None:
    """Fill an `atomic_folder` for `load_bundle`, which ignores any other files put there."""
    import numpy as np
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    document = {"config": dict(config), "texts": {}}  # the format has this key
    (staging / _CONFIG).write_text(json.dumps(document), encoding="utf-8")
    try:
        save_file({k: np.asarray(v, order="C") for k, v in arrays.items()}, staging / _ARRAYS)
    except SafetensorError as error:  # how safetensors reports a full disk
        raise OSError(str(error)) from error
    shutil.copymode(staging / _CONFIG, staging / _ARRAYS)


def load_bundle(folder: StrPath, kind: str, version: int) -> Bundle:
    """Read a folder of this kind whose format is `version` or older."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    folder = as_path(folder)
    manifest = _read_manifest(_current(folder, MANIFEST))
    if manifest is None:
        cause = f"its {MANIFEST} is missing or damaged" if folder.is_dir() else "no such folder"
        raise InputError(
            f"{folder} is not a labelsieve {kind}: {cause}. "
            f"Give the folder that the {kind} was saved to, or make it again."
        )
    if manifest["kind"] != kind:
        raise InputError(
            f"{folder} holds a labelsieve {manifest['kind']}. Give the folder of the {kind}."
        )
    if manifest["format_version"] > version:
        raise InputError(
            f"{folder} has format {manifest['format_version']}, newer than the {version} that "
            "this labelsieve reads. Upgrade labelsieve."
        )
    try:
        for name in (_CONFIG, _ARRAYS):
            if checksum(_current(folder, name)) != manifest["files"].get(name):
                raise ValueError(f"{name} is cut short or altered")
        document = json.loads(_current(folder, _CONFIG).read_bytes())
        arrays = load_file(_current(folder, _ARRAYS))
        return Bundle(document["config"], arrays, manifest["format_version"])
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise InputError(
            f"The {kind} in {folder} is damaged ({error}). Copy it afresh or make it again."
        ) from error


def _check_replaceable(folder: Path, kind: str) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and the {kind} needs a folder. Choose another name.")
    manifest = _read_manifest(_current(folder, MANIFEST))
    if manifest and manifest["kind"] == kind:
        return
    if any(not entry.name.startswith(_PARTIAL) for entry in folder.iterdir()):
        held = f"a labelsieve {manifest['kind']}" if manifest else "other files"
        raise InputError(f"{folder} already holds {held}. Choose a new or empty folder.")


def _read_manifest(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        match manifest := json.loads(path.read_bytes()):
            case {"kind": str(), "format_version": int(), "files": dict(files)}:
                # Listed files get replaced and deleted, so a name must not lead out of the folder.
                return manifest if all(Path(name).name == name for name in files) else None
    return None


def _current(folder: Path, name: str) -> Path:
    """Where the newest committed copy of a file is, even if its writer was killed."""
    waiting = folder / _READY / name
    return waiting if waiting.exists() else folder / name


def _move_in(folder: Path) -> None:
    """Move a committed output into place. Safe to repeat from any point."""
    ready = folder / _READY
    if not ready.exists():
        return
    if new := _read_manifest(ready / MANIFEST):
        old = (_read_manifest(folder / MANIFEST) or {}).get("files", {})
        arriving = [name for name in new["files"] if (ready / name).exists()]
        leaving = [name for name in old if name not in new["files"]]
        for file in (folder / name for name in (*arriving, *leaving)):
            if file.is_file() and (found := checksum(file)) != old.get(file.name):
                file.replace(file.with_stem(f"{file.stem}.edited-{found[:8]}"))  # the user's work
        for name in leaving:
            (folder / name).unlink(missing_ok=True)
        for name in (*arriving, MANIFEST):
            (ready / name).replace(folder / name)
    shutil.rmtree(ready)
    _sync(folder)


@contextmanager
def _staging(home: Path, name: str) -> Iterator[Path]:
    """An empty hidden folder in `home`, in place of any that killed runs left for `name`."""
    home.mkdir(parents=True, exist_ok=True)
    prefix = f"{_PARTIAL}{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}-"
    for leftover in list(home.glob(f"{prefix}*")):
        # Renamed first, so that a writer still alive fails instead of committing half a result.
        with suppress(OSError):
            shutil.rmtree(leftover.rename(home / f"{prefix}{uuid.uuid4().hex}"))
    staging = home / f"{prefix}{uuid.uuid4().hex}"
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _writing(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check the free space and permissions there, and try again."
        ) from error


def _sync(path: Path) -> None:
    windows = os.name == "nt"  # which opens no folder, and flushes only what it may write
    if path.is_symlink() or (windows and path.is_dir()):
        return
    descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
