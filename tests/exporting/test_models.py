"""Whole models, from `fit` to an exported folder."""

import io
import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.dummy import DummyClassifier

import labelsieve
from labelsieve import InputError, RobustClassifier, RobustRegressor
from labelsieve.api import exporting
from labelsieve.features import ImageEncoder

FIXTURES = Path(__file__).parents[1] / "formats" / "fixtures"
TRUTH = np.arange(60) % 3
NAMES = np.array(["cat", "dog", "owl"])
TEXTS = [f"{'a very ' * (i % 5)}small {NAMES[i % 3]}, number {i}" for i in range(60)]


@pytest.fixture(autouse=True)
def on_a_cpu(monkeypatch):
    monkeypatch.setenv("LABELSIEVE_DEVICE", "cpu")
    monkeypatch.delenv("LABELSIEVE_PRECISION", raising=False)


@pytest.fixture
def agrees(served, tmp_path):
    """Exports a classifier and compares the two. Gives the names of the inputs."""

    def compare(model, X, columns=None, atol=1e-4):
        metadata = labelsieve.export(model, tmp_path / "out")
        labels, probabilities = served(tmp_path / "out", columns or X)
        np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=atol)
        assert labels.tolist() == [metadata["classes"][i] for i in probabilities.argmax(axis=1)]
        assert metadata["classes"] == list(map(str, model.classes_))
        return [one["name"] for one in metadata["inputs"]]

    return compare


