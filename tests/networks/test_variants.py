import pytest
import torch
from torch import nn

from labelsieve.networks import Network, NetworkFactory
from labelsieve.networks.variants import VARIANTS, with_attention, with_cosine_head

CPU, SHAPE = torch.device("cpu"), (2, 12, 12)


def pooling():
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))


def test_attention_sums_to_one_in_each_image_and_is_average_pooling_at_zero():
    body = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    network, maps = with_attention(Network("own", body, 2, 3), SHAPE), torch.randn(5, *SHAPE)
    (w,), places = network.body.parameters(), maps.flatten(2)
    w.data = torch.tensor([1.5, -2]).view(w.shape)
    a = (1 + (1.5 * places[:, 0] - 2 * places[:, 1]).exp()).log() + 0.1
    expected = (places * (a / a.sum(1, keepdim=True))[:, None]).sum(2)
    torch.testing.assert_close(network.features(maps), expected)
    w.data.zero_()
    torch.testing.assert_close(network.features(maps), places.mean(2))


def test_a_network_without_a_pooling_of_its_own_gets_no_attention():
    pool = nn.AvgPool2d(2)
    shared = Network("own", nn.Sequential(pool, nn.Conv2d(2, 1, 1), pool, nn.Flatten()), 9, 3)
    assert with_attention(shared, SHAPE).architecture == "own"
    assert with_attention(NetworkFactory("mlp", SHAPE, CPU)(3), SHAPE).architecture == "mlp"


def test_a_cosine_head_sees_only_angles():
    network = with_cosine_head(Network("own", nn.Identity(), 2, 2), (2,))
    network.head.weight.data, network.head.scale = (
        torch.tensor([[2.0, 0], [0, -7]]),
        torch.tensor(10),
    )
    torch.testing.assert_close(network(torch.tensor([[3.0, 4]])), torch.tensor([[6.0, -8]]))


@pytest.mark.parametrize("architecture", ["cnn", pooling])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_is_built_again_from_its_name(variant, architecture):
    factory, x = NetworkFactory(architecture, SHAPE, CPU), torch.rand(3, *SHAPE)
    network = VARIANTS[variant](factory(3), SHAPE).eval()
    assert network.architecture.startswith(variant)
    rebuilt = factory(3, network.architecture).eval()
    rebuilt.load_state_dict(network.state_dict())
    assert torch.equal(rebuilt(x), network(x))
