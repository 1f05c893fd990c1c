"""Faults that a GPU would show, found without one. Fake tensors on the meta device raise where devices mix."""

from contextlib import nullcontext

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import uq_nlp
from tests.backbones import save_classifier, save_language_model
from tests.making import INTENT_LABELS, METHODS, SAMPLES, each_of, intents, small
from uq_nlp import methods
from uq_nlp.errors import InputError
from uq_nlp.methods import fine_tuned, sampling
from uq_nlp.networks.statistics import Statistics
from uq_nlp.serving.checkpoints import scored

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}


class WithoutFloat64(TorchDispatchMode):
    """As on Apple's GPUs, where even a copy to the CPU must not convert on its way."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        is_from_gpu = any(isinstance(one, torch.Tensor) and one.device.type == "meta" for one in args)
        if isinstance(result, torch.Tensor) and result.dtype == torch.float64:
            assert not is_from_gpu, f"{function} makes float64 from a tensor on the GPU"
            assert result.device.type != "meta", f"{function} makes float64 on the GPU"
        return result


def finished(name, backbones):
    data = intents(tokenizer=None, train_size=30, val_size=0.2, max_length=12)
    if name in METHODS:
        return uq_nlp.fit(small(name, backbones["bert"]), data, max_steps=1, resumable=False, **QUIET)
    if name == "FineTuned":
        method = methods.FineTuned(save_classifier(backbones["bert"], "tuned", INTENT_LABELS), num_samples=2)
    else:
        method = methods.LanguageModel(save_language_model(backbones["roberta"], "decoder"))
    data = intents(tokenizer=None, train_size=30, val_file=SAMPLES / "intents_test.csv", test_file=None)
    return uq_nlp.calibrate(method=method, data=data, **QUIET)


@torch.no_grad()
def infer_on_a_fake_gpu(method, batch, monkeypatch, is_apples=False):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
        patch.setattr(torch, "is_autocast_enabled", lambda *_: False)
        for module in (sampling, fine_tuned):
            patch.setattr(module, "seeded_noise", lambda _: nullcontext())
        if is_apples:
            patch.setattr(torch.Tensor, "is_mps", property(lambda tensor: tensor.device.type == "meta"))
        scored(method.eval(), batch)  # It then keeps what needs real numbers, such as a singular value.
        method.to("meta")
        with FakeTensorMode(allow_non_fake_inputs=True), WithoutFloat64() if is_apples else nullcontext():
            return scored(method, batch.to("meta"), with_effects=True)


@each_of([*METHODS, "FineTuned", "LanguageModel"])
def test_inference_mixes_no_devices_and_needs_no_float64_on_apples(backbones, name, monkeypatch):
    run = finished(name, backbones)
    batch = next(iter(run.data.dataloader("val")))
    for is_apples, device in ((False, "meta"), (True, "cpu")):
        method = uq_nlp.load(run.checkpoint, "cpu").method
        probs = infer_on_a_fake_gpu(method, batch, monkeypatch, is_apples)["probs"]
        assert (probs.device.type, probs.shape) == (device, (len(batch.row), len(INTENT_LABELS)))


@pytest.mark.parametrize(
    ("fault", "is_apples", "message"),
    [
        (lambda logits: logits + torch.ones(10), False, "[dD]evice"),
        (lambda logits: logits.to("cpu", torch.float64), True, "float64"),
    ],
)
def test_a_planted_fault_is_caught(backbones, monkeypatch, fault, is_apples, message):
    run = finished("LSTM", backbones)
    run.method.network.register_forward_hook(lambda *given: fault(given[-1]))
    with pytest.raises((RuntimeError, AssertionError), match=message):
        infer_on_a_fake_gpu(run.method, next(iter(run.data.dataloader("val"))), monkeypatch, is_apples)


def test_the_noise_seeds_its_own_gpu_and_not_the_current_one(monkeypatch):
    seeded = []

    class Generator:
        def __init__(self, device):
            self.device = device

        def manual_seed(self, seed):
            return self

        def get_state(self):
            return self.device

    monkeypatch.setattr(torch, "Generator", Generator)
    monkeypatch.setattr(torch.random, "fork_rng", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, device: seeded.append((state, device)))
    with sampling.seeded_noise(second := torch.device("cuda:1")):
        assert seeded == [(second, second)]


@pytest.mark.parametrize("name", ["FineTuned", "FrozenTransformer"])
def test_statistics_go_to_the_device_on_a_rank_without_a_batch(backbones, name, monkeypatch):
    """NCCL cannot broadcast a buffer that is on the CPU."""
    placed, place = [], methods.Method.place_statistics
    monkeypatch.setattr(methods.Method, "place_statistics", lambda self: placed.append(len(self.state_dict())))
    method = finished(name, backbones).method
    assert placed[-1] == len(method.state_dict())
    place(method.to("meta"))
    buffers = [one for module in method.modules() if isinstance(module, Statistics) for one in module.buffers()]
    assert {buffer.device.type for buffer in buffers} == {"meta"}


@pytest.mark.parametrize("name", ["FrozenTransformer", "Transformer"])
def test_an_overflow_in_float16_names_the_precision(backbones, name, monkeypatch):
    run = finished(name, backbones)
    monkeypatch.setattr(type(run.trainer), "precision", "16-mixed")
    with pytest.raises(InputError, match=r"in 16-mixed.* Use precision bf16-mixed or 32-true") as error:
        run.method.require_finite(False, "model's output")
    assert ("learning_rate" in str(error.value)) == (name == "Transformer")
