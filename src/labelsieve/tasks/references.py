"""What a model keeps of its training rows, for later batches to be compared with."""

from dataclasses import replace

from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset
from labelsieve.estimation.drift import FEWEST_ROWS, Reference, reference_rows
from labelsieve.features import Featurizer
from labelsieve.features.embeddings import PIXELS
from labelsieve.tasks.base import Trained


def with_reference(trained: Trained, dataset: Dataset, seed: int) -> Trained:
    rng, featurizer = stream(seed, "reference"), trained.featurizer
    if len(rows := reference_rows(dataset, rng)) < FEWEST_ROWS:
        return replace(trained, features=None)
    if trained.features is not None:
        features = trained.features.take(rows)
    elif featurizer.fitted:
        features = featurizer.transform(dataset.inputs.take(rows))
    else:  # the model reads raw inputs, and has seen these rows, so its own view would mislead
        featurizer = Featurizer((), PIXELS, audio_encoder=featurizer.audio_encoder)
        features = featurizer.fit_transform(dataset.inputs.take(rows))
    reference = Reference.of(dataset, rows, featurizer.for_drift(features), rng)
    return replace(trained, featurizer=featurizer, reference=reference, features=None)
