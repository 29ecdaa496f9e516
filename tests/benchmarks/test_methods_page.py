from benchmarks import experiments, methods_page
from labelsieve.cli.catalogue import everything


def test_the_page_is_current():
    written = methods_page.PAGE.read_text(encoding="utf-8")
    assert written == methods_page.render(), "Run: python -m benchmarks.methods_page"


def test_measured_results_reach_their_methods(tmp_path):
    (tmp_path / "runs.csv").write_text(
        "set,method,accuracy,accuracy_last,cost\npets,ce,0.7,0.6,1\npets,co-teaching,0.9,0.8,2.5\n"
    )
    page = methods_page.render(tmp_path / "runs.csv")
    assert "pets +20.0; time 2.5× ce" in page.split("### co-teaching\n")[1].split("###")[0]
    assert "Measured" not in methods_page.render(tmp_path / "absent.csv")


def test_every_system_has_an_experiment_with_three_seeds():
    names = set(everything()) - {"ce"}  # which is the baseline
    assert set(experiments.everything()) == names
    assert experiments.results().groupby("name").size().to_dict() == dict.fromkeys(names, 3)
