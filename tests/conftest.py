import os
import shutil
import string
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Set before any numerical library loads: workers that each use every core slow one another down.
if "PYTEST_XDIST_WORKER" in os.environ:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for tests that open exported models themselves

PETS = ["cat", "dog", "owl"]
MARKUP = '<img src=x onerror="window.ran = true">'

settings.register_profile(
    "labelsieve",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("labelsieve")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's own cache of embeddings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABELSIEVE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="module")  # while Playwright runs, its event loop keeps others from starting
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture(scope="session")
def tiny_text_encoder(tmp_path_factory):
    """The folder of an untrained 32-wide BERT that reads letter by letter."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizerFast

    folder = tmp_path_factory.mktemp("tiny-text-encoder")
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation]
    tokens += [f"##{letter}" for letter in letters]
    (folder / "vocab.txt").write_text("\n".join(tokens))
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=128,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_image_encoder(tmp_path_factory):
    """The folder of an untrained 24-wide vision transformer for images of 16 × 16 pixels."""
    import json

    import timm
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("tiny-image-encoder")
    architecture = "vit_tiny_patch16_224"
    shape = {"img_size": 16, "patch_size": 4, "embed_dim": 24, "depth": 1, "global_pool": "avg"}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = timm.create_model(architecture, num_classes=0, **shape)
    save_file(network.state_dict(), folder / "model.safetensors")
    pretrained = {
        "input_size": [3, 16, 16],
        "fixed_input_size": True,
        "mean": [0.5] * 3,
        "std": [0.5] * 3,
        "num_classes": 0,
        "first_conv": "patch_embed.proj",
        "classifier": "head",
    }
    config = {"architecture": architecture, "model_args": shape, "pretrained_cfg": pretrained}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


@pytest.fixture(scope="session")
def tiny_audio_encoder(tmp_path_factory):
    """The folder of an untrained 32-wide Whisper, without a tokenizer."""
    import torch
    from transformers import WhisperConfig, WhisperModel

    folder = tmp_path_factory.mktemp("tiny-audio-encoder")
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        WhisperModel(WhisperConfig(d_model=32, **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def beep():
    """Makes a file's bytes: a tone of about `pitch` in noise, unlike that of any other seed."""
    import io

    import numpy as np
    import soundfile

    def make(pitch=440, seed=0, form="WAV", rate=16_000, channels=1, seconds=0.4, **options):
        rng, times = np.random.default_rng(seed), np.arange(int(rate * seconds)) / rate
        swell = np.interp(times, np.linspace(0, seconds, 9), rng.uniform(0.05, 0.5, 9))
        tone = swell * np.sin(2 * np.pi * pitch * rng.uniform(0.99, 1.01) * times)
        frames, buffer = (tone + rng.normal(0, 0.002, len(times)))[:, None], io.BytesIO()
        soundfile.write(buffer, frames.repeat(channels, axis=1), rate, format=form, **options)
        return buffer.getvalue()

    return make


@pytest.fixture
def calls(tmp_path, beep):
    """Class folders in calls/. Clip i is truly class i % 3; 0 to 5 are misfiled, 60 is damaged."""
    for i in range(61):
        form = ["wav", "flac", "mp3", "wav"][i % 4]
        file = tmp_path / "calls" / PETS[(i + (i < 6)) % 3] / f"{i:02}.{form}"
        file.parent.mkdir(parents=True, exist_ok=True)
        clip = beep([300, 900, 2700][i % 3], i, form, [16_000, 44_100][i % 2], 1 + i % 2)
        file.write_bytes(clip if i < 60 else clip[:20])
    return tmp_path / "calls"


@pytest.fixture(scope="session")
def blobs():
    """Makes (X, noisy labels, true labels): clear classes, with errors that go to the next one."""
    import numpy as np

    def make(rows=300, classes=3, noise=0.2, gap=4.0, width=6, seed=0):
        rng = np.random.default_rng(seed)
        truth = rng.permutation(rows) % classes
        X = gap * np.eye(classes, width)[truth] + rng.normal(size=(rows, width))
        return X, (truth + (rng.random(rows) < noise)) % classes, truth

    return make


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run labelsieve in an empty folder; returns all that it printed."""
    from labelsieve.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert stopped.value.code == status, printed
        return printed

    return run


@pytest.fixture
def audit_of(command):
    """Audit a file whose rows hint at their class by x, y and z. No model is fitted."""
    import numpy as np

    from labelsieve.io.reading import read_table

    def audit(data, *options, label="kind"):
        cells = read_table(Path(data)).frame[list("xyz")].astype(float)
        scores = np.exp(2 * cells.set_axis(PETS, axis=1))
        scores.div(scores.sum(axis=1), axis=0).to_csv("probs.csv", index=False)
        words = ["--label", label, "--pred-probs", "probs.csv", "--out", "audit", *options]
        return command("audit", data, *words)

    return audit


@pytest.fixture
def pets(tmp_path):
    """120 rows in pets.csv. Row i is truly class i % 3, and the first twelve are mislabelled."""
    import numpy as np
    import pandas as pd

    rng, rows = np.random.default_rng(0), np.arange(120)
    hints = 2.5 * np.eye(3)[rows % 3] + rng.normal(0, 0.5, (120, 3))
    frame = pd.DataFrame(hints.round(3), columns=list("xyz"))
    frame.insert(0, "tag", [f"pet-{i}" for i in rows])
    frame["kind"] = np.array(PETS)[(rows + (rows < 12)) % 3]
    frame["note"] = [[MARKUP, "=1+1", "007", "a, b"][i % 4] for i in rows]
    frame.to_csv(tmp_path / "pets.csv", index=False)
    return frame
