import json
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from labelsieve._utils.effort import NORMAL
from labelsieve._utils.errors import InputError
from labelsieve.features import ImageEncoder, TextEncoder, encoders, torch_models
from labelsieve.features.cache import cache_folder
from labelsieve.io.images import Images

pytestmark = pytest.mark.usefixtures("empty_cache")
TEXTS = ["a cat", "", "long " * 100_000, "a cat", "猫 \ud800", "two dogs"]


def pictures():
    rng = np.random.default_rng(0)
    return [Image.fromarray(rng.integers(256, size=(9 * n, 20, 3), dtype="u1")) for n in (1, 2, 3)]


def available(encoder):
    try:
        encoder.folder()
    except InputError:
        pytest.skip(f"{encoder.name} is not cached and cannot be downloaded")
    return encoder


def test_any_text_gets_a_unit_row_of_its_own(tiny_text_encoder, monkeypatch, tmp_path):
    monkeypatch.setenv("LABELSIEVE_PRECISION", "float32")
    encoder = TextEncoder(tiny_text_encoder)
    vectors = encoder.embed(TEXTS)
    assert (vectors.shape, vectors.dtype) == ((6, 32), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    monkeypatch.setenv("LABELSIEVE_CACHE", str(tmp_path / "another"))
    np.testing.assert_allclose(np.vstack([encoder.embed([t]) for t in TEXTS]), vectors, atol=1e-5)
    assert encoder.embed([]).shape == (0, 32)


def test_a_damaged_image_gets_zeros_and_shifts_no_other(tiny_image_encoder):
    encoder, whole = ImageEncoder(tiny_image_encoder), pictures()
    vectors = encoder.embed(Images([whole[0], b"rubbish", *whole[1:]]))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 0, 1, 1], atol=1e-6)
    np.testing.assert_array_equal(encoder.embed(Images(whole)), vectors[[0, 2, 3]])
    np.testing.assert_array_equal(encoder.embed(Images([b"rubbish"])), np.zeros((1, 24)))


def test_cached_rows_are_identical_and_need_no_model(
    tiny_text_encoder, tiny_image_encoder, monkeypatch
):
    images = Images([*pictures(), b"rubbish"])
    jobs = [(TextEncoder(tiny_text_encoder), TEXTS), (ImageEncoder(tiny_image_encoder), images)]
    fresh = [encoder.embed(items).tobytes() for encoder, items in jobs]
    for loader in ("load", "_started"):
        monkeypatch.setattr(encoders, loader, lambda *_: pytest.fail("a model was loaded"))
    assert [encoder.embed(items).tobytes() for encoder, items in jobs] == fresh


def test_the_cache_follows_content_size_and_precision(tiny_image_encoder, tmp_path, monkeypatch):
    def caches_after(*arguments):
        ImageEncoder(*arguments).embed(Images(pictures()))
        return len(list(cache_folder().iterdir()))

    monkeypatch.setenv("LABELSIEVE_PRECISION", "float32")
    copy = shutil.copytree(tiny_image_encoder, tmp_path / "copy")
    assert caches_after(tiny_image_encoder) == caches_after(copy) == 1
    assert caches_after(copy, 32) == 2
    (copy / "config.json").write_text((copy / "config.json").read_text().replace("0.5", "0.25"))
    assert caches_after(copy) == 3
    monkeypatch.setenv("LABELSIEVE_PRECISION", "bfloat16")
    assert caches_after(copy) == 4


def test_weights_under_openclips_name_load_and_a_pickle_beside_them_does_not(
    tiny_image_encoder, tmp_path
):
    folder = shutil.copytree(tiny_image_encoder, tmp_path / "clip")
    (folder / "model.safetensors").rename(folder / "open_clip_model.safetensors")
    (folder / "pytorch_model.bin").write_bytes(b"rubbish")
    images = Images(pictures())
    expected = ImageEncoder(tiny_image_encoder).embed(images)
    np.testing.assert_array_equal(ImageEncoder(folder).embed(images), expected)


