import pandas as pd
import pytest

from labelsieve._utils.effort import EFFORTS, NORMAL
from labelsieve.features.language import MULTILINGUAL_ENCODER, WIDE_ENCODER, choose_text_encoders
from labelsieve.tasks.base import Settings

ENGLISH = ["The parcel came late and the box was torn.", "Where can I change my password?"]
GERMAN = ["Das Paket kam zu spät und die Schachtel war zerrissen.", "Wo ändere ich mein Passwort?"]


@pytest.mark.parametrize(
    "texts",
    [
        ENGLISH,
        ["u coming 2nite?", "lol ok c u l8r", "gr8 thx, txt me when ur home"],
        ["Acute pancreatitis with hypocalcaemia", "Metformin-induced lactic acidosis in adults"],
        ["usb cable", "refund", "password reset", "pizza delivery", "red shoes"],
        [f"AB-{7919 * i}" for i in range(100)],
        ["", " "],
    ],
)
def test_english_or_no_language(texts):
    assert choose_text_encoders([texts]) == NORMAL.english_encoders


@pytest.mark.parametrize(
    "texts",
    [
        GERMAN,
        ["Rechnung fehlt", "Passwort vergessen", "rote Schuhe"],
        ["很好", "太差了"],
        [f"{i}. {text}" for i in range(50) for text in ENGLISH * (i > 5) or GERMAN],
    ],
)
def test_other_languages_and_mixtures(texts):
    assert choose_text_encoders([ENGLISH, texts]) == (MULTILINGUAL_ENCODER,)


def test_a_language_that_the_small_encoder_lacks_gets_the_wide_one():
    hausa = ["Gwamnati ta ce za a bude makarantu a mako mai zuwa"]
    assert choose_text_encoders([hausa]) == (WIDE_ENCODER,)


def test_thorough_adds_a_larger_encoder_for_english_alone():
    thorough = EFFORTS["thorough"]
    expected = (*NORMAL.english_encoders, "intfloat/e5-base-v2")
    assert choose_text_encoders([ENGLISH], thorough) == expected
    assert choose_text_encoders([GERMAN], thorough) == (WIDE_ENCODER, MULTILINGUAL_ENCODER)


@pytest.mark.parametrize("name", ["sms_weak", "medical_cause_distant", "trec_weak", "hausa"])
def test_real_sets(shared_data, name):
    texts = pd.read_parquet(shared_data / name / "train.parquet")["text"].tolist()
    expected = (WIDE_ENCODER,) if name == "hausa" else NORMAL.english_encoders
    assert choose_text_encoders([texts]) == expected


@pytest.mark.parametrize(("effort", "count"), [("fast", 1), ("normal", 1), ("thorough", 3)])
def test_classes_take_one_encoder_unless_thorough(effort, count):
    featurizer = Settings(effort=effort).featurizer(for_classes=True)
    expected = Settings(effort=effort).featurizer().effort.english_encoders[:count]
    assert choose_text_encoders([ENGLISH], featurizer.effort) == expected


def test_the_same_texts_are_not_identified_twice(empty_cache, monkeypatch):
    first = [choose_text_encoders([texts]) for texts in (ENGLISH, GERMAN)]
    monkeypatch.setattr("py3langid.rank", None)
    assert [choose_text_encoders([texts]) for texts in (ENGLISH, GERMAN)] == first
    assert first[0] != first[1]
