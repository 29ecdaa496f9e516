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


@pytest.mark.parametrize(
    ("accuracy", "seconds", "met"), [(0.93, 100, "yes"), (0.91, 100, "no"), (0.93, 130, "no")]
)
def test_a_target_needs_both_the_accuracy_and_the_time(accuracy, seconds, met):
    run = {"method": "auto", "data": "cifar10n", "noise": "worst", "network": "cnn", "epochs": 1}
    run |= {"accuracy": accuracy, "seconds": seconds, "hardware": "any"}
    assert gpu.report(pd.DataFrame([run])).splitlines()[2].split("|")[-2].strip() == met
