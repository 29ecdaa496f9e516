import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve.methods import CoTeaching, Need, fitting, records
from labelsieve.training import Run

DATA = ["pets.csv", "--label", "the kind"]


def test_the_listing(run):
    listed = json.loads(run("methods", "--json").out)
    assert [entry["name"] for entry in listed if entry["trainable"]] == list(records())
    assert all(entry["family"] and entry["paper"] for entry in listed)
    assert json.loads(run("methods", "ce", "--json").out)[0]["needs"] == []
    assert "auto" in run("methods").out and "default" in run("methods", "auto").out
    assert "equal_classes=false" in run("methods", "auto").out
    assert f"ramp={CoTeaching().ramp}" in run("methods", "co-teaching").out
    assert "co-teaching" in run("methods", "coteaching", status=2).err


def test_a_killed_training_resumes_to_the_same_model(run, pets, monkeypatch):
    command = ["train", *DATA, "--method", "co-teaching", "--epochs", 6, "--set", "ramp=0.5"]
    assert "Estimated noise rate" in run(*command, "--out", "whole").out
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    epochs, train_epoch = [], Run._epoch

    def killed_once(self, stage, optimisers, recipe, epoch, *rest):
        epochs.append(epoch)
        if epochs == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return train_epoch(self, stage, optimisers, recipe, epoch, *rest)

    monkeypatch.setattr(Run, "_epoch", killed_once)
    run(*command, "--out", "resumed", status=130)
    assert not Path("resumed").exists()
    run(*command, "--out", "resumed")
    assert epochs == [0, 1, 2, 3, 3, 4, 5]
    assert not list(Path(os.environ["LABELSIEVE_CACHE"], "checkpoints").iterdir())
    np.testing.assert_array_equal(
        *(labelsieve.load(name).predict_proba(pets) for name in ("whole", "resumed"))
    )
    run("predict", "resumed", "pets.csv", "--out", "p.csv")
    assert (pd.read_csv("p.csv")["predicted"] == pets["the kind"]).mean() > 0.85


def test_audit_by_a_method(run, pets):
    method = ["--method", "co-teaching", "--set", "noise_rate=0.05", "--epochs", 8]
    assert "in-sample" in run("audit", *DATA, *method, "--out", "audit").err
    issues = pd.read_csv("audit/issues.csv")
    assert issues["flagged"].sum() == 12 and (issues["row"].head(12) < 9).sum() >= 7


@pytest.mark.parametrize(
    "name", [n for n, r in records().items() if r.needs == (Need.CONFIDENCES,)]
)
def test_the_confidence_column_is_no_input(run, pets, name):
    pets.assign(sure=np.linspace(0.5, 1, 240)).to_csv("pets.csv", index=False)
    command = ["train", *DATA, "--method", name, "--epochs", 2, "--out", "model"]
    assert "--confidence" in run(*command, status=2).err
    run(*command, "--confidence", "sure")
    assert [reading.name for reading in labelsieve.load("model").schema_.readings] == list("xyz")