@pytest.mark.parametrize(("quick", "activation"), [(True, "QuickGELU"), (False, "GELU")])
def test_clip_gets_the_activation_it_was_trained_with(
    tiny_image_encoder, tmp_path, quick, activation
):
    folder = shutil.copytree(tiny_image_encoder, tmp_path / "clip")
    (folder / "model.safetensors").rename(folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": {"quick_gelu": quick}}))
    assert type(torch_models.image_model(folder, 16).blocks[0].mlp.act).__name__ == activation


def test_a_first_use_is_silent_and_leaves_the_random_state(tiny_text_encoder, tiny_image_encoder):
    script = """
import random, sys, numpy as np, torch
before = random.getstate(), torch.get_rng_state().tolist()
from labelsieve.io.images import Images
from labelsieve.features import ImageEncoder, TextEncoder
TextEncoder(sys.argv[1]).embed(["a"])
ImageEncoder(sys.argv[2]).embed(Images(np.zeros((1, 8, 8))))
assert before == (random.getstate(), torch.get_rng_state().tolist())
"""
    command = [sys.executable, "-c", script, tiny_text_encoder, tiny_image_encoder]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr, result.returncode) == ("", "", 0)


@given(st.lists(st.sampled_from([1, 7, 100, 101, 300]), max_size=60))
def test_batches_cover_all_within_budget_and_resume_alike(lengths):
    lengths = np.array(lengths, dtype=int)
    batches = [batch.tolist() for batch in encoders.batches_by_length(lengths, 256)]
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    assert all(len(b) == 1 or len(b) * lengths[b].max() <= 256 for b in batches)
    assert all(len(set(lengths[batch])) == 1 for batch in batches)
    left = np.setdiff1d(np.arange(len(lengths)), batches[:1])
    resumed = [left[batch].tolist() for batch in encoders.batches_by_length(lengths[left], 256)]
    assert resumed == batches[1:]


def test_only_e5_gets_its_prefix():
    assert TextEncoder("intfloat/multilingual-e5-base").prefix == "query: "
    assert TextEncoder("sentence-transformers/all-MiniLM-L6-v2").prefix == ""


def test_offline_a_missing_model_is_named_and_can_be_supplied(
    tiny_text_encoder, tmp_path, monkeypatch
):
    def no_network(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", no_network)
    encoder = TextEncoder("owner/absent")
    with pytest.raises(InputError, match=r"owner/absent.*LABELSIEVE_MODELS.*--text-encoder"):
        encoder.embed(["a"])
    shutil.copytree(tiny_text_encoder, tmp_path / "owner" / "absent")
    monkeypatch.setenv("LABELSIEVE_MODELS", str(tmp_path))
    assert encoder.embed(["a"]).shape == (1, 32)


def test_unusable_folders_are_refused(tiny_text_encoder, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        TextEncoder(tmp_path / "absent").embed(["a"])
    with pytest.raises(InputError, match="does not hold a timm model"):
        ImageEncoder(tiny_text_encoder).embed(Images(pictures()))
    with pytest.raises(InputError, match="neither a folder nor"):
        ImageEncoder("resnet_eighteen").embed(Images(pictures()))
    copy = shutil.copytree(tiny_text_encoder, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be loaded"):
        TextEncoder(copy).embed(["a"])
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        TextEncoder(copy).embed(["a"])


def test_the_default_text_encoder_knows_meaning(monkeypatch):
    encoder = available(TextEncoder(NORMAL.english_encoders[0]))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)  # once cached, no network
    cat, kitten, tax = encoder.embed(["A cat is asleep.", "The kitten naps.", "Taxes rose again."])
    assert cat @ kitten > cat @ tax + 0.03


def test_the_default_image_encoder_sees_shapes():
    encoder = available(ImageEncoder())
    y, x = np.mgrid[-32:32, -32:32]
    shapes = [x**2 + y**2 < 400, (x - 5) ** 2 + y**2 < 500, x % 8 < 4]
    disc, other_disc, stripes = encoder.embed(Images(np.stack(shapes).astype("u1") * 255))
    assert (encoder.size, len(disc)) == (126, 384)
    assert disc @ other_disc > disc @ stripes + 0.2
