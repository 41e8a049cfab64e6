import numpy as np
import pytest
import torch
from clouds import ellipsoid, off_ellipsoid
from torch._subclasses import FakeTensorMode

import hyperflow
from hyperflow.model import Architecture, Network, devices
from hyperflow.model.devices import choose_device, with_cpu_fallback
from hyperflow.model.network import log_density
from hyperflow_training.data.batches import Batch
from hyperflow_training.objectives.losses import SurfaceObjective


@pytest.mark.parametrize(("cuda", "mps", "expected"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")])
def test_the_order_of_choice(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(devices, "fault_of", lambda device: "")
    assert choose_device().type == expected
    assert choose_device("CPU").type == "cpu"


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:99"])
def test_a_wrong_device_is_refused(name):
    with pytest.raises(hyperflow.HyperFlowError, match=name):
        choose_device(name)


def test_no_tensor_is_left_on_the_cpu():
    """Fake tensors refuse to mix devices as real ones do, and meta stands in for a GPU."""
    network = Network(Architecture(8, 32, 16, 16, 8, 3, 8)).to("meta")
    with FakeTensorMode(allow_non_fake_inputs=True):
        clouds = torch.empty(2, 700, 3, device="meta")
        loss = SurfaceObjective(network)(Batch(clouds, clouds, clouds[0, :4], clouds), 0.5)
        latents = network.encode(clouds)
        velocity = network.prior.velocity(torch.zeros((), device="meta"), latents)
        outputs = [loss, velocity, log_density(network.decode(latents), clouds)]
        with pytest.raises(RuntimeError):
            network.decode(latents).flow(torch.zeros(5, 3))
    assert {each.device.type for each in outputs} == {"meta"}


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's card works")
def test_a_card_that_claims_to_work_but_runs_no_kernel_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device().type != "cuda"
    with pytest.raises(hyperflow.HyperFlowError, match="cannot run this PyTorch"):
        choose_device("cuda")


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
        NotImplementedError("The operator 'aten::_embedding_bag' is not currently implemented for the MPS device"),
    ],
)
def test_a_job_that_fails_on_the_gpu_is_done_again_on_the_cpu(error):
    def job(device):
        if device != "cpu":
            raise error
        return device

    told = []
    assert with_cpu_fallback(job, "auto", told.append) == "cpu"
    assert "on the CPU" in told[0]


@pytest.mark.skipif(choose_device().type == "cpu", reason="this machine has no GPU")
def test_a_gpu_gives_what_the_cpu_gives():
    here, there = (hyperflow.generate("chair", quads=True, device=device)[0] for device in ("cpu", "auto"))
    np.testing.assert_allclose(here.vertices, there.vertices, atol=0.01)
    assert off_ellipsoid(hyperflow.mesh(ellipsoid()).vertices).mean() < 0.01
