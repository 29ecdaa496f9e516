"""The default audit's time over the suite, as a multiple of the time to embed it and no more."""

import argparse
import os
import tempfile
from collections.abc import Callable
from time import perf_counter
from unittest.mock import patch

import numpy as np

from benchmarks import docs, sets
from labelsieve._utils.effort import EFFORTS
from labelsieve.api.auditing import audit_dataset
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Inputs, Kind
from labelsieve.features import Featurizer, ImageEncoder, TextEncoder, choose_text_encoders

(BASELINE,) = EFFORTS["fast"].english_encoders


def _seconds_uncached(work: Callable[[Inputs], None], inputs: Inputs) -> float:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, LABELSIEVE_CACHE=empty):
        started = perf_counter()
        work(inputs)
        return perf_counter() - started


def _embedder(encoders_by_column: dict[str, list[str]]) -> Callable[[Inputs], None]:
    def embed(inputs: Inputs) -> None:
        for column in inputs.columns:
            if column.kind is Kind.IMAGE:
                ImageEncoder().embed(column.values)
            for name in encoders_by_column.get(column.name, []):
                TextEncoder(name).embed(column.values)

    return embed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the rows to time embedding on")
    sets.add_data_option(parser)
    options = parser.parse_args()
    baseline = ours = rest = 0.0
    for name in sets.SUITE:
        data = sets.load(name, options.data)
        dataset = make_dataset(data.X, data.y)
        Featurizer().fit_transform(dataset.inputs)  # fills the cache
        started = perf_counter()
        audit_dataset(dataset)
        rest += perf_counter() - started
        texts = [column for column in dataset.inputs.columns if column.kind is Kind.TEXT]
        chosen = _embedder({c.name: list(choose_text_encoders([c.values])) for c in texts})
        plain = _embedder({c.name: [BASELINE] for c in texts})
        sample = dataset.inputs.take(np.arange(0, len(dataset), round(1 / options.share)))
        for embed in (chosen, plain):  # loads the models
            _seconds_uncached(embed, dataset.inputs.take(np.arange(2)))
        scale = len(dataset) / len(sample)
        ours += scale * _seconds_uncached(chosen, sample)
        baseline += scale * _seconds_uncached(plain, sample)
    body = (
        f"Embedding alone takes {baseline:.0f} s. The audit takes {ours:.0f} s to embed and "
        f"{rest:.0f} s for the rest: {(ours + rest) / baseline:.1f}× in all. "
        f"Embedding was timed on {options.share:.0%} of the rows. {docs.machine()}."
    )
    print(body)
    docs.write_section("cost", body)


if __name__ == "__main__":
    main()
