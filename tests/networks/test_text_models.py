import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.networks import NetworkFactory
from labelsieve.networks.text_models import PADDING, PREFIX, Tokenizer

CPU = torch.device("cpu")
QUICK = {"learning_rate": 0.01, "noise_rate": 0.1}


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setenv("LABELSIEVE_PRECISION", "float32")


@pytest.fixture
def copied(tiny_text_encoder, tmp_path):
    return shutil.copytree(tiny_text_encoder, tmp_path / "transformer")


def sentences(rows=90, seed=0):
    """Each class has letters of its own."""
    rng, truth = np.random.default_rng(seed), np.arange(rows) % 3
    letters = [list("abcdef"), list("ghijkl"), list("mnopqr")]
    words = ([rng.choice(letters[k], 3) for _ in range(rng.integers(4, 9))] for k in truth)
    return [" ".join(map("".join, text)) for text in words], truth


def test_a_fine_tuned_model_learns_and_loads_without_the_transformers_files(copied, tmp_path):
    (X, y), (X_new, y_new) = sentences(), sentences(30, seed=1)
    model = RobustClassifier("co-teaching", network=copied, pretrained=True, options=QUICK)
    assert model.set_params(epochs=4).fit(X, y).score(X_new, y_new) > 0.9
    name = "embeddings.word_embeddings.weight"
    tuned = model.trained_.model.weights[0].arrays[f"body.model.{name}"]
    assert 0 < abs(tuned - load_file(copied / "model.safetensors")[name].numpy()).max() < 0.3
    model.save(tmp_path / "model")
    shutil.rmtree(copied)
    X_new += ["", "é\ud800", "a " * 10_000]
    loaded = labelsieve.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(X_new), model.predict_proba(X_new))
    assert {file.suffix for file in (tmp_path / "model").iterdir()} <= {".json", ".safetensors"}


def test_features_are_the_librarys_own_whatever_else_is_in_the_batch(tiny_text_encoder):
    from transformers import AutoModel, AutoTokenizer

    first, second = ["a", "b c d e f g h i j k l m n", "", "c d"], ["x y", "z", "w", "a b c d e"]
    tokens = Tokenizer.of(tiny_text_encoder).encode([np.array(first), np.array(second)])
    assert tokens[0].tolist()[6:8] == [PADDING] * 2
    found = NetworkFactory(tiny_text_encoder, (), CPU, True)(2).eval().features(tokens)
    model, tokenizer = (a.from_pretrained(tiny_text_encoder) for a in (AutoModel, AutoTokenizer))
    for row, *pair in zip(found, first, second, strict=True):
        mean = model(**tokenizer(*pair, return_tensors="pt")).last_hidden_state[0].mean(0)
        torch.testing.assert_close(row, torch.layer_norm(mean, (32,)), atol=1e-4, rtol=0)


def test_the_commands_take_pairs_of_texts(tiny_text_encoder, command):
    (first, y), (second, _) = sentences(), sentences(seed=1)
    pd.DataFrame({"first": first, "second": second, "label": y}).to_csv("pairs.csv", index=False)
    words = ["pairs.csv", "--label", "label", "--network", tiny_text_encoder, "--pretrained"]
    words += ["--epochs", 3, "--set", "learning_rate=0.01"]
    command("train", *words, "--out", "model")
    command("predict", "model", "pairs.csv", "--out", "predicted.csv")
    assert (pd.read_csv("predicted.csv")["predicted"] == y).mean() > 0.9
    command("bench", "--data", *words, "--noise", "pair:0.1", "--method", "elr", "--out", "grid")
    run = pd.read_csv("grid/results.csv").iloc[0]
    assert run["accuracy"] > 0.8 and json.loads(run["recipe"])["augmentation"] == "none"
    refusal = command("bench", "--data", *words, "--method", "mixup", "--out", "grid", status=2)
    assert "mixup computes on pixels or features" in refusal


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "dividemix"}, "DivideMix computes on pixels"),
        ({"method": "fat"}, "needs images"),
        ({"pretrained": False}, "Add --pretrained"),
        ({"network": "resnet18"}, "does not suit"),
        ({"image_size": 32}, "reads pixels"),
        (
            {"method": "co-teaching", "options": QUICK | {"augmentation": "jitter"}},
            "not for tokens",
        ),
    ],
)
def test_what_cannot_work_is_refused(settings, message, tiny_text_encoder):
    usual = {"method": "ce", "network": tiny_text_encoder, "pretrained": True}
    with pytest.raises(InputError, match=message):
        RobustClassifier(**usual | settings).fit(*sentences())


def test_missing_weights_and_image_models_are_refused(copied, tiny_image_encoder):
    weights = load_file(copied / "model.safetensors")
    kept = {name: value.clone() for name, value in weights.items() if "query" not in name}
    save_file(kept, copied / "other.safetensors")
    (copied / "other.safetensors").replace(copied / "model.safetensors")
    for folder, message in ((copied, "no weights for"), (tiny_image_encoder, "no text model")):
        with pytest.raises(InputError, match=message):
            NetworkFactory(folder, (), CPU, True)(2)


def test_a_stored_configuration_cannot_name_code(tiny_text_encoder):
    factory = NetworkFactory(tiny_text_encoder, (), CPU, True)
    stored = factory(2).architecture
    assert tiny_text_encoder not in stored
    code = {"attn_implementation": "absent", "auto_map": {"AutoModel": "absent.Model"}}
    changed = PREFIX + json.dumps(json.loads(stored.removeprefix(PREFIX)) | code)
    assert factory(2, changed).architecture == stored
