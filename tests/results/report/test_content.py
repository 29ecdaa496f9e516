from labelsieve.results.report.content import answers_to_halve


def test_a_small_set_needs_fewer_answers_to_halve_its_interval_and_never_more_than_it_has():
    needed = [answers_to_halve(0.13, 0.305, rows) for rows in (10**6, 178, 25, 0)]
    assert needed == [180, 90, 25, 0]
    assert answers_to_halve(0.1, 0.14, 1000) == 0
