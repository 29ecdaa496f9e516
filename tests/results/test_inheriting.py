import numpy as np
import pytest

from labelsieve import audit, load_audit


@pytest.fixture(scope="module")
def data():
    """A fifth of the labels are wrong in a way that the inputs cannot show."""
    X = np.random.default_rng(0).normal(size=(2400, 3))
    return X, (X[:, 0] > 0).astype(int), (X[:, 0] + 0.7 * X[:, 1] > 0).astype(int)


@pytest.fixture
def measured(data, tmp_path):
    X, y, truth = data
    first = audit(X[:1200], y[:1200])
    result = first.with_reviews({row: truth[row] for row in first.next_to_review(160)})
    assert first.noise_rate < 0.08 and result.noise_rate > 0.14
    result.save(tmp_path)
    return result


def again(data, folder, rows, **options):
    audit(data[0][rows], data[1][rows], **options).save(folder)
    return load_audit(folder)


@pytest.mark.parametrize(
    ("rows", "seed"), [(np.arange(1230), 0), (np.arange(1200)[::-1], 0), (np.arange(1200), 1)]
)
def test_the_measured_rate_outlasts_a_new_audit(data, measured, tmp_path, rows, seed):
    result = again(data, tmp_path, rows, random_state=seed)
    assert result.noise_rate == pytest.approx(measured.noise_rate, abs=0.015)
    assert result.noise_rate_interval == pytest.approx(measured.noise_rate_interval, abs=0.02)
    result.save(tmp_path)
    assert load_audit(tmp_path).noise_rate == result.noise_rate


def test_the_same_audit_again_gives_the_same_rate(data, measured, tmp_path):
    assert again(data, tmp_path, np.arange(1200)).summary() == measured.summary()


def test_earlier_answers_do_not_vouch_for_new_rows(data, measured, tmp_path):
    again(data, tmp_path, np.arange(1800))
    low, high = again(data, tmp_path, np.arange(2400)).noise_rate_interval
    assert measured.noise_rate_interval[0] / 2 < low < 0.8 * measured.noise_rate_interval[0]
    assert high > measured.noise_rate


def test_errors_among_appended_rows_are_flagged_although_the_earlier_rows_were_clean(
    blobs, tmp_path
):
    X, y, truth = blobs(rows=1200, noise=0.4, gap=5)
    y[:800] = truth[:800]
    first = audit(X[:800], y[:800])
    first.with_reviews({row: y[row] for row in first.next_to_review(80)}).save(tmp_path)
    flagged = again((X, y), tmp_path, np.arange(1200)).rows["flagged"]
    assert flagged[y != truth].mean() > 0.9 and flagged[:800].mean() < 0.01


@pytest.mark.parametrize("act", ["drop errors", "drop the others", "trust the others"])
def test_a_sample_that_was_acted_on_no_longer_counts(data, measured, tmp_path, act):
    rows = np.arange(1200)
    wrong = [row for row, answer in measured.reviews.items() if answer != data[1][row]]
    chosen = np.isin(rows, wrong if "errors" in act else list(measured.reviews.keys() - wrong))
    options = {"trusted": chosen} if "trust" in act else {}
    result = again(data, tmp_path, rows if options else rows[~chosen], **options)
    assert not result.review_model.measured and result.noise_rate < measured.noise_rate
