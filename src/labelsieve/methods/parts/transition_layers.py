"""The noise adaptation layer: T as a softmax, learned along with the network."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve.methods.parts.transition import confusion
from labelsieve.methods.parts.transition_stages import CorrectedStage, Transitions
from labelsieve.networks import Network
from labelsieve.training import Recipe, Run

PAPER = (
    "Goldberger and Ben-Reuven, Training Deep Neural-Networks Using a Noise Adaptation Layer, "
    "ICLR 2017"
)
SOURCE = "Checked against a description of the authors' code, udibr/noisy_labels."


def confusion_logits(run: Run, network: Network) -> Tensor:
    return (confusion(run, network) + 1e-8).log()


class AdaptationStage(CorrectedStage):
    def __init__(self, run: Run, network: Network, biases: Tensor) -> None:
        super().__init__(run, network, Transitions(self.matrix, self.matrix))
        self.biases = nn.Parameter(biases.detach().clone())

    def matrix(self, _: object = None) -> Tensor:
        return self.biases.softmax(dim=1)

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        weights = [p for p in self.net.parameters() if p.requires_grad]
        # Decay would pull T towards uniform.
        groups = [{"params": weights}, {"params": [self.biases], "weight_decay": 0.0}]
        return [recipe.make_optimiser(groups)]

    def selected(self) -> list[nn.Module]:
        return [self]
