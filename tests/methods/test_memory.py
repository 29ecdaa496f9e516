"""A method holds a number for each row and class only if it says so, and then only if they fit."""

from unittest.mock import MagicMock, Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from labelsieve import InputError, RobustClassifier
from labelsieve._utils import hardware
from labelsieve.features import Featurizer
from labelsieve.methods import MBEM, PTD, CModel, Forward, Need, fitting, records
from labelsieve.methods.auto.first_guess import first_guess
from labelsieve.methods.parts.anchors import class_sums, find_anchors
from labelsieve.noise.estimators import anchor_rows, estimate_transition
from labelsieve.training import Clock, Recipe
from tests.methods.stepping import CPU, close, planned, small_run

ROWS, CLASSES = 1100, 13
SUITED = {
    name: record
    for name, record in records().items()
    if not {Need.TWO_CLASSES, Need.IMAGES, Need.PRETRAINED} & set(record.needs)
}


class Tables(TorchDispatchMode):
    seen = False

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.seen |= {ROWS, CLASSES} <= set(getattr(result, "shape", ()))
        return result


@pytest.mark.parametrize("name", SUITED)
def test_only_methods_that_say_so_hold_rows_by_classes(name):
    mask = {"mask": np.ones((CLASSES,) * 2).tolist()} if Need.MASK in SUITED[name].needs else {}
    method, run = SUITED[name].method(**mask), small_run(CLASSES, ROWS, trusted=3 * CLASSES)
    with Tables() as tables:
        stage = planned(method, run)[1][-1].stage
        stage.clock = Clock(stage.run.recipe.epochs - 1, stage.run.recipe.epochs, 0, 5)
        stage.start_epoch()
        stage.end_epoch()
    assert tables.seen == bool(method.tables(run.recipe).rows_by_classes)


def test_what_is_gathered_by_batch_is_what_the_whole_table_gives():
    run = small_run(5, ROWS)
    network = run.network()
    whole = run.logits(network).softmax(dim=1)
    expected = anchor_rows(whole.numpy(), [90, 97, 100])
    assert find_anchors(run, network, [90, 97, 100]).tolist() == expected.tolist()
    close(class_sums(run, network, run.rows), torch.eye(5)[run.rows.labels].T @ whole)


@pytest.mark.parametrize("estimator", ["anchors", "dual-t"])
def test_t_is_estimated_as_from_the_whole_table(estimator):
    run = small_run(5, ROWS)
    run.train = lambda stage, **_: stage
    warm = Forward(estimator=estimator).warmed_up(run, 1)
    whole, labels = run.probabilities(warm.network).numpy(), run.rows.labels.numpy()
    close(warm.transition, estimate_transition(estimator, labels, 5, probabilities=whole))


def test_a_large_set_starts_from_its_labels_as_they_are(monkeypatch):
    monkeypatch.setattr("labelsieve.methods.auto.first_guess._MAX_SCORES", ROWS)
    run = small_run(5, ROWS)
    assert torch.equal(first_guess(run, False), run.rows.labels)


@pytest.mark.parametrize(("name", "each"), [("elr", "row and class"), ("c-model", "pair of")])
def test_a_run_that_cannot_fit_is_refused_before_inputs_are_read(name, each, blobs, monkeypatch):
    monkeypatch.setattr(fitting, "memory_bytes", lambda _: 1000)
    monkeypatch.delattr(Featurizer, "fit_transform")
    with pytest.raises(InputError, match=f"for each {each}.* 300 rows and 3 classes.* GiB"):
        RobustClassifier(name).fit(*blobs()[:2])


def test_a_batch_counts_for_no_more_rows_than_there_are(monkeypatch):
    rows = small_run(5, 100).rows
    monkeypatch.setattr(fitting, "memory_bytes", lambda _: 4 * 3 * len(rows) * 5**2)
    fitting.check_memory(CModel(), rows, Recipe(batch_size=10**9))
    with pytest.raises(InputError, match="pair of classes"):
        fitting.check_memory(PTD(), rows, Recipe(batch_size=10**9))


@pytest.mark.parametrize("method", [MBEM(), Forward(estimator="confident-joint")])
def test_what_numpy_holds_has_to_fit_in_main_memory_and_not_on_the_gpu(method, monkeypatch):
    rows = MagicMock(classes=1000, labels=Mock(device=torch.device("cuda")))
    rows.__len__.return_value = 10**6
    room = {"cuda": 8 * 2**30, "cpu": 64 * 2**30}
    monkeypatch.setattr(fitting, "memory_bytes", lambda device: room[device.type])
    fitting.check_memory(method, rows, Recipe())
    for room["cuda"], room["cpu"] in ((2**31, 2**36), (2**36, 2**31)):
        with pytest.raises(InputError, match=r"there are 2\.0 GiB"):
            fitting.check_memory(method, rows, Recipe())


def test_a_containers_limit_and_the_swap_count(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.swap_memory", lambda: Mock(total=1000))
    monkeypatch.setattr(hardware, "_CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    machine = hardware.memory_bytes(CPU)
    for text, expected in (("max\n", machine), ("4096\n", 5096)):
        limit.write_text(text)
        assert hardware.memory_bytes(CPU) == expected
