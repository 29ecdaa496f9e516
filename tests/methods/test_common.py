"""What must hold for every record. Choose methods with -k, as in -k "co-teaching]"."""

import hashlib

import numpy as np
import pytest

from labelsieve import InputError, methods
from labelsieve.methods import Need, fitting, records, trials
from labelsieve.methods.checks import CHECKS
from tests.methods.stepping import planned, small_run

every = pytest.mark.parametrize("record", records().values(), ids=list(records()))
FREE = [record for record in records().values() if not record.needs]


@pytest.fixture(params=CHECKS, ids=lambda check: check.__name__)
def check(request):
    return request.param


@every
def test_the_common_checks_pass(record, check):
    check(record)


@every
def test_the_class_is_public(record):
    assert getattr(methods, record.method.__name__) is record.method


@pytest.mark.parametrize(
    "record", [r for r in records().values() if not r.method.READS_TOKENS], ids=lambda r: r.name
)
def test_a_method_that_computes_on_inputs_refuses_tokens_by_name(record):
    with pytest.raises(InputError, match=f"{record.method.__name__} computes on pixels"):
        trials.fit(record, trials.blobs(record, tokens=True))


def test_no_two_methods_end_with_the_same_weights():
    ends = {}
    for record in (r for r in FREE if r.name != "noisy-fine-grained"):  # `ce`, without copies
        outcome = trials.fit(record, trials.blobs(record, 120), epochs=10)
        digest = hashlib.sha256(trials.weights(outcome.last[:1]).numpy().tobytes()).digest()
        assert ends.setdefault(digest, record.name) == record.name


@pytest.mark.parametrize("record", [r for r in records().values() if r.needs], ids=lambda r: r.name)
def test_a_missing_need_is_asked_for_by_name(record, make_run):
    run = make_run()
    with pytest.raises(InputError, match=record.needs[0]):
        fitting.fit_method(record.method(), run.rows, run.factory, run.recipe, 0.2)


def default_method(record, classes):
    return record.method(
        **{"mask": np.ones((classes, classes))} if Need.MASK in record.needs else {}
    )


@every
def test_stages_may_be_compiled_unless_they_differentiate_twice_or_freeze_the_network(record):
    _, trainings = planned(default_method(record, 2), small_run(classes=2))
    never = {"air", "fat", "isotron", "learning-to-reweight", "mart", "meta-weight-net", "vat"}
    never |= {"ieg"}
    assert all(training.stage.compilable for training in trainings) == (record.name not in never)


def test_only_the_methods_that_cross_validate_claim_to_judge_held_out_rows():
    assert [name for name, r in records().items() if r.judges_held_out] == ["incv", "rank-pruning"]
