import numpy as np
import pandas as pd
import pytest

from benchmarks import gpu, sets
from labelsieve.bench.official import load_official


def test_without_a_gpu_nothing_is_measured(monkeypatch, capsys):
    monkeypatch.setenv("LABELSIEVE_DEVICE", "cpu")
    monkeypatch.setattr("sys.argv", ["gpu"])
    with pytest.raises(SystemExit, match="2"):
        gpu.main()
    assert "no GPU" in capsys.readouterr().err


def test_the_sheets_become_files_that_bench_reads(shared_data, tmp_path):
    gpu.unpack_sheets(shared_data, tmp_path)
    loaded = load_official("cifar10n", tmp_path)
    assert (loaded.real_labels["worst"] != loaded.gold).mean() == pytest.approx(0.4021, abs=1e-4)
    test_images = sets.cifar_images("cifar10n", "test", shared_data)
    assert np.array_equal(loaded.test.columns[0].values.array, test_images)
    hundred = load_official("cifar100", tmp_path)
    assert (np.bincount(hundred.gold) == 500).all() and len(hundred.test_labels) == 10_000


def test_the_report_gives_accuracy_in_per_cent_and_whole_seconds():
    run = {"method": "auto", "data": "cifar10n", "noise": "worst", "network": "cnn", "epochs": 1}
    run |= {"accuracy": 0.931, "seconds": 99.8, "hardware": "any"}
    assert gpu.report(pd.DataFrame([run])).splitlines()[2].split()[-4::2] == ["93.1", "100"]
