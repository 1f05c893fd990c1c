"""Answering requests with a MiniLM classifier and a MiniLM tagger, and the least that could do so."""

import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers

import uq_nlp
from benchmarks.labelling import clinc
from benchmarks.own_models import QUIET
from benchmarks.race import Lap
from uq_nlp.data import ClincPlusDataModule, TokenClassificationDataModule
from uq_nlp.methods import Transformer
from uq_nlp.methods.backbones import ENGLISH
from uq_nlp.report import terminal

REQUESTS, FILE, BATCH = 200, 5000, 32
FIRST_ANSWER = "import sys, uq_nlp; uq_nlp.load(sys.argv[1], 'cpu').predict(['when do you open'])"
# A process starts with the peak memory of the one that starts it, so a small one stands between.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def model_path(folder: Path, task: str, kind: str) -> Path:
    """The ``checkpoint`` of a short fit, or its export in ``float`` or ``int8``."""
    terminal.quieten_libraries()
    checkpoint, exported = folder / task / "checkpoints" / "best.ckpt", folder / f"{task}_{kind}"
    if not checkpoint.exists():
        entities = Path(uq_nlp.__file__).parent / "samples" / "entities_train.conll"
        data = (
            ClincPlusDataModule(train_size=1500)
            if task == "classifier"
            else TokenClassificationDataModule(entities, val_size=0.4)
        )
        uq_nlp.fit(Transformer(max_error=0.3), data, output=folder / task, resumable=False, max_steps=30, **QUIET)
    if kind != "checkpoint" and not exported.exists():
        uq_nlp.export(checkpoint, exported, quantize=kind == "int8")
    return checkpoint if kind == "checkpoint" else exported


def _repeat(answer: Callable[[list[str]], Any], whole_file: bool, lap: Lap) -> None:
    texts = list(clinc(FILE if whole_file else REQUESTS).text)
    answer(texts[:1])
    while True:
        lap()
        for request in [texts] if whole_file else ([text] for text in texts):
            answer(request)


def first_answer(folder: Path, task: str, kind: str, lap: Lap) -> None:
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-c", FIRST_ANSWER, str(model_path(folder, task, kind))]
    while True:
        lap(int(subprocess.run(command, check=True, capture_output=True).stdout))


def predictor(folder: Path, task: str, kind: str, whole_file: bool, lap: Lap) -> None:
    loaded = uq_nlp.load(model_path(folder, task, kind), "cpu", threads=torch.get_num_threads())
    _repeat(lambda texts: sum(map(len, loaded.stream(texts))), whole_file, lap)


def _bare_model(task: str, backbone: str = ENGLISH) -> Any:
    """The same encoder with a head of the same size."""
    terminal.quieten_libraries()
    if task == "classifier":
        return transformers.AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=150)
    return transformers.AutoModelForTokenClassification.from_pretrained(backbone, num_labels=7)


def _tokenizer() -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENGLISH).backend_tokenizer
    tokenizer.no_padding()
    return tokenizer


class _Logits(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask).logits


def bare_session(task: str, backbone: str = ENGLISH) -> onnxruntime.InferenceSession:
    """From ``ids`` and ``mask`` to logits."""
    file: Any = io.BytesIO()
    example = torch.ones(2, 3).long(), torch.tensor([[1, 1, 1], [1, 1, 0]])
    axes = {name: {0: "rows", 1: "tokens"} for name in ("ids", "mask")}
    torch.onnx.export(
        _Logits(_bare_model(task, backbone)).eval(),
        example,
        file,
        input_names=list(axes),
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(file.getvalue(), options)


def bare_onnx(task: str, whole_file: bool, lap: Lap) -> None:
    """The tokenizer, and ONNX Runtime's logits for sorted batches."""
    session = bare_session(task)
    tokenizer = _tokenizer()

    def answer(texts: list[str]) -> None:
        rows = sorted((one.ids for one in tokenizer.encode_batch_fast(texts)), key=len)
        for batch in (rows[at : at + BATCH] for at in range(0, len(rows), BATCH)):
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            session.run(None, {"ids": ids, "mask": np.sign(ids)})

    _repeat(answer, whole_file, lap)


@torch.inference_mode()
def bare_network(task: str, lap: Lap) -> None:
    model, tokenizer = _Logits(_bare_model(task)), _tokenizer()

    def answer(texts: list[str]) -> None:
        ids = torch.tensor([tokenizer.encode(texts[0]).ids])
        model(ids, torch.ones_like(ids))

    _repeat(answer, False, lap)


def pipeline(task: str, lap: Lap) -> None:
    name: Any = "text-classification" if task == "classifier" else "token-classification"
    _repeat(transformers.pipeline(name, _bare_model(task), tokenizer=ENGLISH, device="cpu"), False, lap)
