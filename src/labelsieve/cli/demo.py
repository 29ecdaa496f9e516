"""labelsieve demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from labelsieve.cli.terminal import describe, say, suggest
from labelsieve.io.storage import check_output

NOISE = "symmetric:0.3"


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the audit to.")] = Path(
        "labelsieve-demo"
    ),
) -> None:
    """Try it on handwritten digits. Downloads nothing."""
    check_output(out, "audit")

    import numpy as np
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from labelsieve.api.auditing import audit_dataset
    from labelsieve.api.datasets import make_dataset
    from labelsieve.api.estimators import RobustClassifier
    from labelsieve.noise import corrupt
    from labelsieve.results.store import REPORT

    digits = load_digits()
    images = np.round(255 * (1 - digits.images / 16)).astype(np.uint8)  # dark ink on white
    X, X_test, truth, truth_test = train_test_split(
        images, digits.target, stratify=digits.target, random_state=0
    )
    given = corrupt(truth, NOISE)
    wrong = given != truth
    say(f"Spoiled {wrong.sum()} of the labels of {len(X):,} digits ({wrong.mean():.1%}).\n")

    dataset = make_dataset(X, given)
    result = audit_dataset(dataset, image_encoder="pixels")
    result.save(out)
    describe(result.record, out)
    flagged = result.rows["flagged"].to_numpy()
    found = flagged & wrong
    mended = found & (result.rows["suggested"].to_numpy() == truth)
    say("\nAgainst the truth, which the audit never saw:")
    say(f"  wrong labels found      {found.sum()} of {wrong.sum()}")
    say(f"  flags that are right    {found.sum()} of {flagged.sum()}")
    say(f"  right label suggested   {mended.sum()} of {found.sum()}")

    say(f"\nAccuracy on {len(X_test)} held-out digits with clean labels:")
    for title, method in (("plain training", "plain"), ("robust training", "auto")):
        model = RobustClassifier(method=method, image_encoder="pixels")
        model.fit_dataset(dataset, audit=result)
        say(f"  {title:<24}{model.score(X_test, truth_test):.1%}")

    say(f"\nReport: {out / REPORT}")
    suggest("audit your own data", "audit", "data.csv", "--label", "COLUMN", "--out", "audit")
