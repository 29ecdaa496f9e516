import numpy as np
import pandas as pd
import pytest

from benchmarks import task_sets, tasks


@pytest.mark.parametrize("name", ["regression_air", "multilabel_intents"])
def test_a_set_is_scored_without_its_true_labels_among_the_inputs(name, tmp_path):
    rng, hit = np.random.default_rng(0), np.arange(300) % 8 == 0
    signs = rng.choice([-1, 1], (300, 2))
    frame = pd.DataFrame(signs + rng.normal(0, 0.1, signs.shape), columns=["a", "b"])
    if name in task_sets.TOLERANCES:
        gold = 50 + frame["a"] + rng.normal(0, 0.1, 300)
        label = gold.mask(hit, -999)
    else:
        flipped = signs * np.where(hit[:, None], [-1, 1], 1)
        gold, label = ([list(frame.columns[row > 0]) for row in one] for one in (signs, flipped))
    (tmp_path / name).mkdir()
    for split in ("train", "test"):
        table = frame.assign(label=label, gold=gold, gold_wrong=hit, annotator=hit)
        table.to_parquet(tmp_path / name / f"{split}.parquet")

    data = task_sets.load(name, tmp_path)
    assert list(data.X) == list(data.X_test) == ["a", "b"] and (data.wrong == hit).all()
    scores = tasks.real_scores(data, range(1))
    assert scores["F1"] > 0.9 and scores["F1 unanswered"] > 0.9 and scores["clean"] <= 0.01
    assert scores["trained"] == pytest.approx(0.1 if data.tolerance else 1, abs=0.05)
    assert f"({tasks.PEER[name][0]:.3f})".replace("(0", "(") in tasks.real_table({name: scores})


def test_held_out_runs_are_averaged_by_their_noise():
    same = {"noise": "none", "true": 0, "estimate": 0.1, "AP": np.nan, "F1": np.nan}
    runs = pd.DataFrame([same | {"flagged": 0.01}, same | {"flagged": 0.03}])
    cells = tasks.held_out_table(runs).splitlines()[-1].replace("|", "").split()
    assert cells == ["none", ".000", ".100", ".020", "–", "–"]
