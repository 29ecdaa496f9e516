import re

import numpy as np

import labelsieve


def test_a_notebook_gets_a_small_table_with_text_as_text(blobs):
    X, y, truth = blobs(rows=300)
    names = np.array(["<script>a</script>", "<style>b", "c & d"])
    result = labelsieve.audit(X, names[y], pred_probs=0.05 + 0.85 * np.eye(3)[truth])
    html = result._repr_html_()
    assert f"{result.noise_rate:.1%}" in html and "&lt;script&gt;" in html
    assert html.count("<tr>") == 11 and len(html) < 10_000
    assert not {"script", "style"} & set(re.findall(r"<(\w+)", html))


def test_an_audit_that_cannot_tell_says_so():
    html = labelsieve.audit(np.eye(4), [0, 1, 0, 1])._repr_html_()
    assert "cannot tell" in html and "<table" not in html
