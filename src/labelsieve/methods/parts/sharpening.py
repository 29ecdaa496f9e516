"""How sure a prediction is, and making it surer."""

from torch import Tensor


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    """Each row to the power 1/t, renormalised; in logarithms, so that a small t is safe."""
    return (probabilities.log() / temperature).softmax(1)


def entropy(logits: Tensor) -> Tensor:
    """Of each row's prediction, with the gradient through both factors."""
    logs = logits.log_softmax(1)
    return -(logs.exp() * logs).sum(1)
