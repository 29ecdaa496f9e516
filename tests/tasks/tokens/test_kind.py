"""Tags and spans as people save them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from seqeval.metrics import f1_score
from seqeval.scheme import IOB2, IOBES

import labelsieve
from labelsieve import InputError
from labelsieve.io.conll import Conll
from labelsieve.io.reading import read_table
from labelsieve.tasks.tokens.scheme import Scheme
from labelsieve.tasks.tokens.sentences import Sentence
from tests.tasks.cases import NAMES, WRONG
from tests.tasks.tokens.case import CASE, GIVEN, SCHEME, TRUTH, WORDS

ORDER = ["O", *(f"{prefix}-{name}" for name in NAMES for prefix in "BI")]
QUICK = {"task": "tokens", "text_encoder": "none", "effort": "fast"}


def audit(X=WORDS, y=GIVEN, pred_probs=CASE.predictions, **more):
    return labelsieve.audit(X, y, pred_probs=pred_probs, **QUICK | more)


def numbered(rows):
    return [[ORDER.index(tag) for tag in tags] for tags in rows]


def conll(rows):
    lines = (map("{0} {0:.1} {1}\n".format, *row) for row in zip(WORDS, rows, strict=True))
    return "-DOCSTART- -X- O\n\n" + "\n".join(map("".join, lines))


@pytest.mark.parametrize(("prefixes", "strict"), [("BIIB", IOB2), ("BIES", IOBES)])
def test_a_corrected_conll_file_scores_in_seqeval(prefixes, strict, command):
    spell = Scheme((), prefixes).spelled
    given, truth = ([spell(SCHEME.spans(tags), 10) for tags in rows] for rows in (GIVEN, TRUTH))
    Path("a.conll").write_text(conll(given))
    Path("mine.conll").write_text(conll(truth))
    command("audit", "a.conll", "--task", "tokens", "--pred-probs", "mine.conll", "--out", "audit")
    assert labelsieve.load_audit("audit").columns["column 2"] == "left out: not the words"
    command("apply", "audit", "--out", "same.conll")
    command("apply", "audit", "--accept-above", "0.5", "--out", "fixed.conll")
    assert Path("same.conll").read_text() == conll(given)
    assert Path("fixed.conll").read_text() == conll(truth)
    fixed = read_table("fixed.conll", layouts=[Conll()]).frame["label"].tolist()
    assert f1_score(truth, given) < f1_score(truth, fixed, mode="strict", scheme=strict) == 1


@pytest.mark.parametrize("form", [np.array, json.dumps, " ".join, lambda row: str(np.array(row))])
def test_lists_may_be_arrays_or_text(form):
    X = pd.DataFrame({"chunks": [["I-NP", "O"] * 5] * 300, "w": [*map(form, WORDS)]})
    result = audit(X, [*map(form, GIVEN)])
    assert result.kind.column == "w" and result.rows["suggested"].tolist() == TRUTH


def test_bare_numbers_in_the_usual_order_are_spans():
    predictions = [0.01 + 0.93 * np.eye(7)[row] for row in numbered(TRUTH)]
    result = audit(y=np.array(numbered(GIVEN)), pred_probs=predictions)
    assert result.rows["suggested"].tolist() == numbered(TRUTH) and result.kind.scheme.prefixes
    assert result.parts["suggested"].tolist() == np.ravel(numbered(TRUTH)).tolist()


def test_class_labels_are_read_by_name_and_written_as_numbers(command):
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_dict({"tokens": WORDS, "ner": numbered(GIVEN)})
    data = data.cast_column("ner", datasets.List(datasets.ClassLabel(names=ORDER)))
    data.to_parquet("a.parquet")
    np.savez("mine.npz", *(0.01 + 0.93 * np.eye(7)[row] for row in numbered(TRUTH)))
    result = audit(data["tokens"], data["ner"], "mine.npz")
    assert result.rows["suggested"].tolist() == TRUTH
    options = "--label ner --task tokens --pred-probs mine.npz --out audit"
    command("audit", "a.parquet", *options.split())
    command("apply", "audit", "--accept-above", "0.5", "--out", "b.parquet")
    assert [*map(list, pd.read_parquet("b.parquet")["ner"])] == numbered(TRUTH)


SPAN_FORMS = {
    "doccano": lambda spans: [*map(list, spans)],
    "numbered": lambda spans: [[a, b, [*NAMES].index(name)] for a, b, name in spans],
    "spacy": lambda spans: {"entities": [*map(list, spans)]},
    "prodigy": lambda spans: [{"start": a, "end": b, "label": name} for a, b, name in spans],
    "studio": lambda spans: [{"start": a, "end": b, "labels": [name]} for a, b, name in spans],
}


def span_lines(rows, form):
    def line(words, tags):
        sentence = Sentence.of_words([" e\u0301😀", *words])  # offsets count these as they are
        bounds = sentence.bounds[1:].tolist()
        spans = [(bounds[a][0], bounds[b - 1][1], name) for a, b, name in SCHEME.spans(tags)]
        return json.dumps({"text": sentence.text, "label": form(spans), "meta": {"by": 1.0}})

    return "\n".join(map(line, WORDS, rows)) + "\n"


@pytest.mark.parametrize("form", SPAN_FORMS.values(), ids=SPAN_FORMS)
def test_spans_come_back_in_their_own_form(form, command):
    Path("a.jsonl").write_text(span_lines(GIVEN, form))
    Path("mine.jsonl").write_text(span_lines(TRUTH, form))
    options = "--label label --task tokens --pred-probs mine.jsonl --out audit"
    command("audit", "a.jsonl", *options.split())
    command("apply", "audit", "--accept-above", "0.5", "--out", "b.jsonl")
    assert Path("b.jsonl").read_text() == Path("mine.jsonl").read_text()


def test_spans_are_learnt_and_predicted_and_unfit_ones_named(tmp_path):
    rows = pd.DataFrame(map(json.loads, span_lines(TRUTH, SPAN_FORMS["doccano"]).splitlines()))
    y = [[[0, 999, "ant"]], [[1, 9, "ant"], [5, 12, "ant"]], *rows["label"][2:]]
    model = labelsieve.RobustClassifier(**QUICK).fit(rows[["text"]], y)
    assert "row 0 has a span outside the text; row 1 has spans that overlap" in model.warnings_[0]
    model.save(tmp_path / "model")
    predicted = labelsieve.load(tmp_path / "model").predict(["", "we met Ada Byron, then"])
    assert predicted.tolist() == [[], [[7, 16, "ant"]]]


def test_a_row_with_too_few_tags_is_named_and_can_be_mended():
    result = audit(y=[GIVEN[0][:4], *GIVEN[1:]])
    assert "row 0 has 4 tags for 10 words" in result.warnings[-1]
    assert result.rows["flagged"].tolist() == WRONG.tolist()
    assert result.with_reviews({0: TRUTH[0]}).rows["suggested"][0] == TRUTH[0]
    assert not result.with_reviews({0: GIVEN[0][:4]}).rows["flagged"][0]


def test_an_answer_may_bring_a_new_type_and_shows_in_the_parts():
    answer = ["B-eel", "I-eel", *["O"] * 8]
    parts = audit().with_reviews({0: np.array(answer, object)}).parts[:10]
    assert parts["suggested"].tolist() == answer and parts["part"].tolist() == [*range(10)]
    assert parts["flagged"].tolist() == (np.array(answer) != GIVEN[0]).tolist()
    with pytest.raises(InputError, match="'eel' is not among the tags"):
        audit().with_reviews({0: ["eel"] * 10})


@pytest.mark.parametrize(
    ("change", "why"),
    [(lambda p: p[1:], "shape"), (lambda p: p[:, 1:], "column for each"), (np.log, "softmax")],
)
def test_unfit_predictions_are_refused_by_row(change, why):
    with pytest.raises(InputError, match=f"Row 299 of pred_probs.*{why}"):
        audit(pred_probs=[*CASE.predictions[:-1], change(CASE.predictions[-1])])


def test_a_damaged_file_of_predictions_is_refused(tmp_path):
    (path := tmp_path / "mine.npz").write_bytes(b"PK\3\4 cut short")
    with pytest.raises(InputError, match="cannot be read"):
        audit(pred_probs=path)


def test_probabilities_in_another_order_are_refused():
    with pytest.raises(InputError, match="another order"):
        audit(pred_probs=[0.01 + 0.93 * np.eye(7)[row] for row in numbered(TRUTH)])


def test_new_spans_get_their_text_and_tokens(command):
    def line(words, tags):
        sentence = Sentence.of_words(words)
        tokens = [{"start": start, "end": end} for start, end in sentence.bounds.tolist()]
        spans = [
            {
                "text": sentence.phrase(a, b),
                "start": tokens[a]["start"],
                "end": tokens[b - 1]["end"],
            }
            | {"token_start": a, "token_end": b - 1, "label": name}
            for a, b, name in SCHEME.spans(tags)
        ]
        return json.dumps({"text": sentence.text, "tokens": tokens, "label": spans}) + "\n"

    for name, rows in (("a.jsonl", GIVEN), ("mine.jsonl", TRUTH)):
        Path(name).write_text("".join(map(line, WORDS, rows)))
    options = "--label label --task tokens --pred-probs mine.jsonl --out audit"
    command("audit", "a.jsonl", *options.split())
    command("apply", "audit", "--accept-above", "0.5", "--out", "b.jsonl")
    assert Path("b.jsonl").read_text() == Path("mine.jsonl").read_text()
