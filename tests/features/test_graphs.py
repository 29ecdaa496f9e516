import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tokenizers import Tokenizer

from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import fingerprint
from labelsieve.features import ImageEncoder, TextEncoder
from labelsieve.features.architectures import Bert
from labelsieve.features.embeddings import Embedding
from labelsieve.features.graphs import open_session, to_integers
from labelsieve.io.images import Images

TEXTS = ["A cat", "", "long " * 200, "Né 猫", "a dog", "two dogs"]
PIXELS = np.random.default_rng(0).integers(256, size=(5, 28, 28, 3), dtype="u1")


@pytest.fixture(autouse=True)
def on_a_cpu(empty_cache, monkeypatch):
    monkeypatch.setenv("LABELSIEVE_DEVICE", "cpu")
    monkeypatch.delenv("LABELSIEVE_PRECISION", raising=False)


def shaken(weights):
    """Fresh networks have biases of 0 and scales of 1, which would hide a misplaced one."""
    rng = np.random.default_rng(0)
    return {k: (v + rng.normal(0, 0.1, v.shape)).astype("f4") for k, v in weights.items()}


def write(path, **settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


@pytest.fixture
def bert(tiny_text_encoder, tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(tiny_text_encoder, tmp_path / "e5-small")  # which takes a prefix
    save_file(shaken(load_file(folder / "model.safetensors")), folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def dinov2(tmp_path_factory):
    import timm
    from safetensors.numpy import save_file

    folder, name = tmp_path_factory.mktemp("dinov2"), "vit_small_patch14_dinov2"
    shape = {"img_size": 70, "embed_dim": 24, "depth": 2}
    weights = timm.create_model(name, **shape).state_dict()
    zeros = {key: np.full(value.shape, 0.5 * (value.ndim == 1)) for key, value in weights.items()}
    save_file(shaken(zeros), folder / "model.safetensors")
    settings = {"input_size": [3, 70, 70], "fixed_input_size": True, "num_classes": 0}
    settings |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
    write(folder / "config.json", architecture=name, model_args=shape, pretrained_cfg=settings)
    return folder


def add_first_token_and_dense(folder):
    from safetensors.numpy import save_file

    homes = {"Transformer": "", "Pooling": "pool", "Dense": "dense"}
    modules = [
        {"idx": i, "name": str(i), "path": home, "type": f"sentence_transformers.models.{kind}"}
        for i, (kind, home) in enumerate(homes.items())
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    write(folder / "sentence_bert_config.json", max_seq_length=20, do_lower_case=False)
    modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    write(folder / "pool/config.json", word_embedding_dimension=32, **modes)
    tanh = "torch.nn.modules.activation.Tanh"
    write(folder / "dense/config.json", in_features=32, out_features=8, activation_function=tanh)
    dense = {"linear.weight": np.zeros((8, 32)), "linear.bias": np.zeros(8)}
    save_file(shaken(dense), folder / "dense/model.safetensors")


def in_torch(encoder, items, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LABELSIEVE_PRECISION", "float32")
        encoder.precision = None
        return encoder.embed(items)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: None,
        add_first_token_and_dense,
        lambda folder: write(folder / "tokenizer_config.json", do_lower_case=False),
    ],
)
def test_the_graph_of_bert_agrees_with_pytorch(bert, change, monkeypatch):
    change(bert)
    assert Bert.read(bert, 256)
    expected = in_torch(TextEncoder(bert), TEXTS, monkeypatch)
    np.testing.assert_allclose(TextEncoder(bert, integers=False).embed(TEXTS), expected, atol=1e-5)
    assert 1e-5 < np.abs(TextEncoder(bert).embed(TEXTS) - expected).max() < 0.02


def test_the_graph_of_dinov2_agrees_with_pytorch(dinov2, monkeypatch):
    expected = in_torch(ImageEncoder(dinov2, 28), Images(PIXELS), monkeypatch)
    exact = ImageEncoder(dinov2, 28, integers=False).embed(Images(PIXELS))
    np.testing.assert_allclose(exact, expected, atol=1e-5)
    assert 1e-5 < np.abs(ImageEncoder(dinov2, 28).embed(Images(PIXELS)) - expected).max() < 0.02


def test_a_vector_does_not_depend_on_its_batch(bert, dinov2, monkeypatch, tmp_path):
    texts, images = TextEncoder(bert), ImageEncoder(dinov2, 28)
    many = [f"{number} cats" for number in range(2100)]  # more than are tokenised at once
    together = texts.embed(many)[::300], images.embed(Images(PIXELS))
    monkeypatch.setenv("LABELSIEVE_CACHE", str(tmp_path / "another"))
    alone = [texts.embed([t]) for t in many[::300]], [images.embed(Images(p[None])) for p in PIXELS]
    for expected, rows in zip(together, alone, strict=True):
        np.testing.assert_allclose(np.vstack(rows), expected, atol=1e-6)


def test_a_graph_and_its_tokenizer_work_alone(bert, dinov2):
    def run(encoder, **inputs):
        onnx.checker.check_model(model := encoder.as_onnx())
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return session.run(["vector"], inputs)[0]

    texts, images = TextEncoder(bert), ImageEncoder(dinov2, 28)
    tokens = Tokenizer.from_str(texts.tokenizer().to_str()).encode_batch(TEXTS)
    ids, mask = [one.ids for one in tokens], [one.attention_mask for one in tokens]
    vectors = run(texts, input_ids=ids, attention_mask=mask)
    np.testing.assert_allclose(vectors, texts.embed(TEXTS), atol=3e-3)
    np.testing.assert_allclose(run(images, pixels=PIXELS), images.embed(Images(PIXELS)), atol=3e-3)


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("config.json", {"hidden_act": "relu"}),
        ("config.json", {"model_type": "roberta"}),
        ("config_sentence_transformers.json", {"default_prompt_name": "query"}),
        ("sentence_bert_config.json", {"do_lower_case": True}),
        ("pool/config.json", {"pooling_mode_max_tokens": True}),
    ],
)
def test_any_other_model_is_left_to_pytorch_and_not_exported(bert, file, settings):
    add_first_token_and_dense(bert)
    write(bert / file, **settings)
    with pytest.raises(InputError, match="e5-small cannot be exported"):
        TextEncoder(bert).as_onnx()


def test_a_model_stored_without_integers_predicts_without_them(bert):
    step, trained = Embedding.fit_transform(str(bert), TEXTS, images=False)
    np.testing.assert_array_equal(step.transform(TEXTS), trained)
    stored = Embedding(str(bert), None, fingerprint(bert, ("*.safetensors",)), step.scaling)
    exact = TextEncoder(bert, integers=False).embed(TEXTS)
    np.testing.assert_array_equal(stored.transform(TEXTS), step.scaling.apply(exact))


@given(arrays("f4", (3, 7), elements=st.floats(-8, 8, width=32)))
def test_integer_weights_are_close_and_cannot_overflow_16_bits(weights):
    whole, scales = to_integers(weights)
    assert (np.abs(whole * scales[:, None] - weights) <= 0.501 * scales[:, None]).all()
    assert 255 * np.abs(whole[:, :-1:2].astype(int) + whole[:, 1::2]).max() < 2**15


def test_a_cpu_embeds_without_pytorch(bert, dinov2):
    script = """
import sys, numpy as np
from labelsieve.io.images import Images
from labelsieve.features import ImageEncoder, TextEncoder
TextEncoder(sys.argv[1]).embed(["a"])
ImageEncoder(sys.argv[2]).embed(Images(np.zeros((1, 8, 8))))
print(sys.modules.keys() & {"onnx", "timm", "torch", "transformers"})
"""
    result = subprocess.run([sys.executable, "-c", script, bert, dinov2], capture_output=True)
    assert (result.stdout.strip(), result.stderr) == (b"set()", b"")


def test_onnx_runtime_is_told_to_send_nothing_before_it_starts(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)  # so that it never starts
    with pytest.raises(ImportError):
        open_session(b"")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
