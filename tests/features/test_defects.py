import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from sklearn.datasets import load_digits, load_sample_image

import labelsieve
from labelsieve.api.datasets import make_dataset
from labelsieve.features.defects import find_defects, is_garbled
from labelsieve.io.images import Images

SOUND = [
    "Ça coûte 5 € — naïve «façade», NÃO É",
    "Привет, как дела? Всё хорошо",
    "这家餐厅的菜很好吃",
    "আমি বাংলায় গান গাই",
    "مرحبا بالعالم",
    "Işık çok güzel, değil mi",
]


def defects_of(X):
    return find_defects(make_dataset(X, np.arange(len(X)) % 2).inputs)


@pytest.fixture(scope="module")
def photos():
    whole = Image.fromarray(load_sample_image("china.jpg"))
    return [whole.crop((x, y, x + 96, y + 96)) for x in range(0, 300, 30) for y in (180, 250, 320)]


def test_blank_blurred_and_tiny_images_are_told_apart(photos):
    blank, blurred = Image.new("RGB", (96, 96), "red"), photos[0].filter(ImageFilter.BoxBlur(5))
    odd = [blank, blurred, photos[1].resize((20, 20)), photos[2].resize((3, 1)), b"damaged"]
    expected = {"blank_images": (0,), "blurred_images": (1,), "tiny_images": (2, 3)}
    assert defects_of(odd + photos) == expected


def test_an_image_that_once_failed_to_open_is_measured_the_next_time(photos, monkeypatch):
    odd, opened = photos[3].filter(ImageFilter.BoxBlur(6)), Images.open
    files = [io.BytesIO() for _ in range(len(photos) + 1)]
    for photo, file in zip([odd, *photos], files, strict=True):
        photo.save(file, "PNG")
    inputs = make_dataset([file.getvalue() for file in files], np.arange(len(files)) % 2).inputs
    with monkeypatch.context() as patch:
        patch.setattr(Images, "open", lambda self, i, *size: opened(self, i, *size) if i else None)
        assert not find_defects(inputs)
    assert find_defects(inputs) == {"blurred_images": (0,)}


def test_a_whole_set_of_tiny_or_soft_images_has_no_defects(photos):
    assert not defects_of([photo.resize((24, 24)) for photo in photos])
    assert not defects_of([photo.filter(ImageFilter.GaussianBlur(3)) for photo in photos])
    assert not defects_of(load_digits().images[:40])


@pytest.mark.parametrize("text", SOUND)
@pytest.mark.parametrize("codec", ["cp1252", "latin-1", "ascii"])
def test_text_of_any_script_is_garbled_only_once_it_is_misread(text, codec):
    assert not is_garbled(text) and is_garbled(text.encode().decode(codec, "replace"))


def test_a_script_lost_to_question_marks_is_garbled():
    assert is_garbled(SOUND[1].encode("ascii", "replace").decode())
    assert not is_garbled("What??? Why????????? :-) \x1b[0m")


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126, exclude_characters="?")))
def test_plain_text_is_never_garbled(text):
    assert not is_garbled(text + "\t\r\n")


def test_an_optional_column_has_no_empty_texts():
    texts = [f"a short note about the thing with number {i}" for i in range(60)]
    frame = pd.DataFrame({"text": ["", *texts[1:]], "remark": texts[:30] + [""] * 30})
    assert defects_of(frame) == {"empty_texts": (0,)}


def test_silent_sounds_are_listed(calls):
    import soundfile

    soundfile.write(calls / "silent.wav", np.zeros(8000), 16_000)
    files = [calls / "silent.wav", *sorted(calls.glob("cat/*"))[:10]]
    assert defects_of(list(map(str, files))) == {"silent_sounds": (0,)}


def test_defects_reach_the_terminal_the_summary_the_report_and_a_loaded_audit(command, tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(50, size=8)) for _ in range(400)]
    texts[3], texts[397] = " ", "cafÃ© <b>crÃ¨me</b>"
    pd.DataFrame({"text": texts, "label": np.arange(400) % 2}).to_csv("t.csv", index=False)
    words = ["--label", "label", "--text-encoder", "none", "--effort", "fast", "--out", "audit"]
    assert "empty texts (1), garbled texts (1)" in command("audit", "t.csv", *words)
    summary = json.loads((tmp_path / "audit/summary.json").read_bytes())
    assert summary["defects"] == {"empty_texts": [3], "garbled_texts": [397]}
    assert labelsieve.load_audit("audit").defects == {"empty_texts": (3,), "garbled_texts": (397,)}
    page = (tmp_path / "audit/report.html").read_text(encoding="utf-8")
    assert "cafÃ© &lt;b&gt;" in page.partition("<h2>Garbled texts</h2>")[2]
