import numpy as np
import pytest
from PIL import Image

from labelsieve.features import patches as module
from labelsieve.features.patches import MAX_PATCHES, MIN_PATCHES, Patches
from labelsieve.io.images import Images


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8))


@pytest.mark.parametrize("size", [(20, 10), (300, 400), (1600, 900)])
def test_the_grid_follows_the_image_within_limits(size):
    rows, columns, width = Patches(Images([noise(*size)]), "pixels")[0].shape
    assert 0.9 * MIN_PATCHES <= rows * columns <= 1.1 * MAX_PATCHES
    assert columns / rows == pytest.approx(size[0] / size[1], rel=0.1)
    assert width == 48


def test_a_second_run_reads_the_cache_and_damaged_images_have_no_size(
    tiny_image_encoder, monkeypatch
):
    images, encoder = Images([noise(40, 30), b"damaged", noise(30, 50)]), str(tiny_image_encoder)
    first = Patches(images, encoder)
    monkeypatch.delattr(module._Encoder, "__call__")
    second = Patches(images, encoder)
    assert second.sizes.tolist() == [[40, 30], [0, 0], [30, 50]]
    assert second[2].std() > 0
    assert np.array_equal(first[2], second[2])
