import pandas as pd
import pytest

from labelsieve.effort import EFFORTS, NORMAL
from labelsieve.features.language import (
    MULTILINGUAL_ENCODERS,
    choose_text_encoders,
)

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
    assert choose_text_encoders(texts) == NORMAL.english_encoders


@pytest.mark.parametrize(
    "texts",
    [
        GERMAN,
        ["Rechnung fehlt", "Passwort vergessen", "rote Schuhe"],
        ["Gwamnati ta ce za a bude makarantu a mako mai zuwa"],
        ["很好", "太差了"],
        [f"{i}. {text}" for i in range(50) for text in ENGLISH * (i > 5) or GERMAN],
    ],
)
def test_other_languages_and_mixtures(texts):
    assert choose_text_encoders(texts) == MULTILINGUAL_ENCODERS


def test_thorough_adds_a_larger_encoder_for_english_alone():
    thorough = EFFORTS["thorough"]
    expected = (*NORMAL.english_encoders, "intfloat/e5-base-v2")
    assert choose_text_encoders(ENGLISH, thorough) == expected
    assert choose_text_encoders(GERMAN, thorough) == MULTILINGUAL_ENCODERS


@pytest.mark.parametrize("name", ["sms_weak", "medical_cause_distant", "trec_weak", "hausa"])
def test_real_sets(shared_data, name):
    texts = pd.read_parquet(shared_data / name / "train.parquet")["text"].tolist()
    expected = MULTILINGUAL_ENCODERS if name == "hausa" else NORMAL.english_encoders
    assert choose_text_encoders(texts) == expected
