import numpy as np
import pytest
import torch
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve.io.images import Images
from labelsieve.training import Stage, sources
from labelsieve.training.sources import InMemory, Streamed, image_source

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def files(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for i, pixels in enumerate(pictures[0]):
        Image.fromarray(pixels).save(folder / f"{i}.png")
    return [folder / f"{i}.png" for i in range(len(pictures[0]))]


@pytest.fixture
def stream(files):
    return lambda device, paths=files: Streamed(Images(paths), (3, 8, 8), device)


def test_streaming_trains_to_the_same_weights_as_memory(make_run, pictures, files, stream, device):
    ends = []
    for source in (image_source(Images(files), None, device), stream(device)):
        run = make_run(source, pictures[1], epochs=2, batch_size=8, augmentation="crop")
        with run.seeded():
            ends.append(run.train(Stage(run)).net.head.weight)
    assert torch.equal(*ends)


def test_images_stream_only_when_they_do_not_fit(files, monkeypatch):
    assert isinstance(image_source(Images(files), None, CPU), InMemory)
    monkeypatch.setattr(sources, "MEMORY_BYTES", 1000)
    assert isinstance(image_source(Images(files), None, CPU), Streamed)


def test_an_unreadable_image_is_black(files, pictures, stream, tmp_path):
    (tmp_path / "bad.png").write_bytes(b"not an image")
    paths = [tmp_path / "bad.png", files[1], tmp_path / "absent.png"]
    for source in (image_source(Images(paths), None, CPU), stream(CPU, paths)):
        (batch,) = source.load([torch.arange(3)])
        assert not batch[[0, 2]].any()
        assert np.array_equal(batch[1].permute(1, 2, 0), pictures[0][1])
    with pytest.raises(InputError, match="cannot be read"):
        image_source(Images(paths[:1]), None, CPU)


@pytest.mark.parametrize(
    "layout, size, channels, shape",
    [
        ((28, 28), None, None, (1, 28, 28)),
        ((28, 28), 16, 3, (3, 16, 16)),
        ((10, 20, 4), None, None, (3, 20, 20)),
        ((300, 300, 3), None, 1, (1, 64, 64)),
    ],
)
def test_size_and_channels_follow_the_images_unless_given(layout, size, channels, shape):
    source = image_source(Images(np.full((2, *layout), 255, np.uint8)), size, CPU, channels)
    (batch,) = source.load([torch.arange(2)])
    assert source.shape == batch.shape[1:] == shape
    assert batch.dtype == torch.uint8 and (batch == 255).all()


def test_an_array_is_not_copied(pictures):
    assert np.shares_memory(image_source(Images(pictures[0]), None, CPU).values, pictures[0])


def test_a_streams_fingerprint_follows_the_content(files, stream):
    assert stream(CPU).fingerprint() == stream(CPU).fingerprint()
    assert stream(CPU).fingerprint() != stream(CPU, files[::-1]).fingerprint()
