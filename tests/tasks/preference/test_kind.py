"""Preferences as people save them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.io.reading import read_table
from labelsieve.review.session import Session
from labelsieve.tasks.preference.pairs import make_pairs
from tests.tasks.cases import wrong_rows
from tests.tasks.preference.made_up import clear_pairs, reversed_in

X, TRUTH = clear_pairs(120)
WRONG = wrong_rows(120)
GIVEN = reversed_in(TRUTH, WRONG)
QUICK = {"task": "preference", "text_encoder": "none"}
OPTIONS = ["--task", "preference", "--text-encoder", "none"]


def ranked(labels, form=lambda prompt, answer: answer):
    first = labels == "a"
    sides = {"chosen": np.where(first, X["a"], X["b"]), "rejected": np.where(first, X["b"], X["a"])}
    return pd.DataFrame(
        {name: list(map(form, X["prompt"], cells)) for name, cells in sides.items()}
    )


def messages(prompt, answer):
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]


def transcript(prompt, answer):
    return f"\n\nHuman: {prompt}\n\nAssistant: {answer}"


@pytest.mark.parametrize(
    ("columns", "first", "second"),
    [
        (["response_a", "response_b"], "model_a", "model_b"),
        (["Answer A", "Answer B"], "A", "B"),
        (["responseA", "responseB"], "Response A", "Response B"),
        (["response_0", "response_1"], 0, 1),
        (["output_1", "output_2"], 1.0, 2.0),
        (["text1", "text2"], "left", "right"),
        (["claude", "gpt"], "claude", "gpt"),
    ],
)
def test_a_label_names_its_side_in_any_usual_way(columns, first, second):
    frame = X.set_axis(["prompt", *columns], axis=1)
    mixed = [first if one == "a" else second for one in TRUTH]
    for y in [mixed] if first == "claude" else [mixed, [second] * 120]:
        labels = make_dataset(frame, y, task="preference").labels
        assert labels.classes == (first, second) and list(labels.kind.compared) == columns
        assert labels.codes.tolist() == [int(one == second) for one in y]


def test_labels_that_name_no_side_for_certain_are_refused():
    with pytest.raises(InputError, match="name of the better"):
        make_dataset(X, (TRUTH == "a") * 1, task="preference")
    with pytest.raises(InputError, match="neither 'a' nor 'b': 'skip'"):
        make_dataset(X, ["skip", *TRUTH[1:]], task="preference")
    assert "--task preference" in make_dataset(X, TRUTH).warnings[-1]


def test_an_arena_file_keeps_its_ties_and_loses_its_giveaways():
    rng, y = np.random.default_rng(0), "model_" + GIVEN
    y[:6] = ["tie", "tie (bothbad)"] * 3
    frame = X.rename(columns={"a": "conversation_a", "b": "conversation_b"}).assign(
        model_a=rng.choice(["x", "y", "z"], 120),
        model_b=rng.choice(["x", "y", "z"], 120),
        score_a=rng.random(120) + (GIVEN == "a"),
        score_b=rng.random(120) + (GIVEN == "b"),
        judge=rng.choice(["ann", "bo"], 120),
    )
    result = labelsieve.audit(frame, y, **QUICK)
    assert result.summary()["answers"] == ["conversation_a", "conversation_b"]
    assert result.columns["score_a"] == "left out: restates the label"
    assert (
        result.columns["judge"].startswith("left out") and result.columns["model_a"] == "category"
    )
    assert not result.rows["error_probability"][:6].any() and result.summary()["ties"] == 6
    assert set(result.rows["error_probability"].nlargest(11).index) == set(range(13, 120, 10))
    after = result.with_reviews({0: "a", 7: "tie"}).rows
    assert after["suggested"][[0, 7]].tolist() == ["model_a", "tie"] and after["flagged"][7]


def test_a_column_for_each_outcome_is_read_and_written(command):
    def write(labels, name):
        marks = pd.get_dummies(["tie", *labels[1:]], dtype=int).add_prefix("winner_")
        X.join(marks).to_csv(name, index=False)
        return [word for column in marks for word in ("--label", column)]

    command("audit", "data.csv", *write(GIVEN, "data.csv"), *OPTIONS, "--out", "audit")
    labelsieve.apply("audit", "fixed.csv", accept_above=0.5)
    write(TRUTH, "truth.csv")
    assert Path("fixed.csv").read_bytes() == Path("truth.csv").read_bytes()


def test_outcome_columns_may_be_empty_for_the_loser(command):
    def marked(labels):
        return X.assign(**{f"won_{side}": np.where(labels == side, 1, np.nan) for side in "ab"})

    marked(GIVEN).to_parquet("data.parquet")
    command("audit", "data.parquet", "--label", "won_a", "--label", "won_b", *OPTIONS, "--out", "x")
    labelsieve.apply("x", "fixed.parquet", accept_above=0.5)
    pd.testing.assert_frame_equal(pd.read_parquet("fixed.parquet"), marked(TRUTH))


@pytest.mark.parametrize("copied", [GIVEN, TRUTH])
def test_a_copy_of_the_winner_is_no_context(copied):
    frame = ranked(GIVEN, messages).assign(messages=ranked(copied, messages)["chosen"])
    result = labelsieve.audit(frame, None, **QUICK)
    assert result.columns["messages"] == "left out: repeats one of the two answers"
    assert result.rows["flagged"].tolist() == WRONG.tolist()


def test_a_prompt_may_list_both_answers():
    frame = X.assign(prompt="Which is better: " + X["a"] + " or " + X["b"])
    assert make_dataset(frame, GIVEN, task="preference").column_uses["prompt"] == "text"


@pytest.mark.parametrize("form", [Image.fromarray, lambda pixels: pixels.ravel() / 255])
def test_the_same_words_about_another_image_or_vector_are_other_answers(form):
    pixels = np.random.default_rng(0).integers(256, size=(120, 8, 8), dtype=np.uint8)
    frame = pd.DataFrame({"shown": list(map(form, pixels)), "a": "A cat.", "b": "A dog."})
    result = labelsieve.audit(frame, np.where(WRONG, "b", "a"), image_encoder="pixels", **QUICK)
    assert result.summary()["rows_in_cycles"] == 0


def test_the_names_of_absent_clips_are_not_compared_as_words():
    frame = pd.DataFrame({side: [f"{side}{i}.wav" for i in range(120)] for side in "ab"})
    with pytest.raises(InputError, match="No row has a readable sound"):
        make_dataset(frame, TRUTH, task="preference")


def test_excerpts_hold_both_answers_however_many_texts_come_before():
    frame = X.set_axis(["prompt", "text_a", "text_b"], axis=1).assign(
        notes=X["prompt"][::-1].values
    )
    preview = labelsieve.audit(frame, GIVEN, **QUICK).record.previews[3]
    assert [name for name, _ in preview["texts"][:2]] == ["text_a", "text_b"]


def test_short_answers_are_texts_and_never_taken_for_ids():
    frame = pd.DataFrame({"a": [f"x{i}" for i in range(120)], "b": ["same"] * 120})
    assert make_dataset(frame, TRUTH, task="preference").column_uses == {"a": "text", "b": "text"}


@pytest.mark.parametrize("form", [messages, transcript, lambda *both: json.dumps(messages(*both))])
def test_only_the_last_turn_of_two_conversations_is_the_answer(form):
    dataset = make_dataset(ranked(TRUTH, form), None, task="preference")
    pairs = make_pairs(dataset.inputs, dataset.labels.kind)
    answers, contexts = (column.values[pairs.ends[0]] for column in pairs.answers.columns[:2])
    assert answers.tolist() == ranked(TRUTH)["chosen"].tolist()
    assert all(prompt in text for prompt, text in zip(X["prompt"], contexts, strict=True))


@pytest.mark.parametrize(
    ("suffix", "form"), [("csv", transcript), ("jsonl", messages), ("parquet", messages)]
)
def test_a_reversal_swaps_the_cells_once_and_nothing_else(suffix, form, command):
    def write(labels, name):
        frame = ranked(labels, form).assign(key=[f"k{i}" for i in range(120)])
        frame = frame.assign(chosen_model=labels, rejected_model=reversed_in(labels, True))
        if suffix == "jsonl":
            Path(name).write_text("".join(json.dumps(r) + "\n" for r in frame.to_dict("records")))
        else:
            getattr(frame, f"to_{suffix}")(name, index=False)
        return name

    def content(name):
        is_text = suffix != "parquet"
        return Path(name).read_bytes() if is_text else pd.read_parquet(name).to_json()

    data, out = write(GIVEN, f"data.{suffix}"), f"fixed.{suffix}"
    command("audit", data, *OPTIONS, "--id", "key", "--out", "audit")
    labelsieve.apply("audit", out)
    assert content(out) == content(data)
    session = Session("audit")
    assert X["prompt"][3] in dict(session.rows([3])[0]["texts"])["chosen"]
    session.decide("one", {3: 1, 4: 0})
    session.close()
    result = labelsieve.load_audit("audit")
    assert result.summary()["position_bias"] is None
    suspects = set(result.rows["error_probability"].nlargest(12).index)
    assert suspects == set(np.flatnonzero(WRONG))
    result.with_reviews(dict.fromkeys(suspects, "rejected")).save("audit")
    assert labelsieve.apply("audit", out).changes["new"].tolist() == ["rejected"] * 12
    assert content(out) == content(write(TRUTH, f"truth.{suffix}"))
    # The same id now names the swapped row, which the old decision must not swap back.
    command("audit", out, *OPTIONS, "--id", "key", "--out", "audit")
    assert labelsieve.load_audit("audit").reviews == {4: "chosen"}


def test_chosen_and_rejected_from_noise_to_predictions(command):
    ranked(TRUTH, messages).to_json("clean.jsonl", orient="records", lines=True)
    assert "--task preference" in command("audit", "clean.jsonl", "--out", "audit", status=2)
    command("corrupt", "clean.jsonl", *OPTIONS, "--noise", "symmetric:0.1", "--out", "noisy.jsonl")
    clean, noisy = read_table("clean.jsonl").frame, read_table("noisy.jsonl").frame
    swapped = noisy["chosen"] == clean["rejected"]
    assert swapped.sum() == 12 and swapped.equals(noisy["rejected"] == clean["chosen"])
    command("train", "noisy.jsonl", *OPTIONS, "--out", "model")
    command("predict", "model", "noisy.jsonl", "--out", "predicted.csv")
    assert (pd.read_csv("predicted.csv")["predicted"] == "rejected").equals(swapped)

    labelsieve.audit(noisy, None, **QUICK).save("audit")
    labelsieve.apply("audit", "fixed.jsonl", data="noisy.jsonl", accept_above=0.5)
    assert read_table("fixed.jsonl").frame.equals(clean)
    with pytest.raises(InputError, match="not the row that was audited"):
        labelsieve.apply("audit", "again.jsonl", data="fixed.jsonl", accept_above=0.5)


@pytest.mark.parametrize("suffix", ["png", "wav"])
def test_files_that_were_swapped_are_not_swapped_back(suffix, beep, tmp_path):
    files = [str(tmp_path / f"{i}.{suffix}") for i in range(20)]
    for i, file in enumerate(files):
        Path(file).write_bytes(beep(seed=i))
        if suffix == "png":
            Image.new("L", (8, 8), 12 * i).save(file)
    frame = pd.DataFrame({"chosen": files[:10], "rejected": files[10:]})
    audit, data, fixed = (tmp_path / name for name in ("audit", "data.csv", "fixed.csv"))
    frame.to_csv(data, index=False)
    result = labelsieve.audit(frame, None, pred_probs=np.linspace(0.1, 0.99, 10), **QUICK)
    result.with_reviews({0: "rejected"}).save(audit)
    labelsieve.apply(audit, fixed, data=data)
    assert pd.read_csv(fixed).loc[0].tolist() == [files[10], files[0]]
    with pytest.raises(InputError, match=r"Row 0 .* is not the row that was audited"):
        labelsieve.apply(audit, tmp_path / "again.csv", data=fixed)


def test_answers_may_be_images_and_a_damaged_one_is_not_judged():
    rng = np.random.default_rng(0)
    shades = rng.integers(256, size=(2, 80))
    frame = pd.DataFrame({"a": shades[0], "b": shades[1]})
    frame = frame.map(lambda shade: Image.new("L", (8, 8), int(shade)))
    frame.loc[0, "a"] = b"damaged"
    y = reversed_in(np.where(shades[0] > shades[1], "a", "b"), wrong_rows(80))
    result = labelsieve.audit(frame, y, task="preference", image_encoder="pixels")
    errors = result.rows["error_probability"]
    assert result.unreadable == (0,) and errors[0] == 0
    assert wrong_rows(80)[errors.nlargest(4).index].all()


@pytest.mark.parametrize("seed", range(3))
def test_the_names_of_models_do_not_hide_clear_reversals(seed):
    models = np.random.default_rng(seed).choice(["x", "y", "z"], (2, 120))
    frame = ranked(GIVEN).assign(chosen_model=models[0], rejected_model=models[1])
    assert labelsieve.audit(frame, **QUICK).rows["flagged"].tolist() == WRONG.tolist()


def test_chosen_and_rejected_are_fitted_without_y():
    model = labelsieve.RobustClassifier(**QUICK).fit(ranked(GIVEN))
    assert set(model.predict(ranked(TRUTH))) == {"chosen"}


def test_identical_or_empty_answers_are_not_judged():
    frame = ranked(GIVEN, messages)
    frame.at[0, "chosen"] = frame.at[0, "rejected"]
    frame.at[1, "chosen"] = messages(X["prompt"][1], " ")
    rows = labelsieve.audit(frame, **QUICK).rows
    assert rows["reason"][0].startswith("Not judged: the two answers are the same.")
    assert rows["reason"][1].startswith("Not judged: an answer is empty.")
    assert rows["flagged"].tolist() == WRONG.tolist()


@pytest.mark.parametrize("words", [("A", "B"), ("Left", "Right")])
def test_a_reversal_keeps_its_grade(words, command):
    def write(labels, name):
        grades = np.resize(["much", "much", "slightly"], 120).astype(object)
        grades[3] = "barely"  # its mirror image is nowhere in the file
        X.assign(y=np.where(labels == "a", *words) + (" is " + grades + " better")).to_csv(name)

    write(GIVEN, "data.csv")
    write(TRUTH, "truth.csv")
    command("audit", "data.csv", "--label", "y", *OPTIONS, "--out", "audit")
    labelsieve.apply("audit", "fixed.csv", accept_above=0.5)
    assert Path("fixed.csv").read_text() == Path("truth.csv").read_text()


def test_excerpts_of_long_chats_show_both_answers():
    frame = ranked(GIVEN, lambda prompt, answer: messages("Rules. " * 200 + prompt, answer))
    shown = dict(labelsieve.audit(frame, **QUICK).record.previews[3]["texts"])
    assert all(shown[name].endswith(frame[name][3][-1]["content"]) for name in frame)
