import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsieve._utils.errors import InputError
from labelsieve.bench import labelling, paper, planning
from labelsieve.bench.jobs import Reveal, Settings, parse_variant, split_list, variant_name
from labelsieve.bench.planning import plan_grid
from labelsieve.bench.sets import DataSpec
from labelsieve.methods import Need, find_record, records

PETS = DataSpec("pets.csv", label="label", gold="truth")
pytestmark = pytest.mark.usefixtures("bench")


def test_set_reaches_only_the_methods_that_have_the_option(pets):
    settings = Settings(changes={"ramp": "0.5", "batch_size": "16"})
    methods = ["ce", "co-teaching", "co-teaching[ramp=0.1;batch-size=8]"]
    jobs = plan_grid([PETS], [], methods, 1, settings).jobs
    assert [job.options.get("ramp") for job in jobs] == [None, 0.5, 0.1]
    assert [job.recipe["batch_size"] for job in jobs] == [16, 16, 8]
    assert len({job.name for job in jobs}) == 3


def test_unmet_needs_are_an_error_or_else_skipped_under_all(pets, monkeypatch):
    needy = replace(find_record("ce"), needs=(Need.TRUSTED, Need.CONFIDENCES))
    catalogue = {"ce": needy, "co-teaching": find_record("co-teaching")}
    monkeypatch.setattr(planning, "records", lambda: catalogue)
    monkeypatch.setattr(planning, "find_record", catalogue.get)
    with pytest.raises(InputError, match="--trusted-rows"):
        plan_grid([PETS], [], ["ce"], 1, Settings())
    grid = plan_grid([PETS], [], ["all"], 1, Settings(trusted_rows=9))
    assert [job.method for job in grid.jobs] == ["co-teaching", "auto"]
    assert "--simulate-confidences" in grid.skipped[0]
    jobs = plan_grid([PETS], [], ["all"], 1, Settings(trusted_rows=9, confidences=True)).jobs
    assert [job.reveal for job in jobs] == [Reveal(9, True), Reveal(), Reveal()]


def test_what_is_revealed_is_true(pets):
    grid = plan_grid([PETS], ["pair:0.4"], ["ce"], 1, Settings())
    job = replace(grid.jobs[0], reveal=Reveal(trusted_rows=30))
    _, codes, truth = labelling.noisy_labels(job, grid.shelf.get(job.data))
    revealed, trusted, after = labelling.reveal_rows(job, codes, truth)
    assert np.bincount(revealed[trusted]).tolist() == [10, 10, 10]
    assert np.array_equal(revealed, np.where(trusted, truth.gold, codes))
    assert np.array_equal(after.wrong, revealed != truth.gold)
    assert labelling.true_mask(codes, truth, 3) == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
    wrong = np.arange(20_000) % 4 == 0
    many = labelling.Truth(wrong, np.ones_like(wrong), wrong)
    confidences = labelling.simulated_confidences(job, many)
    for half in (confidences < 0.5, confidences >= 0.5):
        assert confidences[half].mean() == pytest.approx(1 - wrong[half].mean(), abs=0.02)


def test_the_paper_recipe_is_the_protocol_under_each_records_own(fashion):
    name, noises, methods = paper.table_grid(1)
    jobs = plan_grid([DataSpec(name)], noises, methods, 1, Settings(paper=True)).jobs
    assert len(jobs) == 55 and {job.network for job in jobs} == {"resnet18"}
    by_name = {job.method: job for job in jobs}
    assert by_name["co-teaching"].recipe["epochs"] == 200
    assert by_name["co-teaching"].options["ramp"] == 0.05
    recipe = by_name["ce"].recipe
    assert (recipe["epochs"], recipe["validation"], recipe["augmentation"]) == (150, 0, "crop-flip")
    validating = {name for name, job in by_name.items() if job.recipe["validation"] == 0.1}
    assert validating == {"reweight", "t-revision", "ptd", "bltm"}


def test_no_paper_recipe_fine_tunes_at_a_rate_meant_for_random_weights(fashion, monkeypatch):
    def steps(**settings):
        settings = Settings(paper=True, **settings)
        jobs = plan_grid([DataSpec("fashion-mnist")], [], ["ce", "forward"], 1, settings).jobs
        return [(job.recipe["optimiser"], job.recipe["learning_rate"]) for job in jobs]

    monkeypatch.setattr(planning, "NetworkFactory", lambda *_: int)  # loads no weights
    assert steps() == [("adam", 1e-3), ("sgd", 0.1)]
    assert steps(pretrained=True) == [("adam", 1e-3 / 20), ("sgd", 0.1 / 20)]
    monkeypatch.setitem(paper.PROTOCOLS, "fashion-mnist", paper.PROTOCOLS["clothing1m"])
    assert steps() == [("adam", 1e-3)] * 2


def test_every_record_can_be_planned_with_its_paper_settings(pets):
    settings = Settings(paper=True, trusted_rows=9, confidences=True, true_mask=True)
    grid = plan_grid([PETS], [], ["all"], 1, settings)
    assert len({job.key for job in grid.jobs}) + len(grid.skipped) == len(records()) + 1


def test_a_table_runs_from_one_command(bench, fashion):
    words = "--table 1 --recipe paper --method ce --noise idn:0.5 --network linear --epochs 2"
    results = bench(words).results
    assert results.seed.tolist() == [0, 1, 2, 3, 4] and results.accuracy_last_ten.notna().all()
    assert json.loads(results.recipe[0])["optimiser"] == "adam"


def test_the_published_tables_are_whole():
    assert paper.published().groupby("table").size().tolist() == [55, 55, 66, 66, 55, 10]
    assert set(paper.published().method) <= set(records())


@given(
    st.lists(st.dictionaries(st.text("ab_", min_size=1), st.sampled_from(["1", "[[1,0],[0,1]]"])))
)
def test_variants_survive_being_written_as_a_list(variants):
    names = [variant_name(f"m{i}", options) for i, options in enumerate(variants)]
    assert [parse_variant(name)[1] for name in split_list(",".join(names))] == variants