def test_the_command_writes_a_table_model_that_describes_itself(command, pets, served, tmp_path):
    pets = pets.assign(day=[f"2024-0{1 + i % 3}-1{i % 7}" for i in range(120)])
    pets = pets.assign(x=pets["x"].mask(pets.index % 9 == 0)).rename(columns={"y": "label"})
    pets.to_csv("pets.csv", index=False)
    command("train", "pets.csv", "--label", "kind", "--effort", "fast", "--out", "model")
    assert "model.onnx" in command("export", "model", "--out", "out")
    command("predict", "model", "pets.csv", "--out", "predicted.csv")
    predicted, (labels, probabilities) = (
        pd.read_csv("predicted.csv"),
        served(tmp_path / "out", pets),
    )
    assert labels.tolist() == predicted["predicted"].tolist()
    np.testing.assert_allclose(probabilities, predicted.filter(regex="^p_"), atol=1e-4)
    assert [one.shape for one in served(tmp_path / "out", pets[:0])] == [(0,), (0, 3)]
    onnx.checker.check_model(model := onnx.load("out/model.onnx"))
    metadata = json.loads(Path("out/metadata.json").read_text())
    assert {one.key: json.loads(one.value) for one in model.metadata_props} == metadata
    assert [one.name for one in model.graph.input] == ["day", "label", "note", "x", "z"]
    assert [one.name for one in model.graph.output] == ["label_", "probabilities"]
    assert "already holds a labelsieve model" in command(
        "export", "model", "--out", "model", status=2
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_array_is_one_input(agrees, blobs, form):
    X, y, _ = blobs(60)
    X[:, 4] = 0
    model = RobustClassifier(effort="fast").fit(form(X), y)
    X[::4, 1] = np.nan
    assert agrees(model, form(X), {"features": X}) == ["features"]


def test_two_encoders_share_a_tokenizer(agrees, tiny_text_encoder, tmp_path):
    (tmp_path / "e5-small").symlink_to(tiny_text_encoder)  # which takes a prefix
    encoders = [str(tmp_path / "e5-small"), tiny_text_encoder]
    model = RobustClassifier(text_encoder=encoders, effort="fast").fit(TEXTS, NAMES[TRUTH])
    texts = [*TEXTS[:6], "", " An\xa0OWL ", "cat dog " * 99, "owl" + " " * 3000 + "cat"]
    assert agrees(model, texts, {"text": texts}, 5e-3) == ["text", "input_ids", "attention_mask"]
    assert [file.name for file in tmp_path.glob("out/tok*")] == ["tokenizer.json"]


def test_a_pair_of_texts_beside_a_table(agrees, tiny_text_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_LARGEST_INLINE", 0)
    X = pd.DataFrame({"a": TEXTS, "b": np.roll(TEXTS, 3), "size": TRUTH + np.linspace(0, 2, 60)})
    model = RobustClassifier(text_encoder=tiny_text_encoder, effort="fast").fit(X, TRUTH)
    assert {"a_input_ids", "b_attention_mask", "size"} < set(agrees(model, X[:9], atol=5e-3))
    assert (tmp_path / "out" / "model.onnx.data").stat().st_size > 10_000


def test_images_of_another_size(agrees, dinov2, monkeypatch):
    monkeypatch.setattr(ImageEncoder, "size", 28)
    rng = np.random.default_rng(0)
    images = (rng.integers(150, size=(60, 9, 9, 3)) + 99 * np.eye(3)[TRUTH, None, None]).astype(
        "u1"
    )
    new = images[:6].repeat(5, axis=1)
    Image.fromarray(np.tile(images[0], (30, 40, 1))).save(photo := io.BytesIO(), "JPEG")
    for encoder in (str(dinov2), "pixels"):
        model = RobustClassifier(image_encoder=encoder, effort="fast").fit(images, TRUTH)
        assert agrees(model, new, {"image": new}, 5e-3) == ["image"]
        jpeg, pixels = [photo.getvalue()], np.asarray(Image.open(photo))[None]
        np.testing.assert_array_equal(model.predict_proba(jpeg), model.predict_proba(pixels))


def test_the_networks_of_a_named_method(agrees):
    X = pd.DataFrame({"text": TEXTS, "size": TRUTH + np.linspace(0, 2, 60)})
    model = RobustClassifier(
        "co-teaching", epochs=2, text_encoder="none", options={"noise_rate": 0.1}
    )
    assert agrees(model.fit(X, TRUTH), X) == ["size", "text"]


@pytest.mark.parametrize("name", ["auto", "named"])
def test_a_model_of_format_1(agrees, name):
    folder = FIXTURES / "model-1"
    X = pd.read_csv(folder / "tickets.csv")
    agrees(labelsieve.load(folder / name), X.fillna(dict.fromkeys(X.select_dtypes("str"), "")))


def test_numbers_and_sets_as_labels(blobs, served, tmp_path):
    X, y, _ = blobs(120)
    regressor = RobustRegressor(effort="fast").fit(X, 1e9 + X[:, 0] * X[:, 1])
    labelsieve.export(regressor, tmp_path / "out")
    (values,) = served(tmp_path / "out", {"features": X})
    np.testing.assert_allclose(values - 1e9, regressor.predict(X) - 1e9, atol=1e-2)
    model = RobustClassifier(task="multilabel", effort="fast")
    model.fit(X, (np.eye(3, dtype=bool)[y] | (X[:, 3:] > 1)).astype(int))
    labelsieve.export(model, tmp_path / "out")
    marks, probabilities = served(tmp_path / "out", {"features": X})
    np.testing.assert_array_equal(marks, model.predict(X))
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)


def test_what_cannot_be_exported_is_named(blobs, tiny_image_encoder, tmp_path):
    X, y, _ = blobs(60)
    images = np.random.default_rng(0).integers(256, size=(60, 8, 8, 3), dtype="u1")
    pairs = pd.DataFrame({"a": TEXTS, "b": np.roll(TEXTS, 1)})
    fast, named = {"effort": "fast"}, {"epochs": 1, "options": {"noise_rate": 0.1}}
    models = {
        "This RobustClassifier": RobustClassifier(),
        "Your DummyClassifier": RobustClassifier("plain", estimator=DummyClassifier()).fit(X, y),
        "tiny-image-encoder": RobustClassifier(image_encoder=tiny_image_encoder, **fast).fit(
            images, y
        ),
        "network 'cnn'": RobustClassifier("co-teaching", network="cnn", **named).fit(images, y),
        "model of preference": RobustClassifier(task="preference", text_encoder="none", **fast).fit(
            pairs, np.array(["a", "b"])[y % 2]
        ),
    }
    models["weak-label model"] = FIXTURES / "weak-model-1" / "nnpu"
    models["network 'transformer'"] = FIXTURES / "text-model-2" / "model"
    models["sounds"] = FIXTURES / "sound-model-2" / "model"
    for name, model in models.items():
        with pytest.raises(InputError, match=f"{name}.* cannot be exported"):
            labelsieve.export(model, tmp_path / "out")
    assert not list(tmp_path.iterdir())
