from types import SimpleNamespace

import pytest
import torch
from threadpoolctl import ThreadpoolController

from labelsieve._utils import hardware
from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, fast_dtype, openmp_library


@pytest.fixture(autouse=True)
def no_overrides(monkeypatch):
    monkeypatch.delenv("LABELSIEVE_DEVICE", raising=False)
    monkeypatch.delenv("LABELSIEVE_PRECISION", raising=False)


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_fastest_device_present_is_chosen(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert best_device().type == expected
    monkeypatch.setenv("LABELSIEVE_DEVICE", "cpu")
    assert best_device().type == "cpu"


@pytest.mark.parametrize("name", ["abacus", "cuda:99", "meta"])
def test_an_unusable_device_is_refused(monkeypatch, name):
    monkeypatch.setenv("LABELSIEVE_DEVICE", name)
    with pytest.raises(InputError, match="LABELSIEVE_DEVICE"):
        best_device()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"avx512_bf16": True}, torch.bfloat16),
        ({"avx512_f": True, "avx512_bf16": False}, torch.float32),
        ({"neon": True}, torch.float32),
    ],
)
def test_a_cpu_gets_bfloat16_only_when_it_is_native(monkeypatch, flags, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert fast_dtype("cpu") == expected


@pytest.mark.parametrize(
    ("generation", "expected"), [(6, torch.float32), (7, torch.float16), (9, torch.bfloat16)]
)
def test_a_gpu_gets_what_its_tensor_cores_have(monkeypatch, generation, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 0))
    assert fast_dtype("cuda") == expected


def test_precision_can_be_overridden(monkeypatch):
    monkeypatch.setenv("LABELSIEVE_PRECISION", "float16")
    assert fast_dtype("cpu") == torch.float16
    monkeypatch.setenv("LABELSIEVE_PRECISION", "half")
    with pytest.raises(InputError, match="float32, bfloat16, float16"):
        fast_dtype("cpu")


@pytest.mark.parametrize("name", ["lightgbm", "faiss"])
@pytest.mark.parametrize(
    ("platform", "loaded", "threads"),
    [("darwin", ["torch"], 1), ("darwin", [], 2), ("linux", ["torch"], 2)],
)
def test_beside_torch_on_macos_openmp_has_one_thread(monkeypatch, name, platform, loaded, threads):
    __import__(name)
    monkeypatch.setenv("KMP_DUPLICATE_LIB_OK", "True")
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform=platform, modules=loaded))
    pools = ThreadpoolController().select(user_api="openmp")
    with pools.limit(limits=2):
        with openmp_library(name):
            assert {pool["num_threads"] for pool in pools.info()} == {threads}
        assert {pool["num_threads"] for pool in pools.info()} == {2}


def test_a_missing_libomp_is_named_with_its_cure(monkeypatch, tmp_path):
    (tmp_path / "boosting.py").write_text("raise OSError('not loaded: @rpath/libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="brew install libomp"), openmp_library("boosting"):
        pass


@pytest.mark.parametrize(
    ("gpu", "chosen", "expected"),
    [
        (False, "", "int8"),
        (False, "float32", "float32"),
        (False, "bfloat16", None),
        (True, "", None),
    ],
)
def test_onnx_runtime_is_only_for_a_cpu(monkeypatch, tmp_path, gpu, chosen, expected):
    monkeypatch.setattr(hardware, "_GPU_FILES", [tmp_path])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setenv("LABELSIEVE_PRECISION", chosen)
    assert hardware.graph_precision(integers=True) == expected
