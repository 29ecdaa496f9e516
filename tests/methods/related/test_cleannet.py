import numpy as np
import torch

from labelsieve.methods.related.cleannet import CleanNet, WeightedStage, matching_losses
from tests.methods.paper import ce, normalised
from tests.methods.stepping import Step, close, mixed


def test_the_matching_loss_of_right_wrong_and_unverified_rows():
    verified, wrong = torch.tensor([[1, 1, 0], [0, 1, 0]]).bool()
    close(matching_losses(torch.full((3,), 0.6), verified, wrong, 5), [0.4, 2.5, 0.04])
    close(matching_losses(torch.full((3,), 0.05), verified, wrong, 5), [0.95, 0, 0])


def test_a_step_matches_rows_with_their_classes_and_reconstructs_them():
    s = Step(CleanNet(references=2, width=4), epoch=0, stage=1, classes=2)
    drawn, wrong = torch.randint(6, (24,)), mixed(torch.rand(24) < 0.2)
    labels = torch.cat([s.y, s.labels[drawn] ^ wrong])
    features = s.net.features(s.everything.plain)
    features = features - features.mean(0)
    x = (features / features.norm(dim=1, keepdim=True))[torch.cat([s.index, drawn])]
    layers = s.stage.class_encoder
    hidden = layers.hidden(s.stage.references)
    attention = normalised(layers.score(hidden)[:, :, 0].exp())
    classes = layers.embed(torch.einsum("kr,krd->kd", attention, hidden))[labels]
    codes = s.stage.encoder(x)
    own, made = ((codes * classes).sum(1) / codes.norm(dim=1) / classes.norm(dim=1)).chunk(2)
    matching = s.unless_trusted(0.1 * (1 - own) * mixed(own >= 0.1), 1 - own).sum()
    matching += (1 - made[~wrong]).sum() + 5 * (made[wrong] - 0.1).relu().sum()
    s.check((matching + 0.1 * ((s.stage.decoder(codes) - x) ** 2).sum()) / 48)


def test_cosines_weight_the_loss_but_for_trusted_rows_and_a_class_that_is_all_rejected():
    s = Step(CleanNet(references=2, width=4))
    cosines = torch.linspace(-0.5, 1, 40).masked_fill(s.labels == 2, -0.3)
    s.stage, exempt = WeightedStage(s.run, cosines), s.all_trusted | (s.labels == 2)
    weights = torch.where(exempt, 1, cosines.clamp(min=0))[s.index]
    s.check((weights * ce(s.stage.net(s.x).softmax(1), s.y)).mean())
    s.check_verdict(-cosines, (cosines < 0.1) & ~exempt, s.stage.verdict)


def test_wrong_labels_get_less_weight_in_classes_with_no_verified_row(blobs, trained):
    X, y, truth = blobs(rows=480, classes=6, gap=6)
    trusted = (np.arange(480) < 240) & (truth < 3)
    y = np.where(trusted, truth, y)
    stage, _ = trained(
        CleanNet(references=4, matching=2.0), X, y, truth, epochs=12, trusted=trusted
    )
    weights, wrong = stage.weights[y >= 3], (y != truth)[y >= 3]
    assert weights[wrong].mean() < weights[~wrong].mean() - 0.1
