import re

from benchmarks import trainer


def test_the_report_sets_our_loop_against_the_others():
    seconds = {
        trainer.OURS: [1.1],
        trainer.BARE: [1.0],
        trainer.USUAL: [1.32],
        trainer.UNTUNED: [2.2],
    }
    speed = {"seconds": seconds, "rows": 1100, "on_cpu": True, "setting": ""}
    figures = re.findall(r"[\d.,]*\d", trainer.report(speed, 3 * 2**30))
    assert figures == ["1,000", "1.10", "1.20", "2.00", "3.00"]
