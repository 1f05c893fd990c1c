"""What only a CUDA GPU can show."""

import pandas as pd
import pytest
import torch

from tests.cli.running import ENTITIES, fit, metrics_of, small_flags
from tests.making import METHODS, data_for, entities, least_learned, measured, ready, small, trainer
from uq_nlp import load

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA GPU.")
GPU = ["--trainer.accelerator=cuda", "--trainer.devices=1"]
TEXTS = ["A short one.", "And a sentence that is rather longer than the first."]
OWN_NOISE = ("STTauLSTM", "VariationalTransformer")
"""These draw noise for each position, from the device's own generator."""


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("name", METHODS)
def test_a_method_learns(backbones, name, precision):
    method = small(name, backbones["distilbert"])
    data = data_for(method, entities, train_size=48, batch_size=12)
    gpu = trainer(accelerator="cuda", devices=1, precision=precision, max_epochs=40, limit_val_batches=0)
    gpu.fit(method, datamodule=data)
    assert measured(method, dataloaders=data.dataloader("train")).metrics["train/span_f1"] > least_learned(method)


@pytest.mark.parametrize("name", METHODS)
def test_a_checkpoint_from_the_gpu_gives_the_same_figures_on_the_cpu(backbones, name):
    checkpoint = fit(*GPU, model=small_flags(name, backbones["bert"]), data=ENTITIES)
    gpu, again = (metrics_of(checkpoint, *GPU, output=output) for output in ("gpu", "again"))
    assert gpu == again
    cpu = metrics_of(checkpoint, output="cpu")
    assert cpu.keys() == gpu.keys()
    assert cpu["test/nll"] == pytest.approx(gpu["test/nll"], rel=0.1 if name in OWN_NOISE else 1e-3)
    if name not in OWN_NOISE:
        files = [pd.read_parquet(f"{folder}/predictions/test.parquet") for folder in ("cpu", "gpu")]
        pd.testing.assert_frame_equal(*(file.filter(like="score/") for file in files), rtol=0.02, atol=1e-5)
    predictor = load(checkpoint)
    assert predictor.method.device.type == "cuda"
    assert predictor.predict(TEXTS) == predictor.predict(TEXTS)


@pytest.mark.parametrize("name", ["VariationalLSTM", "BayesianLSTM"])
def test_drawn_weights_get_the_same_gradients_with_cudnn_as_without(name):
    """cuDNN wants an LSTM's weights in one block, and PyTorch moves them there behind autograd's back."""
    method, data = small(name, None), ready(entities())
    method.connect(data)
    network, batch = method.network.cuda(), next(iter(data.dataloader("train"))).to("cuda")

    def gradients(cudnn):
        torch.manual_seed(0)
        with torch.backends.cudnn.flags(enabled=cudnn, allow_tf32=False):
            loss = torch.nn.functional.cross_entropy(network(batch), batch.target)
            return torch.autograd.grad(loss, [*network.parameters()])

    torch.testing.assert_close(gradients(True), gradients(False), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", ["LSTM", "VariationalLSTM", "BayesianLSTM"])
def test_under_bfloat16_an_lstm_keeps_gradients_that_float16_would_lose(name):
    method, data = small(name, None), ready(entities())
    method.connect(data)
    network, batch = method.network.cuda(), next(iter(data.dataloader("train"))).to("cuda")
    with torch.autocast("cuda", torch.bfloat16):
        (1e-9 * torch.nn.functional.cross_entropy(network(batch), batch.target)).backward()
    assert all(weight.grad.any() for key, weight in network.named_parameters() if "weight_ih" in key)
