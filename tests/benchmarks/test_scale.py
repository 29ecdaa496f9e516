import pytest

from benchmarks import scale


@pytest.mark.parametrize(("case", "rows", "classes"), [("rows", 400, 4), ("images", 120, 3)])
def test_a_small_case_is_audited_and_scored(case, rows, classes, tmp_path):
    figures = scale.run_case(case, rows, classes, 0.6, tmp_path)
    assert figures["f1"] > 0.8 and figures["rate"] == pytest.approx(scale.NOISE, abs=0.08)


def test_the_section_states_each_size_with_its_figures():
    small = {"seconds": 10, "gib": 1, "f1": 0.9, "rate": 0.2}
    text = scale.section("rows", [small, small | {"seconds": 140, "gib": 4.5}])
    assert "1,000,000 rows, 20 classes: 140 CPU s, 4.50 GiB, F1 .900." in text
