import errno
import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import constants, errors

from labelsieve._utils import hub
from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import find_model
from labelsieve.features import TextEncoder

NAME = "owner/model"


def fail_with(monkeypatch, error):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=error))


@pytest.fixture
def snapshot(tmp_path, monkeypatch, tiny_text_encoder):
    """The hub's cache as `AutoModel.from_pretrained` leaves it: weights, and no tokenizer."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock())
    folder = tmp_path / "models--owner--model" / "snapshots" / ("a" * 40)
    shutil.copytree(tiny_text_encoder, folder, ignore=shutil.ignore_patterns("tok*", "vocab*"))
    (folder.parents[1] / "refs").mkdir()
    (folder.parents[1] / "refs" / "main").write_text(folder.name)
    return folder


def test_a_cache_without_the_tokenizer_is_completed(snapshot, tiny_text_encoder, monkeypatch):
    def download(*arguments, **options):
        return shutil.copytree(tiny_text_encoder, snapshot, dirs_exist_ok=True)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    cat, dog = TextEncoder(NAME).embed(["cat", "dog"])
    assert (cat != dog).any()
    fail_with(monkeypatch, ConnectionError)
    assert find_model(NAME, "--text-encoder") == snapshot.resolve()


@pytest.mark.parametrize("by_name", [True, False])
def test_a_missing_tokenizer_is_named(snapshot, monkeypatch, by_name):
    fail_with(monkeypatch, ConnectionError)
    with pytest.raises(InputError, match="lacks its tokenizer"):
        TextEncoder(NAME if by_name else snapshot).embed(["cat"])


def test_a_missing_pooling_layer_is_named(tiny_text_encoder, tmp_path):
    folder = Path(shutil.copytree(tiny_text_encoder, tmp_path / "copy"))
    modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
    (folder / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match="lacks the folder 1_Pooling"):
        find_model(str(folder), "--text-encoder")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (errors.GatedRepoError("", response=Mock(headers={})), "is gated. Accept its terms"),
        (errors.RepositoryNotFoundError("", response=Mock(headers={})), "nor a public model"),
        (OSError(errno.ENOSPC, "full"), "disk is too full"),
    ],
)
def test_a_failed_download_names_its_cause(monkeypatch, error, cause):
    fail_with(monkeypatch, error)
    with pytest.raises(InputError, match=cause):
        find_model("owner/absent", "--text-encoder")


def test_a_repository_of_another_kind_is_not_blamed_on_the_network(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(return_value=tmp_path))
    with pytest.raises(InputError, match="not supported"):
        find_model("owner/absent", "--text-encoder")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"auto_map": {"AutoModel": "own.Own"}, "architectures": ["Own"]}, "code of its own"),
        ({"model_type": "from-the-future"}, "does not know its type"),
        ({"architecture": "resnet18"}, "reads images"),
    ],
)
def test_an_unsupported_model_is_named_as_such(tiny_text_encoder, tmp_path, change, cause):
    config = Path(shutil.copytree(tiny_text_encoder, tmp_path / "copy"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_bytes()) | change))
    with pytest.raises(InputError, match=f"not supported: .*{cause}"):
        TextEncoder(config.parent).embed(["cat"])


def test_a_kept_hash_is_used_until_the_file_changes_or_it_is_damaged(tmp_path, monkeypatch):
    def in_a_new_process():
        hub._file_hash.cache_clear()
        return hub.fingerprint(tmp_path)

    monkeypatch.setenv("LABELSIEVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hub, "_SLOW_TO_HASH", 0)
    (weights := tmp_path / "model.safetensors").write_bytes(b"first")
    first = in_a_new_process()
    with monkeypatch.context() as patched:
        patched.setattr(hub, "checksum", None)
        assert in_a_new_process() == first
    (kept,) = (tmp_path / "cache" / "hashes").iterdir()
    for damage in (b"", b"ab", bytes(64), b"\xff" * 64):
        kept.write_bytes(damage)
        assert in_a_new_process() == first
    weights.write_bytes(b"second")
    assert in_a_new_process() != first
