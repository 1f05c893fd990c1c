"""FineTuned and LanguageModel on real models: their agreement with transformers, and what calibration gains."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers

import uq_nlp
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.methods import FineTuned, FrozenTransformer, LanguageModel
from uq_nlp.report import terminal

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TAGGER = "dslim/bert-base-NER"
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES: dict[str, str | None] = {"person": "PER", "location": "LOC", "corporation": "ORG", "group": "ORG"}
TYPES |= {"product": "O", "creative-work": "O"}
QUIET: dict[str, Any] = {"enable_progress_bar": False, "logger": False, "devices": 1}
COMPARED = 200
"""The sentences on which probabilities are compared with those of transformers' own model, one at a time."""


def show(name: str, run: Any, keys: list[str]) -> None:
    print(name, *(f"  {key}: {run.metrics.get(f'test/{key}')}" for key in keys), sep="\n", flush=True)


@torch.no_grad()
def sentiment(data: Path, folder: Path) -> None:
    rows = pd.read_csv(data / "few_shot/clinc150_test.csv")[::20][:COMPARED]
    rows.assign(label=["NEGATIVE", "POSITIVE"] * (COMPARED // 2)).to_csv(file := folder / "any.csv")
    run = uq_nlp.calibrate(
        method=FineTuned(SENTIMENT), data=TextClassificationDataModule(val_file=file), output=folder / "sst", **QUIET
    )
    tested = uq_nlp.test(str(run.checkpoint), TextClassificationDataModule(test_file=file), **QUIET).method.evaluation
    tokenizer = transformers.AutoTokenizer.from_pretrained(SENTIMENT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(SENTIMENT)
    own = torch.cat([model(**tokenizer(text, return_tensors="pt")).logits.softmax(-1) for text in rows.text])
    assert tested is not None
    print(f"{SENTIMENT}: largest difference {abs(tested.tables['test'].probs - own.numpy()).max():.2g}", flush=True)


@torch.no_grad()
def tagger(data: Path, folder: Path) -> None:
    rows = TokenClassificationDataModule(
        val_file=data / "wnut17/dev.conll", test_file=data / "wnut17/test.conll", label_names=TYPES
    )
    run = uq_nlp.calibrate(method=FineTuned(TAGGER, max_error=0.2), data=rows, output=folder / "ner", **QUIET)
    run = uq_nlp.test(str(run.checkpoint), **QUIET)
    keys = ["span_f1", "calibrated/span_f1", "span_ece", "calibrated/span_ece", "conformal/entity_coverage"]
    show(TAGGER, run, [*keys, "selective/entity_answered", "selective/entity_error"])
    assert run.method.evaluation is not None
    assert run.method.calibrator is not None
    items, outputs = run.method.calibrator.items, run.method.evaluation.tables["test"]
    assert items.entities is not None
    assert items.exact is not None
    surest = np.argsort(-items.entities.least(items.top.prob))[:100]
    print(f"  wrong among the 100 surest calibration entities: {(~items.exact[surest]).sum()}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(TAGGER)
    model, gaps = transformers.AutoModelForTokenClassification.from_pretrained(TAGGER), []
    for row, words in enumerate(run.data.splits["test"]["segments"][:COMPARED]):
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        if set(inputs.word_ids()) >= set(range(len(words))):  # Its tokenizer drops a word of invisible characters.
            own = model(**inputs).logits[0, [inputs.word_ids().index(at) for at in range(len(words))]].softmax(-1)
            gaps.append(abs(outputs.probs[outputs.sentence == row] - own.numpy()).max())
    print(f"  largest difference in {len(gaps)} sentences: {max(gaps):.2g}", flush=True)


def ten_intents(data: Path, folder: Path) -> tuple[Path, Path]:
    """200 labelled rows and 300 test rows, of every fifteenth intent of CLINC150."""
    for name in ("valid", "test"):
        rows = pd.read_csv(data / f"few_shot/clinc150_{name}.csv")
        rows[rows.label.isin(sorted(set(rows.label))[::15])].to_csv(folder / f"{name}.csv", index=False)
    return folder / "valid.csv", folder / "test.csv"


def language_model(data: Path, folder: Path) -> None:
    labelled, test = ten_intents(data, folder)
    rows = TextClassificationDataModule(val_file=labelled, test_file=test)
    prompted = uq_nlp.calibrate(method=LanguageModel(LANGUAGE_MODEL), data=rows, output=folder / "lm", **QUIET)
    rows = TextClassificationDataModule(labelled, test_file=test)
    frozen = uq_nlp.fit(FrozenTransformer(), rows, output=folder / "frozen", **QUIET)
    for name, run in ((LANGUAGE_MODEL, prompted), ("FrozenTransformer", frozen)):
        show(
            name,
            uq_nlp.test(str(run.checkpoint), **QUIET),
            ["accuracy", "calibrated/accuracy", "ece", "calibrated/ece"],
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.own_models", description=__doc__)
    parser.add_argument("data", type=Path, help="A folder with few_shot/clinc150_*.csv and wnut17/*.conll.")
    data = parser.parse_args().data
    terminal.quieten_libraries()
    with tempfile.TemporaryDirectory() as folder:
        for part in (sentiment, language_model, tagger):
            part(data, Path(folder))


if __name__ == "__main__":
    main()
