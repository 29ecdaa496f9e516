"""What an audit keeps, so that it can learn from answers without its inputs."""

import numpy as np
from scipy.sparse import csr_matrix

from labelsieve.estimation.review_model import ERROR_MODEL
from labelsieve.estimation.sketches import sketch_dense, sketch_words
from labelsieve.features import Features
from labelsieve.learners.top_probabilities import TopProbabilities
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.findings import Findings


def gather_evidence(cv: CrossValidation, findings: Findings) -> dict[str, np.ndarray]:
    features, rng = cv.features, cv.rng("sketches")
    if not (features.dense or features.sparse):
        # A model's probabilities are then all that is known of the inputs.
        beliefs = findings.probabilities
        if isinstance(beliefs, TopProbabilities):
            features = Features(
                len(beliefs), sparse={"beliefs": csr_matrix(beliefs.tocsr().sqrt())}
            )
        else:
            features = Features(len(beliefs), {"beliefs": np.sqrt(beliefs)})
    return {
        "sharp": np.array(findings.clustered),
        "first_draw": np.array(cv.rng("reviews").random()),
        "opinions": findings.model_scores.astype(np.float16),
        **{ERROR_MODEL + k: np.asarray(v) for k, v in vars(findings.error_model).items()},
        "dense_sketch": sketch_dense(features, rng),
        "word_sketch": sketch_words(features, rng),
    }
