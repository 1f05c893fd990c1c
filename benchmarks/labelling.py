"""Labelling a file with a model that you have, and the usual ways to do so."""

from pathlib import Path

import pandas as pd
import torch
import transformers

import uq_nlp
from benchmarks.own_models import LANGUAGE_MODEL, QUIET, SENTIMENT
from benchmarks.race import Lap
from uq_nlp.data import ClincPlusDataModule, TextClassificationDataModule
from uq_nlp.methods import FineTuned, LanguageModel, Method
from uq_nlp.networks.label_scorer import LabelScorer
from uq_nlp.report import terminal
from uq_nlp.serving import Predictor

REQUESTS, PROMPTED = 500, 8


def clinc(count: int) -> pd.DataFrame:
    """Test requests of all intents, in no order of length."""
    rows = ClincPlusDataModule().read_split("test")[:]
    table = pd.DataFrame({"text": [text for [text] in rows["segments"]], "label": [one for [one] in rows["labels"]]})
    return table.sample(count, replace=count > len(table), random_state=0)


def _predictor(method: Method, labels: list[str], folder: Path) -> Predictor:
    """Speed does not depend on the calibration, so its labels are arbitrary."""
    terminal.quieten_libraries()
    checkpoint = folder / type(method).__name__ / "checkpoints" / "best.ckpt"
    if not checkpoint.exists():
        clinc(40).assign(label=labels * (40 // len(labels))).to_csv(file := folder / "labelled.csv")
        data = TextClassificationDataModule(val_file=file)
        uq_nlp.calibrate(method=method, data=data, output=checkpoint.parents[1], **QUIET)
    return uq_nlp.load(checkpoint)


def fine_tuned(folder: Path, lap: Lap) -> None:
    predictor, texts = _predictor(FineTuned(SENTIMENT), ["NEGATIVE", "POSITIVE"], folder), list(clinc(REQUESTS).text)
    while True:
        lap()
        predictor.predict(texts)


def pipeline(batch_size: int, lap: Lap) -> None:
    terminal.quieten_libraries()
    classify, texts = transformers.pipeline("text-classification", SENTIMENT), list(clinc(REQUESTS).text)
    while True:
        lap()
        classify(texts, batch_size=batch_size, top_k=None)


def _prompted(folder: Path) -> Predictor:
    return _predictor(LanguageModel(LANGUAGE_MODEL), sorted(set(clinc(4500).label))[::15], folder)


def language_model(folder: Path, lap: Lap) -> None:
    predictor, texts = _prompted(folder), list(clinc(PROMPTED).text)
    while True:
        lap()
        predictor.predict(texts)


@torch.inference_mode()
def full_passes(folder: Path, lap: Lap) -> None:
    """A text's ten whole prompts as one batch, with logits only where the labels stand."""
    predictor = _prompted(folder)
    scorer = predictor.method.network
    assert isinstance(scorer, LabelScorer)
    prompt, texts = scorer.prompt, predictor.schema.tokenizer.pieces([f" {text}" for text in clinc(PROMPTED).text])
    longest = max(map(len, prompt.labels))
    labels = [own + [0] * (longest - len(own)) for own in prompt.labels]
    while True:
        lap()
        for text in texts:
            ids = torch.tensor([[*prompt.prefix, *text, *prompt.suffix, *own] for own in labels])
            scorer.model(ids.to(scorer.model.device), use_cache=False, logits_to_keep=longest + 1).logits.log_softmax(
                -1
            )
