"""One launch of two torchrun processes on loopback serves all of these."""

import json
from pathlib import Path

import pytest
from torch import distributed

from benchmarks.distributed import METHODS
from benchmarks.launching import torchrun
from labelsieve import RobustClassifier

SECOND_ORDER = {"ieg", "learning-to-reweight", "meta-weight-net"}
ROUNDING = 1e-4
BFLOAT16_ROUNDING = 2**-7  # its spacing at 1; each rank rounds its own part of a gradient


def test_two_ranks_train_as_one_process_does(tmp_path):
    """One test, since each pytest worker would otherwise pay for a launch of its own."""
    torchrun(Path(__file__).with_name("on_two_ranks.py"), tmp_path)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_bytes()) for rank in (0, 1))
    check_digits(first["digits"], second["digits"])
    check_every_method(first["methods"], second["methods"])
    for case in ("batch norm", "tiny batches"):
        assert first[case] == second[case] and first[case]["gap"] < ROUNDING, case
    assert first["bfloat16"] == second["bfloat16"] and first["bfloat16"]["gap"] < BFLOAT16_ROUNDING
    check_resuming(first["resumed"], second["resumed"])
    check_commands(first["commands"], second["commands"])

    assert first["streamed"]["same"] and second["streamed"]["same"]
    assert first["streamed"]["opened"] + second["streamed"]["opened"] == 3 * 65
    assert first["unseeded"] == second["unseeded"]
    for seen in (first, second):
        assert "different rows or settings" in seen["other settings"]
        assert "come apart" in seen["by hand"]
        assert seen["wrappers left"] == 0
    written = {path.parent.name for path in tmp_path.glob("*/labelsieve.json")}
    assert written == {"ce-0", "auto-0", "saved-0"}


def test_one_process_joins_no_group(blobs):
    RobustClassifier("co-teaching", epochs=1, options={"noise_rate": 0.2}).fit(*blobs()[:2])
    assert not distributed.is_initialized()


def check_digits(first, second):
    assert first == second
    for method in METHODS:
        shared, alone = first["shared"][method], first["alone"][method]
        assert shared["weights"] != alone["weights"]  # or the batches were not split
        assert shared["noise_rate"] == alone["noise_rate"]
        assert shared["accuracy"] == pytest.approx(alone["accuracy"], abs=0.01)


def check_every_method(first, second):
    assert first == second
    refused = {name: seen["refusal"] for name, seen in first.items() if "refusal" in seen}
    assert refused.keys() == SECOND_ORDER
    assert all("second derivatives" in message for message in refused.values())
    trained = {name: seen for name, seen in first.items() if name not in refused}
    assert not {n: s for n, s in trained.items() if s["gap"] > ROUNDING or not s["same_flags"]}


def check_resuming(first, second):
    assert first["wrote"] and not second["wrote"]
    assert first["epochs"] == second["epochs"] == [0, 1, 2, 2]
    assert first["weights"] == second["weights"] == first["whole"]


def check_commands(first, second):
    assert "Method: ce, 2 epochs" in first["ce"]["printed"]
    assert "trains in one process" in first["auto"]["printed"]
    for name in ("ce", "auto"):
        assert first[name]["status"] == 0 and second[name] == {"status": 0, "printed": ""}
    assert first["audit"]["status"] == 2 and "Only train" in first["audit"]["printed"]
