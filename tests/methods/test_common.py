"""What must hold for every record. Choose methods with -k, as in -k "[co-teaching]"."""

import hashlib
from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from labelsieve import InputError, methods
from labelsieve.methods import Need, fitting, records
from labelsieve.networks import NetworkFactory
from labelsieve.training import Recipe
from labelsieve.training.stage import mean_logits
from tests.methods.stepping import planned, small_run

CPU = torch.device("cpu")
every = pytest.mark.parametrize("record", records().values(), ids=list(records()))
FREE = [record for record in records().values() if not record.needs]


def weights(networks):
    return torch.cat([p.detach().flatten() for net in networks for p in net.parameters()])


@pytest.fixture
def fit(make_rows, blobs):
    """Trains briefly on small data that meets the record's needs."""

    def fit(record, rows=65, noise=0.3, classes=3, codes=None, trusted=False, epochs=3, **extras):
        if Need.PRETRAINED in record.needs:
            pytest.skip("its own tests supply a pretrained network")
        classes = 2 if Need.TWO_CLASSES in record.needs else classes
        X, y, truth = blobs(rows=rows, classes=classes, noise=noise)
        if codes is not None:
            X, y, truth = X[: len(codes)] + 4 * codes[:, None], codes, codes
        given = {}
        if trusted or Need.TRUSTED in record.needs:
            given["trusted"] = np.arange(len(y)) < max(8, len(y) // 4)
            y = np.where(given["trusted"] & (not trusted), truth, y)
        if Need.CONFIDENCES in record.needs:
            given["confidences"] = np.where(y == truth, 0.9, 0.4).astype(np.float32)
        images = Need.IMAGES in record.needs
        if images:
            X = (30 * X + 60).clip(0, 255).astype(np.uint8)[:, None, :, None].repeat(6, axis=1)
        data = make_rows(X, y, classes, **given)
        mask = {"mask": np.ones((classes, classes)).tolist()} if Need.MASK in record.needs else {}
        recipe = Recipe(epochs=epochs, batch_size=32, augmentation="none" if images else "jitter")
        factory = NetworkFactory("mlp", data.source.shape, CPU)
        return fitting.fit_method(record.method(**mask), data, factory, recipe, noise, **extras)

    return fit


@every
def test_the_record_is_complete(record):
    assert getattr(methods, record.method.__name__) is record.method
    assert record.paper and record.idea and record.source and record.passes > 0
    assert all(setting.metadata["meaning"] for setting in fields(record.method))
    assert not {f.name for f in fields(record.method)} & {f.name for f in fields(Recipe)}
    Recipe().updated(record.paper_recipe)
    record.method().updated(record.paper_options)
    with pytest.raises(InputError, match="no_such_option"):
        record.method().updated({"no_such_option": "1"})


@every
def test_hard_cases_end_finite(record, fit):
    cases = [
        {"noise": 0.0},  # 65 rows in batches of 32 would also leave a last batch of one
        {"noise": 0.9},
        {"classes": 2, "codes": (np.arange(48) % 4 == 0).astype(int)},
        {"rows": 12, "epochs": 1},
    ]
    for case in cases:
        outcome = fit(record, **case)
        assert weights(outcome.networks).isfinite().all(), case
        assert all(np.isfinite(epoch["loss"]) for epoch in outcome.history), case
        assert (outcome.suspicion is not None) == record.judges_rows
        if record.judges_rows:
            assert np.isfinite(outcome.suspicion).all(), case
            assert outcome.suspicion.shape == outcome.flagged.shape == outcome.positions.shape


@every
def test_a_killed_run_resumes_to_the_undisturbed_result(record, fit, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("os.fsync", lambda _: None)
    state = torch.get_rng_state()
    whole = fit(record, rows=240, epochs=5, trusted=True)
    assert torch.equal(state, torch.get_rng_state())
    if record.judges_rows:
        assert not whole.flagged[whole.positions < 60].any()

    epochs, trained = len(whole.history), []

    def monitor(run, stage):
        trained.append(stage.clock.epoch)
        if len(trained) in (max(1, epochs // 2), epochs + 1):
            raise KeyboardInterrupt
        return {}

    for _ in range(3):
        try:
            resumed = fit(
                record, 240, epochs=5, trusted=True, checkpoint_folder=tmp_path, monitor=monitor
            )
            break
        except KeyboardInterrupt:
            continue
    assert len(trained) == (epochs + 2 if epochs else 0)  # only the killed epochs ran twice
    assert torch.equal(weights(resumed.networks), weights(whole.networks))
    assert torch.equal(weights(resumed.last), weights(whole.last))
    assert np.array_equal(resumed.suspicion, whole.suspicion)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("record", FREE, ids=[record.name for record in FREE])
def test_seventy_percent_on_digits_with_40_percent_noise(record, digits, make_rows):
    X, y, truth, X_test, y_test = digits
    factory, recipe = NetworkFactory("mlp", (64,), CPU), Recipe.for_features(len(y))
    outcome = fitting.fit_method(record.method(), make_rows(X, y), factory, recipe, 0.4)
    accuracy = (mean_logits(outcome.networks, X_test, 10).argmax(1) == y_test).float().mean()
    print(f"{record.name}: {accuracy:.3f}")
    assert accuracy >= 0.7
    if record.judges_rows:
        wrong = (y != truth)[outcome.positions]
        assert outcome.suspicion[wrong].mean() > outcome.suspicion[~wrong].mean()


def test_no_two_methods_end_with_the_same_weights(fit):
    ends = {}
    for record in (r for r in FREE if r.name != "noisy-fine-grained"):  # `ce`, without copies
        outcome = fit(record, rows=120, epochs=10)
        digest = hashlib.sha256(weights(outcome.last[:1]).numpy().tobytes()).digest()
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


@every
def test_a_class_with_no_rows_does_no_harm_and_the_rows_stay_as_they_were(record):
    classes = 2 if Need.TWO_CLASSES in record.needs else 4
    run = small_run(
        min(3, classes),
        images=Need.IMAGES in record.needs,
        epochs=4,
        batch_size=40,
        learning_rate=0.01,
    )
    rows = run.rows = replace(run.rows, classes=classes)
    run.classes, before = classes, torch.stack([rows.labels, rows.trusted, rows.confidences])
    stage = default_method(record, classes).fit(run)
    assert run.logits(stage).isfinite().all()
    assert stage.verdict is None or stage.verdict.suspicion.isfinite().all()
    assert torch.equal(torch.stack([rows.labels, rows.trusted, rows.confidences]), before)


@every
def test_every_option_with_a_lower_limit_refuses_what_is_below_it(record):
    for setting in fields(record.method):
        bounds = setting.metadata["bounds"]
        if (low := bounds.get("gt", bounds.get("ge"))) is not None:
            with pytest.raises(InputError, match=f"{setting.name} must be"):
                record.method(**{setting.name: low - 1})


def test_only_the_methods_that_cross_validate_claim_to_judge_held_out_rows():
    assert [name for name, r in records().items() if r.judges_held_out] == ["incv", "rank-pruning"]
